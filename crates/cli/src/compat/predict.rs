//! LIBSVM's `svm-predict` and LIBLINEAR's `predict`.

use std::fmt::Write;

use widemargin::format::General;
use widemargin::io::Source;
use widemargin::models::{Calibration, Predictor, Scheme, Task};
use widemargin::tune::Outcomes;
use widemargin::{Error, Execution, Matrix, Pipeline, ReadOptions, Result};

use super::options::Options;
use super::training::regression_scores;
use crate::files::Output;

pub const USAGE: &str = "[options] test_file model_file output_file
-b probability : 1 writes probabilities too, if the model has them (default 0)
-q : prints nothing
";

pub fn run(options: &Options, linear: bool) -> Result<()> {
    let (data, model_path, path) = (options.file(0)?, options.file(1)?, options.file(2)?);
    let (pipeline, wanted) = (Pipeline::load(model_path)?, options.switch('b')?);
    let model = &pipeline.model;
    match (&model.calibration, wanted) {
        (None, true) if linear => {
 let cause = "probability output is only supported for logistic regression";
 return Err(Error::Data(cause.into()));
}
        (None, true) => return Err(Error::Data("Model does not support probability estimates".into())),
        (Some(_), false) if !linear => options.say("Model supports probability estimates, but disabled in prediction.\n")?,
        (Some(Calibration::ErrorScale(scale)), true) => options.say(&format!(
            "Prob. model for test data: target value = predicted value + z,\nz: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}\n",
            General(scale / pipeline.preparation.target.map_or(1.0, |map| map.factor), 6)
        ))?,
        _ => {}
    }
    let writer = Writer::new(&pipeline, wanted);
    let (mut output, mut outcomes) =
        (Output::create(Some(path), &[data, model_path])?, Outcomes::default());
    output.write(writer.header().as_bytes())?;
    Execution::default().run(crate::predict::cycles(&pipeline, data), |control| {
        pipeline.stream(Source::open(data)?, &ReadOptions::default(), true, control, &mut |chunk| {
            let (predicted, text) = writer.rows(pipeline.predictor(control), &chunk.features)?;
            outcomes.append(Outcomes {
                truth: chunk.truth,
                predicted,
                weights: chunk.weights,
                ..Outcomes::default()
            });
            output.write(text.as_bytes())
        })
    })?;
    output.finish()?;
    if model.task == Task::Regression {
        let [error, correlation] = regression_scores(&outcomes);
        return options.say(&format!("Mean squared error = {error} (regression)\nSquared correlation coefficient = {correlation} (regression)\n"));
    }
    let (right, total) = (
        outcomes
            .truth
            .iter()
            .zip(&outcomes.predicted)
            .filter(|(truth, predicted)| truth == predicted)
            .count(),
        outcomes.truth.len(),
    );
    let suffix = if linear { "" } else { " (classification)" };
    options.say(&format!(
        "Accuracy = {}% ({right}/{total}){suffix}\n",
        General(right as f64 / total as f64 * 100.0, 6)
    ))
}

struct Writer<'a> {
    pipeline: &'a Pipeline,
    names: Vec<String>,
    /// The columns of probabilities in the originals' order. Empty if none are written.
    order: Vec<usize>,
}

impl<'a> Writer<'a> {
    fn new(pipeline: &'a Pipeline, probabilities: bool) -> Self {
        let mut order: Vec<usize> =
            (0..pipeline.model.probability_columns().filter(|_| probabilities).unwrap_or(0))
                .collect();
        if matches!(pipeline.model.task, Task::Novelty | Task::Classification(_, Scheme::Binary)) {
            order.reverse();
        }
        Self {
            pipeline,
            names: pipeline.model.task.classes().map_or(Vec::new(), |classes| classes.names()),
            order,
        }
    }

    fn header(&self) -> String {
        match () {
            () if self.order.is_empty() => String::new(),
            () if self.names.is_empty() => "label normal outlier\n".into(),
            () => format!(
                "labels {}\n",
                self.order.iter().map(|&class| &*self.names[class]).collect::<Vec<_>>().join(" ")
            ),
        }
    }

    fn rows(&self, predictor: Predictor<'_>, features: &Matrix<'_>) -> Result<(Vec<f64>, String)> {
        let (mut predicted, mut text) =
            (self.pipeline.restore(predictor.predict(features)?), String::new());
        let all =
            if self.order.is_empty() { Vec::new() } else { predictor.probabilities(features)? };
        for (row, prediction) in predicted.iter_mut().enumerate() {
            let own = &all[row * self.order.len()..][..self.order.len()];
            // With probabilities, LIBSVM answers with the first of the most probable classes.
            let likeliest = self.order.iter().rev().max_by(|&&a, &&b| own[a].total_cmp(&own[b]));
            if let Some(&class) = likeliest
                .filter(|_| !self.names.is_empty() && !predictor.model.params.algorithm.is_linear())
            {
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
