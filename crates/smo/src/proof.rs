//! The proof of convergence. `docs/smo.md` has the argument.
//!
//! Each product carries the worst-case error that its operator declared. Rows whose error could
//! hide a violation are recomputed in f64, with the error that the operator declares for that.

use widemargin_core::{Precision, ROUNDOFF, Result};
use widemargin_simd::Real;

use crate::active::{Active, Extremes, exists, violation};
use crate::solver::Solver;

/// A converged fit's violation is proved to be within this many tolerances.
pub const PROVED_TOLERANCES: f64 = 2.0;
/// A row is recomputed if it could be this many tolerances from its group's middle. Up to 1 would
/// do for the proof, but the middle moves, and a second pass costs more than a few more rows.
const CLEARED_TOLERANCES: f64 = 0.9;

/// What could be shown of the violation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proof {
    /// The violation of the computed gradients.
    pub violation: f64,
    /// What the true violation cannot exceed.
    pub bound: f64,
    /// Whether that is small enough.
    pub holds: bool,
}

impl Solver<'_> {
    /// Bounds the violation over all rows, recomputing as few as it takes.
    pub(crate) fn prove(&mut self, active: &mut Active) -> Result<Proof> {
        let mut recomputed = vec![false; active.len()];
        loop {
            let proof = self.assess(active);
            if proof.holds {
                return Ok(proof);
            }
            let mut doubtful = self.doubtful(active);
            doubtful.retain(|&at| !std::mem::replace(&mut recomputed[at as usize], true));
            if doubtful.is_empty() {
                return Ok(proof);
            }
            self.recompute(active, &doubtful)?;
        }
    }

    /// Bounds the violation from the products and errors as they are.
    pub(crate) fn assess(&mut self, active: &Active) -> Proof {
        if self.settings.relative_to_margin {
            let [positive, negative] = self.thresholds(active);
            self.margin = (negative - positive) / 2.0;
        }
        let mut worst = [Extremes::NONE; 2];
        for (group, worst) in worst.iter_mut().enumerate().take(active.groups.len()) {
            for position in 0..active.len() {
                let own = self.worst_case(active, group, position);
                *worst = Extremes { up: worst.up.max(own.up), low: worst.low.min(own.low) };
            }
        }
        let bound = violation(&worst) * (1.0 + 4.0 * ROUNDOFF);
        Proof {
            violation: violation(&active.extremes(self.settings.level)),
            bound,
            holds: bound <= PROVED_TOLERANCES * self.tolerance() && self.margin > 0.0,
        }
    }

    /// The most that one row can add to its group's violation.
    #[inline]
    fn worst_case(&self, active: &Active, group: usize, position: usize) -> Extremes {
        let (own, product) = (&active.groups[group], active.products[position]);
        // The linear term comes with up to two roundings, and there are two more here.
        let rounding = ROUNDOFF * (4.0 * self.largest_linear + 2.0 * product.abs());
        let error = active.errors[position] + rounding;
        let pull = |term: f64, product: f64| match term + product + error {
            _ if !exists(term) => -f64::HUGE,
            pull if pull.is_nan() => f64::INFINITY,
            pull => pull,
        };
        Extremes { up: pull(own.up[position], -product), low: -pull(own.low[position], product) }
    }

    /// The rows that keep the bound from holding.
    fn doubtful(&self, active: &Active) -> Vec<u32> {
        let extremes = active.extremes(self.settings.level);
        let cleared = CLEARED_TOLERANCES * self.tolerance();
        let is_doubtful = |&position: &u32| {
            (0..active.groups.len()).any(|group| {
                let own = self.worst_case(active, group, position as usize);
                let middle = extremes[group].middle().unwrap_or(0.0);
                own.up > middle + cleared || own.low < middle - cleared
            })
        };
        (0..active.len() as u32).filter(is_doubtful).collect()
    }

    /// Computes the products at `positions` afresh in f64.
    pub(crate) fn recompute(&mut self, active: &mut Active, positions: &[u32]) -> Result<()> {
        for &position in positions {
            (active.products[position as usize], active.errors[position as usize]) = (0.0, 0.0);
        }
        let support = self.changes(0..self.problem.rows.len() as u32, |_| 0.0);
        self.apply_at(&support, active, positions, Precision::Double)
    }
}
