//! LIBSVM's `svm-predict` and LIBLINEAR's `predict`.

use std::fmt::Write;

use widemargin_core::{Execution, Result};
use widemargin_data::{Classes, Matrix};
use widemargin_format::General;
use widemargin_models::{Predictor, Scheme, Task};
use widemargin_pipeline::{Chunk, Pipeline, ReadOptions, Supply};
use widemargin_tune::Outcomes;

use super::options::Options;
use super::training::regression_metrics;
use crate::failure::refuse;
use crate::files::Output;

pub const USAGE: &str = "[options] test_file model_file output_file
-b probability : 1 writes probabilities too, if the model has them (default 0)
-q : prints nothing
";

pub fn run(options: &Options, linear: bool) -> Result<()> {
    let data = options.file(0)?;
    let model_path = options.file(1)?;
    let path = options.file(2)?;
    let pipeline = Pipeline::load(model_path)?;
    let wanted = options.switch('b')?;
    let model = &pipeline.model;
    match (model.calibration().is_some(), wanted) {
        (false, true) if linear => {
            return Err(refuse("probability output is only supported for logistic regression"));
        }
        (false, true) => return Err(refuse("Model does not support probability estimates")),
        (true, false) if !linear => {
            options.say("Model supports probability estimates, but disabled in prediction.\n")?
        }
        _ => {}
    }
    if let Some(scale) = pipeline.error_scale().filter(|_| wanted) {
        options.say(&format!(
            "Prob. model for test data: target value = predicted value + z,\n\
             z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}\n",
            General(scale, 6)
        ))?;
    }
    let writer = Writer::new(&pipeline, wanted);
    let mut output = Output::create(Some(path), &[data, model_path])?;
    let mut outcomes = Outcomes::default();
    output.write(writer.header().as_bytes())?;
    let mut write = |Chunk { predictor, features, truth, weights, .. }: Chunk<'_>| {
        let (predicted, text) = writer.rows(predictor, &features)?;
        outcomes.append(Outcomes { truth, predicted, weights, ..Outcomes::default() });
        output.write(text.as_bytes())
    };
    let execution = Execution::default();
    pipeline.stream(Supply::File(data), &ReadOptions::default(), true, &execution, &mut write)?;
    output.finish()?;
    if *model.task() == Task::Regression {
        let [error, correlation] = regression_metrics(&outcomes);
        return options.say(&format!(
            "Mean squared error = {error} (regression)\n\
             Squared correlation coefficient = {correlation} (regression)\n"
        ));
    }
    let right = outcomes.truth.iter().zip(&outcomes.predicted).filter(|(a, b)| a == b).count();
    let total = outcomes.truth.len();
    let accuracy = General(right as f64 / total as f64 * 100.0, 6);
    let suffix = if linear { "" } else { " (classification)" };
    options.say(&format!("Accuracy = {accuracy}% ({right}/{total}){suffix}\n"))
}

struct Writer<'a> {
    pipeline: &'a Pipeline,
    names: Vec<String>,
    /// The columns of probabilities in the originals' order. Empty if none are written.
    order: Vec<usize>,
}

impl<'a> Writer<'a> {
    fn new(pipeline: &'a Pipeline, probabilities: bool) -> Self {
        let task = pipeline.model.task();
        let columns = pipeline.model.probability_columns().filter(|_| probabilities);
        let mut order: Vec<usize> = (0..columns.unwrap_or(0)).collect();
        if matches!(task, Task::Novelty | Task::Classification(_, Scheme::Binary)) {
            order.reverse();
        }
        Self { pipeline, names: task.classes().map_or(Vec::new(), Classes::names), order }
    }

    fn header(&self) -> String {
        if self.order.is_empty() {
            String::new()
        } else if self.names.is_empty() {
            "label normal outlier\n".into()
        } else {
            let names: Vec<&str> = self.order.iter().map(|&class| &*self.names[class]).collect();
            format!("labels {}\n", names.join(" "))
        }
    }

    fn rows(&self, predictor: Predictor<'_>, features: &Matrix<'_>) -> Result<(Vec<f64>, String)> {
        let mut predicted = self.pipeline.preparation.restore(predictor.predict(features)?);
        let mut text = String::new();
        let all =
            if self.order.is_empty() { Vec::new() } else { predictor.probabilities(features)? };
        let by_probability = !self.names.is_empty() && !predictor.model.params().is_linear();
        for (row, prediction) in predicted.iter_mut().enumerate() {
            let own = &all[row * self.order.len()..][..self.order.len()];
            // With probabilities, LIBSVM answers with the first of the most probable classes.
            let likeliest = self.order.iter().rev().max_by(|&&a, &&b| own[a].total_cmp(&own[b]));
            if by_probability && let Some(&class) = likeliest {
                *prediction = class as f64;
            }
            _ = match self.names.get(*prediction as usize) {
                Some(name) => write!(text, "{name}"),
                None => write!(text, "{}", General(*prediction, 17)),
            };
            self.order.iter().for_each(|&column| _ = write!(text, " {}", General(own[column], 6)));
            text.push('\n');
        }
        Ok((predicted, text))
    }
}
