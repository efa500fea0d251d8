//! Probabilities, fitted to the scores that rows get while they are held out.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Result, Status, parallel};
use widemargin_data::Folds;
use widemargin_platt::{DensityMarks, Sample, Sigmoid, laplace_scale};

use super::{Fitted, Part, Plan, Trainer};
use crate::{Calibration, LinearLoss, Params, Task};

const FOLDS: usize = 5;
/// A sigmoid cannot tell scores apart more finely than this, so kernel folds stop here.
const FOLD_TOLERANCE: f64 = 0.02;

/// The sample weights that each fold trains with. Empty if no folds are needed.
pub(super) fn fold_weights(plan: &Plan, params: &Params) -> Vec<Arc<[f64]>> {
    if !params.probability || plan.task == Task::Novelty {
        return Vec::new();
    }
    let stratum = |&target: &f64| if plan.task == Task::Regression { 0 } else { target as u32 };
    let strata: Vec<u32> = plan.targets.iter().map(stratum).collect();
    let held = Folds { count: FOLDS, seed: params.seed }.deal(&strata, &plan.keys, &plan.weights);
    held.iter()
        .map(|held| {
            plan.weights.iter().zip(held).map(|(all, held)| (all - held).max(0.0)).collect()
        })
        .collect()
}

/// One calibration for a model, from those of its outputs.
pub(super) fn join(outputs: Vec<Option<Calibration>>) -> Option<Calibration> {
    outputs.into_iter().flatten().reduce(|joined, next| match (joined, next) {
        (Calibration::Sigmoids(mut all), Calibration::Sigmoids(more)) => {
            all.extend(more);
            Calibration::Sigmoids(all)
        }
        (joined, _) => joined,
    })
}

/// Outputs that were fitted together.
pub(super) struct Batch<'a> {
    pub trainer: &'a Trainer<'a>,
    pub outputs: Range<usize>,
    pub parts: &'a [Part],
    pub class_weights: &'a [f64],
}

/// A row's score, its target and its weight.
type Scored = (f64, f64, f64);

impl Batch<'_> {
    /// Each output's calibration. A fold that runs out of time marks its output's report.
    pub fn calibrate(
        &self,
        fits: &mut [Fitted],
        folds: &[Arc<[f64]>],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Option<Calibration>>> {
        if !params.probability {
            let logistic = Calibration::Sigmoids(vec![Sigmoid { a: -1.0, b: 0.0 }]);
            return Ok(vec![
                (params.loss() == LinearLoss::Logistic).then_some(logistic);
                fits.len()
            ]);
        }
        let task = &self.trainer.plan.task;
        let by_fold = match task {
            Task::Novelty => vec![vec![self.score(
                &self.parts[0],
                &fits[0],
                |at| self.parts[0].weights[at],
                control,
            )?]],
            _ => parallel::try_map(folds, |weights| self.held_out(weights, fits, params, control))?,
        };
        let calibration = |(place, fitted): (usize, &mut Fitted)| {
            if control.out_of_time() && fitted.report.converged() {
                fitted.report.status = Status::TimeLimit;
            }
            let rows = by_fold.iter().flat_map(|fold| fold[place].iter().copied());
            Ok(Some(match task {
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
                    Calibration::Sigmoids(vec![Sigmoid::fit(&samples)?])
                }
            }))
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
            let usable = fits.get(place).filter(|_| Fitted::one_sided(fold, &params).is_none());
            self.score(
                whole,
                usable.unwrap_or(&full[place]),
                |at| whole.weights[at] - fold.weights[at],
                control,
            )
        });
        scored.collect()
    }

    /// The part's rows whose `weight` is above zero, scored by `fitted`.
    fn score(
        &self,
        part: &Part,
        fitted: &Fitted,
        weight: impl Fn(usize) -> f64,
        control: &Control,
    ) -> Result<Vec<Scored>> {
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
