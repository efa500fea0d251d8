//! The primal and dual objectives, whose gap bounds the distance from the optimum, and the rule
//! that ends a fit.

use widemargin_core::{Control, Intercept, Penalty, Report, Result, Stall, Status};

use crate::design::{dot, sum_terms};
use crate::loss::{Piece, Row, with_piece};
use crate::{FeatureMap, Loss, Problem, Settings, Solution};

/// A fit that has cost fewer cycles than this goes on towards [`POLISHED_GAP`]: it is free.
const FREE_CYCLES: f64 = 1e6;
const POLISHED_GAP: f64 = 1e-14;
/// Below this relative gap, rounding is the likelier cause of a stall.
const ROUNDING_GAP: f64 = 1e-9;

/// One problem over a design.
#[derive(Clone, Copy)]
pub(crate) struct Objective<'a> {
    pub design: &'a dyn FeatureMap,
    pub problem: Problem<'a>,
    pub settings: &'a Settings,
    /// What the multipliers sum to when the intercept is free.
    pub total: f64,
    /// The gap is relative to the primal objective, or to this if that is nearer zero.
    least_scale: f64,
}

impl<'a> Objective<'a> {
    pub fn new(design: &'a dyn FeatureMap, problem: Problem<'a>, settings: &'a Settings) -> Self {
        let (total, least_scale) = match settings.loss {
            Loss::OneClass(nu) => {
                let total = nu * problem.costs.iter().sum::<f64>();
                (total, 1e-8 * total * total * design.mean_norm())
            }
            _ => (0.0, 0.0),
        };
        Self { design, problem, settings, total, least_scale }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> Row {
        Row { target: self.problem.targets[index], cost: self.problem.costs[index] }
    }

    /// The coefficient of half the squared intercept in an L2 penalty.
    pub fn intercept_penalty(&self) -> f64 {
        match self.settings.intercept {
            Intercept::Penalised(value) => 1.0 / (value * value),
            _ => 0.0,
        }
    }

    /// The weighted mean of the targets, and their mean distance from it.
    pub fn target_spread(&self) -> (f64, f64) {
        let Problem { targets, costs, .. } = self.problem;
        let total: f64 = costs.iter().sum();
        let mean = dot(targets, costs) / total;
        (
            mean,
            targets.iter().zip(costs).map(|(t, cost)| cost * (t - mean).abs()).sum::<f64>() / total,
        )
    }

    /// The weights and intercept to start from.
    pub fn starting_model(&self) -> Vec<f64> {
        let columns = self.design.columns();
        let mut model = vec![0.0; columns + 1];
        match self.problem.start.filter(|start| start.weights.len() == columns) {
            Some(start) => {
                model[..columns].copy_from_slice(&start.weights);
                model[columns] =
                    if self.settings.intercept == Intercept::None { 0.0 } else { start.intercept };
            }
            None if self.settings.intercept == Intercept::Free => {
                model[columns] = self.target_spread().0
            }
            None => {}
        }
        model
    }

    /// The primal objective of `model`, whose scores are given.
    pub fn primal(&self, model: &[f64], scores: &[f64]) -> f64 {
        let (weights, intercept) = (&model[..model.len() - 1], model[model.len() - 1]);
        let penalty = match self.settings.penalty {
            Penalty::L2 => {
                (dot(weights, weights) + self.intercept_penalty() * intercept * intercept) / 2.0
            }
            Penalty::L1 => {
                weights.iter().map(|weight| weight.abs()).sum::<f64>()
                    + self.intercept_penalty().sqrt() * intercept.abs()
            }
        };
        let [loss] = with_piece!(self.settings.loss, piece => {
            sum_terms(scores.len(), |at| [piece.value(self.row(at), scores[at])])
        });
        penalty + loss + self.total * intercept
    }

    /// The sum of the rows' dual terms, for multipliers scaled by `factor`.
    pub fn dual_terms(&self, multipliers: &[f64], factor: f64) -> f64 {
        with_piece!(self.settings.loss, piece => {
            sum_terms(multipliers.len(), |at| [piece.dual(self.row(at), factor * multipliers[at])])[0]
        })
    }

    /// The dual objective of multipliers with the right sum, whose [`FeatureMap::combine`] is given.
    pub fn dual(&self, multipliers: &[f64], combined: &[f64]) -> f64 {
        let (weights, sum) = (&combined[..combined.len() - 1], combined[combined.len() - 1]);
        let constant = if let Intercept::Penalised(value) = self.settings.intercept {
            value * sum
        } else {
            0.0
        };
        match self.settings.penalty {
            Penalty::L2 => {
                self.dual_terms(multipliers, 1.0)
                    - (dot(weights, weights) + constant * constant) / 2.0
            }
            Penalty::L1 => {
                let largest =
                    weights.iter().fold(constant.abs(), |most, value| most.max(value.abs()));
                self.dual_terms(multipliers, 1.0 / largest.max(1.0))
            }
        }
    }

    /// A value that the primal objective cannot go below.
    pub fn lower_bound(&self, multipliers: &[f64], combined: &[f64]) -> Result<f64> {
        let excess = combined[combined.len() - 1] - self.total;
        if self.settings.intercept != Intercept::Free || excess == 0.0 {
            return Ok(self.dual(multipliers, combined));
        }
        // A free intercept fixes the multipliers' sum. Those inside their bounds restore it at
        // least cost; failing that, all that can move do.
        let rooms = |inside: bool| -> Vec<f64> {
            let room = |(at, &value): (usize, &f64)| {
                let (least, most) =
                    with_piece!(self.settings.loss, piece => piece.bounds(self.row(at)));
                match (inside, excess > 0.0) {
                    (true, _) => (value - least).min(most - value).min(value.abs()),
                    (false, true) => value.max(0.0),
                    (false, false) if self.total > 0.0 => most - value,
                    (false, false) => (-value).max(0.0),
                }
            };
            multipliers.iter().enumerate().map(room).collect()
        };
        let inside = rooms(true);
        let rooms = if inside.iter().sum::<f64>() >= excess.abs() { inside } else { rooms(false) };
        let share = excess / rooms.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let changes: Vec<f64> = rooms.iter().map(|room| -share * room).collect();
        let add = |left: &[f64], right: &[f64]| -> Vec<f64> {
            left.iter().zip(right).map(|(a, b)| a + b).collect()
        };
        Ok(self.dual(&add(multipliers, &changes), &add(combined, &self.design.combine(&changes)?)))
    }

    /// The gap between the objectives, relative to the primal one.
    pub fn relative_gap(&self, primal: f64, lower_bound: f64) -> f64 {
        // A loss is never negative, so zero is a bound too.
        let floor = if self.total == 0.0 && lower_bound < 0.0 { 0.0 } else { lower_bound };
        relative_gap(primal, floor, self.least_scale)
    }

    pub fn solution(&self, mut model: Vec<f64>, duals: Vec<f64>, mut report: Report) -> Solution {
        for (at, &value) in duals.iter().enumerate().filter(|&(_, &value)| value != 0.0) {
            let (least, most) =
                with_piece!(self.settings.loss, piece => piece.bounds(self.row(at)));
            *if value == least || value == most { &mut report.bound } else { &mut report.free } +=
                1;
        }
        let intercept = model.pop().unwrap_or(0.0);
        Solution { weights: model, intercept, duals, report }
    }
}

/// The gap between the objectives, over the primal one or over `least_scale` if that is larger.
///
/// A bound above the objective is wrong by that much, so it counts as a gap too. One that is no
/// number proves nothing.
pub(crate) fn relative_gap(primal: f64, lower_bound: f64, least_scale: f64) -> f64 {
    let gap = (primal - lower_bound).abs() / primal.abs().max(least_scale).max(f64::MIN_POSITIVE);
    if gap < f64::MAX { gap } else { f64::MAX }
}

/// Counts a fit's work, and says when and how it ends.
#[derive(Clone, Copy)]
pub(crate) struct Meter<'a> {
    settings: &'a Settings,
    pub control: &'a Control,
    pub iterations: u64,
    pub cycles: f64,
}

impl<'a> Meter<'a> {
    pub fn new(settings: &'a Settings, control: &'a Control) -> Self {
        Self { settings, control, iterations: 0, cycles: 0.0 }
    }

    /// Counts an iteration of `cycles`.
    pub fn tick(&mut self, cycles: f64) {
        self.iterations += 1;
        self.cycles += cycles;
    }

    /// The gap to aim for now.
    pub fn goal(&self) -> f64 {
        if self.cycles < FREE_CYCLES {
            POLISHED_GAP.min(self.settings.tolerance)
        } else {
            self.settings.tolerance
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

    fn converges(primal: f64, lower_bound: f64) -> bool {
        let (settings, control) = (Settings::new(Loss::Hinge), Control::default());
        let gap = relative_gap(primal, lower_bound, 0.0);
        Meter::new(&settings, &control).verdict(primal, gap, true).unwrap().unwrap().converged()
    }

    #[test]
    fn a_negative_or_nan_gap_is_not_success() {
        assert!(converges(1.0, 1.0 - 1e-5) && converges(1.0, 1.0 + 1e-15));
        for bound in [1.01, f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(!converges(1.0, bound) && !converges(bound, 1.0), "{bound}");
        }
    }
}
