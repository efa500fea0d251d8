//! Keeping a few of the support vectors, and refitting their coefficients on the training loss.

use widemargin_core::{Control, Error, Result, check};
use widemargin_data::{Labels, Matrix};
use widemargin_kernel::{TiledKernel, precomputed};
use widemargin_models::train::{
    self, Context, Data, Dataset, Landmark, OnLandmarks, Plan, Target, Targets,
};
use widemargin_models::{
    Algorithm, Formulation, History, LinearLoss, MOST_LANDMARKS, Method, Multiclass, Origin,
    Params, Primal, Scheme, SolverOptions, Support, Svm, Task,
};

use crate::DeployError;
use crate::curvature::{Inside, quadratic};
use crate::greedy;
use crate::quality::{costly_support, quality};

/// The search for the fewest vectors stops when it knows their number to this factor.
const COUNT_PRECISION: f64 = 1.12;
/// It starts from one vector in this many.
const FIRST_REDUCTION: usize = 64;
/// A small model has a wider margin than the full one, by about this factor.
const SMALL_MARGIN: f64 = 2.0;
/// A two-class model's vectors are chosen in stages, which end at these shares of their number.
const STAGES: [f64; 4] = [0.16, 0.4, 0.7, 1.0];
/// They are chosen from this many more than will be kept ...
const SPARE_CANDIDATES: usize = 2000;
/// ... if that is at most this many, whose Hessian takes 200 MB.
const MOST_CANDIDATES: usize = 5000;

/// How far to compress.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// Keep this share of the support vectors.
    Keep(f64),
    /// Keep as few as lose at most this much accuracy or R2 on the data. 0.01 is one point.
    MaxLoss(f64),
}

/// A compressed model, with what it cost.
#[derive(Clone, Debug)]
pub struct Compressed {
    /// The model.
    pub model: Svm,
    /// The support vectors before and after. Prediction time is in proportion.
    pub vectors: [usize; 2],
    /// The accuracy or R2 on the data, before and after.
    pub scores: [f64; 2],
}

/// Compresses a kernel classifier or regressor. `data` should be its training data.
pub fn compress(
    model: &Svm,
    data: Data<'_>,
    budget: Budget,
    context: Context<'_>,
) -> Result<Compressed> {
    let support = costly_support(model, "compression")?;
    let refit = Refit::new(model, support, data, context)?;
    let quality = |model: &Svm| quality(model, data, context.control);
    let total = support.count();
    let before = quality(model)?;
    let fit = |count: usize, probability: bool| refit.fit(&refit.choose(count)?, probability);
    let count = match budget {
        Budget::Keep(share) => {
            check::fraction("keep", share)?;
            ((share * total as f64).round() as usize).max(1)
        }
        Budget::MaxLoss(loss) => {
            check::non_negative("max_loss", loss)?;
            fewest(total, |count| Ok(quality(&fit(count, false)?)? >= before - loss))?
        }
    };
    if count > MOST_LANDMARKS && count < total {
        let cause = DeployError::TooManyVectors { count, limit: MOST_LANDMARKS };
        return Err(Error::impossible(cause));
    }
    let smaller =
        if count < total { fit(count, model.calibration().is_some())? } else { model.clone() };
    let scores = [before, quality(&smaller)?];
    Ok(Compressed { vectors: [total, smaller.support_size()], scores, model: smaller })
}

/// The fewest of `total` vectors that are `enough`, by doubling and then bisection.
fn fewest(total: usize, enough: impl Fn(usize) -> Result<bool>) -> Result<usize> {
    let mut few = 0;
    let mut many = (total / FIRST_REDUCTION).max(1);
    while many < total && !enough(many)? {
        few = many;
        many = if 2 * many > MOST_LANDMARKS { total } else { total.min(2 * many) };
    }
    while many <= MOST_LANDMARKS && many as f64 > COUNT_PRECISION * few as f64 + 1.0 {
        let middle = few.midpoint(many);
        *if enough(middle)? { &mut many } else { &mut few } = middle;
    }
    Ok(many)
}

/// Fits the model's own problem again, on some of its vectors.
struct Refit<'a> {
    model: &'a Svm,
    support: &'a Support,
    data: Data<'a>,
    context: Context<'a>,
    /// The training rows followed by the support vectors, which get no weight.
    extended: Dataset,
    params: Params,
}

impl<'a> Refit<'a> {
    fn new(
        model: &'a Svm,
        support: &'a Support,
        data: Data<'a>,
        context: Context<'a>,
    ) -> Result<Self> {
        data.check(data.features.rows())?;
        let padding = support.count();
        let targets = match (model.task(), data.target) {
            (Task::Classification(classes, _), Target::Classes(labels)) => {
                let mut all = classes.clone();
                let codes = [labels.codes_among(&mut all), vec![0; padding]].concat();
                if all != *classes {
                    return Err(Error::data(DeployError::ExtraClasses));
                }
                Targets::Classes(Labels { classes: all, codes })
            }
            (Task::Regression, Target::Values(values)) => {
                Targets::Values([values, &vec![0.0; padding]].concat())
            }
            _ => return Err(Error::impossible(DeployError::Unsupervised)),
        };
        let weights = Some(data.row_weights().chain(vec![0.0; padding]).collect());
        let features = Matrix::stack(&[data.features, support.vectors()])?.widened(model.features);
        let extended = Dataset { features, targets, weights };
        let params = refit_params(model, support, data, context.control)?;
        if Plan::new(extended.data(), &params, context.control)?.task != *model.task() {
            return Err(Error::data(DeployError::MissingClasses));
        }
        Ok(Self { model, support, data, context, extended, params })
    }

    /// The row of `extended` that is this support vector.
    fn row_of(&self, vector: u32) -> u32 {
        self.data.features.rows() as u32 + vector
    }

    /// The `count` vectors to keep. For two classes, each stage adds those that most lower the loss
    /// of the stage before. Otherwise they are those that best span the model's own functions.
    fn choose(&self, count: usize) -> Result<Vec<u32>> {
        let control = self.context.control;
        let wanted = self.support.count().min(count + SPARE_CANDIDATES);
        if !has_two_classes(self.model) || wanted > MOST_CANDIDATES {
            return greedy::order(self.support, count, control);
        }
        let pool = greedy::order(self.support, wanted, control)?;
        let candidates: Vec<u32> = pool.iter().map(|&vector| self.row_of(vector)).collect();
        let kernel = TiledKernel::whole(self.support.kernel(), self.extended.features.view())?;
        let vectors =
            |chosen: &[u32]| chosen.iter().map(|&at| pool[at as usize]).collect::<Vec<u32>>();
        let mut chosen = Vec::new();
        for share in STAGES {
            let inside = match chosen.len() {
                0 => self.inside(self.model, SMALL_MARGIN)?,
                _ => self.inside(&self.fit(&vectors(&chosen), false)?, 1.0)?,
            };
            let (hessian, slope) = quadratic(&kernel, &candidates, &inside, control)?;
            let hessian = precomputed(&hessian, (0..pool.len() as u32).collect())?;
            let count = (share * count as f64).ceil() as usize;
            chosen = greedy::extend(&*hessian, &[slope], &chosen, count, control)?;
        }
        Ok(vectors(&chosen))
    }

    /// The training rows that are within `margin` under a model of two classes.
    fn inside(&self, model: &Svm, margin: f64) -> Result<Vec<Inside>> {
        let scores = model.predictor(self.context.control).scores(self.data.features)?;
        let c = self.params.formulation.c().unwrap_or(1.0);
        let inside = |(row, score): (usize, f64)| {
            let sign = 2.0 * self.extended.targets.view().truth(row) - 1.0;
            let weight = 2.0 * c * self.data.weight(row);
            (sign * score < margin).then_some(Inside { row: row as u32, sign, weight })
        };
        Ok(scores.into_iter().enumerate().filter_map(inside).collect())
    }

    fn fit(&self, kept: &[u32], probability: bool) -> Result<Svm> {
        let training = self.support.training();
        let landmark = |&vector: &u32| Landmark {
            row: self.row_of(vector),
            target: training.targets[vector as usize],
            training_row: training.rows[vector as usize],
        };
        let params = Params { probability, ..self.params.clone() };
        let estimator = OnLandmarks { params, landmarks: kept.iter().map(landmark).collect() };
        let model = train::fit(self.extended.data(), &estimator, self.context)?;
        let rows = self.data.features.rows() as u64;
        let history = History { origin: Origin::Compressed, rows, ..model.history().clone() };
        let reports = model.reports().to_vec();
        model.with_record(self.model.params().clone(), reports, history)
    }
}

fn has_two_classes(model: &Svm) -> bool {
    model.task().classes().is_some_and(|classes| classes.count() == 2)
}

/// The C-SVC or epsilon-SVR problem that the model solves, to be solved on landmarks.
fn refit_params(
    model: &Svm,
    support: &Support,
    data: Data<'_>,
    control: &Control,
) -> Result<Params> {
    let own = model.params_for_refit();
    let c = own.formulation.c().unwrap_or_else(|| support.largest_coefficient());
    let formulation = match own.formulation {
        Formulation::Svr { .. } if model.history().origin != Origin::Imported => own.formulation,
        Formulation::Svr { .. } | Formulation::NuSvr { .. } => {
            // The rows outside the tube are the support vectors.
            let mut errors = model.predictor(control).scores(data.features)?;
            for (row, error) in errors.iter_mut().enumerate() {
                *error = (*error - data.target.truth(row)).abs();
            }
            errors.sort_by(f64::total_cmp);
            let inside = errors.len().saturating_sub(support.count()).min(errors.len() - 1);
            Formulation::Svr { c, epsilon: errors[inside] }
        }
        _ => Formulation::Svc { c },
    };
    let loss = if has_two_classes(model) { LinearLoss::SquaredHinge } else { own.loss() };
    let per_class = matches!(model.task(), Task::Classification(_, Scheme::PerClass));
    let tolerance = Params::new(Algorithm::Svc).solver.tolerance;
    Ok(Params {
        formulation,
        method: Method::Landmarks(1, Primal { loss: Some(loss), ..own.method.primal() }),
        multiclass: Some(if per_class { Multiclass::OneVsRest } else { Multiclass::OneVsOne }),
        solver: SolverOptions { tolerance, max_iterations: None, ..own.solver },
        ..own
    })
}
