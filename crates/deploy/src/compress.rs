//! Keeping a few of the support vectors, and refitting their coefficients on the training loss.

use widemargin_core::{Error, Result, check};
use widemargin_data::{Labels, Matrix};
use widemargin_kernel::{TiledKernel, precomputed};
use widemargin_models::train::{Context, Data, Plan, Target, Trainer};
use widemargin_models::{
    Algorithm, LinearLoss, MOST_LANDMARKS, Model, Multiclass, Origin, Params, Scheme, Support, Task,
};

use crate::curvature::{Inside, quadratic};
use crate::greedy;

/// The search for the fewest vectors stops when it knows their number to this factor.
const COUNT_PRECISION: f64 = 1.12;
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
    pub model: Model,
    /// The support vectors before and after. Prediction time is in proportion.
    pub vectors: [usize; 2],
    /// The accuracy or R2 on the data, before and after.
    pub scores: [f64; 2],
}

/// Compresses a kernel classifier or regressor. `data` should be its training data, with classes
/// numbered as the model's are.
pub fn compress(
    model: &Model,
    data: Data<'_>,
    budget: Budget,
    context: Context<'_>,
) -> Result<Compressed> {
    let support = crate::costly_support(model, "compression")?;
    let refit = Refit::new(model, support, data, context)?;
    let (total, before) = (support.count(), refit.score(model)?);
    let fit = |count: usize, probability: bool| refit.fit(&refit.choose(count)?, probability);
    let count = match budget {
        Budget::Keep(share) => check::fraction("keep", share)
            .map(|()| ((share * total as f64).round() as usize).max(1))?,
        Budget::MaxLoss(loss) => {
            check::non_negative("max_loss", loss)?;
            let enough = |count| Ok::<_, Error>(refit.score(&fit(count, false)?)? >= before - loss);
            let (mut few, mut many) = (0, (total / 64).max(1));
            while many < total && !enough(many)? {
                (few, many) =
                    (many, if 2 * many > MOST_LANDMARKS { total } else { total.min(2 * many) });
            }
            while many <= MOST_LANDMARKS && many as f64 > COUNT_PRECISION * few as f64 + 1.0 {
                let middle = few.midpoint(many);
                (few, many) = if enough(middle)? { (few, middle) } else { (middle, many) };
            }
            many
        }
    };
    if count > MOST_LANDMARKS && count < total {
        return Err(Error::Impossible(format!(
            "keeping {count} vectors is past the limit of {MOST_LANDMARKS}; keep a smaller share"
        )));
    }
    let smaller =
        if count < total { fit(count, model.calibration.is_some())? } else { model.clone() };
    Ok(Compressed {
        vectors: [total, smaller.support_size()],
        scores: [before, refit.score(&smaller)?],
        model: smaller,
    })
}

/// The training rows followed by the support vectors, which get no weight.
struct Refit<'a> {
    model: &'a Model,
    support: &'a Support,
    data: Data<'a>,
    context: Context<'a>,
    rows: Matrix<'static>,
    labels: Option<Labels>,
    truth: Vec<f64>,
    weights: Vec<f64>,
}

impl<'a> Refit<'a> {
    fn new(
        model: &'a Model,
        support: &'a Support,
        data: Data<'a>,
        context: Context<'a>,
    ) -> Result<Self> {
        let (count, all) = (data.features.rows(), data.features.rows() + support.count());
        Plan::check_lengths(count, data.target, data.weights)?;
        let mut weights = data.weights.map_or_else(|| vec![1.0; count], <[f64]>::to_vec);
        weights.resize(all, 0.0);
        let (mut truth, labels): (Vec<f64>, _) = match (&model.task, data.target) {
            (Task::Classification(classes, _), Target::Classes(labels)) => {
                let codes =
                    labels.codes.iter().copied().chain(std::iter::repeat(0)).take(all).collect();
                if labels.classes != *classes {
                    return Err(Error::Data("the data has classes that the model does not; compress with its training data".into()));
                }
                (
                    labels.codes.iter().map(|&code| code.into()).collect(),
                    Some(Labels { classes: classes.clone(), codes }),
                )
            }
            (Task::Regression, Target::Values(values)) => (values.to_vec(), None),
            _ => {
                return Err(Error::Impossible(
                    "compression needs a classifier or a regressor, and labels of its kind".into(),
                ));
            }
        };
        truth.resize(all, 0.0);
        let rows = Matrix::stack(&[data.features, support.expansion.vectors()])?;
        Ok(Self { model, support, data, context, rows, labels, truth, weights })
    }

    fn score(&self, model: &Model) -> Result<f64> {
        crate::score(model, self.data, self.context)
    }

    fn has_two_classes(&self) -> bool {
        self.labels.as_ref().is_some_and(|labels| labels.classes.count() == 2)
    }

    /// The `count` vectors to keep. For two classes, each stage adds those that most lower the loss
    /// of the stage before. Otherwise they are those that best span the model's own functions.
    fn choose(&self, count: usize) -> Result<Vec<u32>> {
        let (control, wanted) =
            (self.context.control, self.support.count().min(count + SPARE_CANDIDATES));
        if !self.has_two_classes() || wanted > MOST_CANDIDATES {
            return greedy::order(self.support, count, control);
        }
        let pool = greedy::order(self.support, wanted, control)?;
        let candidates: Vec<u32> =
            pool.iter().map(|&at| self.data.features.rows() as u32 + at).collect();
        let kernel = TiledKernel::new(
            self.support.expansion.kernel(),
            self.rows.view(),
            (0..self.rows.rows() as u32).collect(),
        )?;
        let (c, mut chosen) = (self.params()?.c, Vec::new());
        let vectors =
            |chosen: &[u32]| chosen.iter().map(|&at| pool[at as usize]).collect::<Vec<u32>>();
        for share in STAGES {
            // A small model has a wider margin than the full one, which starts the search.
            let (scores, margin) = match chosen.len() {
                0 => (self.model.predictor(control).scores(self.data.features)?, 2.0),
                _ => (
                    self.fit(&vectors(&chosen), false)?
                        .predictor(control)
                        .scores(self.data.features)?,
                    1.0,
                ),
            };
            let rows = (0..).zip(&self.truth).zip(&self.weights).map(|((row, code), weight)| {
                Inside { row, sign: 2.0 * code - 1.0, weight: 2.0 * c * weight }
            });
            let inside: Vec<Inside> = rows
                .zip(scores)
                .filter(|(at, score)| at.sign * score < margin)
                .map(|(at, _)| at)
                .collect();
            let (hessian, slope) = quadratic(&kernel, &candidates, &inside, control)?;
            let hessian = precomputed(&hessian, (0..pool.len() as u32).collect())?;
            chosen = greedy::extend(
                &*hessian,
                &[slope],
                &chosen,
                (share * count as f64).ceil() as usize,
                control,
            )?;
        }
        Ok(vectors(&chosen))
    }

    /// The C-SVC or epsilon-SVR problem that the model solves.
    fn params(&self) -> Result<Params> {
        let (own, imported) = (&self.model.params, self.model.history.origin == Origin::Imported);
        let algorithm = if self.labels.is_some() { Algorithm::Svc } else { Algorithm::Svr };
        let paired = !matches!(self.model.task, Task::Classification(_, Scheme::PerClass));
        let multiclass = Some(if paired { Multiclass::OneVsOne } else { Multiclass::OneVsRest });
        let loss = Some(if self.has_two_classes() {
            LinearLoss::Squared
        } else if own.is_primal() {
            own.loss()
        } else {
            LinearLoss::Plain
        });
        let mut params = Params {
            algorithm,
            multiclass,
            loss,
            landmarks: Some(1),
            tolerance: None,
            max_iterations: None,
            ..own.clone()
        };
        if imported || !own.algorithm.has_c() || !own.c.is_finite() {
            params.c = self.support.largest_coefficient();
        }
        if algorithm == Algorithm::Svr && (imported || own.algorithm == Algorithm::NuSvr) {
            // The rows outside the tube are the support vectors.
            let mut errors: Vec<f64> = self
                .model
                .predictor(self.context.control)
                .scores(self.data.features)?
                .iter()
                .zip(&self.truth)
                .map(|(a, b)| (a - b).abs())
                .collect();
            errors.sort_by(f64::total_cmp);
            params.epsilon =
                errors[errors.len().saturating_sub(self.support.count()).min(errors.len() - 1)];
        }
        Ok(params)
    }

    fn fit(&self, kept: &[u32], probability: bool) -> Result<Model> {
        let (params, first) =
            (Params { probability, ..self.params()? }, self.data.features.rows() as u32);
        let target = self.labels.as_ref().map_or(Target::Values(&self.truth), Target::Classes);
        let data = Data { features: &self.rows, target, weights: Some(&self.weights) };
        let plan = Plan::new(data, &params, self.context.control)?;
        if plan.task != self.model.task {
            return Err(Error::Data(
                "the data lacks some of the model's classes; compress with its training data"
                    .into(),
            ));
        }
        let landmarks =
            kept.iter().map(|&at| (first + at, self.support.targets[at as usize])).collect();
        let mut model =
            Trainer::on_landmarks(data, &plan, landmarks, &params, self.context.control)?
                .finish(&params, self.context)?;
        for row in model.support.iter_mut().flat_map(|support| &mut support.rows) {
            *row = self.support.rows[(*row - first) as usize];
        }
        (model.params, model.features) =
            (self.model.params.clone(), self.model.features.max(model.features));
        (model.history.origin, model.history.rows) = (Origin::Compressed, first.into());
        Ok(model)
    }
}
