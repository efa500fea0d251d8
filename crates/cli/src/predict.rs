//! `widemargin predict`.

use std::borrow::Cow;
use std::fmt::Write;

use widemargin_core::{Error, Result, parallel};
use widemargin_models::{Scheme, Task, pairs};
use widemargin_pipeline::{Chunk, Pipeline, Supply};

use crate::args::PredictArgs;
use crate::failure::Refusal;
use crate::files::Output;
use crate::{console, evaluate};

/// Rows that one thread turns into text.
const TASK_ROWS: usize = 2048;

pub fn run(args: &PredictArgs) -> Result<()> {
    let applied = &args.applied;
    let pipeline = Pipeline::load(&applied.model)?;
    let execution = applied.resources.execution()?;
    let mut output = Output::create(args.output.as_deref(), &[&applied.model, &applied.data])?;
    let labels = pipeline
        .model
        .task()
        .classes()
        .map(|classes| classes.names().iter().map(|name| as_text(name).into_owned()).collect());
    let table = Table { args, pipeline: &pipeline, labels };
    let mut first = true;
    let reading = pipeline.stream(
        Supply::File(&applied.data),
        &applied.table.options(),
        false,
        &execution,
        &mut |chunk| output.write(&table.text(&chunk, std::mem::take(&mut first))?),
    )?;
    output.finish()?;
    evaluate::reading_notes(&reading).for_each(|note| console::note(format_args!("note: {note}")));
    Ok(())
}

/// A cell that a spreadsheet will not run as a formula. Signed numbers need no help.
fn as_text(cell: &str) -> Cow<'_, str> {
    let is_number = || {
        cell.parse::<f64>().is_ok_and(f64::is_finite)
            || cell[1..].chars().all(|letter| letter.is_ascii_digit() || ".,% ".contains(letter))
    };
    match cell.trim_start().chars().next() {
        Some('+' | '-') if cell.starts_with(['+', '-']) && is_number() => cell.into(),
        Some('=' | '@' | '+' | '-') => format!("'{cell}").into(),
        _ => cell.into(),
    }
}

struct Table<'a> {
    args: &'a PredictArgs,
    pipeline: &'a Pipeline,
    labels: Option<Vec<String>>,
}

impl Table<'_> {
    fn header(&self) -> Vec<String> {
        let task = self.pipeline.model.task();
        let classes = task
            .classes()
            .map_or(vec!["outlier".into(), "inlier".into()], |classes| classes.names());
        let scores: Vec<String> = match task {
            Task::Classification(_, Scheme::Pairs) => pairs(classes.len())
                .map(|(a, b)| format!("score_{}_vs_{}", classes[a], classes[b]))
                .collect(),
            Task::Classification(_, Scheme::PerClass) => {
                classes.iter().map(|name| format!("score_{name}")).collect()
            }
            _ => vec!["score".into()],
        };
        let probabilities = classes
            .iter()
            .filter(|_| self.args.probability)
            .map(|name| format!("probability_{name}"));
        ["prediction".into()]
            .into_iter()
            .chain(probabilities)
            .chain(scores.into_iter().filter(|_| self.args.scores))
            .collect()
    }

    fn text(&self, chunk: &Chunk<'_>, with_header: bool) -> Result<Vec<u8>> {
        let model = &self.pipeline.model;
        let features = &chunk.features;
        let rows = chunk.features.rows();
        let predictor = chunk.predictor;
        let predictions = self.pipeline.preparation.restore(predictor.predict(features)?);
        let probabilities =
            if self.args.probability { predictor.probabilities(features)? } else { Vec::new() };
        let scores = if self.args.scores {
            self.pipeline.preparation.restore(predictor.scores(features)?)
        } else {
            Vec::new()
        };
        let passed = |name: &String| {
            let batch = chunk.batch.ok_or_else(|| {
                Error::parameter(
                    "pass",
                    name,
                    Refusal("needs a table, and this is LIBSVM-format data".into()),
                )
            })?;
            Ok((batch, batch.header.find(name)?))
        };
        let passed: Vec<_> = self.args.pass.iter().map(passed).collect::<Result<_>>()?;
        let pieces = parallel::map(parallel::ranges(rows, TASK_ROWS), |range| {
            let mut writer = csv::Writer::from_writer(Vec::new());
            let mut number = String::new();
            if with_header && range.start == 0 {
                let names = passed
                    .iter()
                    .map(|(batch, column)| as_text(&batch.header.names[*column]).into_owned());
                writer.write_record(self.header().into_iter().chain(names))?;
            }
            for row in range {
                self.labels.iter().try_for_each(|labels| {
                    writer.write_field(&labels[predictions[row] as usize])
                })?;
                let own =
                    |all: &'_ [f64]| all[row * (all.len() / rows)..][..all.len() / rows].to_vec();
                let value = predictions.get(row).filter(|_| model.task().classes().is_none());
                for value in value.into_iter().chain(&own(&probabilities)).chain(&own(&scores)) {
                    number.clear();
                    _ = if *value == 0.0 || (1e-5..1e16).contains(&value.abs()) {
                        write!(number, "{value}")
                    } else {
                        write!(number, "{value:e}")
                    };
                    writer.write_field(&number)?;
                }
                passed.iter().try_for_each(|(batch, column)| {
                    writer.write_field(&*as_text(batch.cell(row, *column)))
                })?;
                writer.write_record(None::<&[u8]>)?;
            }
            writer.into_inner().map_err(|error| error.into_error())
        });
        let pieces: std::io::Result<Vec<Vec<u8>>> = pieces.into_iter().collect();
        pieces.map(|pieces| pieces.concat()).map_err(|cause| Error::io("the predictions", cause))
    }
}
