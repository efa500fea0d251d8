//! Each loss as the few scalar functions that all solvers share.

use crate::Loss;

/// One row's target and cost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Row {
    pub target: f64,
    pub cost: f64,
}

/// What the solvers need of a loss.
pub(crate) trait LossFunction: Copy + Send + Sync {
    /// The weighted loss at a score.
    fn value(self, row: Row, score: f64) -> f64;

    /// The row's concave term in the dual objective: minus the conjugate of its loss.
    fn dual(self, row: Row, multiplier: f64) -> f64;

    /// The proximal map of the conjugate: the multiplier `m` that maximises
    /// `dual(m) - score * m - proximity / 2 * (m - anchor)^2`.
    ///
    /// With the row's squared length as proximity, this is a step of dual coordinate descent.
    /// With none, it is minus the loss's derivative. In between it smooths the loss.
    fn prox(self, row: Row, score: f64, anchor: f64, proximity: f64) -> f64;

    /// Minus the derivative of [`prox`](Self::prox) by the score, where it gave `multiplier`.
    fn curvature(self, row: Row, multiplier: f64, proximity: f64) -> f64;

    /// The least and the greatest multiplier.
    fn bounds(self, row: Row) -> (f64, f64);
}

/// The hinge and epsilon-insensitive losses and their squares.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Margin {
    squared: bool,
    two_sided: bool,
    width: f64,
}

/// `f64::max` spends instructions on NaN, which cannot occur in these loops.
#[inline(always)]
fn larger(left: f64, right: f64) -> f64 {
    if left > right { left } else { right }
}

impl LossFunction for Margin {
    #[inline(always)]
    fn value(self, row: Row, score: f64) -> f64 {
        let residual = row.target - score;
        let flipped = if self.two_sided { residual < 0.0 } else { row.target < 0.0 };
        let excess = larger(if flipped { -residual } else { residual } - self.width, 0.0);
        row.cost * excess * if self.squared { excess } else { 1.0 }
    }

    #[inline(always)]
    fn dual(self, row: Row, multiplier: f64) -> f64 {
        let square = if self.squared { multiplier * (multiplier / (4.0 * row.cost)) } else { 0.0 };
        row.target * multiplier - self.width * multiplier.abs() - square
    }

    #[inline(always)]
    fn prox(self, row: Row, score: f64, anchor: f64, proximity: f64) -> f64 {
        let residual = row.target - score + proximity * anchor;
        let residual = larger(residual.abs() - self.width, 0.0).copysign(residual);
        let (least, most) = self.bounds(row);
        larger(-larger(-residual * self.gain(row, proximity), -most), least)
    }

    #[inline(always)]
    fn curvature(self, row: Row, multiplier: f64, proximity: f64) -> f64 {
        let inside = (multiplier != 0.0) & (self.squared | (multiplier.abs() < row.cost));
        if inside { self.gain(row, proximity) } else { 0.0 }
    }

    #[inline(always)]
    fn bounds(self, row: Row) -> (f64, f64) {
        let cap = if self.squared { f64::MAX } else { row.cost };
        let negative = row.target < 0.0;
        let least = if self.two_sided | negative { -cap } else { 0.0 };
        let most = if self.two_sided | !negative { cap } else { 0.0 };
        (least, most)
    }
}

impl Margin {
    #[inline(always)]
    fn gain(self, row: Row, proximity: f64) -> f64 {
        let (twice, one) = if self.squared { (2.0 * row.cost, 1.0) } else { (1.0, 1e-300) };
        twice / (twice * proximity + one)
    }
}

/// The logistic loss. Only primal solvers use it, so its proximity is always zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Logistic;

impl LossFunction for Logistic {
    fn value(self, row: Row, score: f64) -> f64 {
        let margin = row.target * score;
        row.cost * ((-margin.abs()).exp().ln_1p() + larger(-margin, 0.0))
    }

    fn dual(self, row: Row, multiplier: f64) -> f64 {
        let share = (multiplier * row.target / row.cost).clamp(1e-300, 1.0 - f64::EPSILON);
        -row.cost * (share * share.ln() + (1.0 - share) * (-share).ln_1p())
    }

    fn prox(self, row: Row, score: f64, _: f64, _: f64) -> f64 {
        row.cost * row.target / (1.0 + (row.target * score).exp())
    }

    fn curvature(self, row: Row, multiplier: f64, _: f64) -> f64 {
        multiplier.abs() * (1.0 - multiplier.abs() / row.cost)
    }

    fn bounds(self, row: Row) -> (f64, f64) {
        if row.target < 0.0 { (-row.cost, 0.0) } else { (0.0, row.cost) }
    }
}

impl Loss {
    /// The loss as a [`Margin`], unless it is logistic.
    pub(crate) fn margin(self) -> Option<Margin> {
        let (two_sided, width) = match self {
            Self::Logistic => return None,
            Self::Insensitive(width) | Self::SquaredInsensitive(width) => (true, width),
            _ => (false, 0.0),
        };
        Some(Margin { squared: self.is_smooth(), two_sided, width })
    }
}

/// Evaluates an expression with a name bound to the [`LossFunction`] of a loss.
macro_rules! with_loss {
    ($loss:expr, $function:ident => $body:expr) => {
        match $loss.margin() {
            Some($function) => $body,
            None => {
                let $function = $crate::loss::Logistic;
                $body
            }
        }
    };
}
pub(crate) use with_loss;
