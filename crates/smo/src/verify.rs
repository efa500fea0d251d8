//! The final check. Scores kept up to date with f32 values drift, so those that could decide the
//! violation are recomputed in f64.

use widemargin_core::{Precision, Result};

use crate::active::{Active, pick};
use crate::solver::Solver;

/// Scores recomputed to measure the drift: this many of all variables, and of the free ones.
const PROBES: usize = 12;
/// The drift of any score is taken to be within this many times the largest one measured.
const SAFETY: f64 = 4.0;
/// Drift below this share of the tolerance cannot change the verdict.
const HARMLESS: f64 = 0.25;
/// Harmless drift is still removed when that adds less than this share to the work.
const AFFORDABLE: f64 = 0.02;

/// What is known of the error in the scores.
#[derive(Debug, Default)]
pub(crate) struct Uncertainty {
    /// The sum over all updates of (change x the error of a kernel value) squared.
    variance: f64,
    /// The bound from measurements, which replaces the forecast.
    measured: Option<f64>,
}

impl Uncertainty {
    pub fn inherit(&mut self, error: f64) {
        self.variance += (error / 2.0).powi(2);
    }

    pub fn record(&mut self, changes: &[(u32, f64)], value_error: f64) {
        self.variance +=
            changes.iter().map(|(_, change)| (change * value_error).powi(2)).sum::<f64>();
    }

    pub fn bound(&self) -> f64 {
        self.measured.unwrap_or(2.0 * self.variance.sqrt())
    }
}

impl Solver<'_> {
    /// Corrects the scores that matter, and returns how much the violation may still be off.
    pub(crate) fn verify(&mut self, active: &mut Active) -> Result<f64> {
        let (value_error, harmless) =
            (self.profile.error(self.precision), HARMLESS * self.tolerance());
        // The rounding of a row's own offset is common to all of its kernel values.
        let products = active
            .ids
            .iter()
            .zip(&active.scores)
            .map(|(&id, s)| self.problem.linear[id as usize] - s);
        let largest = products.fold(0.0f64, |most, product| most.max(product.abs()));
        let forecast =
            self.uncertainty.bound() + value_error * largest / self.profile.magnitude.max(1e-300);
        if self.uncertainty.measured.is_none() && forecast <= harmless {
            return Ok(2.0 * forecast);
        }

        let all = 0..active.len() as u32;
        let free: Vec<u32> = all
            .clone()
            .filter(|&at| self.variables[active.ids[at as usize] as usize].is_free())
            .collect();
        let mut probes: Vec<u32> =
            all.clone().step_by(active.len().div_ceil(PROBES).max(1)).collect();
        probes.extend(free.iter().step_by(free.len().div_ceil(PROBES).max(1)));
        probes.sort_unstable();
        probes.dedup();
        // A sample misses outliers, whose error comes from their own multiplier.
        let heaviest = self.variables.iter().fold(0.0f64, |most, at| most.max(at.value.abs()));
        let drift = SAFETY * self.recompute(active, &probes)? + value_error * heaviest;
        let drift = drift.max(self.uncertainty.measured.unwrap_or(0.0));
        self.uncertainty.measured = Some(drift);

        let extremes = active.extremes(self.settings.level);
        let decisive: Vec<u32> = all
            .filter(|&at| {
                let (at, group) = (at as usize, extremes[active.group(at as usize)]);
                active.rise_barriers[at] == 0.0 && active.scores[at] >= group.rising - 2.0 * drift
                    || active.fall_barriers[at] == 0.0
                        && active.scores[at] <= group.falling + 2.0 * drift
            })
            .collect();
        let support = self.variables.iter().filter(|variable| variable.value != 0.0).count();
        let cycles = 2.5 * (decisive.len() * support) as f64 * self.profile.cycles;
        if drift <= harmless && cycles > AFFORDABLE * self.work {
            return Ok(2.0 * drift);
        }
        self.recompute(active, &decisive).map(|_| 0.0)
    }

    /// Replaces the scores at `positions` by their f64 values, and returns the largest change.
    fn recompute(&mut self, active: &mut Active, positions: &[u32]) -> Result<f64> {
        let ids = pick(&active.ids, positions);
        let mut scores = pick(&self.problem.linear, &ids);
        let values = (0..).zip(self.variables.iter().map(|variable| variable.value)).collect();
        self.subtract(values, &self.targets(&ids), &mut scores, Precision::Double)?;
        let replaced = positions.iter().zip(scores).map(|(&position, score)| {
            (score - std::mem::replace(&mut active.scores[position as usize], score)).abs()
        });
        Ok(replaced.fold(0.0, f64::max))
    }
}
