//! The problem that every solver here minimises:
//!
//! ```text
//! penalty(w) + sum over rows of cost * loss(target, w . x + b)
//! ```

use widemargin_core::{Error, Intercept, Penalty, Report, Result, check};

use crate::LinearError;

/// Costs and targets stay below this, so that the product of two fits f64.
const LARGEST: f64 = 1e150;

/// A loss. Classifiers have targets of +1 and -1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// `max(0, 1 - y f)`
    Hinge,
    /// The square of [`Hinge`](Self::Hinge).
    SquaredHinge,
    /// `log(1 + exp(-y f))`
    Logistic,
    /// `max(0, |y - f| - epsilon)`
    Insensitive(f64),
    /// The square of [`Insensitive`](Self::Insensitive).
    SquaredInsensitive(f64),
    /// `max(0, -f) + nu * b`, which leaves a share `nu` of the rows below zero. Targets are zero.
    OneClass(f64),
}

impl Loss {
    /// Whether the loss has a continuous derivative.
    pub(crate) fn is_smooth(self) -> bool {
        matches!(self, Self::SquaredHinge | Self::SquaredInsensitive(_) | Self::Logistic)
    }
}

/// One output to fit, with an entry for each row in use.
#[derive(Clone, Copy, Debug)]
pub struct Problem<'a> {
    /// What to fit.
    pub targets: &'a [f64],
    /// C times each row's weight. All are above zero.
    pub costs: &'a [f64],
    /// An earlier solution to start from. Its duals may be empty.
    pub start: Option<&'a Solution>,
}

impl Problem<'_> {
    pub(crate) fn check(&self, rows: usize, loss: Loss) -> Result<()> {
        check_costs(rows, self.targets.len(), self.costs)?;
        for (row, &target) in self.targets.iter().enumerate() {
            let (usable, fault) = match loss {
                Loss::Insensitive(_) | Loss::SquaredInsensitive(_) => {
                    (target.abs() < LARGEST, LinearError::Target { row, target })
                }
                Loss::OneClass(_) => (target == 0.0, LinearError::NotZero { row, target }),
                _ => (target.abs() == 1.0, LinearError::Sign { row, target }),
            };
            if !usable {
                return Err(Error::data(fault));
            }
        }
        Ok(())
    }
}

/// Checks that each of `rows` rows has a target and a usable cost.
pub(crate) fn check_costs(rows: usize, targets: usize, costs: &[f64]) -> Result<()> {
    if [targets, costs.len()] != [rows; 2] {
        return Err(Error::data(LinearError::Lengths { rows, targets, costs: costs.len() }));
    }
    let unusable = costs.iter().position(|&cost| !(cost > 0.0 && cost < LARGEST));
    unusable.map_or(Ok(()), |row| Err(Error::data(LinearError::Cost { row, cost: costs[row] })))
}

/// How to solve.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The loss.
    pub loss: Loss,
    /// The regulariser. L1 needs a smooth loss.
    pub penalty: Penalty,
    /// The constant term.
    pub intercept: Intercept,
    /// The relative duality gap to stop at, which bounds the objective's distance from its least.
    pub tolerance: f64,
    /// The most passes of coordinate descent plus Newton steps.
    pub max_iterations: Option<u64>,
    /// Chooses the order of the rows.
    pub seed: u64,
}

impl Settings {
    /// An L2 penalty, a free intercept and a gap of 1e-4.
    pub fn new(loss: Loss) -> Self {
        let penalty = Penalty::L2;
        let intercept = Intercept::Free;
        Self { loss, penalty, intercept, tolerance: 1e-4, max_iterations: None, seed: 0 }
    }

    /// The value of the constant feature, if the intercept is its penalised weight.
    pub(crate) fn intercept_scaling(&self) -> Option<f64> {
        if let Intercept::Penalised(value) = self.intercept { Some(value) } else { None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check::positive("tol", self.tolerance)?;
        if let Intercept::Penalised(value) = self.intercept {
            check::positive("intercept_scaling", value)?;
        }
        match self.loss {
            Loss::Insensitive(width) | Loss::SquaredInsensitive(width) => {
                check::non_negative("epsilon", width)?
            }
            Loss::OneClass(_) if self.intercept != Intercept::Free => {
                return Err(Error::impossible(LinearError::OneClassIntercept));
            }
            Loss::OneClass(nu) => check::fraction("nu", nu)?,
            _ => {}
        }
        if self.penalty == Penalty::L1 && !self.loss.is_smooth() {
            return Err(Error::parameter("penalty", "l1", LinearError::L1Loss));
        }
        Ok(())
    }
}

/// A fitted output.
#[derive(Clone, Debug, Default)]
pub struct Solution {
    /// One weight for each column.
    pub weights: Vec<f64>,
    /// The constant term.
    pub intercept: f64,
    /// Each row's signed multiplier. Under an L2 penalty, the rows times these sum to the weights.
    pub duals: Vec<f64>,
    /// How it went.
    pub report: Report,
}
