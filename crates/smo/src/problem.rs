//! The general dual problem (Chang and Lin, "LIBSVM", 2011), in signed variables:
//!
//! ```text
//! minimise   1/2 b'Kb - t'b + tube * sum |b|
//! subject to lower <= b <= upper, and the sum of b stays what it is at the start.
//! ```
//!
//! A classifier's `b` is `y * alpha`, so the solver needs no labels. With a tube, each `b` is the
//! sum of two variables, one for either sign. The gradient is `Kb - t`. The variables below their
//! upper bound are I_up, and those above their lower bound are I_low. At the optimum no gradient in
//! I_up is below one in I_low.

use widemargin_core::{Error, ROUNDOFF, Report, Result, Selection};
use widemargin_simd::Level;

use crate::ProblemError;
use crate::pair::Variable;

/// Bounds and targets stay below this, so that the product of two fits f64.
const LARGEST: f64 = 1e150;

/// Which sums stay fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Constraint {
    /// The sum of all variables.
    #[default]
    Total,
    /// The sum of the variables whose lower bound is negative, and that of the others. This is the
    /// constraint of the nu formulations.
    PerSign,
}

/// One problem. All but `start` have an entry for each row.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// Distinct rows of the kernel. Variable `v` belongs to `rows[v % rows.len()]`.
    pub rows: Vec<u32>,
    /// `t`.
    pub linear: Vec<f64>,
    /// Finite lower bounds.
    pub lower: Vec<f64>,
    /// Finite upper bounds. A row with equal bounds only has its product kept up to date.
    pub upper: Vec<f64>,
    /// A value for each variable, within its bounds. They also fix the sums.
    pub start: Vec<f64>,
    /// Which sums stay fixed.
    pub constraint: Constraint,
    /// A regression's epsilon. With it, each row has a positive variable, and after all of those
    /// come the negative ones.
    pub tube: Option<f64>,
}

impl Problem {
    pub(crate) fn check(&self, kernel_rows: usize, warm_start: Option<&WarmStart>) -> Result<()> {
        let whole = |parts: [&Vec<f64>; 3]| parts.iter().all(|part| part.len() == self.rows.len());
        let shaped = whole([&self.linear, &self.lower, &self.upper])
            && warm_start
                .is_none_or(|start| whole([&start.coefficients, &start.products, &start.errors]))
            && self.start.len() == self.variables()
            && self.rows.iter().all(|&row| (row as usize) < kernel_rows);
        if !shaped {
            return Err(Error::data(ProblemError::Shape));
        }
        let sound = |variable: usize| {
            let (lower, upper) = self.bounds(variable);
            (lower..=upper).contains(&self.start[variable])
                && (upper - lower + self.linear_term(variable).abs()) < LARGEST
        };
        let unsound = (0..self.variables()).find(|&variable| !sound(variable));
        unsound.map_or(Ok(()), |variable| Err(Error::data(ProblemError::Variable(variable))))
    }

    /// The variables of each row: one, or two with a tube.
    #[inline]
    pub(crate) fn sides(&self) -> usize {
        1 + usize::from(self.tube.is_some())
    }

    /// The number of variables.
    pub fn variables(&self) -> usize {
        self.sides() * self.rows.len()
    }

    /// A variable's least and greatest value.
    #[inline]
    pub fn bounds(&self, variable: usize) -> (f64, f64) {
        match variable.checked_sub(self.rows.len()) {
            Some(row) => (self.lower[row], 0.0),
            None if self.tube.is_some() => (0.0, self.upper[variable]),
            None => (self.lower[variable], self.upper[variable]),
        }
    }

    /// What a variable's gradient is below its row's product with the kernel.
    #[inline]
    pub fn linear_term(&self, variable: usize) -> f64 {
        let tube = self.tube.unwrap_or(0.0);
        match variable.checked_sub(self.rows.len()) {
            Some(row) => self.linear[row] + tube,
            None => self.linear[variable] - tube,
        }
    }

    /// A variable at its entry of `values`.
    #[inline]
    pub(crate) fn variable(&self, variable: usize, values: &[f64]) -> Variable {
        let (lower, upper) = self.bounds(variable);
        Variable { value: values[variable], lower, upper }
    }

    /// The number of sums that stay fixed.
    pub(crate) fn groups(&self) -> usize {
        1 + usize::from(self.constraint == Constraint::PerSign)
    }

    /// 1 for the variables of the negative sum under [`Constraint::PerSign`], otherwise 0.
    #[inline]
    pub fn group(&self, variable: usize) -> usize {
        usize::from(self.constraint == Constraint::PerSign && self.bounds(variable).0 < 0.0)
    }

    /// The sum of a row's variables.
    #[inline]
    pub(crate) fn coefficient(&self, row: usize, values: &[f64]) -> f64 {
        values[row] + values.get(row + self.rows.len()).unwrap_or(&0.0)
    }
}

/// How to solve.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The largest KKT violation to stop at.
    pub tolerance: f64,
    /// Whether to multiply the tolerance by the margin, where that is below 1. For nu-SVC.
    pub relative_to_margin: bool,
    /// The most two-variable steps.
    pub max_iterations: Option<u64>,
    /// How pairs are chosen.
    pub selection: Selection,
    /// The instruction set.
    pub level: Level,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tolerance: 1e-3,
            relative_to_margin: false,
            max_iterations: None,
            selection: Selection::default(),
            level: Level::new(),
        }
    }
}

/// A point and its product with the kernel, for each of a problem's rows.
///
/// A warm start pays for kernel rows only where it differs from this point.
#[derive(Clone, Debug, Default)]
pub struct WarmStart {
    /// The sum of each row's variables.
    pub coefficients: Vec<f64>,
    /// `K * coefficients`.
    pub products: Vec<f64>,
    /// A worst-case bound on the error of each product.
    pub errors: Vec<f64>,
}

impl WarmStart {
    /// The same point times `factor`.
    pub fn scaled(&self, factor: f64) -> Self {
        let scale = |values: &[f64]| values.iter().map(|value| value * factor).collect();
        let error =
            |(error, product): (&f64, &f64)| factor.abs() * (error + ROUNDOFF * product.abs());
        let errors = self.errors.iter().zip(&self.products).map(error).collect();
        Self { coefficients: scale(&self.coefficients), products: scale(&self.products), errors }
    }
}

/// Where the solver ended.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The variables.
    pub values: Vec<f64>,
    /// The same point by rows, from which a related problem can start.
    pub warm_start: WarmStart,
    /// Minus the gradient that free variables share in each group: the multiplier of its sum.
    pub thresholds: [f64; 2],
    /// The smallest difference of gradients that rounding leaves meaningful.
    pub rounding: f64,
    /// A worst-case bound on the KKT violation. It is within twice the tolerance if converged.
    pub violation_bound: f64,
    /// How it went.
    pub report: Report,
}
