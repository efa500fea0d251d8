//! The proof of convergence. `docs/smo.md` has the argument.
//!
//! Each product carries the worst-case error that its operator declared. Rows whose error could
//! hide a violation are recomputed in f64, with the error that the operator declares for that.

use widemargin_core::{Precision, ROUNDOFF, Result, Stall, Status};
use widemargin_simd::Real;

use crate::active::{Active, Extremes, exists, violation};
use crate::stall::StallWatch;
use crate::state::Solver;
use crate::stop::Stop;

/// A converged fit's violation is proved to be within this many tolerances.
pub const PROVED_TOLERANCES: f64 = 2.0;
/// A row is recomputed if it could be this many tolerances from its group's middle. Up to 1 would
/// do for the proof, but the middle moves, and a second pass costs more than a few more rows.
const CLEARED_TOLERANCES: f64 = 0.9;
/// Proofs that may fail in f32 before the rest is done in f64 ...
const SINGLE_ATTEMPTS: usize = 3;
/// ... unless f32 turns out to be this many tolerances off.
const HOPELESS_DRIFT: f64 = 300.0;
/// Proofs that may fail in all.
const MOST_ATTEMPTS: usize = 10;
/// After a failed proof, the next descent aims at this share of what the errors leave.
const RETRY_AIM: f64 = 0.75;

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

impl Proof {
    /// The part of the bound that is error, which no further step removes.
    fn error(&self) -> f64 {
        self.bound - self.violation
    }
}

impl Solver<'_> {
    /// Bounds the violation over all rows, recomputing as few as it takes.
    pub(crate) fn prove(&mut self, active: &mut Active, stop: Stop) -> Result<Proof> {
        if let Stop::Limit(_) | Stop::NoMargin = stop {
            return Ok(self.assess(active));
        }
        let mut recomputed = vec![false; active.len()];
        let mut proof = self.assess(active);
        while !proof.holds {
            let mut doubtful = self.doubtful(active);
            doubtful.retain(|&at| !std::mem::replace(&mut recomputed[at as usize], true));
            if doubtful.is_empty() {
                break;
            }
            self.recompute(active, &doubtful)?;
            proof = self.assess(active);
        }
        Ok(proof)
    }

    /// How the fit ends, unless another descent could do better.
    pub(crate) fn verdict(&self, stop: Stop, proof: Proof) -> Option<Status> {
        let at_rounding = self.room_for_violation(proof) <= 0.0 && proof.violation <= proof.error()
            || !proof.error().is_finite();
        match stop {
            _ if proof.holds => Some(Status::Converged),
            Stop::Limit(status) => Some(status),
            Stop::NoMargin => Some(Status::Stalled(Stall::NoMargin)),
            _ if self.precision == Precision::Single => None,
            _ if at_rounding || self.failed_proofs + 1 >= MOST_ATTEMPTS => {
                Some(Status::Stalled(Stall::Rounding))
            }
            Stop::Stalled => Some(Status::Stalled(Stall::IllConditioned)),
            Stop::Done => None,
        }
    }

    /// Prepares for another descent after a proof that failed: it aims lower, or goes on in f64.
    pub(crate) fn tighten(&mut self, stop: Stop, proof: Proof) {
        let tolerance = self.tolerance();
        let room = self.room_for_violation(proof);
        self.failed_proofs += 1;
        if self.precision == Precision::Double {
            self.least_error = self.least_error.min(proof.error());
        }
        if room > 0.0 {
            self.aim = self.aim.min(RETRY_AIM * room / tolerance);
        }
        let hopeless = room <= 0.0 || proof.violation > HOPELESS_DRIFT * tolerance;
        if stop == Stop::Stalled || self.failed_proofs >= SINGLE_ATTEMPTS || hopeless {
            self.precision = Precision::Double;
            self.watch = StallWatch::new();
        }
    }

    /// The largest violation with which a proof with these errors would hold.
    fn room_for_violation(&self, proof: Proof) -> f64 {
        PROVED_TOLERANCES * self.tolerance() - proof.error()
    }

    /// Bounds the violation from the products and errors as they are.
    fn assess(&mut self, active: &Active) -> Proof {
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
        let holds = bound <= PROVED_TOLERANCES * self.tolerance() && self.margin > 0.0;
        Proof { violation: violation(&active.extremes(self.settings.level)), bound, holds }
    }

    /// The most that one row can add to its group's violation.
    #[inline]
    fn worst_case(&self, active: &Active, group: usize, position: usize) -> Extremes {
        let own = &active.groups[group];
        let product = active.products[position];
        // The linear term comes with up to two roundings, and there are two more here.
        let rounding = ROUNDOFF * (4.0 * self.largest_linear + 2.0 * product.abs());
        let error = active.errors[position] + rounding;
        let rate = |term: f64, product: f64| match term + product + error {
            _ if !exists(term) => -f64::HUGE,
            rate if rate.is_nan() => f64::INFINITY,
            rate => rate,
        };
        Extremes { up: rate(own.up[position], -product), low: -rate(own.low[position], product) }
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
    fn recompute(&mut self, active: &mut Active, positions: &[u32]) -> Result<()> {
        for &position in positions {
            active.products[position as usize] = 0.0;
            active.errors[position as usize] = 0.0;
        }
        let support = self.changes(0..self.problem.rows.len() as u32, |_| 0.0);
        self.apply_at(&support, active, positions, Precision::Double)
    }
}
