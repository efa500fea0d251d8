//! Telling slow progress from none.

/// Rounds before the first verdict. Each later window is a quarter of the rounds so far.
const FIRST_WINDOW: u64 = 400;
/// A window has made progress if its least violation fell by this factor ...
const VIOLATION_FACTOR: f64 = 0.9;
/// ... or if it brought this share of the objective's whole decrease.
const DECREASE_SHARE: f64 = 1e-6;

#[derive(Debug)]
pub(crate) struct StallWatch {
    rounds: u64,
    window_end: u64,
    decrease: f64,
    earlier_decrease: f64,
    least: f64,
    earlier_least: f64,
}

impl StallWatch {
    pub fn new() -> Self {
        let (least, earlier_least) = (f64::INFINITY, f64::INFINITY);
        Self {
            rounds: 0,
            window_end: FIRST_WINDOW,
            decrease: 0.0,
            earlier_decrease: 0.0,
            least,
            earlier_least,
        }
    }

    /// Records a round, and returns whether it ends a window without progress.
    pub fn stalled(&mut self, violation: f64, decrease: f64) -> bool {
        self.rounds += 1;
        self.decrease += decrease;
        self.least = self.least.min(violation);
        if self.rounds < self.window_end {
            return false;
        }
        let progressed = self.least < VIOLATION_FACTOR * self.earlier_least
            || self.decrease - self.earlier_decrease > DECREASE_SHARE * self.decrease.abs();
        self.window_end += FIRST_WINDOW.max(self.rounds / 4);
        self.earlier_decrease = self.decrease;
        self.earlier_least = self.least;
        !progressed
    }
}
