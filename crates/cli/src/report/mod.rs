//! `widemargin report`: one HTML page with no scripts and nothing to fetch.

mod boundary;
mod chart;
mod curves;
mod heat;
mod html;

use widemargin::io::Source;
use widemargin::models::Task;
use widemargin::models::train::Context;
use widemargin::tune::Outcomes;
use widemargin::{Labelled, Pipeline, Result};

use crate::args::ReportArgs;
use crate::files::Output;
use crate::{console, describe, evaluate};

/// What every section draws from.
struct Subject<'a> {
    pipeline: &'a Pipeline,
    data: &'a Labelled,
    /// In the user's own units.
    outcomes: Outcomes,
    context: Context<'a>,
}

impl Subject<'_> {
    /// At most `most` of the rows that have weight, evenly spaced.
    fn sample(&self, most: usize) -> Vec<u32> {
        let rows: Vec<u32> = (0..)
            .zip(&self.data.weights)
            .filter(|(_, weight)| **weight > 0.0)
            .map(|(row, _)| row)
            .collect();
        widemargin::data::spaced_sample(&rows, most)
    }

    fn class_names(&self) -> Vec<String> {
        self.data.reading.classes.as_ref().map_or(Vec::new(), |classes| classes.names())
    }
}

pub fn run(args: &ReportArgs) -> Result<()> {
    let applied = &args.applied;
    let (pipeline, inputs) = (Pipeline::load(&applied.model)?, [&*applied.model, &applied.data]);
    Output::check(&args.output, &inputs)?;
    let page =
        console::with_progress(&applied.resources.resources()?, f64::INFINITY, None, |context| {
            let data = pipeline.read(
                Source::open(&applied.data)?,
                &applied.table.options(),
                true,
                context.control,
            )?;
            let answers = pipeline.outcomes(&data.features, context.control)?;
            let outcomes = Outcomes {
                truth: pipeline.restore(data.truth.clone()),
                weights: data.weights.clone(),
                ..answers
            };
            let name = |path: &std::path::Path| {
                path.file_name().unwrap_or_default().to_string_lossy().into_owned()
            };
            page(
                &Subject { pipeline: &pipeline, data: &data, outcomes, context },
                &format!("{} on {}", name(&applied.model), name(&applied.data)),
            )
        })?;
    Output::put(&args.output, &inputs, page.as_bytes())
}

fn page(subject: &Subject<'_>, title: &str) -> Result<String> {
    let scores = evaluate::describe(&subject.outcomes, subject.pipeline, &subject.data.reading)?;
    let mut body =
        html::figures(&scores) + &html::facts(&describe::pipeline(subject.pipeline, None), &scores);
    body += &boundary::section(subject)?;
    body += &match subject.pipeline.model.task {
        Task::Classification(..) => heat::confusion(subject) + &curves::classifier(subject)?,
        Task::Regression => curves::residuals(subject)?,
        Task::Novelty => String::new(),
    };
    body += &heat::parameters(subject)?;
    Ok(html::document(title, &body))
}
