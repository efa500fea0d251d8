//! `widemargin update`, `compress` and `cascade`.

use std::path::Path;
use std::time::Instant;

use widemargin_core::{Execution, Result};
use widemargin_deploy::Budget;
use widemargin_models::train::Dataset;
use widemargin_models::{Svm, Task};
use widemargin_pipeline::{Pipeline, Supply};

use crate::args::{Applied, CascadeArgs, CompressArgs, Derived, UpdateArgs};
use crate::files::Output;
use crate::summary::{Ending, Summary, percent, short};
use crate::{console, describe, evaluate};

/// Reads the model and its data, saves the model that `make` derives, and prints what it added.
fn derive(
    args: &Derived,
    earlier: Option<&Path>,
    labelled: bool,
    make: impl FnOnce(&Pipeline, &[Dataset], &Execution, &mut Summary) -> Result<Pipeline>,
) -> Result<Ending> {
    let Applied { model, data, table, resources } = &args.applied;
    let files: Vec<&Path> = [&**data].into_iter().chain(earlier).collect();
    let pipeline = Pipeline::load(model)?;
    let execution = resources.execution()?;
    Output::check(&args.output, &files)?;
    let read =
        |path: &&Path| pipeline.read(Supply::File(path), &table.options(), labelled, &execution);
    let (data, readings): (Vec<_>, Vec<_>) = files.iter().map(read).collect::<Result<_>>()?;
    let start = Instant::now();
    let mut gains = Summary::default();
    let derived = console::with_progress(execution, None, |execution| {
        make(&pipeline, &data, &execution, &mut gains)
    })?;
    let seconds = start.elapsed().as_secs_f64();
    Output::put(&args.output, &files, &derived.to_bytes()?)?;
    let mut summary = describe::pipeline(&derived, None);
    summary.append(gains);
    for reading in &readings {
        summary.notes.extend(evaluate::reading_notes(reading));
        if reading.unlabelled > 0 {
            summary.note(format!("{} rows have no label, and were not used", reading.unlabelled));
        }
    }
    summary.finish(&derived.model, seconds, Some(&args.output), args.json)
}

fn change(summary: &mut Summary, model: &Svm, [before, after]: [f64; 2], rows: &str) {
    let (name, text): (_, fn(f64) -> String) =
        if *model.task() == Task::Regression { ("R2", short) } else { ("accuracy", percent) };
    summary.value("score_before", before);
    summary.value("score_after", after);
    summary.line(name, format!("{} before, {} after, on {rows}", text(before), text(after)));
}

pub fn update(args: &UpdateArgs) -> Result<Ending> {
    derive(&args.derived, args.earlier.as_deref(), true, |pipeline, data, execution, gains| {
        let model = &pipeline.model;
        let new = data[0].data();
        let updated = pipeline.update(new, data.get(1).map(Dataset::data), execution)?;
        if *model.task() != Task::Novelty {
            let both = [pipeline.quality(new, execution)?, updated.quality(new, execution)?];
            change(gains, model, both, "the new rows, which it has now seen");
        }
        gains.value("support_vectors_before", model.support_size());
        gains.line("before", format!("{} support vectors", model.support_size()));
        if model.gate().is_some() {
            let note = "the cascade was fitted to the old model, so it was removed; run \
                        `widemargin cascade` again";
            gains.note(note);
        }
        Ok(updated)
    })
}

pub fn compress(args: &CompressArgs) -> Result<Ending> {
    let budget = args.keep.map_or(Budget::MaxLoss(args.max_loss.unwrap_or(0.0)), Budget::Keep);
    derive(&args.derived, None, true, |pipeline, data, execution, gains| {
        let (smaller, outcome) = pipeline.compress(data[0].data(), budget, execution)?;
        let [before, after] = outcome.vectors;
        let ratio = before as f64 / after as f64;
        gains.value("support_vectors_before", before);
        let gain = format!("{ratio:.1}x fewer kernel values for each row");
        gains.line("gain", format!("{after} of {before} support vectors: {gain}"));
        change(gains, &pipeline.model, outcome.scores, "this data");
        Ok(smaller)
    })
}

pub fn cascade(args: &CascadeArgs) -> Result<()> {
    derive(&args.derived, None, false, |pipeline, data, execution, gains| {
        let (faster, outcome) = pipeline.cascade(&data[0].features, args.agreement, execution)?;
        gains.value("answered", outcome.answered);
        gains.value("agreement", outcome.agreement);
        gains.value("gate_class_weight", outcome.class_weight);
        let of_rows = |share| format!("{} of the held-out rows", percent(share));
        let [answered, agreeing] = [outcome.answered, outcome.agreement].map(of_rows);
        gains.line("gain", format!("the linear stage answers {answered}, with no kernel values"));
        gains.line("agreement", format!("{agreeing} keep the kernel model's answer"));
        Ok(faster)
    })
    .map(drop)
}
