//! The solver of exact kernel models.

use widemargin_core::{
    Combination, Control, KernelKind, KernelOperator, Precision, Result, Totals,
};
use widemargin_data::{Conditioning, row_hashes};
use widemargin_kernel::{Cached, LinearKernel, TiledKernel};
use widemargin_simd::Level;

use super::reduction::Reduction;
use super::{
    Batch, BinaryProblem, Binding, Function, Outputs, Solution, Solver, WarmStart, assembly,
};
use crate::{Decision, Svm};

/// How many resolutions the worst errors of f32 may come to in a held-out score. Typical errors
/// are a small part of the worst.
const HELD_OUT_RESOLUTIONS: f64 = 30.0;
/// Rows that are looked up in an earlier model in one task.
const TASK_ROWS: usize = 1 << 14;

pub(super) struct Dual<'a> {
    binding: Binding<'a>,
    operator: Box<dyn KernelOperator + 'a>,
    conditioning: Conditioning,
}

impl<'a> Dual<'a> {
    pub fn new(binding: Binding<'a>) -> Result<Self> {
        let Binding { data, plan, params, control, .. } = binding;
        let matrix = data.features;
        let rows = plan.rows.clone();
        let mut conditioning = Conditioning::default();
        let operator = match params.kernel.kind {
            KernelKind::Precomputed => widemargin_kernel::precomputed(matrix, rows)?,
            KernelKind::Linear => {
                // Multipliers that sum to zero make this kernel's model indifferent to offsets.
                conditioning = Conditioning::new(matrix, &rows, params.formulation.is_supervised());
                Box::new(LinearKernel::new(conditioning.apply(matrix, control)?, rows, control)?)
            }
            _ => {
                let tiles =
                    TiledKernel::build(&params.kernel, matrix.view(), rows, Level::new(), control)?;
                Cached::wrap(tiles, &plan.groups(), params.solver.cache_bytes())
            }
        };
        Ok(Self { binding, operator, conditioning })
    }

    /// A solver for rows that have kernel values and no features.
    pub fn on_operator(binding: Binding<'a>, operator: Box<dyn KernelOperator + 'a>) -> Self {
        Self { binding, operator, conditioning: Conditioning::default() }
    }
}

impl Solver for Dual<'_> {
    fn solve(&self, batch: Batch<'_>) -> Result<Vec<Solution>> {
        let Batch { problems, starts, params, control } = batch;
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

    fn assemble(&self, outputs: &mut Outputs) -> Result<Decision> {
        let support = assembly::support(self.binding, outputs)?;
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

    fn resume(&self, model: &Svm, output: usize, problem: &BinaryProblem) -> Result<Solution> {
        let Binding { plan, params, control, .. } = self.binding;
        let Some(support) = model.support().filter(|_| !params.is_precomputed()) else {
            return Ok(Solution::default());
        };
        // Vectors are found among the rows by their values. A wrong match only slows the start.
        let coefficient = |vector: u32| support.coefficients().get(vector as usize, output);
        let used: Vec<u32> =
            (0..support.count() as u32).filter(|&vector| coefficient(vector) != 0.0).collect();
        let hashes = row_hashes(support.vectors(), &used, control)?;
        let target = |vector: u32| support.training().targets[vector as usize].to_bits();
        let entry = |(hash, vector)| ((hash, target(vector)), coefficient(vector));
        let mut by_key: Vec<_> = hashes.into_iter().zip(used).map(entry).collect();
        by_key.sort_unstable_by_key(|&(key, _)| key);
        let multiplier = |&row: &u32| {
            let key = (plan.keys[row as usize], plan.targets[row as usize].to_bits());
            let first = by_key.partition_point(|&(other, _)| other < key);
            let matches = by_key[first..].iter().take_while(|&&(other, _)| other == key);
            matches.map(|&(_, coefficient)| coefficient).sum()
        };
        let multipliers = control.try_map(problem.rows.chunks(TASK_ROWS), |rows| {
            Ok(rows.iter().map(multiplier).collect::<Vec<f64>>())
        })?;
        let warm_start = WarmStart::Multipliers(multipliers.concat());
        Ok(Solution { warm_start, ..Solution::default() })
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
