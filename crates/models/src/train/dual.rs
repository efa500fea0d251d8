//! The solver of exact kernel models.

use widemargin_core::{
    Combination, Control, Kernel, KernelKind, KernelOperator, Precision, Result, Totals,
};
use widemargin_data::{Conditioning, Matrix, row_hashes};
use widemargin_kernel::{Cached, LinearKernel, TiledKernel};
use widemargin_simd::Level;

use super::reduction::Reduction;
use super::{BinaryProblem, Function, Outputs, Plan, Solution, Solver, WarmStart, assembly};
use crate::{Decision, Params, Svm};

/// How many resolutions the worst errors of f32 may come to in a held-out score. Typical errors
/// are a small part of the worst.
const HELD_OUT_RESOLUTIONS: f64 = 30.0;
/// Rows that are looked up in an earlier model in one task.
const TASK_ROWS: usize = 1 << 14;

pub(super) struct Dual<'a> {
    kernel: Kernel,
    operator: Box<dyn KernelOperator + 'a>,
    plan: &'a Plan,
    /// The rows that support vectors are copied from, unless the kernel is given as values.
    features: Option<&'a Matrix<'a>>,
    conditioning: Conditioning,
}

impl<'a> Dual<'a> {
    pub fn new(
        matrix: &'a Matrix<'a>,
        plan: &'a Plan,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let kernel = params.kernel;
        let rows = plan.rows.clone();
        let mut conditioning = Conditioning::default();
        let operator = match kernel.kind {
            KernelKind::Precomputed => {
                return Ok(Self::of_values(
                    widemargin_kernel::precomputed(matrix, rows)?,
                    plan,
                    params,
                ));
            }
            KernelKind::Linear => {
                // Multipliers that sum to zero make the linear kernel's model indifferent to offsets.
                conditioning = Conditioning::new(matrix, &rows, params.formulation.is_supervised());
                Box::new(LinearKernel::new(conditioning.apply(matrix, control)?, rows, control)?)
            }
            _ => {
                let tiles =
                    TiledKernel::build(&kernel, matrix.view(), rows, Level::new(), control)?;
                Cached::wrap(tiles, &plan.groups(), params.solver.cache_bytes())
            }
        };
        Ok(Self { kernel, operator, plan, features: Some(matrix), conditioning })
    }

    /// A solver for rows that have kernel values and no features.
    pub fn of_values(
        operator: Box<dyn KernelOperator + 'a>,
        plan: &'a Plan,
        params: &Params,
    ) -> Self {
        Self {
            kernel: params.kernel,
            operator,
            plan,
            features: None,
            conditioning: Conditioning::default(),
        }
    }
}

impl Solver for Dual<'_> {
    fn solve(
        &self,
        problems: &[BinaryProblem],
        starts: &[Solution],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Solution>> {
        let solve = |(place, problem): (usize, &BinaryProblem)| {
            let warm_start = starts.get(place).map_or(&WarmStart::Cold, |start| &start.warm_start);
            let reduction =
                Reduction { kernel: &*self.operator, binary: problem, warm_start, params, control };
            problem.one_sided_solution(params).map_or_else(|| reduction.solve(), Ok)
        };
        problems.iter().enumerate().map(solve).collect()
    }

    fn scores(&self, solution: &Solution, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        scores(&*self.operator, solution, rows, control)
    }

    fn assemble(&self, outputs: &mut Outputs, control: &Control) -> Result<Decision> {
        let support = assembly::support(self.kernel, outputs, self.plan, self.features, control)?;
        let offsets = &self.conditioning.offsets;
        let decision = Decision::centred(support, offsets);
        if let Some(weights) = decision.weights() {
            for (output, intercept) in outputs.intercepts.iter_mut().enumerate() {
                let terms =
                    offsets.iter().map(|&(at, offset)| offset * weights.get(output, at as usize));
                *intercept -= terms.sum::<f64>();
            }
        }
        Ok(decision)
    }

    fn resume(
        &self,
        model: &Svm,
        output: usize,
        problem: &BinaryProblem,
        control: &Control,
    ) -> Result<Solution> {
        let Some(support) = model.support().filter(|_| self.features.is_some()) else {
            return Ok(Solution::default());
        };
        // Vectors are found among the rows by their values. A wrong match would only slow the start.
        let coefficient = |vector: u32| support.coefficients().get(vector as usize, output);
        let used: Vec<u32> =
            (0..support.count() as u32).filter(|&vector| coefficient(vector) != 0.0).collect();
        let entry = |(hash, &vector): (u64, &u32)| {
            ((hash, support.training().targets[vector as usize].to_bits()), coefficient(vector))
        };
        let mut by_key: Vec<_> = row_hashes(support.vectors(), &used, control)?
            .into_iter()
            .zip(&used)
            .map(entry)
            .collect();
        by_key.sort_unstable_by_key(|&(key, _)| key);
        let multiplier = |&row: &u32| {
            let key = (self.plan.keys[row as usize], self.plan.targets[row as usize].to_bits());
            let first = by_key.partition_point(|&(other, _)| other < key);
            let matches = by_key[first..].iter().take_while(|&&(other, _)| other == key);
            matches.map(|&(_, coefficient)| coefficient).sum()
        };
        let multipliers = control.try_map(problem.rows.chunks(TASK_ROWS), |rows| {
            Ok(rows.iter().map(multiplier).collect::<Vec<f64>>())
        })?;
        Ok(Solution {
            warm_start: WarmStart::Multipliers(multipliers.concat()),
            ..Solution::default()
        })
    }

    fn release(&self, problem: &BinaryProblem) {
        // Values between a pair's two classes serve that pair alone.
        let split = problem.targets.partition_point(|&target| target > 0.0);
        if problem.rows.len() < self.operator.rows() && (1..problem.rows.len()).contains(&split) {
            let span = |rows: &[u32]| rows[0]..rows[rows.len() - 1] + 1;
            let first = span(&problem.rows[..split]);
            let second = span(&problem.rows[split..]);
            self.operator.forget(first.clone(), second.clone());
            self.operator.forget(second, first);
        }
    }
}

/// The scores of some of a kernel's rows under a solution.
pub(super) fn scores(
    kernel: &dyn KernelOperator,
    solution: &Solution,
    rows: &[u32],
    control: &Control,
) -> Result<Vec<f64>> {
    let mut scores = vec![solution.intercept; rows.len()];
    let Function::Kernel(sum) = &solution.function else { return Ok(scores) };
    let (sources, weights): (Vec<u32>, Vec<f64>) =
        sum.terms.iter().map(|term| (term.row, term.coefficient)).unzip();
    let sources = Combination { rows: &sources, weights: &weights };
    let length = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
    // These scores choose parameters or a sigmoid, for which the terms' errors may be taken as
    // independent.
    let single = kernel.profile().single_error * length <= HELD_OUT_RESOLUTIONS * sum.resolution;
    let precision = if single { Precision::Single } else { Precision::Double };
    kernel.apply(sources, rows, Totals::unbounded(&mut scores), precision, control)?;
    Ok(scores)
}
