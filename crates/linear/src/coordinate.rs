//! Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).
//!
//! `K` problems over the same rows run side by side, so that one pass serves them all and each
//! non-zero meets one vector of weights. A free intercept is handled by the method of multipliers:
//! it is the weight of a constant feature whose penalty is re-centred after each pass.

use std::array::from_fn;

use widemargin_core::{Intercept, Report, Result};
use widemargin_data::{Rows, with_rows};
use widemargin_simd::{Buffer, Simd, dispatch, slice};

use crate::FeatureMap;
use crate::design::Design;
use crate::loss::{LossFunction, Margin, Row};
use crate::objective::Objective;
use crate::schedule::{Next, Schedule};
use crate::stopping::Stopping;

/// The squared value of the constant feature behind a free intercept, over the rows' mean one.
const CONSTANT_SHARE: f64 = 0.1;
/// A row is set aside if its score could change by this many typical changes without moving it.
const SETTLED_DISTANCE: f64 = 2.0;
/// How many turns ahead a row's values, and its entry, are asked for.
const PREFETCH_TURNS: [usize; 2] = [3, 8];

/// One problem's state when the descent ended. It has a report if it needs no other solver.
pub(crate) struct Outcome {
    pub model: Vec<f64>,
    pub duals: Vec<f64>,
    pub report: Option<Report>,
}

/// Everything about one row, together so that a random visit misses the cache once.
#[derive(Clone, Copy)]
struct Entry<const K: usize> {
    row: usize,
    proximity: f64,
    targets: [f64; K],
    costs: [f64; K],
    duals: [f64; K],
}

impl<const K: usize> Entry<K> {
    #[inline(always)]
    fn lane(&self, lane: usize) -> Row {
        Row { target: self.targets[lane], cost: self.costs[lane] }
    }

    /// Whether no multiplier would move, were its score off by `distance` either way.
    #[inline(always)]
    fn settled(&self, loss: Margin, scores: &[f64; K], distance: &[f64; K]) -> bool {
        let mut settled = true;
        for lane in 0..K {
            for score in [scores[lane] - distance[lane], scores[lane] + distance[lane]] {
                settled &= loss.prox(self.lane(lane), score, self.duals[lane], self.proximity)
                    == self.duals[lane];
            }
        }
        settled
    }
}

struct Descent<'a, const K: usize> {
    design: &'a Design<'a>,
    objectives: &'a [Objective<'a>],
    loss: Margin,
    entries: Vec<Entry<K>>,
    active: Vec<u32>,
    /// `K` weights for each column.
    weights: Buffer<f64>,
    intercepts: [f64; K],
    /// The square of the constant feature.
    constant: f64,
    /// How far each sum of multipliers is above what a free intercept requires.
    excess: [f64; K],
    /// The dual objectives, kept up to date step by step.
    duals: [f64; K],
    /// How far a score may be off for its row to count as settled.
    distance: [f64; K],
    random: fastrand::Rng,
}

/// Runs up to `K` problems until they end, or until another solver looks cheaper.
///
/// `rival` gives that solver's cycles for one problem with this share of its rows in play.
pub(crate) fn descend<const K: usize>(
    design: &Design<'_>,
    objectives: &[Objective<'_>],
    loss: Margin,
    rival: &dyn Fn(f64) -> f64,
    stopping: &mut Stopping<'_>,
) -> Result<Vec<Outcome>> {
    let mut descent = Descent::<K>::new(design, objectives, loss)?;
    let mut schedule = Schedule::new(design, objectives.len(), K > 1, rival);
    loop {
        stopping.check()?;
        schedule.count_pass(descent.active.len(), stopping);
        let estimate = descent.shuffled_pass()?;
        let next = schedule.next(estimate, descent.active.len(), stopping);
        if next == Next::Pass {
            continue;
        }
        let outcomes = descent.check(stopping)?;
        if next == Next::HandOver || outcomes.iter().all(|outcome| outcome.report.is_some()) {
            return Ok(outcomes);
        }
        schedule.count_check(next, stopping);
    }
}

/// A row's dot product with each of `K` interleaved weight vectors.
#[inline(always)]
fn lane_dots<S: Simd, const K: usize>(
    simd: S,
    data: impl Rows,
    row: usize,
    weights: &[f64],
) -> [f64; K] {
    if K == 1 {
        return [data.dot(simd, row, weights); K];
    }
    let weights = weights.as_chunks::<K>().0;
    let mut sums = [0.0; K];
    data.for_each(
        row,
        #[inline(always)]
        |column, value| slice::axpy(simd, value, &weights[column], &mut sums),
    );
    sums
}

impl<'a, const K: usize> Descent<'a, K> {
    fn new(design: &'a Design<'a>, objectives: &'a [Objective<'a>], loss: Margin) -> Result<Self> {
        let settings = objectives[0].settings;
        let constant = design.squared_constant(settings.intercept, CONSTANT_SHARE);
        // Spare lanes repeat the last problem.
        let of_lane: [_; K] = from_fn(|lane| &objectives[lane.min(objectives.len() - 1)]);
        let entry = |(at, &row): (usize, &u32)| Entry {
            row: row as usize,
            proximity: design.norms[at] + constant,
            targets: of_lane.map(|objective| objective.problem.targets[at]),
            costs: of_lane.map(|objective| objective.problem.costs[at]),
            duals: [0.0; K],
        };
        let mut descent = Self {
            design,
            objectives,
            loss,
            entries: design.rows.iter().enumerate().map(entry).collect(),
            active: (0..design.rows() as u32).collect(),
            weights: Buffer::zeroed(K * design.columns()),
            intercepts: [0.0; K],
            constant,
            excess: of_lane.map(|objective| -objective.total),
            duals: [0.0; K],
            distance: [f64::MAX; K],
            random: fastrand::Rng::with_seed(settings.seed),
        };
        for (lane, objective) in of_lane.into_iter().enumerate() {
            if settings.intercept == Intercept::Free {
                descent.intercepts[lane] = objective.starting_model()[design.columns()];
            }
            let start = objective.problem.start;
            if let Some(start) = start.filter(|start| start.duals.len() == design.rows()) {
                descent.start_from(lane, objective, &start.duals)?;
            }
        }
        Ok(descent)
    }

    fn start_from(&mut self, lane: usize, objective: &Objective<'_>, duals: &[f64]) -> Result<()> {
        let clipped = self.entries.iter_mut().zip(duals).map(|(entry, dual)| {
            let (least, most) = self.loss.bounds(entry.lane(lane));
            entry.duals[lane] = dual.clamp(least, most);
            entry.duals[lane]
        });
        let duals: Vec<f64> = clipped.collect();
        let combined = self.design.combine(&duals)?;
        for (weight, &sum) in self.weights.iter_mut().skip(lane).step_by(K).zip(&combined) {
            *weight = sum;
        }
        self.excess[lane] += combined[self.design.columns()];
        self.duals[lane] = objective.dual(&duals, &combined);
        if objective.settings.intercept != Intercept::Free {
            self.intercepts[lane] = self.constant * self.excess[lane];
        }
        Ok(())
    }

    /// Makes a pass in a fresh order, and returns the largest relative gap that it met.
    fn shuffled_pass(&mut self) -> Result<f64> {
        let Design { matrix, level, .. } = *self.design;
        self.random.shuffle(&mut self.active);
        let gaps = with_rows!(matrix, data => dispatch!(level, simd => self.pass(simd, data)))?;
        if self.objectives[0].settings.intercept == Intercept::Free {
            (0..K).for_each(|lane| self.intercepts[lane] += self.constant * self.excess[lane]);
        }
        let relative = |lane: usize| gaps[lane] / (self.duals[lane] + gaps[lane]).abs().max(1e-300);
        Ok((0..self.objectives.len()).map(relative).fold(0.0, f64::max))
    }

    /// Steps on each active row, drops the settled ones, and returns the sums of the gaps it met.
    #[inline(always)]
    fn pass<S: Simd>(&mut self, simd: S, data: impl Rows) -> Result<[f64; K]> {
        let control = self.design.control;
        let loss = self.loss;
        let weights = &mut self.weights[..];
        let mut gaps = [0.0; K];
        let mut squares = [0.0; K];
        let mut moves = [1e-9; K];
        let mut kept = 0;
        for turn in 0..self.active.len() {
            if let (Some(&near), Some(&far)) = (
                self.active.get(turn + PREFETCH_TURNS[0]),
                self.active.get(turn + PREFETCH_TURNS[1]),
            ) {
                slice::prefetch(&self.entries[far as usize..][..1]);
                data.prefetch(self.entries[near as usize].row);
            }
            control.check_seldom(turn)?;
            let entry = &mut self.entries[self.active[turn] as usize];
            let mut scores = lane_dots::<S, K>(simd, data, entry.row, weights);
            let mut changes = [0.0; K];
            let mut moved = false;
            for lane in 0..K {
                scores[lane] += self.intercepts[lane];
                let row = entry.lane(lane);
                let score = scores[lane];
                let old = entry.duals[lane];
                let new = loss.prox(row, score, old, entry.proximity);
                let change = new - old;
                let old_term = loss.dual(row, old);
                let shift = change * entry.proximity;
                gaps[lane] += loss.value(row, score) - old_term + old * score;
                self.duals[lane] += loss.dual(row, new) - old_term - change * (score + shift / 2.0);
                self.intercepts[lane] += self.constant * change;
                self.excess[lane] += change;
                squares[lane] += shift * shift;
                moves[lane] += f64::from(change != 0.0);
                entry.duals[lane] = new;
                changes[lane] = change;
                moved |= change != 0.0;
            }
            if moved && K == 1 {
                data.axpy(simd, entry.row, changes[0], weights);
            } else if moved {
                let weights = weights.as_chunks_mut::<K>().0;
                data.for_each(
                    entry.row,
                    #[inline(always)]
                    |column, value| slice::axpy(simd, value, &changes, &mut weights[column]),
                );
            }
            self.active[kept] = self.active[turn];
            kept += usize::from(moved || !entry.settled(loss, &scores, &self.distance));
        }
        self.active.truncate(kept);
        self.distance = from_fn(|lane| SETTLED_DISTANCE * (squares[lane] / moves[lane]).sqrt());
        Ok(gaps)
    }

    /// Measures each problem's true gap, and makes active every row that is not settled.
    fn check(&mut self, stopping: &Stopping<'_>) -> Result<Vec<Outcome>> {
        let Self { design, objectives, .. } = *self;
        let weights = &self.weights[..];
        let mut scores = vec![[0.0; K]; design.rows()];
        design.fill(&mut scores, |part, scores| {
            with_rows!(design.matrix, data => dispatch!(design.level, simd => {
                for (scores, &row) in scores.iter_mut().zip(part) {
                    let dots = lane_dots::<_, K>(simd, data, row as usize, weights);
                    *scores = from_fn(|lane| dots[lane] + self.intercepts[lane]);
                }
            }));
        })?;
        let unsettled = |&at: &u32| {
            !self.entries[at as usize].settled(self.loss, &scores[at as usize], &self.distance)
        };
        self.active = (0..design.rows() as u32).filter(unsettled).collect();
        let mut models = vec![vec![0.0; design.columns() + 1]; objectives.len()];
        for (column, weights) in weights.chunks_exact(K).enumerate() {
            models.iter_mut().zip(weights).for_each(|(model, &weight)| model[column] = weight);
        }
        let outcome = |(lane, mut model): (usize, Vec<f64>)| {
            let objective = &objectives[lane];
            let duals: Vec<f64> = self.entries.iter().map(|entry| entry.duals[lane]).collect();
            model[design.columns()] = duals.iter().sum();
            let lower_bound = objective.lower_bound(&duals, &model)?;
            model[design.columns()] = self.intercepts[lane];
            let scores: Vec<f64> = scores.iter().map(|row| row[lane]).collect();
            let primal = objective.primal(&model, &scores);
            let gap = objective.relative_gap(primal, lower_bound);
            Ok(Outcome { model, duals, report: stopping.verdict(primal, gap, false)? })
        };
        models.into_iter().enumerate().map(outcome).collect()
    }
}
