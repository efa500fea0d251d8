//! The primal and dual objectives, whose gap bounds the distance from the optimum.

use widemargin_core::{Intercept, Penalty, Report, Result};

use crate::loss::{LossFunction, Row, with_loss};
use crate::stopping::relative_gap;
use crate::sums::{dot, split, sum_terms};
use crate::{FeatureMap, Loss, Problem, Settings, Solution};

/// A one-class objective can be zero, so its gap is relative to this share of its natural size.
const ONE_CLASS_SCALE: f64 = 1e-8;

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
                (total, ONE_CLASS_SCALE * total * total * design.mean_norm())
            }
            _ => (0.0, 0.0),
        };
        Self { design, problem, settings, total, least_scale }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> Row {
        Row { target: self.problem.targets[index], cost: self.problem.costs[index] }
    }

    /// A row's least and greatest multiplier.
    fn bounds(&self, index: usize) -> (f64, f64) {
        with_loss!(self.settings.loss, loss => loss.bounds(self.row(index)))
    }

    /// The coefficient of half the squared intercept in an L2 penalty.
    pub fn intercept_penalty(&self) -> f64 {
        self.settings.intercept_scaling().map_or(0.0, |value| 1.0 / (value * value))
    }

    /// The weighted mean of the targets, and their mean distance from it.
    pub fn target_spread(&self) -> (f64, f64) {
        let Problem { targets, costs, .. } = self.problem;
        let total: f64 = costs.iter().sum();
        let mean = dot(targets, costs) / total;
        let distances =
            targets.iter().zip(costs).map(|(target, cost)| cost * (target - mean).abs());
        (mean, distances.sum::<f64>() / total)
    }

    /// The weights and intercept to start from.
    pub fn starting_model(&self) -> Vec<f64> {
        let columns = self.design.columns();
        let start = self.problem.start.filter(|start| start.weights.len() == columns);
        let intercept = match (self.settings.intercept, start) {
            (Intercept::None, _) | (Intercept::Penalised(_), None) => 0.0,
            (_, Some(start)) => start.intercept,
            (Intercept::Free, None) => self.target_spread().0,
        };
        let mut model = vec![0.0; columns + 1];
        if let Some(start) = start {
            model[..columns].copy_from_slice(&start.weights);
        }
        model[columns] = intercept;
        model
    }

    /// The primal objective of `model`, whose scores are given.
    pub fn primal(&self, model: &[f64], scores: &[f64]) -> f64 {
        let (weights, intercept) = split(model);
        let intercept_penalty = self.intercept_penalty();
        let penalty = match self.settings.penalty {
            Penalty::L2 => {
                (dot(weights, weights) + intercept_penalty * intercept * intercept) / 2.0
            }
            Penalty::L1 => {
                weights.iter().map(|weight| weight.abs()).sum::<f64>()
                    + intercept_penalty.sqrt() * intercept.abs()
            }
        };
        let [losses] = with_loss!(self.settings.loss, loss => {
            sum_terms(scores.len(), |at| [loss.value(self.row(at), scores[at])])
        });
        penalty + losses + self.total * intercept
    }

    /// The dual objective of multipliers with the right sum, given their [`FeatureMap::combine`].
    pub fn dual(&self, multipliers: &[f64], combined: &[f64]) -> f64 {
        let (weights, sum) = split(combined);
        let constant = self.settings.intercept_scaling().map_or(0.0, |value| value * sum);
        // Under L1 the multipliers are scaled down until no column's sum is beyond 1.
        let (factor, penalty) = match self.settings.penalty {
            Penalty::L2 => (1.0, (dot(weights, weights) + constant * constant) / 2.0),
            Penalty::L1 => {
                let largest =
                    weights.iter().fold(constant.abs(), |most, value| most.max(value.abs()));
                (1.0 / largest.max(1.0), 0.0)
            }
        };
        let [terms] = with_loss!(self.settings.loss, loss => {
            sum_terms(multipliers.len(), |at| [loss.dual(self.row(at), factor * multipliers[at])])
        });
        terms - penalty
    }

    /// A value that the primal objective cannot go below.
    pub fn lower_bound(&self, multipliers: &[f64], combined: &[f64]) -> Result<f64> {
        let excess = split(combined).1 - self.total;
        if self.settings.intercept != Intercept::Free || excess == 0.0 {
            return Ok(self.dual(multipliers, combined));
        }
        // A free intercept fixes the multipliers' sum. Those inside their bounds restore it at
        // least cost; failing that, all that can move do.
        let rooms = |inside: bool| -> Vec<f64> {
            let room = |(at, &value): (usize, &f64)| {
                let (least, most) = self.bounds(at);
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
            let (least, most) = self.bounds(at);
            let at_bound = value == least || value == most;
            report.bound += usize::from(at_bound);
            report.free += usize::from(!at_bound);
        }
        let intercept = model.pop().unwrap_or(0.0);
        Solution { weights: model, intercept, duals, report }
    }
}
