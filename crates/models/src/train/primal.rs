//! The solver of linear models, and what landmark models share with it.

use std::borrow::Cow;

use widemargin_core::{Control, Intercept, Report, Result};
use widemargin_data::{Conditioning, Matrix, Rows, with_rows};
use widemargin_linear::{self as linear, Loss, Problem, Settings};
use widemargin_simd::{Level, dispatch};

use super::{BinaryProblem, Function, Outputs, Plan, Solution, Solver, WarmStart};
use crate::{
    Compatibility, Decision, Formulation, LinearLoss, Multiclass, Params, Primal, Scheme,
    SolverOptions, Svm, Task, Weights,
};

/// One-vs-rest problems share passes over sparse data at least this wide. Narrower data goes to
/// Newton's method, where sharing would only take memory.
const SHARED_PASS_COLUMNS: usize = 256;
/// Problems in one shared pass.
const SHARED_PASS: usize = 8;
/// The score of a class that has no rows in a fold, so that it never wins.
const ABSENT_SCORE: f64 = -1e6;
/// The relative rounding of a score, which a one-class boundary is moved past.
const SCORE_ROUNDING: f64 = 1e-9;

pub(super) struct Linear<'a> {
    matrix: Matrix<'a>,
    conditioning: Conditioning,
    plan: &'a Plan,
    batch: usize,
}

/// The linear solvers' settings for a model.
pub(super) fn settings(params: &Params) -> Settings {
    let epsilon = params.formulation.epsilon().unwrap_or(0.0);
    let loss = match (params.formulation, params.loss()) {
        (Formulation::OneClass { nu }, _) => Loss::OneClass(nu),
        (_, LinearLoss::Hinge) => Loss::Hinge,
        (_, LinearLoss::SquaredHinge) => Loss::SquaredHinge,
        (_, LinearLoss::Logistic) => Loss::Logistic,
        (_, LinearLoss::EpsilonInsensitive) => Loss::Insensitive(epsilon),
        (_, LinearLoss::SquaredEpsilonInsensitive) => Loss::SquaredInsensitive(epsilon),
    };
    let Primal { penalty, intercept, .. } = params.method.primal();
    let SolverOptions { tolerance, max_iterations, seed, .. } = params.solver;
    Settings { loss, penalty, intercept, tolerance, max_iterations, seed }
}

/// The rows of a problem that have weight, which are all that the linear solvers take.
#[derive(Clone, Copy)]
struct Weighted<'a> {
    weights: &'a [f64],
    is_all: bool,
}

impl Weighted<'_> {
    fn keep<T: Clone>(self, values: &[T]) -> Cow<'_, [T]> {
        let kept = values.iter().zip(self.weights).filter(|(_, weight)| **weight > 0.0);
        if self.is_all { values.into() } else { kept.map(|(value, _)| value.clone()).collect() }
    }

    /// The inverse of [`keep`](Self::keep), with zeros for the other rows.
    fn spread(self, kept: Vec<f64>) -> Vec<f64> {
        if self.is_all {
            return kept;
        }
        let mut kept = kept.into_iter();
        let value = |&weight: &f64| if weight > 0.0 { kept.next().unwrap_or(0.0) } else { 0.0 };
        self.weights.iter().map(value).collect()
    }
}

/// Solves problems over the same rows with `solve`, which gets the plan rows that have weight.
/// Each solution has a multiplier for every row of its problem.
pub(super) fn solve_together(
    problems: &[BinaryProblem],
    starts: &[Solution],
    params: &Params,
    solve: impl FnOnce(&[u32], &[Problem<'_>]) -> Result<Vec<linear::Solution>>,
) -> Result<Vec<linear::Solution>> {
    let weights = &problems[0].weights;
    let rows = Weighted { weights, is_all: weights.iter().all(|&weight| weight > 0.0) };
    let c = params.formulation.c().unwrap_or(1.0);
    let start = |start: &Solution| {
        let ((Function::Linear(weights), _) | (_, WarmStart::Mapped { weights, .. })) =
            (&start.function, &start.warm_start)
        else {
            return None;
        };
        let duals = rows.keep(start.warm_start.multipliers()).into_owned();
        Some(linear::Solution {
            weights: weights.clone(),
            intercept: start.intercept,
            duals,
            report: start.report,
        })
    };
    let mut inputs = Vec::new();
    for (place, problem) in problems.iter().enumerate() {
        let mut costs = rows.keep(&problem.weights);
        if c != 1.0 {
            costs.to_mut().iter_mut().for_each(|cost| *cost *= c);
        }
        inputs.push((rows.keep(&problem.targets), costs, starts.get(place).and_then(start)));
    }
    let posed: Vec<_> = inputs
        .iter()
        .map(|(targets, costs, start)| Problem { targets, costs, start: start.as_ref() })
        .collect();
    let solutions = solve(&rows.keep(&problems[0].rows), &posed)?.into_iter();
    Ok(solutions
        .map(|solution| linear::Solution { duals: rows.spread(solution.duals), ..solution })
        .collect())
}

/// Moves a one-class boundary out just past the rows that lie on it, whose scores prediction
/// resolves to `resolution`.
pub(super) fn allow_boundary(
    solver: &dyn Solver,
    problem: &BinaryProblem,
    solution: &mut Solution,
    resolution: f64,
    params: &Params,
    control: &Control,
) -> Result<()> {
    if params.formulation.is_supervised() || params.compatibility == Compatibility::Libsvm {
        return Ok(());
    }
    let scores = solver.scores(solution, &problem.rows, control)?;
    let multipliers = solution.warm_start.multipliers();
    let inside = (0..scores.len()).filter(|&at| multipliers[at] < problem.weights[at]);
    let lowest = inside.map(|at| scores[at]).fold(0.0, f64::min);
    let size = scores.iter().fold(solution.intercept.abs(), |most, score| most.max(score.abs()));
    solution.intercept += SCORE_ROUNDING * size + resolution - lowest;
    Ok(())
}

impl<'a> Linear<'a> {
    pub fn new(
        features: &'a Matrix<'a>,
        plan: &'a Plan,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let absorb =
            params.method.primal().intercept == Intercept::Free && plan.task != Task::Novelty;
        let conditioning = Conditioning::new(features, &plan.rows, absorb);
        let matrix = conditioning.apply(features, control)?;
        let batch = match plan.task {
            _ if params.multiclass() == Multiclass::CrammerSinger => usize::MAX,
            Task::Classification(_, Scheme::PerClass)
                if matrix.columns() >= SHARED_PASS_COLUMNS =>
            {
                SHARED_PASS
            }
            _ => 1,
        };
        Ok(Self { matrix, conditioning, plan, batch })
    }

    fn crammer_singer(
        &self,
        rows: &[u32],
        problems: &[Problem<'_>],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<linear::Solution>> {
        let labels: Vec<u32> =
            rows.iter().map(|&row| self.plan.targets[row as usize] as u32).collect();
        let rows = self.data_rows(rows);
        let costs = problems[0].costs;
        let mut solutions = linear::crammer_singer(
            &self.matrix,
            &rows,
            &labels,
            costs,
            &settings(params),
            control,
        )?;
        solutions.resize(
            problems.len().max(2),
            linear::Solution { intercept: ABSENT_SCORE, ..Default::default() },
        );
        if let ([_], [first, second]) = (problems, &mut solutions[..]) {
            // Two outputs that sum to zero say no more than their difference.
            first
                .weights
                .iter_mut()
                .zip(&second.weights)
                .for_each(|(weight, other)| *weight = other - *weight);
            first.intercept = second.intercept - first.intercept;
            first.report = Report {
                iterations: first.report.iterations,
                ..Report::total([&first.report, &second.report])
            };
        }
        solutions.truncate(problems.len());
        Ok(solutions)
    }

    fn data_rows(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.plan.rows[row as usize]).collect()
    }
}

impl Solver for Linear<'_> {
    fn solve(
        &self,
        problems: &[BinaryProblem],
        starts: &[Solution],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Solution>> {
        if let ([problem], Compatibility::Native) = (problems, params.compatibility)
            && let Some(constant) = problem.one_sided_solution(params)
        {
            return Ok(vec![constant]);
        }
        let joint =
            params.formulation.is_classifier() && params.multiclass() == Multiclass::CrammerSinger;
        let solved = solve_together(problems, starts, params, |rows, problems| match joint {
            true => self.crammer_singer(rows, problems, params, control),
            false => linear::solve(
                &self.matrix,
                &self.data_rows(rows),
                problems,
                &settings(params),
                control,
            ),
        })?;
        let solution = |linear::Solution { weights, intercept, duals, report }| {
            let function =
                if weights.is_empty() { Function::Zero } else { Function::Linear(weights) };
            Solution { function, intercept, report, warm_start: WarmStart::Multipliers(duals) }
        };
        let mut solutions: Vec<_> = solved.into_iter().map(solution).collect();
        allow_boundary(self, &problems[0], &mut solutions[0], 0.0, params, control)?;
        Ok(solutions)
    }

    fn scores(&self, solution: &Solution, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        let mut scores = vec![solution.intercept; rows.len()];
        let Function::Linear(weights) = &solution.function else { return Ok(scores) };
        let task = self.matrix.task_rows();
        control.try_map(scores.chunks_mut(task).zip(rows.chunks(task)), |(scores, rows)| {
            with_rows!(&self.matrix, data => dispatch!(Level::new(), simd => {
                for (score, &row) in scores.iter_mut().zip(rows) {
                    *score += data.dot(simd, self.plan.rows[row as usize] as usize, weights);
                }
            }));
            Ok(())
        })?;
        Ok(scores)
    }

    fn assemble(&self, outputs: &mut Outputs, _: &Control) -> Result<Decision> {
        let vector = |function| match function {
            Function::Linear(weights) => weights,
            _ => vec![0.0; self.matrix.columns()],
        };
        let vectors: Vec<Vec<f64>> = outputs.functions.drain(..).map(vector).collect();
        for (vector, intercept) in vectors.iter().zip(&mut outputs.intercepts) {
            *intercept -= self.conditioning.intercept_shift(vector);
        }
        let weights = Weights { columns: self.conditioning.columns.clone(), vectors };
        Ok(Decision::Linear { weights, support: None })
    }

    fn batch(&self) -> usize {
        self.batch
    }

    fn resume(
        &self,
        model: &Svm,
        output: usize,
        _: &BinaryProblem,
        _: &Control,
    ) -> Result<Solution> {
        let Some(earlier) = model.weights() else { return Ok(Solution::default()) };
        let original = |at: usize| {
            self.conditioning.columns.as_ref().map_or(at, |kept| kept.columns()[at] as usize)
        };
        let weights: Vec<f64> =
            (0..self.matrix.columns()).map(|at| earlier.get(output, original(at))).collect();
        let intercept = model.intercepts[output] + self.conditioning.intercept_shift(&weights);
        Ok(Solution { function: Function::Linear(weights), intercept, ..Solution::default() })
    }
}
