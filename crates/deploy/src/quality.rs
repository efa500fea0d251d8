//! What a model is worth, and what it costs.

use widemargin_core::{Control, Error, Result};
use widemargin_models::train::{Data, Target};
use widemargin_models::{Decision, Support, Svm};
use widemargin_tune::{Metric, Outcomes};

use crate::DeployError;

/// A classifier's accuracy or a regressor's R2, without any cascade. Classes are matched by label.
pub fn quality(model: &Svm, data: Data<'_>, control: &Control) -> Result<f64> {
    data.check(data.features.rows())?;
    let (truth, metric) = match (data.target, model.task().classes()) {
        (Target::Classes(labels), Some(classes)) => {
            let codes = labels.codes_among(&mut classes.clone());
            (codes.into_iter().map(f64::from).collect(), Metric::Accuracy)
        }
        (Target::Values(values), None) => (values.to_vec(), Metric::R2),
        _ => return Err(Error::data(DeployError::LabelKind)),
    };
    let predicted = model.predictor(control).predict_ungated(data.features)?;
    let weights = data.row_weights().collect();
    Ok(Outcomes { truth, predicted, weights, ..Outcomes::default() }.measure(metric))
}

/// The support vectors of a model that predicts through them. `method` is for the message.
pub(crate) fn costly_support<'a>(model: &'a Svm, method: &'static str) -> Result<&'a Support> {
    match model.decision() {
        Decision::Kernel(support) if support.count() > 0 => Ok(support),
        Decision::Linear { .. } => Err(Error::impossible(DeployError::AlreadyLinear(method))),
        _ => Err(Error::impossible(DeployError::NoVectors(method))),
    }
}
