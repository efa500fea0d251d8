//! Probabilities, fitted to the scores that rows get while they are held out.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Result, Stall, Status, parallel};
use widemargin_data::Folds;
use widemargin_platt::{DensityMarks, Sample, Sigmoid, laplace_scale};

use super::{Batch, BinaryProblem, Binding, Plan, Solution, Solver, repeats};
use crate::{Calibration, LinearLoss, Method, Params, Task};

const FOLDS: usize = 5;
/// A sigmoid cannot tell scores apart more finely than this, so kernel folds stop here ...
const FOLD_TOLERANCE: f64 = 0.02;
/// ... unless the caller asked for more than this, the default.
const USUAL_TOLERANCE: f64 = 1e-3;

/// The sample weights that each fold trains with. Empty if no folds are needed.
fn fold_weights(plan: &Plan, params: &Params, control: &Control) -> Result<Vec<Arc<[f64]>>> {
    if !params.probability || plan.task == Task::Novelty {
        return Ok(Vec::new());
    }
    let (strata, keys): (Vec<u32>, Vec<u64>) =
        (0..plan.rows.len()).map(|row| identity(plan, row)).unzip();
    let shared = if plan.copies_are_observations { repeats::REPEATED } else { f64::INFINITY };
    let folds = Folds { count: FOLDS, seed: params.solver.seed };
    let dealt = folds.deal(&strata, &keys, &plan.weights, shared, control)?;
    control.try_map(0..FOLDS, |fold| {
        let kept = |(own, weight): (&Option<u8>, &f64)| match *own {
            Some(own) if usize::from(own) == fold => 0.0,
            Some(_) => *weight,
            None => weight * (1.0 - 1.0 / FOLDS as f64),
        };
        Ok(dealt.iter().zip(&*plan.weights).map(kept).collect())
    })
}

/// A plan row's stratum and key, which its copies share. A regression has one stratum.
fn identity(plan: &Plan, row: usize) -> (u32, u64) {
    let key = plan.keys[row];
    let target = plan.targets[row];
    match plan.task {
        Task::Regression => (0, key.wrapping_add((target + 0.0).to_bits())),
        _ => (target as u32, key),
    }
}

/// What a problem's sample weights are multiplied by, so that they sum to its observations. That is
/// a sigmoid's evidence: too little flattens it, and too much makes it overconfident.
fn weight_factor(plan: &Plan, problem: &BinaryProblem, control: &Control) -> Result<f64> {
    let total: f64 = problem.rows.iter().map(|&row| plan.weights[row as usize]).sum();
    let mut distinct: Vec<_> =
        problem.rows.iter().map(|&row| identity(plan, row as usize)).collect();
    control.sort(&mut distinct)?;
    distinct.dedup();
    let factor = distinct.len() as f64 / total;
    Ok(if plan.copies_are_observations { factor.max(1.0) } else { factor })
}

/// Adds the next output's calibration to the model's.
pub(super) fn join(joined: &mut Option<Calibration>, next: Calibration) {
    match (joined, next) {
        (Some(Calibration::Sigmoids(all)), Calibration::Sigmoids(more)) => all.extend(more),
        (joined, next) => *joined = Some(next),
    }
}

/// A row with the score that it got while held out.
struct HeldOut {
    score: f64,
    target: f64,
    weight: f64,
}

/// Calibrates the outputs of one fit.
pub(super) struct Calibrator<'a> {
    plan: &'a Plan,
    solver: &'a dyn Solver,
    /// The parameters of the folds.
    params: Params,
    control: &'a Control,
    /// The sample weights that each fold trains with.
    folds: Vec<Arc<[f64]>>,
    /// Those of the whole fit, which the folds keep.
    class_weights: Vec<f64>,
}

impl<'a> Calibrator<'a> {
    pub fn new(binding: Binding<'a>, solver: &'a dyn Solver) -> Result<Self> {
        let Binding { plan, params, control, .. } = binding;
        let folds = fold_weights(plan, params, control)?;
        let class_weights = plan.class_weights(&plan.weights, params);
        let mut params = params.clone();
        if params.method == Method::Exact && params.solver.tolerance >= USUAL_TOLERANCE {
            params.solver.tolerance = FOLD_TOLERANCE.max(params.solver.tolerance);
        }
        Ok(Self { plan, solver, params, control, folds, class_weights })
    }

    pub fn folds(&self) -> usize {
        self.folds.len()
    }

    /// The calibration of each of these outputs, if they have any. A fold that runs out of time
    /// marks its output's report.
    pub fn calibrate(
        &self,
        outputs: Range<usize>,
        problems: &[BinaryProblem],
        solutions: &mut [Solution],
    ) -> Result<Vec<Calibration>> {
        let Self { plan, control, .. } = *self;
        if !self.params.probability {
            let count =
                if self.params.loss() == LinearLoss::Logistic { solutions.len() } else { 0 };
            return Ok(vec![Calibration::Sigmoids(vec![Sigmoid::LOGISTIC]); count]);
        }
        let by_fold = match plan.task {
            Task::Novelty => {
                vec![vec![self.score(&problems[0], &solutions[0], |row| plan.weights[row])?]]
            }
            _ => parallel::try_map_at_most(plan.problems_at_once(), &self.folds, |weights| {
                self.hold_out(weights, outputs.clone(), problems, solutions)
            })?,
        };
        let calibration = |(place, solution): (usize, &mut Solution)| {
            if control.out_of_time() && solution.report.converged() {
                solution.report.status = Status::TimeLimit;
            }
            let factor = weight_factor(plan, &problems[place], control)?;
            self.fit(by_fold.iter().flat_map(|fold| &fold[place]), factor)
        };
        solutions.iter_mut().enumerate().map(calibration).collect()
    }

    /// The calibration that suits these rows, once their weights are multiplied by `factor`.
    fn fit<'r>(&self, rows: impl Iterator<Item = &'r HeldOut>, factor: f64) -> Result<Calibration> {
        Ok(match self.plan.task {
            Task::Novelty => {
                let scores: Vec<_> = rows.map(|row| (row.score, factor * row.weight)).collect();
                Calibration::Density(DensityMarks::fit(&scores)?)
            }
            Task::Regression => {
                let residuals: Vec<_> =
                    rows.map(|row| (row.target - row.score, factor * row.weight)).collect();
                Calibration::ErrorScale(laplace_scale(&residuals))
            }
            Task::Classification(..) => {
                let sample = |&HeldOut { score, target, weight }| Sample {
                    score,
                    positive: target > 0.0,
                    weight: factor * weight,
                };
                let samples: Vec<_> = rows.map(sample).collect();
                Calibration::Sigmoids(vec![Sigmoid::fit_under(&samples, self.control)?])
            }
        })
    }

    /// For each output, the rows that the fold with these `weights` holds out.
    fn hold_out(
        &self,
        weights: &Arc<[f64]>,
        outputs: Range<usize>,
        whole: &[BinaryProblem],
        full: &[Solution],
    ) -> Result<Vec<Vec<HeldOut>>> {
        let Self { plan, ref params, control, .. } = *self;
        let problems = plan.problems(outputs, weights, &self.class_weights, params);
        let has_rows =
            |problem: &BinaryProblem| problem.weights.iter().any(|&weight| weight != 0.0);
        let batch = Batch { problems: &problems, starts: full, params, control };
        let solutions = match problems.iter().any(has_rows).then(|| self.solver.solve(batch)) {
            None | Some(Err(Error::Parameter { .. } | Error::Impossible(_))) => Vec::new(),
            Some(solutions) => solutions?,
        };
        control.solved(problems.len());
        let held_out = |place: usize| {
            // A class can be too small to spare a row. Its scores then come from the full fit.
            // So do those of a fold whose nu leaves no margin, where the full fit has one.
            let usable = solutions.get(place).filter(|solution| {
                problems[place].one_sided_solution(params).is_none()
                    && solution.report.status != Status::Stalled(Stall::NoMargin)
            });
            let solution = usable.unwrap_or(&full[place]);
            self.score(&whole[place], solution, |row| plan.weights[row] - weights[row])
        };
        (0..problems.len()).map(held_out).collect()
    }

    /// The problem's rows that `weight`, a function of the plan row, gives any, with their scores.
    fn score(
        &self,
        problem: &BinaryProblem,
        solution: &Solution,
        weight: impl Fn(usize) -> f64,
    ) -> Result<Vec<HeldOut>> {
        let weight = |at: usize| weight(problem.rows[at] as usize);
        let places: Vec<usize> = (0..problem.rows.len()).filter(|&at| weight(at) > 0.0).collect();
        let scores = match solution.kept_scores() {
            Some((_, score)) => places.iter().map(|&at| score(at)).collect(),
            None => {
                let rows: Vec<u32> = places.iter().map(|&at| problem.rows[at]).collect();
                self.solver.scores(solution, &rows, self.control)?
            }
        };
        let row = |(&at, score)| HeldOut { score, target: problem.targets[at], weight: weight(at) };
        Ok(places.iter().zip(scores).map(row).collect())
    }
}
