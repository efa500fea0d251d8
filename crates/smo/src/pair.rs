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
    #[inline(always)]
    pub fn can_rise(&self) -> bool {
        self.value < self.upper
    }

    #[inline(always)]
    pub fn can_fall(&self) -> bool {
        self.value > self.lower
    }

    #[inline(always)]
    pub fn is_free(&self) -> bool {
        self.can_rise() && self.can_fall()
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
/// returns it. `slope` is the difference of their pulls; `curvature` is positive.
#[inline(always)]
pub(crate) fn step(
    variables: &mut [Variable],
    (rising, falling): (usize, usize),
    slope: f64,
    curvature: f64,
) -> f64 {
    let room = variables[rising].room(1.0).min(variables[falling].room(-1.0));
    let amount = (slope / curvature).min(room);
    variables[rising].shift(amount);
    variables[falling].shift(-amount);
    amount
}
