//! Newton's method on the primal, with an exact line search (Keerthi and DeCoste, 2005).
//!
//! A loss with a kink is smoothed by a proximal term on its multipliers. Re-centring that term as
//! the steps converge is the augmented Lagrangian method, which reaches the true optimum.

use widemargin_core::{Intercept, Result, parallel};
use widemargin_simd::{Level, dispatch};

use crate::Solution;
use crate::curvature::Curvature;
use crate::design::Design;
use crate::loss::{LossFunction, Row, with_loss};
use crate::objective::Objective;
use crate::stopping::{Patience, Stopping};
use crate::sums::{axpy, dot, split, sum_terms};

/// How much narrower the smoothed part of a loss gets at each re-centring.
const NARROWING: f64 = 0.3;
/// The narrowest it gets, relative to its first width. Re-centring alone does the rest.
const NARROWEST: f64 = 1e-5;
/// It is re-centred once a step gains less than this share of the gap that smoothing causes.
const RECENTRING_SHARE: f64 = 0.1;
/// Steps without progress that count as a stall: for a loss with a kink, and for a smooth one.
const PATIENCE: [u32; 2] = [60, 3];
/// A decrease below this share of the objective is rounding.
const NEGLIGIBLE_DECREASE: f64 = 1e-12;
/// The dual bound of a free intercept costs a pass, so it waits until the gap is estimated to be
/// within this many tolerances.
const NEAR_TOLERANCES: f64 = 3.0;
/// The line search ends where the derivative has fallen to this share.
const FLAT_SHARE: f64 = 0.05;
const MOST_STEPS: u32 = 3000;
const MOST_SEARCHES: usize = 40;
/// Rows in one task of an elementwise pass.
const TASK_ROWS: usize = 1 << 15;

struct Newton<'a> {
    objective: Objective<'a>,
    model: Vec<f64>,
    scores: Vec<f64>,
    anchors: Vec<f64>,
    /// The width of the smoothed part, in units of the score. Zero for a smooth loss.
    width: f64,
    multipliers: Vec<f64>,
    curvatures: Vec<f64>,
}

/// Minimises from `model`, with the `duals` that go with it if they are known.
pub(crate) fn minimise(
    objective: Objective<'_>,
    stored: Option<&Design<'_>>,
    model: Vec<f64>,
    duals: Option<Vec<f64>>,
    mut stopping: Stopping<'_>,
) -> Result<Solution> {
    let design = objective.design;
    let smooth = objective.settings.loss.is_smooth();
    let mut state = Newton::new(objective, model, duals)?;
    let mut curvature = Curvature::new(objective, stored);
    let mut changes = vec![0.0; design.rows()];
    let narrowest = NARROWEST * state.width;
    let mut lower_bound = f64::NEG_INFINITY;
    let mut patience = Patience::new();
    let mut decrease = f64::INFINITY;
    for steps in 0.. {
        state.update_multipliers();
        // The rows' share of the gap is the smoothing's doing; the gradient's is Newton's.
        let primal = objective.primal(&state.model, &state.scores);
        let row_gap = state.row_gap();
        let relative = |gap: f64| objective.relative_gap(primal, primal - gap.max(0.0));
        let settled = decrease <= RECENTRING_SHARE * row_gap;
        if !smooth && settled && relative(row_gap) > stopping.goal() / 2.0 {
            state.anchors.copy_from_slice(&state.multipliers);
            state.width = narrowest.max(NARROWING * state.width);
            state.update_multipliers();
        }
        let combined = design.combine(&state.multipliers)?;
        let descent = state.descent(&combined);
        let (by_weights, _) = split(&descent);
        let estimate = relative(row_gap + dot(by_weights, by_weights) / 2.0);
        patience.record(estimate);
        if smooth && decrease > NEGLIGIBLE_DECREASE * primal.abs() {
            patience.waited = 0;
        }
        let stalled = patience.waited >= PATIENCE[usize::from(smooth)]
            || steps >= MOST_STEPS
            || !primal.is_finite();
        let exact_is_cheap = objective.settings.intercept != Intercept::Free;
        let near = estimate <= NEAR_TOLERANCES * stopping.tolerance();
        if exact_is_cheap || stalled || stopping.limit().is_some() || near {
            lower_bound = lower_bound.max(objective.lower_bound(&state.multipliers, &combined)?);
        }
        let gap = objective.relative_gap(primal, lower_bound);
        if let Some(report) = stopping.verdict(primal, gap, stalled)? {
            return Ok(objective.solution(state.model, state.multipliers, report));
        }

        let step = curvature.solve(&state.curvatures, &descent, &mut stopping)?;
        design.scores(&step, &mut changes)?;
        let slope = dot(&step, &descent);
        let length = state.search(&step, &changes, slope, &stopping)?;
        decrease = if length > 0.0 { length.max(1.0) * slope / 2.0 } else { 0.0 };
        if length > 0.0 {
            axpy(length, &step, &mut state.model);
            axpy(length, &changes, &mut state.scores);
        }
        stopping.tick(design.rows() as f64 * (2.0 * design.row_cycles() + 30.0) + 3000.0);
    }
    unreachable!("the steps do not run out")
}

/// A row's multiplier and curvature, under a loss that is smoothed over `width`.
#[inline(always)]
fn smoothed(loss: impl LossFunction, row: Row, score: f64, anchor: f64, width: f64) -> (f64, f64) {
    let proximity = width / row.cost;
    let multiplier = loss.prox(row, score, anchor, proximity);
    (multiplier, loss.curvature(row, multiplier, proximity))
}

impl<'a> Newton<'a> {
    fn new(objective: Objective<'a>, model: Vec<f64>, duals: Option<Vec<f64>>) -> Result<Self> {
        let design = objective.design;
        let zeros = || vec![0.0; design.rows()];
        let (weights, intercept) = split(&model);
        let mut scores = vec![intercept; design.rows()];
        let cold = weights.iter().all(|&weight| weight == 0.0);
        if !cold {
            design.scores(&model, &mut scores)?;
        }
        // At first the smoothed part covers the typical residual, so that most rows have curvature.
        let (mean, spread) = objective.target_spread();
        let scale = match objective.total {
            0.0 => spread + (mean - if cold { intercept } else { mean }).abs(),
            total => 0.1 * total * design.mean_norm(),
        };
        let width = if cold { 2.0 * scale } else { 0.2 * scale }.max(1e-100);
        let width = if objective.settings.loss.is_smooth() { 0.0 } else { width };
        let anchors = duals.unwrap_or_else(zeros);
        let multipliers = zeros();
        let curvatures = zeros();
        Ok(Self { objective, model, scores, anchors, width, multipliers, curvatures })
    }

    /// Sets the multipliers and curvatures that go with the scores.
    fn update_multipliers(&mut self) {
        let Objective { problem, settings, .. } = self.objective;
        let outputs =
            self.multipliers.chunks_mut(TASK_ROWS).zip(self.curvatures.chunks_mut(TASK_ROWS));
        parallel::map(outputs.enumerate(), |(task, (multipliers, curvatures))| {
            let [targets, costs, scores, anchors] =
                [problem.targets, problem.costs, &self.scores, &self.anchors]
                    .map(|all| &all[task * TASK_ROWS..][..multipliers.len()]);
            let width = self.width;
            with_loss!(settings.loss, loss => dispatch!(Level::new(), _ => {
                for at in 0..multipliers.len().min(curvatures.len()) {
                    let row = Row { target: targets[at], cost: costs[at] };
                    (multipliers[at], curvatures[at]) =
                        smoothed(loss, row, scores[at], anchors[at], width);
                }
            }));
        });
    }

    /// The sum over rows of the gap between each one's loss and its dual term.
    fn row_gap(&self) -> f64 {
        let objective = &self.objective;
        let scores = &self.scores[..];
        let multipliers = &self.multipliers[..];
        match objective.settings.loss.margin().filter(|_| self.width > 0.0) {
            Some(loss) => sum_terms(scores.len(), |at| {
                let row = objective.row(at);
                let score = scores[at];
                let multiplier = multipliers[at];
                [loss.value(row, score) - loss.dual(row, multiplier) + multiplier * score]
            })[0],
            None => 0.0,
        }
    }

    /// Minus the gradient.
    fn descent(&self, combined: &[f64]) -> Vec<f64> {
        let last = combined.len() - 1;
        let mut descent: Vec<f64> =
            combined.iter().zip(&self.model).map(|(sum, weight)| sum - weight).collect();
        let pull = self.objective.intercept_penalty() * self.model[last];
        descent[last] = match self.objective.settings.intercept {
            Intercept::None => 0.0,
            _ => combined[last] - self.objective.total - pull,
        };
        descent
    }

    /// The length along `step` where the derivative, `-slope` at the start, is nearly zero. It
    /// is zero if the step does not lead downhill.
    fn search(
        &self,
        step: &[f64],
        changes: &[f64],
        slope: f64,
        stopping: &Stopping<'_>,
    ) -> Result<f64> {
        if !(slope > 0.0 && slope.is_finite()) {
            return Ok(0.0);
        }
        let objective = &self.objective;
        let (weights, intercept) = split(&self.model);
        let (step, shift) = split(step);
        let penalty = objective.intercept_penalty() * shift;
        let linear = dot(step, weights) + penalty * intercept + objective.total * shift;
        let quadratic = dot(step, step) + penalty * shift;
        let scores = &self.scores[..];
        let anchors = &self.anchors[..];
        let width = self.width;
        let mut below = 0.0;
        let mut above = f64::INFINITY;
        let mut length = 1.0;
        for _ in 0..MOST_SEARCHES {
            stopping.check()?;
            let [descent_rate, curvature] = with_loss!(objective.settings.loss, loss => {
                sum_terms(scores.len(), |at| {
                    let score = scores[at] + length * changes[at];
                    let (multiplier, curvature) =
                        smoothed(loss, objective.row(at), score, anchors[at], width);
                    [multiplier * changes[at], curvature * changes[at] * changes[at]]
                })
            });
            let derivative = linear + length * quadratic - descent_rate;
            if derivative.abs() <= FLAT_SHARE * slope {
                return Ok(length);
            }
            *if derivative < 0.0 { &mut below } else { &mut above } = length;
            length = match length - derivative / (quadratic + curvature) {
                next if next > below && next < above => next.min(8.0 * length),
                _ if below == 0.0 => above / 8.0,
                _ => below.midpoint(above.min(4.0 * below)),
            };
        }
        Ok(below)
    }
}
