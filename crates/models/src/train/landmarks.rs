//! The solver of kernel models whose vectors are chosen beforehand: a linear fit on their
//! Nystrom features.

use widemargin_core::{Control, Result};
use widemargin_data::MatrixBuilder;
use widemargin_kernel::TiledKernel;
use widemargin_simd::Level;

use super::nystrom::{Basis, Nystrom};
use super::{
    Batch, BinaryProblem, Binding, Function, KernelSum, Outputs, Solution, Solver, Term, WarmStart,
    dual, primal,
};
use crate::{Decision, Scheme, Support, Task, TrainingRows};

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
    binding: Binding<'a>,
    /// Its rows are the plan's, and then the landmarks.
    operator: TiledKernel<'a>,
    landmarks: Vec<Landmark>,
}

impl<'a> Landmarks<'a> {
    /// Takes `count` of the plan rows that have weight, at random.
    pub fn drawn(binding: Binding<'a>, count: usize) -> Result<Self> {
        let Binding { plan, weights, params, .. } = binding;
        let mut places: Vec<usize> = (0..plan.rows.len()).filter(|&at| weights[at] > 0.0).collect();
        fastrand::Rng::with_seed(params.solver.seed).shuffle(&mut places);
        let landmark = |at: usize| {
            let row = plan.rows[at];
            Landmark { row, target: plan.targets[at], training_row: row }
        };
        Self::new(binding, places.into_iter().take(count).map(landmark).collect())
    }

    pub fn new(binding: Binding<'a>, mut landmarks: Vec<Landmark>) -> Result<Self> {
        let Binding { data, plan, params, control, .. } = binding;
        landmarks.sort_by_key(|landmark| (plan.class_of(landmark.target), landmark.row));
        let mut rows = plan.rows.clone();
        rows.extend(landmarks.iter().map(|landmark| landmark.row));
        let operator =
            TiledKernel::build(&params.kernel, data.features.view(), rows, Level::new(), control)?;
        Ok(Self { binding, operator, landmarks })
    }

    /// The kernel rows of the landmarks that a problem may use.
    fn usable(&self, problem: &BinaryProblem) -> Vec<u32> {
        let plan = self.binding.plan;
        let sides = [1.0, -1.0].map(|side| {
            let first = problem.targets.iter().position(|&target| target == side)?;
            Some(plan.targets[problem.rows[first] as usize])
        });
        let paired = matches!(plan.task, Task::Classification(_, Scheme::Pairs));
        let usable = |landmark: &Landmark| !paired || sides.contains(&Some(landmark.target));
        let numbered = (plan.rows.len() as u32..).zip(&self.landmarks);
        numbered.filter_map(|(row, landmark)| usable(landmark).then_some(row)).collect()
    }
}

impl Solver for Landmarks<'_> {
    fn solve(&self, batch: Batch<'_>) -> Result<Vec<Solution>> {
        let Batch { problems, params, control, .. } = batch;
        if let [problem] = problems
            && let Some(constant) = problem.one_sided_solution(params)
        {
            return Ok(vec![constant]);
        }
        let basis = Basis::new(&self.operator, self.usable(&problems[0]), control)?;
        let solved = batch.solve_together(|rows, problems| {
            let features = Nystrom { kernel: &self.operator, basis: &basis, rows, control };
            widemargin_linear::solve_mapped(&features, problems, &primal::settings(params), control)
        })?;
        let solution = |(solved, problem): (_, &BinaryProblem)| {
            let widemargin_linear::Solution { weights, intercept, duals, report } = solved;
            let terms = basis.landmarks.iter().zip(basis.coefficients(&weights));
            let terms = terms.map(|(&row, coefficient)| Term { row, coefficient }).collect();
            let least = problem.targets.iter().copied().fold(f64::MAX, f64::min);
            let most = problem.targets.iter().copied().fold(f64::MIN, f64::max);
            let resolution = params.solver.tolerance * ((most - least) / 2.0).min(1.0);
            let function = Function::Kernel(KernelSum { terms, cap: f64::INFINITY, resolution });
            let warm_start = WarmStart::Mapped { multipliers: duals, weights };
            let mut solution = Solution { function, intercept, report, warm_start };
            batch.allow_boundary(self, &mut solution)?;
            Ok(solution)
        };
        solved.into_iter().zip(problems).map(solution).collect()
    }

    fn scores(&self, solution: &Solution, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        dual::scores(&self.operator, solution, rows, control)
    }

    fn assemble(&self, outputs: &mut Outputs) -> Result<Decision> {
        let Binding { data, plan, params, control, .. } = self.binding;
        let mut coefficients = MatrixBuilder::new(outputs.functions.len(), true);
        let mut rests: Vec<&[Term]> = outputs.functions.iter().map(Function::terms).collect();
        for row in (plan.rows.len() as u32..).take(self.landmarks.len()) {
            control.check()?;
            for (output, rest) in rests.iter_mut().enumerate() {
                if let [term, later @ ..] = *rest
                    && term.row == row
                {
                    coefficients.push(output, term.coefficient);
                    *rest = later;
                }
            }
            coefficients.end_row();
        }
        let landmarks = || self.landmarks.iter();
        let rows: Vec<u32> = landmarks().map(|landmark| landmark.row).collect();
        let vectors = data.features.select(&rows);
        let training = TrainingRows {
            rows: landmarks().map(|landmark| landmark.training_row).collect(),
            targets: landmarks().map(|landmark| landmark.target).collect(),
            weights: vec![1.0; self.landmarks.len()],
        };
        let coefficients = coefficients.finish()?;
        Support::new(params.kernel, vectors, coefficients, outputs.resolution(), training)
            .map(Decision::from)
    }

    fn batch_size(&self) -> usize {
        match self.binding.plan.task {
            // One-vs-rest shares its basis.
            Task::Classification(_, Scheme::PerClass) => usize::MAX,
            _ => 1,
        }
    }
}
