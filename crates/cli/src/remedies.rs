//! `widemargin update`, `compress` and `cascade`.

use std::path::Path;
use std::time::Instant;

use widemargin::io::Source;
use widemargin::models::train::Context;
use widemargin::models::{Model, Task};
use widemargin::{Budget, Labelled, Pipeline, Result, deploy};

use crate::args::{CascadeArgs, CompressArgs, Derived, UpdateArgs};
use crate::files::Output;
use crate::summary::{Summary, percent, short};
use crate::{Ending, console, describe, evaluate, train};

/// Reads the model and `files`, saves the model that `make` derives, and prints what it added.
fn derive(
    args: &Derived,
    files: &[&Path],
    labelled: bool,
    make: impl FnOnce(&Model, &[Labelled], Context<'_>) -> Result<(Model, Summary)> + Send,
) -> Result<Ending> {
    let (pipeline, resources) =
        (Pipeline::load(&args.applied.model)?, args.applied.resources.resources()?);
    Output::check(&args.output, files)?;
    let data = resources.execution.run(f64::INFINITY, |control| {
        let read = |path: &&Path| {
            pipeline.read(Source::open(path)?, &args.applied.table.options(), labelled, control)
        };
        files.iter().map(read).collect::<Result<Vec<_>>>()
    })?;
    let start = Instant::now();
    let (model, gains) = console::with_progress(&resources, f64::INFINITY, None, |context| {
        make(&pipeline.model, &data, context)
    })?;
    let (seconds, derived) = (start.elapsed().as_secs_f64(), pipeline.with_model(model));
    Output::put(&args.output, files, &derived.to_bytes()?)?;
    let mut summary = describe::pipeline(&derived, None);
    summary.json.extend(gains.json);
    summary.lines.extend(gains.lines);
    summary.notes.extend(gains.notes);
    for reading in data.iter().map(|rows| &rows.reading) {
        summary.notes.extend(evaluate::reading_notes(reading));
        summary.notes.extend(
            (reading.unlabelled > 0)
                .then(|| format!("{} rows have no label, and were not used", reading.unlabelled)),
        );
    }
    train::finish(summary, seconds, Some(&args.output), &derived, args.json)
}

fn change(summary: &mut Summary, key: &str, task: &Task, [before, after]: [f64; 2], rows: &str) {
    let (name, text): (_, fn(f64) -> String) =
        if *task == Task::Regression { ("R2", short) } else { ("accuracy", percent) };
    summary.value(&format!("{key}_before"), before);
    summary.value(&format!("{key}_after"), after);
    summary.line(name, format!("{} before, {} after, on {rows}", text(before), text(after)));
}

pub fn update(args: &UpdateArgs) -> Result<Ending> {
    let files: Vec<&Path> =
        [&*args.derived.applied.data].into_iter().chain(args.earlier.as_deref()).collect();
    derive(&args.derived, &files, true, |model, data, context| {
        let (updated, mut gains) = (
            deploy::update(model, data[0].data(), data.get(1).map(Labelled::data), context)?,
            Summary::default(),
        );
        if model.task != Task::Novelty {
            let scores = [
                deploy::score(model, data[0].data(), context)?,
                deploy::score(&updated, data[0].data(), context)?,
            ];
            change(&mut gains, "score", &model.task, scores, "the new rows, which it has now seen");
        }
        gains.value("support_vectors_before", model.support_size());
        gains.line("before", format!("{} support vectors", model.support_size()));
        gains.notes.extend(model.gate.as_ref().map(|_| "the cascade was fitted to the old model, so it was removed; run `widemargin cascade` again".into()));
        Ok((updated, gains))
    })
}

pub fn compress(args: &CompressArgs) -> Result<Ending> {
    let budget = args.keep.map_or(Budget::MaxLoss(args.max_loss.unwrap_or(0.0)), Budget::Keep);
    derive(&args.derived, &[&args.derived.applied.data], true, |model, data, context| {
        let (outcome, mut gains) =
            (deploy::compress(model, data[0].data(), budget, context)?, Summary::default());
        let [before, after] = outcome.vectors;
        gains.value("support_vectors_before", before);
        gains.line(
            "gain",
            format!(
                "{after} of {before} support vectors: {:.1}x fewer kernel values for each row",
                before as f64 / after as f64
            ),
        );
        change(&mut gains, "score", &model.task, outcome.scores, "this data");
        Ok((outcome.model, gains))
    })
}

pub fn cascade(args: &CascadeArgs) -> Result<()> {
    let ending =
        derive(&args.derived, &[&args.derived.applied.data], false, |model, data, context| {
            let (outcome, mut gains) = (
                deploy::cascade(model, &data[0].features, args.agreement, context)?,
                Summary::default(),
            );
            gains.value("answered", outcome.answered);
            gains.value("agreement", outcome.agreement);
            gains.value("gate_class_weight", outcome.class_weight);
            gains.line(
                "gain",
                format!(
                    "the linear stage answers {} of the held-out rows, with no kernel values",
                    percent(outcome.answered)
                ),
            );
            gains.line(
                "agreement",
                format!(
                    "{} of the held-out rows keep the kernel model's answer",
                    percent(outcome.agreement)
                ),
            );
            Ok((outcome.model, gains))
        });
    ending.map(drop)
}
