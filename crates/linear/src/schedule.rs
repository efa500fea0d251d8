//! When coordinate descent should measure its gap, and when it should hand over to Newton's method.

use crate::FeatureMap;
use crate::design::Design;
use crate::stopping::Stopping;

/// Passes' worth of work after which the rows set aside are looked at again.
const CHECK_PERIOD: f64 = 6.0;
/// Passes before their rate of progress is trusted.
const PASSES_TO_JUDGE: usize = 8;
/// The share of the rival's cost that descent may spend before it is judged to be slow.
const TRIAL_SHARE: f64 = 0.125;
/// The multiple of that cost after which it hands over, whatever its rate.
const MOST_OVERRUN: f64 = 2.0;
/// One pass is not trusted to leave less than this share of the gap.
const BEST_PASS: f64 = 0.2;
/// The least rate of progress that a forecast assumes, so that it stays finite.
const LEAST_RATE: f64 = 1e-3;
/// Each check that comes too early makes later forecasts this much more cautious.
const CAUTION_GROWTH: f64 = 1.5;
/// A row's turn in a pass that several problems share costs this many turns of one.
const SHARED_VISIT: f64 = 3.0;
/// The fixed cycles of a pass.
const PASS_CYCLES: f64 = 200.0;

/// What follows a pass.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    Pass,
    /// Measure the gap, which is forecast to be small enough.
    Check,
    /// Measure it, to bring back the rows that were set aside wrongly.
    Review,
    /// Measure it, and leave what is unfinished to the rival.
    HandOver,
}

pub(crate) struct Schedule<'a> {
    rows: f64,
    problems: f64,
    visit_cycles: f64,
    /// The other solver's cycles for one problem, with this share of its rows in play.
    rival: &'a dyn Fn(f64) -> f64,
    /// The relative gap that each pass met.
    estimates: Vec<f64>,
    /// Rows visited since the gap was last measured.
    visits: f64,
    caution: f64,
}

impl<'a> Schedule<'a> {
    pub fn new(
        design: &Design<'_>,
        problems: usize,
        shared: bool,
        rival: &'a dyn Fn(f64) -> f64,
    ) -> Self {
        Self {
            rows: design.rows() as f64,
            problems: problems as f64,
            visit_cycles: design.visit_cycles() * if shared { SHARED_VISIT } else { 1.0 },
            rival,
            estimates: Vec::new(),
            visits: 0.0,
            caution: 1.0,
        }
    }

    pub fn count_pass(&mut self, active: usize, stopping: &mut Stopping<'_>) {
        self.visits += active as f64;
        stopping.tick(active as f64 * self.visit_cycles + PASS_CYCLES);
    }

    /// Counts a measurement of the gap that did not end the descent.
    pub fn count_check(&mut self, reason: Next, stopping: &mut Stopping<'_>) {
        stopping.cycles += self.rows * self.visit_cycles / 2.0;
        self.visits = 0.0;
        if reason == Next::Check {
            self.caution *= CAUTION_GROWTH;
        }
    }

    /// Decides after a pass that met a relative gap of `estimate`, and left `active` rows in play.
    pub fn next(&mut self, estimate: f64, active: usize, stopping: &Stopping<'_>) -> Next {
        // Gaps seen during a pass lag behind the one at its end by about one pass's progress.
        let progress = estimate / self.estimates.last().unwrap_or(&f64::INFINITY);
        let forecast = self.caution * estimate * progress.clamp(BEST_PASS, 1.0);
        self.estimates.push(estimate);
        let overrun = stopping.cycles > MOST_OVERRUN * (self.rival)(1.0) * self.problems;
        if overrun
            || self.is_slower_than_rival(active as f64, stopping)
            || stopping.limit().is_some()
        {
            Next::HandOver
        } else if forecast <= stopping.goal() || active == 0 {
            Next::Check
        } else if self.visits >= CHECK_PERIOD * self.rows {
            Next::Review
        } else {
            Next::Pass
        }
    }

    /// The rate over the later half of the passes foretells how many are still to come.
    fn is_slower_than_rival(&self, active: f64, stopping: &Stopping<'_>) -> bool {
        let passes = self.estimates.len();
        if passes < PASSES_TO_JUDGE {
            return false;
        }
        let latest = self.estimates[passes - 1];
        let rate = (self.estimates[passes / 2 - 1] / latest).ln() / (passes - passes / 2) as f64;
        let passes_to_come = (latest / stopping.tolerance()).ln() / rate.max(LEAST_RATE);
        let budget = (self.rival)(active / self.rows) * self.problems;
        stopping.cycles > TRIAL_SHARE * budget
            && passes_to_come * active * self.visit_cycles > budget
    }
}
