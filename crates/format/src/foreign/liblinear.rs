//! Reading a LIBLINEAR model, and what its solver numbers mean.

use widemargin_core::{Intercept, Penalty, Result};
use widemargin_models::Algorithm::{self, LinearOneClass, LinearSvc, LinearSvr};
use widemargin_models::LinearLoss::{self, Logistic, Plain, Squared};
use widemargin_models::{
    Calibration, Model, Multiclass, Origin, Params, Rules, Scheme, Task, Weights,
};
use widemargin_platt::Sigmoid;

use super::{Sections, at, numbers};

const CRAMMER_SINGER: u32 = 4;

/// Each `-s` choice. Where two solve one problem, LIBLINEAR's default comes first.
pub(crate) const SOLVERS: [(u32, &str, Algorithm, LinearLoss, Penalty); 12] = [
    (0, "L2R_LR", LinearSvc, Logistic, Penalty::L2),
    (1, "L2R_L2LOSS_SVC_DUAL", LinearSvc, Squared, Penalty::L2),
    (2, "L2R_L2LOSS_SVC", LinearSvc, Squared, Penalty::L2),
    (3, "L2R_L1LOSS_SVC_DUAL", LinearSvc, Plain, Penalty::L2),
    (CRAMMER_SINGER, "MCSVM_CS", LinearSvc, Plain, Penalty::L2),
    (5, "L1R_L2LOSS_SVC", LinearSvc, Squared, Penalty::L1),
    (6, "L1R_LR", LinearSvc, Logistic, Penalty::L1),
    (7, "L2R_LR_DUAL", LinearSvc, Logistic, Penalty::L2),
    (11, "L2R_L2LOSS_SVR", LinearSvr, Squared, Penalty::L2),
    (12, "L2R_L2LOSS_SVR_DUAL", LinearSvr, Squared, Penalty::L2),
    (13, "L2R_L1LOSS_SVR_DUAL", LinearSvr, Plain, Penalty::L2),
    (21, "ONECLASS_SVM", LinearOneClass, Plain, Penalty::L2),
];

/// The problem that LIBLINEAR's `-s number` solves, under its rules and without a bias.
pub fn solver_params(number: u32) -> Option<Params> {
    let &(.., algorithm, loss, penalty) = SOLVERS.iter().find(|solver| solver.0 == number)?;
    Some(Params {
        loss: Some(loss),
        penalty,
        multiclass: (number == CRAMMER_SINGER).then_some(Multiclass::CrammerSinger),
        intercept: if algorithm == LinearOneClass { Intercept::Free } else { Intercept::None },
        rules: Rules::Original,
        ..Params::new(algorithm)
    })
}

/// The `-s` choice under which LIBLINEAR predicts as this linear model does.
pub fn solver_number(model: &Model) -> u32 {
    let params = &model.params;
    let algorithm = match model.task {
        Task::Classification(_, Scheme::PerClass)
            if params.multiclass() == Multiclass::CrammerSinger =>
        {
            return CRAMMER_SINGER;
        }
        Task::Classification(..) => LinearSvc,
        Task::Regression => LinearSvr,
        Task::Novelty => LinearOneClass,
    };
    let mut same = SOLVERS.iter().filter(|solver| {
        (solver.2, solver.3, solver.4) == (algorithm, params.loss(), params.penalty)
    });
    same.next().map_or(if algorithm == LinearSvr { 11 } else { 1 }, |solver| solver.0)
}

pub(crate) fn read(bytes: &[u8]) -> Result<Model> {
    let file = Sections::new(
        bytes,
        &["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"],
        "w",
    )?;
    let (number, _, algorithm, loss, _) =
        SOLVERS[file.choice("solver_type", SOLVERS.iter().map(|solver| solver.1))?];
    let mut params = solver_params(number).unwrap_or_else(|| Params::new(algorithm));
    let task = match algorithm {
        LinearSvc => file.classification(number != CRAMMER_SINGER, Scheme::PerClass)?,
        LinearSvr => Task::Regression,
        _ => Task::Novelty,
    };
    let (features, bias) = (file.one::<u32>("nr_feature")? as usize, file.one::<f64>("bias")?);
    let mut vectors = vec![Vec::new(); task.outputs()];
    for &(line, text) in file.rows(features + usize::from(bias >= 0.0), "rows of weights")? {
        let row: Vec<f64> = numbers(line, text)?;
        if row.len() != vectors.len() {
            return Err(at(
                line,
                format!("the row has {} weights, but needs {}", row.len(), vectors.len()),
            ));
        }
        vectors.iter_mut().zip(row).for_each(|(vector, weight)| vector.push(weight));
    }
    let rho = if task == Task::Novelty { file.one("rho")? } else { 0.0 };
    let intercepts = vectors
        .iter_mut()
        .map(|vector| vector.drain(features..).sum::<f64>() * bias - rho)
        .collect();
    if bias > 0.0 && task != Task::Novelty {
        params.intercept = Intercept::Penalised(bias);
    }
    let mut model = Model::new(params, task, features, intercepts);
    model.calibration = (loss == Logistic)
        .then(|| Calibration::Sigmoids(vec![Sigmoid { a: -1.0, b: 0.0 }; vectors.len()]));
    (model.weights, model.history.origin) =
        (Some(Weights { columns: None, vectors }), Origin::Imported);
    Ok(model)
}
