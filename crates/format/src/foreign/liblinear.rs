//! Reading a LIBLINEAR model, and what its solver numbers mean.

use widemargin_core::{Intercept, Penalty, Result};
use widemargin_models::{
    Algorithm, Calibration, Compatibility, Decision, LinearLoss, Method, Multiclass, Params,
    Primal, Scheme, Svm, Task, Weights,
};
use widemargin_platt::Sigmoid;

use super::sections::{Sections, numbers};

const CRAMMER_SINGER: u32 = 4;

/// One `-s` choice.
pub(crate) struct SolverType {
    pub number: u32,
    pub name: &'static str,
    algorithm: Algorithm,
    loss: LinearLoss,
    penalty: Penalty,
}

/// Each of them. Where two solve one problem, LIBLINEAR's default comes first.
pub(crate) static SOLVERS: [SolverType; 12] = {
    use Algorithm::*;
    use LinearLoss::*;
    use Penalty::*;
    [
        SolverType::new(0, "L2R_LR", LinearSvc, Logistic, L2),
        SolverType::new(1, "L2R_L2LOSS_SVC_DUAL", LinearSvc, SquaredHinge, L2),
        SolverType::new(2, "L2R_L2LOSS_SVC", LinearSvc, SquaredHinge, L2),
        SolverType::new(3, "L2R_L1LOSS_SVC_DUAL", LinearSvc, Hinge, L2),
        SolverType::new(CRAMMER_SINGER, "MCSVM_CS", LinearSvc, Hinge, L2),
        SolverType::new(5, "L1R_L2LOSS_SVC", LinearSvc, SquaredHinge, L1),
        SolverType::new(6, "L1R_LR", LinearSvc, Logistic, L1),
        SolverType::new(7, "L2R_LR_DUAL", LinearSvc, Logistic, L2),
        SolverType::new(11, "L2R_L2LOSS_SVR", LinearSvr, SquaredEpsilonInsensitive, L2),
        SolverType::new(12, "L2R_L2LOSS_SVR_DUAL", LinearSvr, SquaredEpsilonInsensitive, L2),
        SolverType::new(13, "L2R_L1LOSS_SVR_DUAL", LinearSvr, EpsilonInsensitive, L2),
        SolverType::new(21, "ONECLASS_SVM", LinearOneClass, Hinge, L2),
    ]
};

impl SolverType {
    const fn new(
        number: u32,
        name: &'static str,
        algorithm: Algorithm,
        loss: LinearLoss,
        penalty: Penalty,
    ) -> Self {
        Self { number, name, algorithm, loss, penalty }
    }

    /// A `bias` above zero is the value of a constant feature.
    fn params(&self, bias: f64) -> Params {
        let intercept = match self.algorithm {
            Algorithm::LinearOneClass => Intercept::Free,
            _ if bias > 0.0 => Intercept::Penalised(bias),
            _ => Intercept::None,
        };
        let primal = Primal { loss: Some(self.loss), penalty: self.penalty, intercept };
        Params {
            method: Method::Linear(primal),
            multiclass: (self.number == CRAMMER_SINGER).then_some(Multiclass::CrammerSinger),
            compatibility: Compatibility::Libsvm,
            ..Params::new(self.algorithm)
        }
    }
}

/// The problem that LIBLINEAR's `-s number -B bias` solves, under its conventions.
pub fn solver_params(number: u32, bias: f64) -> Option<Params> {
    SOLVERS.iter().find(|solver| solver.number == number).map(|solver| solver.params(bias))
}

/// The `-s` choice under which LIBLINEAR predicts as this linear model does.
pub fn solver_number(model: &Svm) -> u32 {
    let params = model.params();
    let joint = params.multiclass() == Multiclass::CrammerSinger;
    let (algorithm, default) = match model.task() {
        Task::Classification(_, Scheme::PerClass) if joint => return CRAMMER_SINGER,
        Task::Classification(..) => (Algorithm::LinearSvc, 1),
        Task::Regression => (Algorithm::LinearSvr, 11),
        Task::Novelty => (Algorithm::LinearOneClass, 21),
    };
    let problem = (algorithm, params.loss(), params.method.primal().penalty);
    let same =
        SOLVERS.iter().find(|solver| (solver.algorithm, solver.loss, solver.penalty) == problem);
    same.map_or(default, |solver| solver.number)
}

pub(crate) fn read(bytes: &[u8]) -> Result<Svm> {
    let keywords = ["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"];
    let file = Sections::new(bytes, &keywords, "w")?;
    let solver = file.choice("solver_type", &SOLVERS.each_ref().map(|one| (one.name, one)))?;
    let task = match solver.algorithm {
        Algorithm::LinearSvc => {
            file.classification(solver.number != CRAMMER_SINGER, Scheme::PerClass)?
        }
        Algorithm::LinearSvr => Task::Regression,
        _ => Task::Novelty,
    };
    let features = file.one::<u32>("nr_feature")? as usize;
    let bias: f64 = file.one("bias")?;
    let mut vectors = vec![Vec::new(); task.outputs()];
    for &(line, text) in file.rows(features + usize::from(bias >= 0.0), "rows of weights")? {
        let row: Vec<f64> = numbers(line, text, vectors.len(), "weights")?;
        vectors.iter_mut().zip(row).for_each(|(vector, weight)| vector.push(weight));
    }
    let rho = if task == Task::Novelty { file.one("rho")? } else { 0.0 };
    let intercept = |vector: &mut Vec<f64>| vector.drain(features..).sum::<f64>() * bias - rho;
    let intercepts = vectors.iter_mut().map(intercept).collect();
    let sigmoids = Calibration::Sigmoids(vec![Sigmoid::LOGISTIC; vectors.len()]);
    let decision = Decision::Linear { weights: Weights { columns: None, vectors }, support: None };
    let model = Svm::new(solver.params(bias), task, features, decision, intercepts)?;
    let calibration = (solver.loss == LinearLoss::Logistic).then_some(sigmoids);
    Ok(model.with_calibration(calibration, Vec::new())?.imported())
}
