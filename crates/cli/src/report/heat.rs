//! Heat maps: the confusion matrix, and score and size around the model's parameters.

use plotters::style::WHITE;
use widemargin_core::{Error, Result, name_of};
use widemargin_data::Folds;
use widemargin_models::Params;
use widemargin_tune::{Grid, Metric, Search, Study, Trial, lenient_splits};

use super::chart::{blend, class_colour};
use super::html;
use super::subject::Subject;
use crate::summary::{percent, short};
use crate::tuning::metric_text;

const MOST_CLASSES: usize = 40;
/// Rows that the parameter maps are cross-validated on.
const SEARCH_ROWS: usize = 2000;
const FOLDS: usize = 3;
/// The model's own value times each of these.
const FACTORS: [f64; 5] = [1.0 / 16.0, 0.25, 1.0, 4.0, 16.0];
/// Nu has far less room, so it gets the factors to this power.
const NU_POWER: f64 = 0.25;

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
    let mut html = format!("<table class=\"heat\"><caption>{caption}</caption><tr>");
    html += &heading(corner);
    html.extend(columns.iter().map(|name| heading(name)));
    for (row, name) in rows.iter().enumerate() {
        html += &format!("</tr><tr>{}", heading(name));
        for (text, shade, outlined) in (0..columns.len()).map(|column| cell(row, column)) {
            let class = if outlined { " class=\"own\"" } else { "" };
            let background = html::background(blend(WHITE, class_colour(0), shade));
            let ink = if shade > 0.65 { ";color:#fff" } else { "" };
            html += &format!("<td{class} style=\"{background}{ink}\">{text}</td>");
        }
    }
    html + "</tr></table>"
}

pub fn confusion(subject: &Subject<'_>) -> String {
    let mut names = subject.class_names();
    let confusion = subject.outcomes.confusion(names.len());
    let mut explanation =
        "Rows are true classes and columns are predictions, so mistakes lie off the diagonal."
            .to_string();
    if names.len() > MOST_CLASSES {
        explanation += &format!(" Only the first {MOST_CLASSES} classes are shown.");
    }
    names.truncate(MOST_CLASSES);
    let columns = [&names[..], &["recall".into(), "precision".into()]].concat();
    let cell = |row: usize, column: usize| match column.checked_sub(names.len()) {
        None => {
            let count = confusion.0[row][column];
            (short(count), (count / confusion.actual(row).max(1e-300)).sqrt(), false)
        }
        Some(0) => (percent(confusion.recall(row)), 0.0, false),
        Some(_) => (percent(confusion.precision(row)), 0.0, false),
    };
    let table = table("", "true \\ predicted", &names, &columns, cell);
    html::section("Confusion matrix", &explanation, &[table])
}

/// The trials of a grid, on a sample of the rows.
fn search(subject: &Subject<'_>, params: &Params, grid: &Grid, metric: Metric) -> Result<Search> {
    let sample = subject.data.select(&subject.sample(SEARCH_ROWS));
    let data = sample.data();
    let splits = lenient_splits(data, Folds { count: FOLDS, seed: 0 })?;
    Study::new(data, &splits, metric)?.search(params, grid, subject.control)
}

pub fn parameters(subject: &Subject<'_>) -> Result<String> {
    let heading = "Parameters";
    let params = subject.pipeline.model.params_for_refit();
    if !params.formulation.is_supervised() || params.is_precomputed() {
        return Ok(String::new());
    }
    let (cost_name, costs) = match params.formulation.c() {
        Some(c) => ("C", FACTORS.map(|factor| c * factor)),
        None => {
            let nu = params.formulation.nu().unwrap_or(1.0);
            ("nu", FACTORS.map(|factor| (nu * factor.powf(NU_POWER)).min(1.0)))
        }
    };
    let gamma = params.kernel.gamma_value().ok().filter(|_| params.has("gamma"));
    let gammas = gamma.map(|own| FACTORS.map(|factor| own * factor).to_vec());
    let mut grid = Grid::from_entries(|key| (key == cost_name).then(|| costs.to_vec()));
    grid.gamma.clone_from(&gammas);
    let metric = if params.formulation.is_classifier() { Metric::Accuracy } else { Metric::R2 };
    let trials = match search(subject, &params, &grid, metric) {
        Err(error @ (Error::Data(_) | Error::Parameter { .. } | Error::Impossible(_))) => {
            return Ok(html::section(heading, &format!("No map could be made: {error}."), &[]));
        }
        search => search?.trials,
    };

    let names = |values: &[f64]| values.iter().map(|&value| short(value)).collect::<Vec<_>>();
    let lines = names(&costs);
    let columns = gammas.as_deref().map_or(vec![String::new()], names);
    let corner = format!("{cost_name}{}", if gammas.is_some() { " \\ gamma" } else { "" });
    // A grid's points come with C outermost, but nu innermost.
    let (row_step, column_step) =
        if cost_name == "C" { (columns.len(), 1) } else { (1, lines.len()) };
    let map = |caption: &str, value: fn(&Trial) -> f64, text: &dyn Fn(f64) -> String| {
        let least = trials.iter().map(value).fold(f64::MAX, f64::min);
        let most = trials.iter().map(value).fold(f64::MIN, f64::max);
        table(caption, &corner, &lines, &columns, |row, column| {
            let trial = &trials[row * row_step + column * column_step];
            let own = row == FACTORS.len() / 2 && column == columns.len() / 2;
            let shade = ((value(trial) - least) / (most - least).max(1e-12)).powi(2);
            match trial.skipped {
                Some(_) => ("-".into(), 0.0, own),
                None => (text(value(trial)), shade, own),
            }
        })
    };
    let parts = [
        map(name_of(&Metric::NAMES, metric), Trial::score, &|score| metric_text(metric, score)),
        map("support vectors", Trial::support_vectors, &|count| format!("{count:.0}")),
    ];
    let explanation = format!(
        "Other settings, each scored by {FOLDS}-fold cross-validation on {} of these rows. \
         The model's own is outlined.",
        subject.sample(SEARCH_ROWS).len()
    );
    Ok(html::section(heading, &explanation, &parts))
}
