//! Probabilities, fitted to the scores that rows get while they are held out.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Result, Stall, Status, parallel};
use widemargin_data::Folds;
use widemargin_platt::{DensityMarks, Sample, Sigmoid, laplace_scale};

use super::{Fitted, Part, Plan, Trainer, repeats};
use crate::{Calibration, LinearLoss, Params, Task};

const FOLDS: usize = 5;
/// A sigmoid cannot tell scores apart more finely than this, so kernel folds stop here.
const FOLD_TOLERANCE: f64 = 0.02;

/// The sample weights that each fold trains with. Empty if no folds are needed.
pub(super) fn fold_weights(
    plan: &Plan,
    params: &Params,
    control: &Control,
) -> Result<Vec<Arc<[f64]>>> {
    if !params.probability || plan.task == Task::Novelty {
        return Ok(Vec::new());
    }
    let (strata, keys): (Vec<u32>, Vec<u64>) =
        (0..plan.rows.len()).map(|row| identity(plan, row)).unzip();
    let shared = if plan.copies_are_observations { repeats::REPEATED } else { f64::INFINITY };
    let dealt = Folds { count: FOLDS, seed: params.seed }.deal(
        &strata,
        &keys,
        &plan.weights,
        shared,
        control,
    )?;
    control.try_map(0..FOLDS, |fold| {
        let kept = |(own, weight): (&Option<u8>, &f64)| match *own {
            Some(own) if usize::from(own) == fold => 0.0,
            Some(_) => *weight,
            None => weight * (1.0 - 1.0 / FOLDS as f64),
        };
        Ok(dealt.iter().zip(&*plan.weights).map(kept).collect())
    })
}

/// A plan row's stratum and key, which its copies share. A regression has one stratum.
fn identity(plan: &Plan, row: usize) -> (u32, u64) {
    let (key, target) = (plan.keys[row], plan.targets[row]);
    match plan.task {
        Task::Regression => (0, key.wrapping_add((target + 0.0).to_bits())),
        _ => (target as u32, key),
    }
}

/// What a part's sample weights are multiplied by, so that they sum to its observations. A sigmoid
/// takes that sum for its evidence: too little flattens it, and too much makes it overconfident.
fn weight_factor(plan: &Plan, part: &Part, control: &Control) -> Result<f64> {
    let total: f64 = part.rows.iter().map(|&row| plan.weights[row as usize]).sum();
    let mut distinct: Vec<_> = part.rows.iter().map(|&row| identity(plan, row as usize)).collect();
    control.sort(&mut distinct)?;
    distinct.dedup();
    let factor = distinct.len() as f64 / total;
    Ok(if plan.copies_are_observations { factor.max(1.0) } else { factor })
}

/// Adds the next output's calibration to the model's.
pub(super) fn join(joined: &mut Option<Calibration>, next: Calibration) {
    match (joined, next) {
        (Some(Calibration::Sigmoids(all)), Calibration::Sigmoids(more)) => all.extend(more),
        (joined, next) => *joined = Some(next),
    }
}

/// Outputs that were fitted together.
pub(super) struct Batch<'a> {
    pub trainer: &'a Trainer<'a>,
    pub outputs: Range<usize>,
    pub parts: &'a [Part],
    pub class_weights: &'a [f64],
}

/// A row's score, its target and its sample weight.
type Scored = (f64, f64, f64);

impl Batch<'_> {
    /// Each output's calibration, if they have any. A fold that runs out of time marks its output's report.
    pub fn calibrate(
        &self,
        fits: &mut [Fitted],
        folds: &[Arc<[f64]>],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Calibration>> {
        if !params.probability {
            let outputs = if params.loss() == LinearLoss::Logistic { fits.len() } else { 0 };
            return Ok(vec![Calibration::Sigmoids(vec![Sigmoid { a: -1.0, b: 0.0 }]); outputs]);
        }
        let plan = self.trainer.plan;
        let task = &plan.task;
        let by_fold = match task {
            Task::Novelty => {
                vec![vec![self.score(
                    &self.parts[0],
                    &fits[0],
                    |row| plan.weights[row],
                    control,
                )?]]
            }
            _ => parallel::try_map_at_most(self.trainer.problems_at_once(), folds, |weights| {
                self.held_out(weights, fits, params, control)
            })?,
        };
        let calibration = |(place, fitted): (usize, &mut Fitted)| {
            if control.out_of_time() && fitted.report.converged() {
                fitted.report.status = Status::TimeLimit;
            }
            let factor = weight_factor(plan, &self.parts[place], control)?;
            let rows = by_fold.iter().flat_map(|fold| &fold[place]);
            let rows = rows.map(|&(score, target, weight)| (score, target, factor * weight));
            Ok(match task {
                Task::Novelty => Calibration::Density(DensityMarks::fit(
                    &rows.map(|(score, _, weight)| (score, weight)).collect::<Vec<_>>(),
                )?),
                Task::Regression => {
                    let residuals: Vec<_> =
                        rows.map(|(score, target, weight)| (target - score, weight)).collect();
                    Calibration::ErrorScale(laplace_scale(&residuals))
                }
                Task::Classification(..) => {
                    let samples: Vec<_> = rows
                        .map(|(score, target, weight)| Sample {
                            score,
                            positive: target > 0.0,
                            weight,
                        })
                        .collect();
                    Calibration::Sigmoids(vec![Sigmoid::fit_under(&samples, control)?])
                }
            })
        };
        fits.iter_mut().enumerate().map(calibration).collect()
    }

    /// For each output, the rows that one fold holds out.
    fn held_out(
        &self,
        weights: &Arc<[f64]>,
        full: &[Fitted],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Vec<Scored>>> {
        let parts =
            self.trainer.plan.parts(self.outputs.clone(), weights, self.class_weights, params);
        let mut params = params.clone();
        if !params.is_primal() && params.tolerance.is_none_or(|tolerance| tolerance >= 1e-3) {
            params.tolerance = Some(FOLD_TOLERANCE.max(params.tolerance()));
        }
        let fits = match parts.iter().all(|part| part.weights.iter().all(|&weight| weight == 0.0)) {
            true => Vec::new(),
            false => match self.trainer.engine.fit(&parts, full, &params, control) {
                Err(Error::Parameter { .. } | Error::Impossible(_)) => Vec::new(),
                fits => fits?,
            },
        };
        control.solved(parts.len());
        let scored = parts.iter().zip(self.parts).enumerate().map(|(place, (fold, whole))| {
            // A class can be too small to spare a row. Its scores then come from the full fit.
            // So do those of a fold whose nu leaves no margin, where the full fit has one.
            let usable = fits.get(place).filter(|fitted| {
                Fitted::one_sided(fold, &params).is_none()
                    && fitted.report.status != Status::Stalled(Stall::NoMargin)
            });
            self.score(
                whole,
                usable.unwrap_or(&full[place]),
                |row| self.trainer.plan.weights[row] - weights[row],
                control,
            )
        });
        scored.collect()
    }

    /// The part's rows that `weight`, a function of the plan row, gives any, scored by `fitted`.
    fn score(
        &self,
        part: &Part,
        fitted: &Fitted,
        weight: impl Fn(usize) -> f64,
        control: &Control,
    ) -> Result<Vec<Scored>> {
        let weight = |at: usize| weight(part.rows[at] as usize);
        let places: Vec<usize> = (0..part.rows.len()).filter(|&at| weight(at) > 0.0).collect();
        let scores = if fitted.warm.products.is_empty() {
            self.trainer.engine.decide(
                fitted,
                &places.iter().map(|&at| part.rows[at]).collect::<Vec<_>>(),
                control,
            )?
        } else {
            places.iter().map(|&at| fitted.score_at(at)).collect()
        };
        Ok(places
            .iter()
            .zip(scores)
            .map(|(&at, score)| (score, part.targets[at], weight(at)))
            .collect())
    }
}
