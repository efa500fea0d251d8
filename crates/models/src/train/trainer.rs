//! Solving a plan's parts, and making a model of them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Gamma, Result, parallel};

use super::{Context, Data, Engine, Fitted, Output, Part, Plan, calibrate};
use crate::{History, Model, Params, Rules};

/// From this many rows, a part keeps every thread busy, and solving several at once only takes
/// more memory.
const LARGE_PART: usize = 200_000;
/// Batches whose results are held whole, before the model takes what it needs of them.
const WAVE: usize = 4096;

/// Fits a model.
pub fn fit(data: Data<'_>, params: &Params, context: Context<'_>) -> Result<Model> {
    let plan = Plan::new(data, params, context.control)?;
    let params = resolve_gamma(data, &plan, &plan.weights, params, context.control)?;
    Trainer::new(data, &plan, &plan.weights, &params, context.control)?.finish(&params, context)
}

/// `params` with gamma as a number, for these sample weights on the plan rows.
///
/// Class weights are costs, and say nothing of where the rows lie.
pub fn resolve_gamma(
    data: Data<'_>,
    plan: &Plan,
    weights: &[f64],
    params: &Params,
    control: &Control,
) -> Result<Params> {
    let (mut params, columns) = (params.clone(), data.features.columns() as f64);
    params.kernel.gamma = Gamma::Value(match params.kernel.gamma {
        Gamma::Value(gamma) => gamma,
        _ if params.algorithm.is_linear() || !params.kernel.kind.has_gamma() => 1.0,
        Gamma::Auto => 1.0 / columns,
        Gamma::Scale => {
            let (mut rows, mut weights) = (Cow::from(&plan.rows), Cow::from(weights));
            for &(row, weight) in &plan.costless {
                rows.to_mut().push(row);
                weights.to_mut().push(weight);
            }
            match data.features.variance(&rows, &weights, control)? {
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
    pub fn new(
        data: Data<'a>,
        plan: &'a Plan,
        eligible: &[f64],
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let engine: Box<dyn Engine> = match (params.algorithm.is_linear(), params.landmarks) {
            #[cfg(feature = "linear")]
            (true, _) => {
                Box::new(super::primal::Primal::new(data.features, plan, params, control)?)
            }
            #[cfg(feature = "kernel")]
            (false, None) => {
                Box::new(super::dual::Dual::new(data.features, plan, params, control)?)
            }
            #[cfg(all(feature = "kernel", feature = "linear"))]
            (false, Some(count)) => {
                let landmarks = super::landmarks::draw(plan, eligible, count, params.seed);
                return Self::on_landmarks(data, plan, landmarks, params, control);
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

    /// The most problems to solve at once over the plan's rows.
    pub fn problems_at_once(&self) -> usize {
        if self.plan.groups().iter().any(|&rows| rows >= LARGE_PART) { 1 } else { usize::MAX }
    }

    /// Calls `work` with each batch of outputs and its parts, and `take` with each result in order.
    fn each_batch<R: Send>(
        &self,
        weights: &Arc<[f64]>,
        params: &Params,
        work: impl Fn(Range<usize>, &[Part]) -> Result<R> + Sync,
        mut take: impl FnMut(R),
    ) -> Result<()> {
        let factors = self.plan.class_weights(weights, params);
        let run = |outputs: Range<usize>| {
            work(outputs.clone(), &self.plan.parts(outputs, weights, &factors, params))
        };
        let mut batches = parallel::ranges(self.plan.task.outputs(), self.engine.batch());
        while batches.len() > 0 {
            let wave = batches.by_ref().take(WAVE);
            parallel::try_map_apart(self.problems_at_once(), wave, run)?
                .into_iter()
                .for_each(&mut take);
        }
        Ok(())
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
        let fit = |outputs, parts: &[Part]| {
            self.engine.fit(parts, starts.get(outputs).unwrap_or_default(), params, control)
        };
        let mut fits = Vec::new();
        self.each_batch(weights, params, fit, |batch| fits.extend(batch)).map(|()| fits)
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
        let folds = calibrate::fold_weights(plan, params, control)?;
        control.expect(plan.task.outputs() * (1 + folds.len()));
        let solve = |outputs: Range<usize>, parts: &[Part]| {
            let resume = |model| {
                let parts = outputs.clone().zip(parts);
                parts.map(move |(at, part)| self.engine.resume(model, at, part, plan, control))
            };
            let starts: Vec<Fitted> = start.into_iter().flat_map(resume).collect::<Result<_>>()?;
            let mut fits = self.engine.fit(parts, &starts, params, control)?;
            control.solved(parts.len());
            let held_out =
                calibrate::Batch { trainer: self, outputs, parts, class_weights: &class_weights };
            let calibrations = held_out.calibrate(&mut fits, &folds, params, control)?;
            parts.iter().for_each(|part| self.engine.release(part));
            fits.iter_mut().for_each(|fitted| fitted.warm = Default::default());
            Ok((fits, calibrations))
        };
        let mut model = Model::new(params.clone(), plan.task.clone(), self.features, Vec::new());
        let mut outputs = Vec::with_capacity(plan.task.outputs());
        self.each_batch(&plan.weights, params, solve, |(fits, calibrations)| {
            calibrations.into_iter().for_each(|next| calibrate::join(&mut model.calibration, next));
            for Fitted { terms, cap, weights, intercept, resolution, report, .. } in fits {
                model.intercepts.push(intercept);
                model.reports.push(report);
                outputs.push(Output {
                    terms: terms.into(),
                    cap,
                    weights: weights.into(),
                    resolution,
                });
            }
        })?;
        let uneven = class_weights.iter().any(|&cost| cost != class_weights[0]);
        if uneven && model.calibration.is_some() && params.rules == Rules::Own {
            model.costs.clone_from(&class_weights);
        }
        model.history =
            History { rows: plan.data_rows as u64, class_weights, ..History::default() };
        self.engine.assemble(&mut model, outputs, plan, control)?;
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
