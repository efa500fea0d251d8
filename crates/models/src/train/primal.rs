//! The solver of linear models, and what landmark models share with it.

use std::borrow::Cow;

use widemargin_core::{Control, Intercept, Report, Result};
use widemargin_data::{Conditioning, Matrix, Rows, with_rows};
use widemargin_linear::{self as linear, Loss, Problem, Settings};
use widemargin_simd::{Level, dispatch};

use super::{Batch, BinaryProblem, Binding, Function, Outputs, Plan, Solution, Solver, WarmStart};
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
    batch_size: usize,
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
    fn spread(self, values: &mut Vec<f64>) {
        if !self.is_all {
            let mut kept = std::mem::take(values).into_iter();
            let value = |&weight: &f64| if weight > 0.0 { kept.next().unwrap_or(0.0) } else { 0.0 };
            values.extend(self.weights.iter().map(value));
        }
    }
}

impl Batch<'_> {
    /// Solves problems over the same rows with `solve`, which gets the plan rows that have weight.
    /// Each solution has a multiplier for every row of its problem.
    pub(super) fn solve_together(
        self,
        solve: impl FnOnce(&[u32], &[Problem<'_>]) -> Result<Vec<linear::Solution>>,
    ) -> Result<Vec<linear::Solution>> {
        let BinaryProblem { rows, weights, .. } = &self.problems[0];
        let weighted = Weighted { weights, is_all: weights.iter().all(|&weight| weight > 0.0) };
        let c = self.params.formulation.c().unwrap_or(1.0);
        let start = |place: usize| {
            let &Solution { ref function, intercept, report, ref warm_start } =
                self.starts.get(place)?;
            let weights = match (function, warm_start) {
                (Function::Linear(weights), _) | (_, WarmStart::Mapped { weights, .. }) => weights,
                _ => return None,
            };
            let duals = weighted.keep(warm_start.multipliers()).into_owned();
            Some(linear::Solution { weights: weights.clone(), intercept, duals, report })
        };
        let mut inputs = Vec::new();
        for (place, problem) in self.problems.iter().enumerate() {
            let mut costs = weighted.keep(&problem.weights);
            if c != 1.0 {
                costs.to_mut().iter_mut().for_each(|cost| *cost *= c);
            }
            inputs.push((weighted.keep(&problem.targets), costs, start(place)));
        }
        let posed: Vec<_> = inputs
            .iter()
            .map(|(targets, costs, start)| Problem { targets, costs, start: start.as_ref() })
            .collect();
        let mut solutions = solve(&weighted.keep(rows), &posed)?;
        solutions.iter_mut().for_each(|solution| weighted.spread(&mut solution.duals));
        Ok(solutions)
    }

    /// Moves a one-class boundary out just past the rows that lie on it, as prediction scores them.
    pub(super) fn allow_boundary(self, solver: &dyn Solver, solution: &mut Solution) -> Result<()> {
        let Self { problems, params, control, .. } = self;
        if params.formulation.is_supervised() || params.compatibility == Compatibility::Libsvm {
            return Ok(());
        }
        let scores = solver.scores(solution, &problems[0].rows, control)?;
        let multipliers = solution.warm_start.multipliers();
        let inside = (0..scores.len()).filter(|&at| multipliers[at] < problems[0].weights[at]);
        let lowest = inside.map(|at| scores[at]).fold(0.0, f64::min);
        let size = scores.iter().map(|score| score.abs()).fold(solution.intercept.abs(), f64::max);
        let resolution =
            if let Function::Kernel(sum) = &solution.function { sum.resolution } else { 0.0 };
        solution.intercept += SCORE_ROUNDING * size + resolution - lowest;
        Ok(())
    }
}

impl<'a> Linear<'a> {
    pub fn new(Binding { data, plan, params, control, .. }: Binding<'a>) -> Result<Self> {
        let absorb =
            params.method.primal().intercept == Intercept::Free && plan.task != Task::Novelty;
        let conditioning = Conditioning::new(data.features, &plan.rows, absorb);
        let matrix = conditioning.apply(data.features, control)?;
        let wide = matrix.columns() >= SHARED_PASS_COLUMNS;
        let batch_size = match plan.task {
            _ if params.multiclass() == Multiclass::CrammerSinger => usize::MAX,
            Task::Classification(_, Scheme::PerClass) if wide => SHARED_PASS,
            _ => 1,
        };
        Ok(Self { matrix, conditioning, plan, batch_size })
    }
}

/// Fits the solutions of Crammer and Singer's problem, one for each class, to a model's `outputs`.
fn to_outputs(mut solutions: Vec<linear::Solution>, outputs: usize) -> Vec<linear::Solution> {
    let absent = linear::Solution { intercept: ABSENT_SCORE, ..Default::default() };
    solutions.resize(outputs.max(2), absent);
    if let (1, [first, second]) = (outputs, &mut solutions[..]) {
        // Two outputs that sum to zero say no more than their difference.
        for (weight, other) in first.weights.iter_mut().zip(&second.weights) {
            *weight = other - *weight;
        }
        first.intercept = second.intercept - first.intercept;
        let total = Report::total([&first.report, &second.report]);
        first.report = Report { iterations: first.report.iterations, ..total };
    }
    solutions.truncate(outputs);
    solutions
}

impl Solver for Linear<'_> {
    fn solve(&self, batch: Batch<'_>) -> Result<Vec<Solution>> {
        let Batch { problems, params, control, .. } = batch;
        if let ([problem], Compatibility::Native) = (problems, params.compatibility)
            && let Some(constant) = problem.one_sided_solution(params)
        {
            return Ok(vec![constant]);
        }
        let joint =
            params.formulation.is_classifier() && params.multiclass() == Multiclass::CrammerSinger;
        let settings = settings(params);
        let solved = batch.solve_together(|places, problems| {
            let rows: Vec<u32> = places.iter().map(|&at| self.plan.rows[at as usize]).collect();
            if !joint {
                return linear::solve(&self.matrix, &rows, problems, &settings, control);
            }
            let labels: Vec<u32> =
                places.iter().map(|&at| self.plan.targets[at as usize] as u32).collect();
            linear::crammer_singer(
                &self.matrix,
                &rows,
                &labels,
                problems[0].costs,
                &settings,
                control,
            )
            .map(|by_class| to_outputs(by_class, problems.len()))
        })?;
        let solution = |linear::Solution { weights, intercept, duals, report }| {
            let function =
                if weights.is_empty() { Function::Zero } else { Function::Linear(weights) };
            Solution { function, intercept, report, warm_start: WarmStart::Multipliers(duals) }
        };
        let mut solutions: Vec<_> = solved.into_iter().map(solution).collect();
        batch.allow_boundary(self, &mut solutions[0])?;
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

    fn assemble(&self, outputs: &mut Outputs) -> Result<Decision> {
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

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn resume(&self, model: &Svm, output: usize, _: &BinaryProblem) -> Result<Solution> {
        let Some(earlier) = model.weights() else { return Ok(Solution::default()) };
        let kept = self.conditioning.columns.as_ref();
        let original = |at: usize| kept.map_or(at, |kept| kept.columns()[at] as usize);
        let weights: Vec<f64> =
            (0..self.matrix.columns()).map(|at| earlier.get(output, original(at))).collect();
        let intercept = model.intercepts[output] + self.conditioning.intercept_shift(&weights);
        Ok(Solution { function: Function::Linear(weights), intercept, ..Solution::default() })
    }
}
