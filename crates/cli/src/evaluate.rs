//! `widemargin evaluate`.

use std::iter::once;

use serde_json::json;
use widemargin_core::Result;
use widemargin_data::Classes;
use widemargin_models::Task;
use widemargin_pipeline::{Pipeline, Reading, Supply};
use widemargin_tune::{Metric, Outcomes};

use crate::args::{Applied, EvaluateArgs};
use crate::failure::refuse;
use crate::summary::{Summary, percent, short};

/// The confusion matrix is printed for people up to this many classes.
const MOST_CONFUSED: usize = 30;
/// Its headings are cut to this many characters.
const WIDEST_HEADING: usize = 12;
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
    let known = task.classes().map_or(0, Classes::count);
    let strange = reading.classes.as_ref().map_or(Vec::new(), |all| all.names().split_off(known));
    let blank = outcomes.weights.iter().all(|&weight| weight == 0.0);
    if blank || strange.len() > MOST_STRANGE_CLASSES {
        return Err(refuse("the labels are all blank, or are not this model's classes"));
    }
    summary.value("rows", reading.rows);
    summary.value("unlabelled_rows", reading.unlabelled);
    let unlabelled = match reading.unlabelled {
        0 => String::new(),
        rows => format!(", of which {rows} have no label"),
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
        summary.note(format!(
            "{count} labels, such as {name:?}, are not classes of the model, so their rows count \
             as wrong"
        ));
    }
    summary.notes.extend(reading_notes(reading));
    Ok(summary)
}

/// The metrics that sum up a model of this kind.
pub fn headline(summary: &mut Summary, outcomes: &Outcomes, task: &Task) {
    let mut add = |key: &str, heading: &str, value: f64, text: fn(f64) -> String| {
        if !value.is_nan() || key == "r2" {
            summary.value(key, value);
            summary.line(heading, text(value));
        }
    };
    let measure = |metric| outcomes.measure(metric);
    match task {
        Task::Regression => {
            add("rmse", "RMSE", measure(Metric::Rmse), short);
            add("mae", "MAE", measure(Metric::Mae), short);
            add("r2", "R2", measure(Metric::R2), short);
        }
        Task::Novelty => {
            let share = outcomes.mean(|_, predicted| f64::from(predicted > 0.0));
            add("inliers", "inliers", share, percent);
        }
        Task::Classification(..) => {
            let balanced = measure(Metric::BalancedAccuracy);
            add("accuracy", "accuracy", measure(Metric::Accuracy), percent);
            add("balanced_accuracy", "balanced accuracy", balanced, percent);
            add("auc", "AUC", measure(Metric::Auc), short);
            add("log_loss", "log loss", outcomes.log_loss().unwrap_or(f64::NAN), short);
        }
    }
}

fn by_class(summary: &mut Summary, outcomes: &Outcomes, classes: &Classes) {
    let confusion = outcomes.confusion(classes.count());
    let names = classes.names();
    let mut entries = Vec::new();
    let mut table = vec![["", "precision", "recall", "rows"].map(String::from).to_vec()];
    for (class, name) in names.iter().enumerate() {
        let precision = confusion.precision(class);
        let recall = confusion.recall(class);
        let rows = confusion.actual(class);
        entries
            .push(json!({ "class": name, "precision": precision, "recall": recall, "rows": rows }));
        table.push(vec![name.clone(), percent(precision), percent(recall), short(rows)]);
    }
    summary.value("per_class", entries);
    summary.table("classes", &table, 1);
    if names.len() <= MOST_CONFUSED {
        let headings = names.iter().map(|name| name.chars().take(WIDEST_HEADING).collect());
        let mut table = vec![once("true \\ predicted".into()).chain(headings).collect()];
        for (name, counts) in names.iter().zip(&confusion.0) {
            table.push(once(name.clone()).chain(counts.iter().copied().map(short)).collect());
        }
        summary.table("confusion", &table, 1);
    }
    summary.value("confusion", confusion.0);
}
