//! `widemargin evaluate`.

use serde_json::{Value, json};
use widemargin::data::Classes;
use widemargin::io::Source;
use widemargin::models::Task;
use widemargin::tune::{Metric, Outcomes};
use widemargin::{Error, Pipeline, Reading, Result};

use crate::args::EvaluateArgs;
use crate::summary::{Summary, percent, short};

/// Writes a score for people.
type Show = fn(f64) -> String;

/// The confusion matrix is printed for people up to this many classes.
const MOST_CONFUSED: usize = 30;
/// Labels that the model lacks, past which the column cannot be its label.
const MOST_STRANGE_CLASSES: usize = 1000;

pub fn run(args: &EvaluateArgs) -> Result<()> {
    let (applied, mut outcomes) = (&args.applied, Outcomes::default());
    let (pipeline, resources) = (Pipeline::load(&applied.model)?, applied.resources.resources()?);
    let reading =
        resources.execution.run(crate::predict::cycles(&pipeline, &applied.data), |control| {
            pipeline.stream(
                Source::open(&applied.data)?,
                &applied.table.options(),
                true,
                control,
                &mut |chunk| {
                    let answers = pipeline.outcomes(&chunk.features, control)?;
                    outcomes.append(Outcomes {
                        truth: chunk.truth,
                        weights: chunk.weights,
                        ..answers
                    });
                    Ok(())
                },
            )
        })?;
    describe(&outcomes, &pipeline, &reading)?.print(args.json)
}

/// Says what reading showed that the user should know.
pub fn reading_notes(reading: &Reading) -> impl Iterator<Item = String> {
    reading.unseen.iter().map(|tally| {
        format!(
            "column {:?} has {} rows with a category unseen in training, such as {:?}",
            tally.column, tally.unseen, tally.example
        )
    })
}

pub fn describe(outcomes: &Outcomes, pipeline: &Pipeline, reading: &Reading) -> Result<Summary> {
    let (mut summary, task) = (Summary::default(), &pipeline.model.task);
    let strange = reading
        .classes
        .as_ref()
        .zip(task.classes())
        .map_or(Vec::new(), |(all, own)| all.names().split_off(own.count()));
    if outcomes.weights.iter().all(|&weight| weight == 0.0) || strange.len() > MOST_STRANGE_CLASSES
    {
        return Err(Error::Data(
            "the labels are all blank, or are not this model's classes".into(),
        ));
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
        summary.value("accuracy", outcomes.score(Metric::Accuracy));
        summary.line("accuracy", percent(outcomes.score(Metric::Accuracy)));
    }
    summary.notes.extend(strange.first().map(|name| format!("{} labels, such as {name:?}, are not classes of the model, so their rows count as wrong", strange.len())));
    summary.notes.extend(reading_notes(reading));
    Ok(summary)
}

/// The scores that sum up a model of this kind.
pub fn headline(summary: &mut Summary, outcomes: &Outcomes, task: &Task) {
    let score = |metric| outcomes.score(metric);
    let scores: Vec<(&str, &str, f64, Show)> = match task {
        Task::Regression => vec![
            ("rmse", "RMSE", score(Metric::Rmse), short),
            ("mae", "MAE", score(Metric::Mae), short),
            ("r2", "R2", score(Metric::R2), short),
        ],
        Task::Novelty => vec![(
            "inliers",
            "inliers",
            outcomes.mean(|_, predicted| f64::from(predicted > 0.0)),
            percent,
        )],
        Task::Classification(..) => vec![
            ("accuracy", "accuracy", score(Metric::Accuracy), percent),
            ("balanced_accuracy", "balanced accuracy", score(Metric::BalancedAccuracy), percent),
            ("auc", "AUC", score(Metric::Auc), short),
            ("log_loss", "log loss", outcomes.log_loss().unwrap_or(f64::NAN), short),
        ],
    };
    for (key, heading, value, text) in
        scores.into_iter().filter(|entry| !entry.2.is_nan() || entry.0 == "r2")
    {
        summary.value(key, value);
        summary.line(heading, text(value));
    }
}

fn by_class(summary: &mut Summary, outcomes: &Outcomes, classes: &Classes) {
    let (confusion, names) = (outcomes.confusion(classes.count()), classes.names());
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
