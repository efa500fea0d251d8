//! The rule that ends a fit.

use widemargin_core::{Control, Report, Result, Stall, Status};

use crate::Settings;

/// A fit that has cost fewer cycles than this goes on towards [`POLISHED_GAP`]: it is free.
const FREE_CYCLES: f64 = 1e6;
const POLISHED_GAP: f64 = 1e-14;
/// Below this relative gap, rounding is the likelier cause of a stall.
const ROUNDING_GAP: f64 = 1e-9;
/// A gap has made progress once it is below this share of the least so far.
const PROGRESS: f64 = 0.99;

/// The gap between the objectives, over the primal one or over `least_scale` if that is larger.
///
/// A bound above the objective is wrong by that much, so it counts as a gap too. One that is no
/// number proves nothing.
pub(crate) fn relative_gap(primal: f64, lower_bound: f64, least_scale: f64) -> f64 {
    let gap = (primal - lower_bound).abs() / primal.abs().max(least_scale).max(f64::MIN_POSITIVE);
    if gap < f64::MAX { gap } else { f64::MAX }
}

/// Counts the iterations since the gap last made progress.
pub(crate) struct Patience {
    least_gap: f64,
    pub waited: u32,
}

impl Patience {
    pub fn new() -> Self {
        Self { least_gap: f64::INFINITY, waited: 0 }
    }

    pub fn record(&mut self, gap: f64) {
        self.waited += 1;
        if gap < PROGRESS * self.least_gap {
            *self = Self { least_gap: gap, waited: 0 };
        }
    }
}

/// Counts a fit's work, and says when and how it ends.
#[derive(Clone, Copy)]
pub(crate) struct Stopping<'a> {
    settings: &'a Settings,
    pub control: &'a Control,
    pub iterations: u64,
    pub cycles: f64,
}

impl<'a> Stopping<'a> {
    pub fn new(settings: &'a Settings, control: &'a Control) -> Self {
        Self { settings, control, iterations: 0, cycles: 0.0 }
    }

    /// Counts an iteration of `cycles`.
    pub fn tick(&mut self, cycles: f64) {
        self.iterations += 1;
        self.cycles += cycles;
    }

    pub fn tolerance(&self) -> f64 {
        self.settings.tolerance
    }

    /// The gap to aim for now.
    pub fn goal(&self) -> f64 {
        if self.cycles < FREE_CYCLES {
            POLISHED_GAP.min(self.tolerance())
        } else {
            self.tolerance()
        }
    }

    pub fn check(&self) -> Result<()> {
        self.control.check()
    }

    /// The limit that has been reached, if any.
    pub fn limit(&self) -> Option<Status> {
        match self.settings.max_iterations {
            Some(most) if self.iterations >= most => Some(Status::IterationLimit),
            _ => self.control.out_of_time().then_some(Status::TimeLimit),
        }
    }

    /// The report, if a fit with this objective and gap should end.
    pub fn verdict(&self, objective: f64, gap: f64, stalled: bool) -> Result<Option<Report>> {
        self.control.report(gap, self.settings.tolerance)?;
        let cause = if gap < ROUNDING_GAP { Stall::Rounding } else { Stall::IllConditioned };
        let ending =
            self.limit().or((stalled || gap <= self.goal()).then_some(Status::Stalled(cause)));
        Ok(ending.map(|status| Report {
            status: if gap <= self.settings.tolerance { Status::Converged } else { status },
            objective,
            violation: gap,
            iterations: self.iterations,
            ..Report::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Loss;

    fn converges(primal: f64, lower_bound: f64) -> bool {
        let settings = Settings::new(Loss::Hinge);
        let control = Control::default();
        let gap = relative_gap(primal, lower_bound, 0.0);
        Stopping::new(&settings, &control).verdict(primal, gap, true).unwrap().unwrap().converged()
    }

    #[test]
    fn a_negative_or_nan_gap_is_not_success() {
        assert!(converges(1.0, 1.0 - 1e-5) && converges(1.0, 1.0 + 1e-15));
        for bound in [1.01, f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(!converges(1.0, bound) && !converges(bound, 1.0), "{bound}");
        }
    }
}
