//! Solving a plan's parts, and making a model of them.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Gamma, Result, parallel};

use super::{Context, Data, Engine, Fitted, Part, Plan, Warm, calibrate};
use crate::{History, Model, Params};

/// From this many rows, a part keeps every thread busy, and solving several at once only takes
/// more memory.
const LARGE_PART: usize = 200_000;

/// Fits a model.
pub fn fit(data: Data<'_>, params: &Params, context: Context<'_>) -> Result<Model> {
    let plan = Plan::new(data, params)?;
    let params = resolve_gamma(data, &plan, &plan.weights, params)?;
    Trainer::new(data, &plan, &plan.weights, &params)?.finish(&params, context)
}

/// `params` with gamma as a number, for these sample weights on the plan rows.
pub fn resolve_gamma(
    data: Data<'_>,
    plan: &Plan,
    weights: &[f64],
    params: &Params,
) -> Result<Params> {
    let (mut params, columns) = (params.clone(), data.features.columns() as f64);
    params.kernel.gamma = Gamma::Value(match params.kernel.gamma {
        Gamma::Value(gamma) => gamma,
        _ if params.algorithm.is_linear() || !params.kernel.kind.has_gamma() => 1.0,
        Gamma::Auto => 1.0 / columns,
        Gamma::Scale => {
            let factors = plan.class_weights(weights, &params);
            let factor =
                |row: usize| factors.get(plan.targets[row] as usize).copied().unwrap_or(1.0);
            let weights: Vec<f64> =
                (0..plan.rows.len()).map(|row| weights[row] * factor(row)).collect();
            match data.features.variance(&plan.rows, &weights) {
                0.0 => 1.0,
                variance if (columns * variance).is_normal() => 1.0 / (columns * variance),
                _ => {
                    return Err(Error::Data(
                        "the features' variance overflows or underflows f64; scale them".into(),
                    ));
                }
            }
        }
    });
    Ok(params)
}

/// A plan bound to an engine. Fits with different weights, C, nu or epsilon share its kernel work.
pub struct Trainer<'a> {
    pub(super) plan: &'a Plan,
    pub(super) engine: Box<dyn Engine + 'a>,
    pub(super) features: usize,
}

impl<'a> Trainer<'a> {
    /// Binds the engine that `params` call for. Their gamma must be a number.
    ///
    /// Landmarks are drawn from the plan rows whose entry in `eligible` is above zero.
    #[cfg_attr(not(all(feature = "kernel", feature = "linear")), allow(unused_variables))]
    pub fn new(data: Data<'a>, plan: &'a Plan, eligible: &[f64], params: &Params) -> Result<Self> {
        let engine: Box<dyn Engine> = match (params.algorithm.is_linear(), params.landmarks) {
            #[cfg(feature = "linear")]
            (true, _) => Box::new(super::primal::Primal::new(data.features, plan, params)?),
            #[cfg(feature = "kernel")]
            (false, None) => Box::new(super::dual::Dual::new(data.features, plan, params)?),
            #[cfg(all(feature = "kernel", feature = "linear"))]
            (false, Some(count)) => {
                let landmarks = super::landmarks::draw(plan, eligible, count, params.seed);
                return Self::on_landmarks(data, plan, landmarks, params);
            }
            #[allow(unreachable_patterns)]
            _ => {
                return Err(Error::Impossible(
                    "this build lacks the Cargo feature for that model: kernel or linear".into(),
                ));
            }
        };
        Ok(Self { plan, engine, features: data.features.columns() })
    }

    /// Calls `work` with each batch of outputs and its parts, and joins the results.
    fn each_batch<R: Send>(
        &self,
        weights: &Arc<[f64]>,
        params: &Params,
        work: impl Fn(Range<usize>, &[Part]) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let factors = self.plan.class_weights(weights, params);
        let run = |outputs: Range<usize>| {
            work(outputs.clone(), &self.plan.parts(outputs, weights, &factors, params))
        };
        let batches = parallel::ranges(self.plan.task.outputs(), self.engine.batch());
        let large = self.plan.groups().iter().any(|&rows| rows >= LARGE_PART);
        let results =
            if large { batches.map(run).collect() } else { parallel::try_map(batches, run) }?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Fits every output with these sample weights on the plan rows, from `starts` if not empty.
    pub fn fit(
        &self,
        weights: &Arc<[f64]>,
        starts: &[Fitted],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Fitted>> {
        params.check()?;
        self.each_batch(weights, params, |outputs, parts| {
            self.engine.fit(parts, starts.get(outputs).unwrap_or_default(), params, control)
        })
    }

    /// The scores of some plan rows under `fits`, row after row.
    pub fn scores(&self, fits: &[Fitted], rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        let columns = parallel::try_map(fits, |fitted| {
            match fitted.warm.products.len() == self.plan.rows.len() {
                true => Ok(rows.iter().map(|&row| fitted.score_at(row as usize)).collect()),
                false => self.engine.decide(fitted, rows, control),
            }
        })?;
        Ok((0..rows.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect())
    }

    /// Fits every output on all rows, with probabilities if asked, and assembles the model.
    pub fn finish(&self, params: &Params, context: Context<'_>) -> Result<Model> {
        let (plan, control) = (self.plan, context.control);
        let start = context.start.filter(|model| {
            model.task == plan.task
                && model.params.algorithm == params.algorithm
                && (model.features == self.features || !params.algorithm.is_linear())
        });
        let class_weights = plan.class_weights(&plan.weights, params);
        let folds = calibrate::fold_weights(plan, params);
        control.expect(plan.task.outputs() * (1 + folds.len()));
        let results = self.each_batch(&plan.weights, params, |outputs, parts| {
            let resume = |model| {
                outputs
                    .clone()
                    .zip(parts)
                    .map(move |(at, part)| self.engine.resume(model, at, part, plan))
            };
            let starts: Vec<Fitted> = start.into_iter().flat_map(resume).collect();
            let mut fits = self.engine.fit(parts, &starts, params, control)?;
            control.solved(parts.len());
            let held_out =
                calibrate::Batch { trainer: self, outputs, parts, class_weights: &class_weights };
            let calibrations = held_out.calibrate(&mut fits, &folds, params, control)?;
            parts.iter().for_each(|part| self.engine.release(part));
            let compact = |fitted: Fitted| Fitted { warm: Warm::default(), ..fitted };
            Ok(fits.into_iter().map(compact).zip(calibrations).collect())
        })?;
        let (fits, calibrations): (Vec<Fitted>, Vec<_>) = results.into_iter().unzip();
        let intercepts = fits.iter().map(|fitted| fitted.intercept).collect();
        let mut model = Model::new(params.clone(), plan.task.clone(), self.features, intercepts);
        model.calibration = calibrate::join(calibrations);
        model.reports = fits.iter().map(|fitted| fitted.report).collect();
        model.history =
            History { rows: plan.data_rows as u64, class_weights, ..History::default() };
        self.engine.assemble(&mut model, fits, plan)?;
        if model.intercepts.iter().any(|intercept| !intercept.is_finite()) {
            return Err(Error::Data("the fit overflowed; scale the features or lower C".into()));
        }
        Ok(model)
    }
}

impl Fitted {
    /// The constant fit of a part that has weight on one side only. `None` if it has two.
    pub(super) fn one_sided(part: &Part, params: &Params) -> Option<Self> {
        let [positive, negative] = part.side_weights();
        let intercept = if positive > 0.0 { 1.0 } else { -1.0 };
        (params.algorithm.is_classifier() && positive.min(negative) == 0.0)
            .then(|| Self { intercept, ..Self::default() })
    }

    /// The score of the part's row at a place, from the solver's own products.
    pub(super) fn score_at(&self, place: usize) -> f64 {
        self.warm.scale * self.warm.products[place] + self.intercept
    }
}
