//! The solver of kernel models whose vectors are chosen beforehand: a linear fit on their
//! Nystrom features.

use widemargin_core::{Control, Kernel, Result};
use widemargin_data::{Matrix, MatrixBuilder};
use widemargin_kernel::TiledKernel;
use widemargin_simd::Level;

use super::nystrom::{Basis, Nystrom};
use super::{
    BinaryProblem, Function, KernelSum, Outputs, Plan, Solution, Solver, Term, WarmStart, dual,
    primal,
};
use crate::{Decision, Params, Scheme, Support, Task, TrainingRows};

/// A row that a model's functions may have a term for.
#[derive(Clone, Copy, Debug)]
pub struct Landmark {
    /// Its row in the data.
    pub row: u32,
    /// Its class number or target.
    pub target: f64,
    /// The training row that the model is to name for it.
    pub training_row: u32,
}

pub(super) struct Landmarks<'a> {
    kernel: Kernel,
    /// Its rows are the plan's, and then the landmarks.
    operator: TiledKernel<'a>,
    features: &'a Matrix<'a>,
    plan: &'a Plan,
    landmarks: Vec<Landmark>,
}

/// `count` of the plan rows that have weight, at random.
pub(super) fn draw(plan: &Plan, weights: &[f64], count: usize, seed: u64) -> Vec<Landmark> {
    let mut rows: Vec<usize> = (0..plan.rows.len()).filter(|&row| weights[row] > 0.0).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut rows);
    let landmark = |at: usize| Landmark {
        row: plan.rows[at],
        target: plan.targets[at],
        training_row: plan.rows[at],
    };
    rows.into_iter().take(count).map(landmark).collect()
}

impl<'a> Landmarks<'a> {
    pub fn new(
        features: &'a Matrix<'a>,
        plan: &'a Plan,
        mut landmarks: Vec<Landmark>,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let class = |landmark: &Landmark| {
            if plan.task == Task::Regression { 0 } else { landmark.target as u32 }
        };
        landmarks.sort_by_key(|landmark| (class(landmark), landmark.row));
        let rows = plan.rows.iter().copied().chain(landmarks.iter().map(|landmark| landmark.row));
        let operator = TiledKernel::build(
            &params.kernel,
            features.view(),
            rows.collect(),
            Level::new(),
            control,
        )?;
        Ok(Self { kernel: params.kernel, operator, features, plan, landmarks })
    }

    /// The kernel rows of the landmarks that a problem may use.
    fn usable(&self, problem: &BinaryProblem) -> Vec<u32> {
        let class_of = |side: f64| {
            problem
                .targets
                .iter()
                .position(|&target| target == side)
                .map(|at| self.plan.targets[problem.rows[at] as usize])
        };
        let paired = matches!(self.plan.task, Task::Classification(_, Scheme::Pairs));
        let own = [class_of(1.0), class_of(-1.0)];
        let numbered = (self.plan.rows.len() as u32..).zip(&self.landmarks);
        numbered
            .filter(|(_, landmark)| !paired || own.contains(&Some(landmark.target)))
            .map(|(row, _)| row)
            .collect()
    }
}

impl Solver for Landmarks<'_> {
    fn solve(
        &self,
        problems: &[BinaryProblem],
        starts: &[Solution],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Solution>> {
        if let [problem] = problems
            && let Some(constant) = problem.one_sided_solution(params)
        {
            return Ok(vec![constant]);
        }
        let basis = Basis::new(&self.operator, self.usable(&problems[0]), control)?;
        let solved = primal::solve_together(problems, starts, params, |rows, problems| {
            let features = Nystrom { kernel: &self.operator, basis: &basis, rows, control };
            widemargin_linear::solve_mapped(&features, problems, &primal::settings(params), control)
        })?;
        let solution = |(solved, problem): (widemargin_linear::Solution, &BinaryProblem)| {
            let terms = basis.landmarks.iter().zip(basis.coefficients(&solved.weights));
            let terms = terms.map(|(&row, coefficient)| Term { row, coefficient }).collect();
            let least = problem.targets.iter().copied().fold(f64::MAX, f64::min);
            let most = problem.targets.iter().copied().fold(f64::MIN, f64::max);
            let resolution = params.solver.tolerance * ((most - least) / 2.0).min(1.0);
            let mut solution = Solution {
                function: Function::Kernel(KernelSum { terms, cap: f64::INFINITY, resolution }),
                intercept: solved.intercept,
                report: solved.report,
                warm_start: WarmStart::Mapped {
                    multipliers: solved.duals,
                    weights: solved.weights,
                },
            };
            primal::allow_boundary(self, problem, &mut solution, resolution, params, control)?;
            Ok(solution)
        };
        solved.into_iter().zip(problems).map(solution).collect()
    }

    fn scores(&self, solution: &Solution, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        dual::scores(&self.operator, solution, rows, control)
    }

    fn assemble(&self, outputs: &mut Outputs, control: &Control) -> Result<Decision> {
        let mut coefficients = MatrixBuilder::new(outputs.functions.len(), true);
        let mut rests: Vec<&[Term]> = outputs.functions.iter().map(Function::terms).collect();
        for row in (self.plan.rows.len() as u32..).take(self.landmarks.len()) {
            control.check()?;
            for (output, rest) in rests
                .iter_mut()
                .enumerate()
                .filter(|(_, rest)| rest.first().is_some_and(|term| term.row == row))
            {
                coefficients.push(output, rest[0].coefficient);
                *rest = &rest[1..];
            }
            coefficients.end_row();
        }
        let landmarks = || self.landmarks.iter();
        let vectors =
            self.features.select(&landmarks().map(|landmark| landmark.row).collect::<Vec<_>>());
        let training = TrainingRows {
            rows: landmarks().map(|landmark| landmark.training_row).collect(),
            targets: landmarks().map(|landmark| landmark.target).collect(),
            weights: vec![1.0; self.landmarks.len()],
        };
        Ok(Support::new(
            self.kernel,
            vectors,
            coefficients.finish()?,
            outputs.resolution(),
            training,
        )?
        .into())
    }

    fn batch(&self) -> usize {
        // One-vs-rest shares its basis.
        if matches!(self.plan.task, Task::Classification(_, Scheme::PerClass)) {
            usize::MAX
        } else {
            1
        }
    }
}
