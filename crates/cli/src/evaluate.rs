//! `widemargin evaluate`.

use serde_json::{Value, json};
use widemargin_core::Result;
use widemargin_data::Classes;
use widemargin_models::Task;
use widemargin_pipeline::{Pipeline, Reading, Supply};
use widemargin_tune::{Metric, Outcomes};

use crate::args::{Applied, EvaluateArgs};
use crate::failure::refuse;
use crate::summary::{Summary, percent, short};

/// Writes a metric for people.
type Show = fn(f64) -> String;

/// The confusion matrix is printed for people up to this many classes.
const MOST_CONFUSED: usize = 30;
/// Labels that the model lacks, past which the column cannot be its label.
const MOST_STRANGE_CLASSES: usize = 1000;

pub fn run(args: &EvaluateArgs) -> Result<()> {
    let Applied { model, data, table, resources } = &args.applied;
    let pipeline = Pipeline::load(model)?;
    let (outcomes, reading) =
        pipeline.evaluate(Supply::File(data), &table.options(), &resources.execution()?)?;
    describe(&outcomes, &pipeline, &reading)?.print(args.json)
}

/// Says what reading showed that the user should know.
pub fn reading_notes(reading: &Reading) -> impl Iterator<Item = String> {
    reading.unseen.iter().map(|unseen| {
        format!(
            "column {:?} has {} rows with a category unseen in training, such as {:?}",
            unseen.column, unseen.rows, unseen.example
        )
    })
}

pub fn describe(outcomes: &Outcomes, pipeline: &Pipeline, reading: &Reading) -> Result<Summary> {
    let mut summary = Summary::default();
    let task = pipeline.model.task();
    let strange = reading
        .classes
        .as_ref()
        .zip(task.classes())
        .map_or(Vec::new(), |(all, own)| all.names().split_off(own.count()));
    if outcomes.weights.iter().all(|&weight| weight == 0.0) || strange.len() > MOST_STRANGE_CLASSES
    {
        return Err(refuse("the labels are all blank, or are not this model's classes"));
    }
    summary.value("rows", reading.rows);
    summary.value("unlabelled_rows", reading.unlabelled);
    let unlabelled = if reading.unlabelled > 0 {
        format!(", of which {} have no label", reading.unlabelled)
    } else {
        String::new()
    };
    summary.line("rows", format!("{}{unlabelled}", reading.rows));
    headline(&mut summary, outcomes, task);
    if let Some(classes) = &reading.classes {
        by_class(&mut summary, outcomes, classes);
    } else if *task == Task::Novelty && outcomes.truth.iter().all(|truth| truth.abs() == 1.0) {
        summary.value("accuracy", outcomes.measure(Metric::Accuracy));
        summary.line("accuracy", percent(outcomes.measure(Metric::Accuracy)));
    }
    if let Some(name) = strange.first() {
        let count = strange.len();
        summary.notes.push(format!(
            "{count} labels, such as {name:?}, are not classes of the model, so their rows count \
             as wrong"
        ));
    }
    summary.notes.extend(reading_notes(reading));
    Ok(summary)
}

/// The metrics that sum up a model of this kind.
pub fn headline(summary: &mut Summary, outcomes: &Outcomes, task: &Task) {
    let measure = |metric| outcomes.measure(metric);
    let metrics: Vec<(&str, &str, f64, Show)> = match task {
        Task::Regression => vec![
            ("rmse", "RMSE", measure(Metric::Rmse), short),
            ("mae", "MAE", measure(Metric::Mae), short),
            ("r2", "R2", measure(Metric::R2), short),
        ],
        Task::Novelty => vec![(
            "inliers",
            "inliers",
            outcomes.mean(|_, predicted| f64::from(predicted > 0.0)),
            percent,
        )],
        Task::Classification(..) => vec![
            ("accuracy", "accuracy", measure(Metric::Accuracy), percent),
            ("balanced_accuracy", "balanced accuracy", measure(Metric::BalancedAccuracy), percent),
            ("auc", "AUC", measure(Metric::Auc), short),
            ("log_loss", "log loss", outcomes.log_loss().unwrap_or(f64::NAN), short),
        ],
    };
    for (key, heading, value, text) in
        metrics.into_iter().filter(|entry| !entry.2.is_nan() || entry.0 == "r2")
    {
        summary.value(key, value);
        summary.line(heading, text(value));
    }
}

fn by_class(summary: &mut Summary, outcomes: &Outcomes, classes: &Classes) {
    let confusion = outcomes.confusion(classes.count());
    let names = classes.names();
    let entry = |class: usize| {
        json!({
            "class": names[class],
            "precision": confusion.precision(class),
            "recall": confusion.recall(class),
            "rows": confusion.actual(class),
        })
    };
    summary.value("per_class", (0..names.len()).map(entry).collect::<Value>());
    summary.value("confusion", confusion.0.clone());
    let row = |class: usize| {
        vec![
            names[class].clone(),
            percent(confusion.precision(class)),
            percent(confusion.recall(class)),
            short(confusion.actual(class)),
        ]
    };
    let header = ["", "precision", "recall", "rows"].map(String::from).to_vec();
    summary.table(
        "classes",
        &[header].into_iter().chain((0..names.len()).map(row)).collect::<Vec<_>>(),
        1,
    );
    if names.len() <= MOST_CONFUSED {
        let row = |class: usize| {
            [names[class].clone()]
                .into_iter()
                .chain(confusion.0[class].iter().map(|&count| short(count)))
                .collect()
        };
        let header = ["true \\ predicted".to_string()]
            .into_iter()
            .chain(names.iter().map(|name| name.chars().take(12).collect()))
            .collect();
        summary.table(
            "confusion",
            &[header].into_iter().chain((0..names.len()).map(row)).collect::<Vec<_>>(),
            1,
        );
    }
}
