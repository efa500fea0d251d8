#![doc = include_str!("../README.md")]

mod cascade;
mod compress;
mod curvature;
mod greedy;
mod update;

pub use cascade::{Cascaded, cascade};
pub use compress::{Budget, Compressed, compress};
pub use update::update;
use widemargin_core::{Error, Result};
use widemargin_models::train::{Context, Data, Target};
use widemargin_models::{Model, Support};
use widemargin_tune::{Metric, Outcomes};

/// A classifier's accuracy or a regressor's R2, without any cascade. Classes are matched by label.
pub fn score(model: &Model, data: Data<'_>, context: Context<'_>) -> Result<f64> {
    let (truth, metric) = match (data.target, model.task.classes()) {
        (Target::Classes(labels), Some(classes)) => {
            let numbers = classes.clone().include(&labels.classes.names());
            (
                labels.codes.iter().map(|&code| numbers[code as usize].into()).collect(),
                Metric::Accuracy,
            )
        }
        (Target::Values(values), None) => (values.to_vec(), Metric::R2),
        _ => return Err(Error::Data("the labels are not of the model's kind".into())),
    };
    let predicted = model.predictor(context.control).predict_ungated(data.features)?;
    let weights = data.weights.map_or_else(|| vec![1.0; predicted.len()], <[f64]>::to_vec);
    Ok(Outcomes { truth, predicted, weights, ..Outcomes::default() }.score(metric))
}

/// The support vectors of a model that predicts through them. `remedy` is for the message.
fn costly_support<'a>(model: &'a Model, remedy: &str) -> Result<&'a Support> {
    match &model.support {
        _ if model.weights.is_some() => Err(Error::Impossible(format!(
            "a linear model predicts with one dot product, so {remedy} cannot speed it up"
        ))),
        Some(support) if !model.params.is_precomputed() && support.count() > 0 => Ok(support),
        _ => Err(Error::Impossible(format!(
            "{remedy} needs a model with support vectors and a built-in kernel"
        ))),
    }
}
