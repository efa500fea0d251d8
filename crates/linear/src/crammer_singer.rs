//! Crammer and Singer's multiclass SVM, by dual descent one row at a time (Keerthi, Sundararajan,
//! Chang, Hsieh and Lin, 2008).
//!
//! The loss of a row is the largest `1 + f_other - f_own`, or zero. Its multipliers sum to zero;
//! the own class's is at most the cost, and the others are at most zero.

use widemargin_core::{Control, Error, Intercept, Penalty, Report, Result};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::{Simd, dispatch};

use crate::design::Design;
use crate::problem::check_costs;
use crate::stopping::{Patience, Stopping, relative_gap};
use crate::sums::{dot, split};
use crate::{FeatureMap, LinearError, Settings, Solution};

/// The squared value of the constant feature behind a free intercept, over the rows' mean one.
const CONSTANT_SHARE: f64 = 0.3;
/// Passes over the rows that moved, between passes over all rows.
const SHORT_PASSES: usize = 12;
/// Full passes without progress that count as a stall.
const PATIENCE: u32 = 2000;
/// Dot products between checks for cancellation.
const CHECKED_PRODUCTS: usize = 1024;

struct State<'a> {
    design: Design<'a>,
    labels: &'a [u32],
    costs: &'a [f64],
    intercept: Intercept,
    /// The square of the constant feature.
    constant: f64,
    /// For each class: its weights, then its intercept.
    models: Vec<Vec<f64>>,
    /// For each row, a multiplier for each class.
    duals: Vec<f64>,
}

/// Fits one output per class to `rows`, whose classes are `labels`. `settings.loss` is not used.
pub fn crammer_singer(
    matrix: &Matrix<'_>,
    rows: &[u32],
    labels: &[u32],
    costs: &[f64],
    settings: &Settings,
    control: &Control,
) -> Result<Vec<Solution>> {
    settings.check()?;
    let design = Design::new(matrix, rows, control)?;
    check_costs(rows.len(), labels.len(), costs)?;
    if settings.penalty == Penalty::L1 {
        return Err(Error::parameter("penalty", "l1", LinearError::L1Unsupported));
    }
    let classes = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let intercept = settings.intercept;
    let constant = design.squared_constant(intercept, CONSTANT_SHARE);
    let models = vec![vec![0.0; design.columns() + 1]; classes];
    let duals = vec![0.0; classes * rows.len()];
    let mut state = State { design, labels, costs, intercept, constant, models, duals };
    let mut stopping = Stopping::new(settings, control);
    let mut random = fastrand::Rng::with_seed(settings.seed);
    let mut lower_bound = 0.0f64;
    let mut patience = Patience::new();
    loop {
        let mut active: Vec<usize> = (0..rows.len()).collect();
        for _ in 0..SHORT_PASSES {
            if active.is_empty() || stopping.limit().is_some() {
                break;
            }
            random.shuffle(&mut active);
            stopping.tick((active.len() * classes) as f64 * state.design.row_cycles());
            with_rows!(matrix, data => dispatch!(state.design.level, simd => {
                state.pass(simd, data, &mut active)
            }))?;
        }
        let primal = state.primal()?;
        lower_bound = lower_bound.max(state.lower_bound()?);
        let gap = relative_gap(primal, lower_bound, 0.0);
        patience.record(gap);
        if let Some(report) = stopping.verdict(primal, gap, patience.waited >= PATIENCE)? {
            return Ok(state.solutions(report));
        }
    }
}

impl State<'_> {
    /// Each row's multiplier for one class.
    fn duals_of(&self, class: usize) -> impl Iterator<Item = f64> {
        self.duals.iter().copied().skip(class).step_by(self.models.len())
    }

    #[inline(always)]
    fn pass<S: Simd>(&mut self, simd: S, data: impl Rows, active: &mut Vec<usize>) -> Result<()> {
        let control = self.design.control;
        let classes = self.models.len();
        let last = self.design.columns();
        let mut wanted = vec![0.0; classes];
        let mut sorted = vec![0.0; classes];
        let mut kept = 0;
        for turn in 0..active.len() {
            control.check_every(CHECKED_PRODUCTS / classes + 1, turn)?;
            let at = active[turn];
            let row = self.design.rows[at] as usize;
            let own = self.labels[at] as usize;
            let cost = self.costs[at];
            let proximity = (self.design.norms[at] + self.constant).max(1e-8 / cost);
            let duals = &mut self.duals[at * classes..][..classes];
            // Each class's distance below its bound is `cost` times a point of the simplex.
            for (class, model) in self.models.iter().enumerate() {
                let score = data.dot(simd, row, model) + model[last] + f64::from(class != own);
                wanted[class] = cost * f64::from(class == own) - duals[class] + score / proximity;
            }
            sorted.copy_from_slice(&wanted);
            sorted.sort_unstable_by(|a, b| b.total_cmp(a));
            let mut sum = 0.0;
            let mut level = f64::NEG_INFINITY;
            for (count, value) in (1..).zip(&sorted) {
                sum += value;
                level = level.max((sum - cost) / f64::from(count));
            }
            let corner = sorted.get(1).is_none_or(|&second| second <= level);
            let mut moved = false;
            for (class, model) in self.models.iter_mut().enumerate() {
                let above = wanted[class] - level;
                let share = if corner && wanted[class] > level { cost } else { above.max(0.0) };
                let next = cost * f64::from(class == own) - share;
                let change = next - std::mem::replace(&mut duals[class], next);
                if change != 0.0 {
                    data.axpy(simd, row, change, model);
                    model[last] += self.constant * change;
                    moved = true;
                }
            }
            active[kept] = at;
            kept += usize::from(moved);
        }
        active.truncate(kept);
        // The method of multipliers: a free intercept's penalty is re-centred after each pass.
        for class in (0..classes).filter(|_| self.intercept == Intercept::Free) {
            self.models[class][last] += self.constant * self.duals_of(class).sum::<f64>();
        }
        Ok(())
    }

    /// Half the squared length of a model, with its intercept if that is penalised.
    fn penalty(&self, (weights, intercept): (&[f64], f64)) -> f64 {
        let penalised = matches!(self.intercept, Intercept::Penalised(_));
        let square = if penalised { intercept * intercept / self.constant } else { 0.0 };
        (dot(weights, weights) + square) / 2.0
    }

    fn primal(&self) -> Result<f64> {
        let rows = self.design.rows();
        let mut scores = vec![0.0; rows];
        let mut own = vec![0.0; rows];
        let mut best = vec![f64::MIN; rows];
        for (class, model) in self.models.iter().enumerate() {
            self.design.scores(model, &mut scores)?;
            for (at, &score) in scores.iter().enumerate() {
                let is_own = self.labels[at] as usize == class;
                own[at] += if is_own { score } else { 0.0 };
                best[at] = best[at].max(score + f64::from(!is_own));
            }
        }
        let loss: f64 = (0..rows).map(|at| self.costs[at] * (best[at] - own[at])).sum();
        Ok(loss + self.models.iter().map(|model| self.penalty(split(model))).sum::<f64>())
    }

    fn lower_bound(&self) -> Result<f64> {
        let classes = self.models.len();
        let free = self.intercept == Intercept::Free;
        let factors = if free { self.balancing() } else { vec![1.0; classes] };
        let term = |class: usize| {
            let factors = self.labels.iter().map(|&label| factors[label as usize]);
            let duals: Vec<f64> =
                self.duals_of(class).zip(factors).map(|(dual, factor)| dual * factor).collect();
            let combined = self.design.combine(&duals)?;
            let (weights, sum) = split(&combined);
            let gain: f64 = duals.iter().map(|dual| dual.max(0.0)).sum();
            Ok(gain - self.penalty((weights, self.constant * sum)))
        };
        (0..classes).map(term).sum()
    }

    /// A factor of at most 1 for each class's rows that makes every output's multipliers sum to
    /// zero, as free intercepts require. It is the stationary vector of the flow between classes,
    /// found by the elimination of Grassmann, Taksar and Heyman.
    fn balancing(&self) -> Vec<f64> {
        let classes = self.models.len();
        let mut flow = vec![vec![1e-200; classes]; classes];
        for (duals, &label) in self.duals.chunks(classes).zip(self.labels) {
            for (flow, dual) in flow[label as usize].iter_mut().zip(duals) {
                *flow += (-dual).max(0.0);
            }
        }
        for last in (1..classes).rev() {
            let (earlier, own) = flow.split_at_mut(last);
            let outflow: f64 = own[0][..last].iter().sum();
            for row in earlier {
                row[last] /= outflow;
                (0..last).for_each(|to| row[to] += row[last] * own[0][to]);
            }
        }
        let mut factors = vec![1.0; classes];
        for class in 1..classes {
            factors[class] = (0..class).map(|from| factors[from] * flow[from][class]).sum();
        }
        let largest = factors.iter().copied().fold(0.0, f64::max);
        factors.iter().map(|factor| factor / largest).collect()
    }

    /// The first solution's report holds the joint objective.
    fn solutions(mut self, report: Report) -> Vec<Solution> {
        let classes = self.models.len();
        let solution = |class: usize| {
            let mut weights = std::mem::take(&mut self.models[class]);
            let duals: Vec<f64> = self.duals_of(class).collect();
            let support = duals.iter().zip(self.costs).filter(|(dual, _)| **dual > 0.0);
            let (bound, free): (Vec<_>, Vec<_>) = support.partition(|(dual, cost)| dual >= cost);
            let objective = if class == 0 { report.objective } else { 0.0 };
            let report = Report { objective, free: free.len(), bound: bound.len(), ..report };
            Solution { intercept: weights.pop().unwrap_or(0.0), weights, duals, report }
        };
        (0..classes).map(solution).collect()
    }
}
