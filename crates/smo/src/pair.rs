//! One variable, and the analytic step on two of them (Platt, 1998).

/// A remainder below this share of the step is rounding, and the variable goes to its bound.
const SNAP: f64 = 1e-13;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Variable {
    pub value: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Variable {
    /// Whether it is in I_up: it can increase.
    #[inline(always)]
    pub fn in_up(&self) -> bool {
        self.value < self.upper
    }

    /// Whether it is in I_low: it can decrease.
    #[inline(always)]
    pub fn in_low(&self) -> bool {
        self.value > self.lower
    }

    #[inline(always)]
    pub fn is_free(&self) -> bool {
        self.in_up() && self.in_low()
    }

    /// How far it can move in the direction of `sign`.
    #[inline(always)]
    pub fn room(&self, sign: f64) -> f64 {
        if sign > 0.0 { self.upper - self.value } else { self.value - self.lower }
    }

    /// Moves by `change`, landing exactly on a bound that it reaches.
    #[inline(always)]
    pub fn shift(&mut self, change: f64) {
        let bound = if change > 0.0 { self.upper } else { self.lower };
        let reached = self.room(change) <= change.abs() * (1.0 + SNAP);
        self.value = if reached { bound } else { self.value + change };
    }
}

/// Raises one variable and lowers another by the amount that lowers the objective most, and
/// returns it. `slope` is the difference of their gradients; `curvature` is positive.
#[inline(always)]
pub(crate) fn step(
    variables: &mut [Variable],
    (up, low): (usize, usize),
    slope: f64,
    curvature: f64,
) -> f64 {
    let room = variables[up].room(1.0).min(variables[low].room(-1.0));
    let amount = (slope / curvature).min(room);
    variables[up].shift(amount);
    variables[low].shift(-amount);
    amount
}
