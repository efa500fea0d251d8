//! Heat maps: the confusion matrix, and score and size around the model's parameters.

use plotters::style::WHITE;
use widemargin::core::name_of;
use widemargin::data::Labels;
use widemargin::models::{Origin, Task};
use widemargin::tune::{Grid, Metric, Trial};
use widemargin::{Dataset, Error, Recipe, Result, Tuning};

use super::chart::{blend, class_colour};
use super::{Subject, html};
use crate::summary::{percent, short};
use crate::tuning::score_text;

const MOST_CLASSES: usize = 40;
/// Rows that the parameter maps are cross-validated on.
const SEARCH_ROWS: usize = 2000;
const FOLDS: usize = 3;
/// The model's own value times each of these.
const FACTORS: [f64; 5] = [1.0 / 16.0, 0.25, 1.0, 4.0, 16.0];

/// A cell's text, its shade from 0 to 1, and whether it is outlined.
type Cell = (String, f64, bool);

fn table(
    caption: &str,
    corner: &str,
    rows: &[String],
    columns: &[String],
    cell: impl Fn(usize, usize) -> Cell,
) -> String {
    let heading = |name: &str| format!("<th>{}</th>", html::escape(name));
    let line = |(row, name): (usize, &String)| {
        let cells = (0..columns.len()).map(|column| {
            let (text, shade, outlined) = cell(row, column);
            let (colour, ink) = (
                blend(WHITE, class_colour(0), shade),
                if shade > 0.65 { ";color:#fff" } else { "" },
            );
            format!(
                "<td{} style=\"background:rgb({},{},{}){ink}\">{text}</td>",
                if outlined { " class=\"own\"" } else { "" },
                colour.0,
                colour.1,
                colour.2
            )
        });
        format!("<tr>{}{}</tr>", heading(name), cells.collect::<String>())
    };
    let (top, body): (String, String) = (
        columns.iter().map(|name| heading(name)).collect(),
        rows.iter().enumerate().map(line).collect(),
    );
    format!(
        "<table class=\"heat\"><caption>{caption}</caption><tr>{}{top}</tr>{body}</table>",
        heading(corner)
    )
}

pub fn confusion(subject: &Subject<'_>) -> String {
    let mut names = subject.class_names();
    let confusion = subject.outcomes.confusion(names.len());
    let cut = if names.len() > MOST_CLASSES {
        format!(" Only the first {MOST_CLASSES} classes are shown.")
    } else {
        String::new()
    };
    names.truncate(MOST_CLASSES);
    let columns = [&names[..], &["recall".into(), "precision".into()]].concat();
    let cell = |row: usize, column: usize| match column.checked_sub(names.len()) {
        None => (
            short(confusion.0[row][column]),
            (confusion.0[row][column] / confusion.actual(row).max(1e-300)).sqrt(),
            false,
        ),
        Some(extra) => (
            percent(if extra == 0 { confusion.recall(row) } else { confusion.precision(row) }),
            0.0,
            false,
        ),
    };
    let explanation = format!(
        "Rows are true classes and columns are predictions, so mistakes lie off the diagonal.{cut}"
    );
    html::section(
        "Confusion matrix",
        &explanation,
        &[table("", "true \\ predicted", &names, &columns, cell)],
    )
}

pub fn parameters(subject: &Subject<'_>) -> Result<String> {
    let (model, heading) = (&subject.pipeline.model, "Parameters");
    if model.task == Task::Novelty || model.params.is_precomputed() {
        return Ok(String::new());
    }
    let mut params = model.params.clone();
    if let Some(support) = model
        .support
        .as_ref()
        .filter(|_| model.history.origin == Origin::Imported || !params.c.is_finite())
    {
        params.c = support.largest_coefficient();
    }
    let (cost_name, own_cost) =
        if params.algorithm.has_c() { ("C", params.c) } else { ("nu", params.nu) };
    let costs = FACTORS
        .map(|factor| {
            if params.algorithm.has_c() {
                own_cost * factor
            } else {
                (own_cost * factor.powf(0.25)).min(1.0)
            }
        })
        .to_vec();
    let gammas = params
        .kernel
        .gamma_value()
        .ok()
        .filter(|_| params.kernel.kind.has_gamma())
        .map(|own| FACTORS.map(|factor| own * factor).to_vec());
    let (c, nu) = if params.algorithm.has_c() {
        (Some(costs.clone()), None)
    } else {
        (None, Some(costs.clone()))
    };
    let grid = Some(Grid { c, nu, gamma: gammas.clone(), epsilon: None });

    let (rows, data) = (subject.sample(SEARCH_ROWS), subject.data);
    let pick = |values: &[f64]| rows.iter().map(|&row| values[row as usize]).collect::<Vec<f64>>();
    let labels = data.labels.as_ref().map(|all| Labels {
        classes: all.classes.clone(),
        codes: rows.iter().map(|&row| all.codes[row as usize]).collect(),
    });
    let metric = if labels.is_some() { Metric::Accuracy } else { Metric::R2 };
    let strata = labels.as_ref().map_or_else(|| vec![0; rows.len()], |labels| labels.codes.clone());
    let dataset = Dataset {
        values: labels.is_none().then(|| pick(&data.truth)),
        labels,
        weights: Some(pick(&data.weights)),
        ..Dataset::new(data.features.select(&rows))
    };
    let search =
        widemargin::data::Folds { count: FOLDS, seed: 0 }.stratified(&strata).and_then(|splits| {
            Recipe::from(params).search(
                &dataset,
                &Tuning { grid, metric: Some(metric), splits: Some(splits), ..Tuning::default() },
                subject.context,
            )
        });
    let trials = match search {
        Err(error @ (Error::Data(_) | Error::Parameter { .. } | Error::Impossible(_))) => {
            return Ok(html::section(heading, &format!("No map could be made: {error}."), &[]));
        }
        search => search?.trials,
    };

    let names = |values: &[f64]| values.iter().map(|&value| short(value)).collect::<Vec<_>>();
    let (lines, columns) = (names(&costs), gammas.as_deref().map_or(vec![String::new()], names));
    let map = |caption: &str, value: fn(&Trial) -> f64, text: &dyn Fn(f64) -> String| {
        let (least, most) = trials
            .iter()
            .map(value)
            .fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
        table(
            caption,
            &format!("{cost_name}{}", if gammas.is_some() { " \\ gamma" } else { "" }),
            &lines,
            &columns,
            |row, column| {
                // A grid's points come with C outermost, but nu innermost.
                let trial = &trials[if cost_name == "C" {
                    row * columns.len() + column
                } else {
                    column * lines.len() + row
                }];
                let own = row == FACTORS.len() / 2 && column == columns.len() / 2;
                let shade = ((value(trial) - least) / (most - least).max(1e-12)).powi(2);
                if trial.skipped.is_some() {
                    ("-".into(), 0.0, own)
                } else {
                    (text(value(trial)), shade, own)
                }
            },
        )
    };
    let parts = [
        map(name_of(&Metric::NAMES, metric), Trial::score, &|score| score_text(metric, score)),
        map("support vectors", Trial::support_vectors, &|count| format!("{count:.0}")),
    ];
    let explanation = format!(
        "Other settings, each scored by {FOLDS}-fold cross-validation on {} of these rows. The model's own is outlined.",
        rows.len()
    );
    Ok(html::section(heading, &explanation, &parts))
}
