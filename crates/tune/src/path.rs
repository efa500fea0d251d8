//! Fitting the settings that share one kernel, each from the solution of the last.

use std::sync::Arc;

use widemargin_core::{Control, Error, Report, Result, Status, parallel};
use widemargin_data::Split;
use widemargin_models::train::{Binding, Budget, Data, Estimator, Plan, Solution, Solver};
use widemargin_models::{Method, Params};

use crate::trial::FoldResult;
use crate::{Metric, Outcomes, Skip};

/// Data that one or more folds share, with its plan.
pub(crate) struct PlannedFolds<'a> {
    pub data: Data<'a>,
    /// What turns a scaled target back into the caller's unit.
    pub unit: f64,
    pub plan: Plan,
    pub folds: Vec<Fold>,
}

/// One fold's rows in a plan.
pub(crate) struct Fold {
    /// The training weight of each plan row.
    pub weights: Arc<[f64]>,
    test_rows: Vec<u32>,
    test_weights: Vec<f64>,
}

impl Fold {
    pub fn new(data: Data<'_>, plan: &Plan, split: &Split) -> Self {
        let places = plan.places();
        let weighted = |&row: &u32| Some((places[row as usize]?, data.weight(row as usize)));
        let mut weights = vec![0.0; plan.rows.len()];
        for (row, weight) in split.train.iter().filter_map(weighted) {
            weights[row as usize] += weight;
        }
        let (test_rows, test_weights) = split.test.iter().filter_map(weighted).unzip();
        Self { weights: weights.into(), test_rows, test_weights }
    }
}

/// A regularisation path: settings with one gamma, in the order in which they are fitted.
pub(crate) struct Path<'a> {
    pub estimator: &'a dyn Estimator,
    pub metric: Metric,
    pub planned: &'a PlannedFolds<'a>,
    /// The folds that share its solver.
    pub folds: &'a [Fold],
    pub points: &'a [Params],
    pub control: &'a Control,
}

impl Path<'_> {
    /// For each fold, the result of each point.
    pub fn run(&self, budget: &Budget) -> Result<Vec<Vec<Result<FoldResult, Skip>>>> {
        let PlannedFolds { data, plan, .. } = self.planned;
        let weights = &self.folds[0].weights;
        let params = budget.apply(&self.points[0]);
        let params = plan.resolve_gamma(data.features, weights, &params, self.control)?;
        let binding =
            Binding { data: *data, plan, weights, params: &params, control: self.control };
        let solver = match self.estimator.bind(binding) {
            Err(error @ Error::Data(_)) => {
                let refused = Err(Skip::Refused(error.into()));
                return Ok(vec![vec![refused; self.points.len()]; self.folds.len()]);
            }
            solver => solver?,
        };
        // Every fold starts from the first one's first solution.
        let mut opening = Vec::new();
        let first = self.step(&*solver, &self.folds[0], &self.points[0], &mut opening)?;
        let follow = |(place, fold): (usize, &Fold)| {
            let mut solutions = opening.clone();
            let done = usize::from(place == 0);
            let step = |point| self.step(&*solver, fold, point, &mut solutions);
            let later = self.points[done..].iter().map(step);
            std::iter::repeat_n(first.clone(), done).map(Ok).chain(later).collect()
        };
        parallel::try_map_at_most(plan.problems_at_once(), self.folds.iter().enumerate(), follow)
    }

    /// Fits and measures one point, starting from `solutions` and replacing them.
    fn step(
        &self,
        solver: &dyn Solver,
        fold: &Fold,
        point: &Params,
        solutions: &mut Vec<Solution>,
    ) -> Result<Result<FoldResult, Skip>> {
        self.control.solved(1);
        if self.control.out_of_time() {
            return Ok(Err(Skip::OutOfTime));
        }
        let solved = self.planned.plan.solve(solver, &fold.weights, solutions, point, self.control);
        if let Err(error @ (Error::Parameter { .. } | Error::Impossible(_))) = solved {
            return Ok(Err(Skip::Refused(error.into())));
        }
        *solutions = solved?;
        let report = Report::total(solutions.iter().map(|solution| &solution.report));
        if report.status == Status::TimeLimit {
            return Ok(Err(Skip::OutOfTime));
        }
        let measure = self.held_out(solver, fold, point, solutions)?.measure(self.metric);
        let support = support_size(point, solutions);
        Ok(Ok(FoldResult { measure, support, converged: report.converged() }))
    }

    fn held_out(
        &self,
        solver: &dyn Solver,
        fold: &Fold,
        point: &Params,
        solutions: &[Solution],
    ) -> Result<Outcomes> {
        let PlannedFolds { plan, unit, .. } = self.planned;
        let scores = plan.scores(solver, solutions, &fold.test_rows, self.control)?;
        let mut outcomes = Outcomes { weights: fold.test_weights.clone(), ..Outcomes::default() };
        let mut tally = Vec::new();
        for (scores, &row) in scores.chunks(solutions.len()).zip(&fold.test_rows) {
            outcomes.truth.push(unit * plan.targets[row as usize]);
            let answer = plan.task.answer(scores, point.compatibility, &mut tally);
            outcomes.predicted.push(unit * answer);
            if self.metric == Metric::Auc {
                plan.task.class_scores(scores, &mut tally);
                outcomes.class_scores.extend_from_slice(&tally);
            }
        }
        Ok(outcomes)
    }
}

/// The distinct support vectors of an exact fit, or the most that one output of another has.
fn support_size(params: &Params, solutions: &[Solution]) -> usize {
    if params.method != Method::Exact {
        return solutions.iter().map(|own| own.report.free + own.report.bound).max().unwrap_or(0);
    }
    let terms = solutions.iter().flat_map(|solution| solution.function.terms());
    let mut rows: Vec<u32> = terms.map(|term| term.row).collect();
    rows.sort_unstable();
    rows.dedup();
    rows.len()
}
