//! `widemargin report`: one HTML page with no scripts and nothing to fetch.

mod boundary;
mod chart;
mod curves;
mod heat;
mod html;
mod subject;

use widemargin_core::Result;
use widemargin_models::Task;
use widemargin_pipeline::{Pipeline, Supply};
use widemargin_tune::Outcomes;

use self::subject::Subject;
use crate::args::{Applied, ReportArgs};
use crate::files::Output;
use crate::{console, describe, evaluate};

pub fn run(args: &ReportArgs) -> Result<()> {
    let Applied { model, data, table, resources } = &args.applied;
    let pipeline = &Pipeline::load(model)?;
    let inputs = [&**model, data];
    Output::check(&args.output, &inputs)?;
    let [model_name, data_name] = inputs.map(|path| path.file_name().unwrap_or_default().display());
    let title = format!("{model_name} on {data_name}");
    let page = console::with_progress(resources.execution()?, None, |execution| {
        let (dataset, reading) =
            &pipeline.read(Supply::File(data), &table.options(), true, &execution)?;
        let data = dataset.data();
        let truth = (0..reading.rows).map(|row| data.target.truth(row)).collect();
        execution.run_threaded(|control| {
            let outcomes = Outcomes {
                truth: pipeline.preparation.restore(truth),
                weights: data.row_weights().collect(),
                ..pipeline.outcomes(data.features, control)?
            };
            page(&Subject { pipeline, data, reading, outcomes, control }, &title)
        })
    })?;
    Output::put(&args.output, &inputs, page.as_bytes())
}

fn page(subject: &Subject<'_>, title: &str) -> Result<String> {
    let metrics = evaluate::describe(&subject.outcomes, subject.pipeline, subject.reading)?;
    let mut body = html::headline(&metrics)
        + &html::facts(&describe::pipeline(subject.pipeline, None), &metrics);
    body += &boundary::section(subject)?;
    body += &match subject.pipeline.model.task() {
        Task::Classification(..) => heat::confusion(subject) + &curves::classifier(subject)?,
        Task::Regression => curves::residuals(subject)?,
        Task::Novelty => String::new(),
    };
    body += &heat::parameters(subject)?;
    Ok(html::document(title, &body))
}
