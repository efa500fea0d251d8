//! Every formulation's dual meets its KKT conditions, over a plain Gram matrix.

use proptest::prelude::*;
use proptest::sample::select;
use widemargin_core::{
    Block, Combination, Control, Kernel, KernelOperator, Precision, Profile, Result, Stall, Status,
    Totals,
};
use widemargin_referee::{
    Case, Shape, Variable, Weighting, kernel_value, log_uniform, seeded, violation,
};
use widemargin_smo::{Constraint, Problem, ProblemError, Selection, Settings, Solution, solve};

/// Stored kernel values, summed in f64.
struct Gram {
    values: Vec<Vec<f64>>,
    /// What blocks add to the diagonal, which sums know nothing of.
    false_curvature: f64,
}

impl Gram {
    fn new(case: &Case, kernel: Kernel) -> Self {
        let (rows, kernel) = case.features(kernel);
        let row =
            |left: &Vec<f64>| rows.iter().map(|right| kernel_value(&kernel, left, right)).collect();
        Self { values: rows.iter().map(row).collect(), false_curvature: 0.0 }
    }
}

impl KernelOperator for Gram {
    fn rows(&self) -> usize {
        self.values.len()
    }

    fn profile(&self) -> Profile {
        Profile::exact(1.0, 1.0)
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        mut out: Block<'_>,
        stride: usize,
        _: &Control,
    ) -> Result<()> {
        for (i, &row) in rows.iter().enumerate() {
            for (j, &column) in columns.iter().enumerate() {
                let value = self.values[row as usize][column as usize]
                    + f64::from(row == column) * self.false_curvature;
                match &mut out {
                    Block::Single(out) => out[i * stride + j] = value as f32,
                    Block::Double(out) => out[i * stride + j] = value,
                }
            }
        }
        Ok(())
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        _: Precision,
        _: &Control,
    ) -> Result<()> {
        let mass: f64 = sources.weights.iter().map(|weight| weight.abs()).sum();
        for (at, &target) in targets.iter().enumerate() {
            let terms = sources.rows.iter().zip(sources.weights);
            let sum = terms
                .map(|(&row, weight)| weight * self.values[target as usize][row as usize])
                .sum();
            totals.add(at, sum, f64::EPSILON * sources.rows.len() as f64 * mass);
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dual {
    Svc,
    NuSvc,
    Svr,
    NuSvr,
    OneClass,
}

const DUALS: &[Dual] = &[Dual::Svc, Dual::NuSvc, Dual::Svr, Dual::NuSvr, Dual::OneClass];
const PLAIN: Case =
    Case { shape: Shape::Normal, rows: 120, columns: 4, weighting: Weighting::None, seed: 1 };

/// The rows of the table in docs/smo.md.
fn problem(dual: Dual, case: &Case, c: f64, nu: f64) -> Problem {
    let targets = case.targets(&case.features(Kernel::rbf(1.0)).0);
    let mut sorted = targets.clone();
    sorted.sort_by(f64::total_cmp);
    let sign = |row: usize| if targets[row] >= sorted[case.rows / 2] { 1.0 } else { -1.0 };
    let mut problem = Problem { rows: (0..case.rows as u32).collect(), ..Problem::default() };
    for (row, weight) in case.weights().into_iter().enumerate() {
        let (linear, one, other) = match dual {
            Dual::Svc => (sign(row), sign(row) * c * weight, 0.0),
            Dual::NuSvc => (0.0, sign(row) * weight, 0.0),
            Dual::Svr | Dual::NuSvr => (targets[row], c * weight, -c * weight),
            Dual::OneClass => (0.0, weight, 0.0),
        };
        problem.linear.push(linear);
        problem.lower.push(one.min(other));
        problem.upper.push(one.max(other));
    }
    problem.tube = matches!(dual, Dual::Svr | Dual::NuSvr).then_some(if dual == Dual::Svr {
        0.1
    } else {
        0.0
    });
    if let Dual::NuSvc | Dual::NuSvr = dual {
        problem.constraint = Constraint::PerSign;
    }
    // Each variable starts at one share of its bound, such that the two signs weigh the same.
    let bounds = bounds(&problem);
    let room = |side: f64| bounds.iter().map(|bound| (side * bound).max(0.0)).sum::<f64>();
    let start = |&bound: &f64| match dual {
        Dual::Svc | Dual::Svr => 0.0,
        Dual::OneClass => nu * bound,
        _ => nu * bound * room(1.0).min(room(-1.0)) / room(bound.signum()),
    };
    problem.start = bounds.iter().map(start).collect();
    problem
}

/// The end of each variable's range that is not zero.
fn bounds(problem: &Problem) -> Vec<f64> {
    match problem.tube {
        Some(_) => [&problem.upper[..], &problem.lower].concat(),
        None => {
            problem.lower.iter().zip(&problem.upper).map(|(lower, upper)| lower + upper).collect()
        }
    }
}

/// Asserts that the sums have stayed, and returns the violation.
fn kkt_violation(gram: &Gram, problem: &Problem, solution: &Solution) -> f64 {
    let rows = problem.rows.len();
    let bounds = bounds(problem);
    let variable = |at: usize| {
        let product: f64 = solution
            .values
            .iter()
            .enumerate()
            .map(|(other, value)| value * gram.values[at % rows][other % rows])
            .sum();
        let tube = bounds[at].signum() * problem.tube.unwrap_or(0.0);
        Variable {
            gradient: product - problem.linear[at % rows] + tube,
            value: solution.values[at],
            bound: bounds[at],
        }
    };
    let group = |side: f64| {
        let members = (0..bounds.len())
            .filter(|&at| problem.constraint == Constraint::Total || side * bounds[at] > 0.0);
        let drift: f64 = members.clone().map(|at| solution.values[at] - problem.start[at]).sum();
        assert!(
            drift.abs() <= 1e-10 * bounds.iter().map(|bound| bound.abs()).sum::<f64>(),
            "{drift}"
        );
        violation(members.map(variable))
    };
    group(1.0).max(group(-1.0))
}

fn solved(gram: &Gram, problem: &Problem, settings: &Settings) -> Solution {
    solve(gram, problem, None, settings, &Control::default()).unwrap()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_dual_converges_to_its_kkt_conditions(
        case in Case::strategy(Shape::NARROW, 4..800),
        dual in select(DUALS),
        gamma in log_uniform(-1.0..1.0),
        c in log_uniform(-3.0..1.5),
        nu in 0.3..0.9f64,
    ) {
        let gram = Gram::new(&case, Kernel::rbf(gamma));
        let problem = problem(dual, &case, c, nu);
        let solution = solved(&gram, &problem, &Settings::default());
        prop_assert_eq!(solution.report.status, Status::Converged);
        let found = kkt_violation(&gram, &problem, &solution);
        prop_assert!(found <= solution.violation_bound + 1e-9 && solution.violation_bound <= 2e-3);
    }
}

#[test]
fn platts_pairs_and_an_indefinite_kernel_reach_kkt_points_too() {
    let platt = Settings { selection: Selection::Platt, ..Settings::default() };
    for (kernel, settings) in
        [(Kernel::rbf(1.0), platt), (Kernel::sigmoid(2.0, -1.0), Settings::default())]
    {
        let gram = Gram::new(&PLAIN, kernel);
        for &dual in DUALS {
            let problem = problem(dual, &PLAIN, 3.0, 0.5);
            assert!(
                kkt_violation(&gram, &problem, &solved(&gram, &problem, &settings)) <= 2e-3,
                "{dual:?}"
            );
        }
    }
}

#[test]
fn steps_too_small_to_move_anything_end_as_ill_conditioned() {
    let gram = Gram { false_curvature: 1e25, ..Gram::new(&PLAIN, Kernel::rbf(1.0)) };
    let solution = solved(&gram, &problem(Dual::OneClass, &PLAIN, 1.0, 0.5), &Settings::default());
    assert_eq!(solution.report.status, Status::Stalled(Stall::IllConditioned));
}

#[test]
fn a_start_outside_the_bounds_is_refused() {
    let mut problem = problem(Dual::Svc, &PLAIN, 1.0, 0.5);
    problem.start[7] = 2.0;
    let gram = Gram::new(&PLAIN, Kernel::rbf(1.0));
    let error =
        solve(&gram, &problem, None, &Settings::default(), &Control::default()).unwrap_err();
    assert!(matches!(error.cause(), Some(ProblemError::Variable(7))));
}
