//! `widemargin predict`.

use std::borrow::Cow;
use std::fmt::Write;
use std::mem::take;

use widemargin_core::{Error, Result, parallel};
use widemargin_data::Classes;
use widemargin_models::{Scheme, Task, pairs};
use widemargin_pipeline::{Chunk, Pipeline, Supply};

use crate::args::{Applied, PredictArgs};
use crate::failure::Refusal;
use crate::files::Output;
use crate::{console, evaluate};

/// Rows that one thread turns into text.
const TASK_ROWS: usize = 2048;

pub fn run(args: &PredictArgs) -> Result<()> {
    let Applied { model, data, table, resources } = &args.applied;
    let pipeline = Pipeline::load(model)?;
    let execution = resources.execution()?;
    let mut output = Output::create(args.output.as_deref(), &[model, data])?;
    let names = pipeline.model.task().classes().map(Classes::names);
    let labels = names.map(|names| names.iter().map(|name| as_text(name).into_owned()).collect());
    let answers = Table { args, pipeline: &pipeline, labels };
    let mut first = true;
    let mut write = |chunk: Chunk<'_>| output.write(&answers.text(&chunk, take(&mut first))?);
    let reading =
        pipeline.stream(Supply::File(data), &table.options(), false, &execution, &mut write)?;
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
        let classes =
            task.classes().map_or(vec!["outlier".into(), "inlier".into()], Classes::names);
        let each =
            |prefix: &'static str| classes.iter().map(move |name| format!("{prefix}_{name}"));
        let pair = |(a, b): (usize, usize)| format!("score_{}_vs_{}", classes[a], classes[b]);
        let mut header = vec!["prediction".into()];
        if self.args.probability {
            header.extend(each("probability"));
        }
        match task {
            _ if !self.args.scores => {}
            Task::Classification(_, Scheme::Pairs) => header.extend(pairs(classes.len()).map(pair)),
            Task::Classification(_, Scheme::PerClass) => header.extend(each("score")),
            _ => header.push("score".into()),
        }
        header
    }

    fn text(&self, chunk: &Chunk<'_>, with_header: bool) -> Result<Vec<u8>> {
        let Chunk { predictor, features, batch, .. } = chunk;
        let rows = features.rows();
        let preparation = &self.pipeline.preparation;
        let predictions = preparation.restore(predictor.predict(features)?);
        // Each block has as many numbers for every row.
        let mut blocks = Vec::new();
        if self.args.probability {
            blocks.push(predictor.probabilities(features)?);
        }
        if self.args.scores {
            blocks.push(preparation.restore(predictor.scores(features)?));
        }
        let passed = |name: &String| {
            let cause = Refusal("needs a table, and this is LIBSVM-format data".into());
            let batch = batch.ok_or_else(|| Error::parameter("pass", name, cause))?;
            Ok((batch, batch.header.find(name)?))
        };
        let passed: Vec<_> = self.args.pass.iter().map(passed).collect::<Result<_>>()?;
        let pieces = parallel::map(parallel::ranges(rows, TASK_ROWS), |range| {
            let mut writer = csv::Writer::from_writer(Vec::new());
            let mut number = String::new();
            if with_header && range.start == 0 {
                let names = passed.iter().map(|(batch, column)| &batch.header.names[*column]);
                let names = names.map(|name| as_text(name).into_owned());
                writer.write_record(self.header().into_iter().chain(names))?;
            }
            for row in range {
                if let Some(labels) = &self.labels {
                    writer.write_field(&labels[predictions[row] as usize])?;
                }
                let value = self.labels.is_none().then_some(&predictions[row]);
                let own = blocks
                    .iter()
                    .flat_map(|all| &all[row * all.len() / rows..][..all.len() / rows]);
                for value in value.into_iter().chain(own) {
                    number.clear();
                    _ = if *value == 0.0 || (1e-5..1e16).contains(&value.abs()) {
                        write!(number, "{value}")
                    } else {
                        write!(number, "{value:e}")
                    };
                    writer.write_field(&number)?;
                }
                for (batch, column) in &passed {
                    writer.write_field(&*as_text(batch.cell(row, *column)))?;
                }
                writer.write_record(None::<&[u8]>)?;
            }
            writer.into_inner().map_err(|error| error.into_error())
        });
        let pieces: std::io::Result<Vec<Vec<u8>>> = pieces.into_iter().collect();
        pieces.map(|pieces| pieces.concat()).map_err(|cause| Error::io("the predictions", cause))
    }
}
