//! Telling slow progress from none.

/// Rounds before the first verdict. Each later window is a quarter of the rounds so far.
const FIRST_WINDOW: u64 = 400;
/// A window has made progress if its least violation fell by this factor ...
const VIOLATION_FACTOR: f64 = 0.9;
/// ... or if it brought this share of the objective's whole decrease.
const DECREASE_SHARE: f64 = 1e-6;

/// What the rounds so far have brought.
#[derive(Clone, Copy, Debug)]
struct Progress {
    decrease: f64,
    least_violation: f64,
}

#[derive(Debug)]
pub(crate) struct StallWatch {
    rounds: u64,
    window_end: u64,
    now: Progress,
    at_window_start: Progress,
}

impl StallWatch {
    pub fn new() -> Self {
        let none = Progress { decrease: 0.0, least_violation: f64::INFINITY };
        Self { rounds: 0, window_end: FIRST_WINDOW, now: none, at_window_start: none }
    }

    /// Records a round, and returns whether it ends a window without progress.
    pub fn stalled(&mut self, violation: f64, decrease: f64) -> bool {
        self.rounds += 1;
        self.now.decrease += decrease;
        self.now.least_violation = self.now.least_violation.min(violation);
        if self.rounds < self.window_end {
            return false;
        }
        self.window_end += FIRST_WINDOW.max(self.rounds / 4);
        let earlier = std::mem::replace(&mut self.at_window_start, self.now);
        let progressed = self.now.least_violation < VIOLATION_FACTOR * earlier.least_violation
            || self.now.decrease - earlier.decrease > DECREASE_SHARE * self.now.decrease.abs();
        !progressed
    }
}
