//! The general dual problem (Chang and Lin, "LIBSVM", 2011), in signed variables:
//!
//! ```text
//! minimise   1/2 b'Kb - t'b
//! subject to lower <= b <= upper, and the sum of b stays what it is at the start.
//! ```
//!
//! A classifier's `b` is `y * alpha`, so the solver needs no labels. The *score* of a variable is
//! `t - Kb`. At the optimum no variable that can rise scores above one that can fall.

use widemargin_core::{Error, Report, Result, check};
use widemargin_simd::Level;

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

/// One problem. There are one or two variables for each row.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// Distinct rows of the kernel. Variable `v` belongs to `rows[v % rows.len()]`.
    pub rows: Vec<u32>,
    /// `t`.
    pub linear: Vec<f64>,
    /// Finite lower bounds.
    pub lower: Vec<f64>,
    /// Finite upper bounds. A variable with equal bounds only has its score kept up to date.
    pub upper: Vec<f64>,
    /// A point within the bounds, which also fixes the sums.
    pub start: Vec<f64>,
    /// Which sums stay fixed.
    pub constraint: Constraint,
}

impl Problem {
    pub(crate) fn check(&self, kernel_rows: usize) -> Result<()> {
        let count = self.linear.len();
        let shaped = [self.rows.len(), 2 * self.rows.len()].contains(&count)
            && [&self.lower, &self.upper, &self.start].iter().all(|part| part.len() == count)
            && self.rows.iter().all(|&row| (row as usize) < kernel_rows);
        let sound = |v: usize| {
            (self.lower[v]..=self.upper[v]).contains(&self.start[v])
                && (self.upper[v] - self.lower[v] + self.linear[v].abs()) < 1e150
        };
        if !shaped {
            return Err(Error::Data("the problem needs one or two variables for each row".into()));
        }
        (0..count).find(|&v| !sound(v)).map_or(Ok(()), |v| {
            Err(Error::Data(format!(
                "variable {v} starts outside its bounds, or its bound (C x weight) or target is \
                 beyond 1e150"
            )))
        })
    }

    /// 1 for the variables of the negative sum under [`Constraint::PerSign`], otherwise 0.
    pub fn group(&self, variable: usize) -> usize {
        usize::from(self.constraint == Constraint::PerSign && self.lower[variable] < 0.0)
    }

    /// The sum of each row's variables.
    pub fn coefficients(&self, values: &[f64]) -> Vec<f64> {
        let (first, second) = values.split_at(self.rows.len());
        let mut sums = first.to_vec();
        sums.iter_mut().zip(second).for_each(|(sum, value)| *sum += value);
        sums
    }
}

/// How pairs of variables are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// Working sets of the worst violators, with second-order pairs inside them.
    #[default]
    SecondOrder,
    /// Platt's heuristics of 1998. They are far slower, and are here for study.
    Platt,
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

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        check::positive("tol", self.tolerance)
    }
}

/// A point and its product with the kernel, for each of a problem's rows.
///
/// A warm start pays for kernel rows only where it differs from this point.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// The sum of each row's variables.
    pub coefficients: Vec<f64>,
    /// `K * coefficients`.
    pub products: Vec<f64>,
    /// A bound on the error of the products.
    pub error: f64,
}

impl Known {
    /// The same point times `factor`.
    pub fn scaled(&self, factor: f64) -> Self {
        let scale = |values: &[f64]| values.iter().map(|value| value * factor).collect();
        let (coefficients, products) = (scale(&self.coefficients), scale(&self.products));
        Self { coefficients, products, error: self.error * factor.abs() }
    }
}

/// Where the solver ended.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The variables.
    pub values: Vec<f64>,
    /// The same point by rows.
    pub known: Known,
    /// The score that free variables share in each group: the multiplier of its sum.
    pub thresholds: [f64; 2],
    /// The smallest difference of scores that rounding leaves meaningful.
    pub rounding: f64,
    /// How it went.
    pub report: Report,
}
