//! A converged solution meets the KKT conditions, whatever an operator does within its bounds.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::prelude::*;
use widemargin_core::{
    Block, Combination, Control, Kernel, KernelOperator, Precision, Profile, Result, Stall, Status,
    Totals,
};
use widemargin_kernel::TiledKernel;
use widemargin_referee::{
    Case, Shape, Variable, Weighting, kernel_value, log_uniform, matrix, seeded, violation,
};
use widemargin_smo::{Problem, Settings, Solution, solve};

/// A Gram matrix whose sums are wrong by nearly all that it declares, always the same way for one
/// pair of rows, so that nothing cancels.
struct Biased {
    gram: Vec<Vec<f64>>,
    /// The error of a value in f32 and in f64.
    errors: [f64; 2],
    /// The targets of f64 sums so far.
    recomputed: AtomicUsize,
}

impl Biased {
    fn new(case: &Case, errors: [f64; 2]) -> Self {
        let (rows, kernel) = case.features(Kernel::rbf(1.0));
        let row =
            |left: &Vec<f64>| rows.iter().map(|right| kernel_value(&kernel, left, right)).collect();
        Self { gram: rows.iter().map(row).collect(), errors, recomputed: AtomicUsize::new(0) }
    }

    fn true_violation(&self, problem: &Problem, solution: &Solution) -> f64 {
        violation(self.gram.iter().enumerate().map(|(row, values)| Variable {
            gradient: values.iter().zip(&solution.values).map(|(k, b)| k * b).sum::<f64>()
                - problem.linear[row],
            value: solution.values[row],
            bound: problem.lower[row] + problem.upper[row],
        }))
    }
}

impl KernelOperator for Biased {
    fn rows(&self) -> usize {
        self.gram.len()
    }

    fn profile(&self) -> Profile {
        // It plans for no error, so that only what `apply` declares can save the verdict.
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
                let value = self.gram[row as usize][column as usize];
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
        precision: Precision,
        _: &Control,
    ) -> Result<()> {
        let double = precision == Precision::Double;
        self.recomputed.fetch_add(if double { targets.len() } else { 0 }, Relaxed);
        let terms = || sources.rows.iter().zip(sources.weights);
        let error =
            self.errors[usize::from(double)] * terms().map(|(_, weight)| weight.abs()).sum::<f64>();
        // Even rows are the positive ones, so this grows with the sum of the multipliers.
        let bias = 0.99
            * self.errors[usize::from(double)]
            * terms()
                .map(|(row, weight)| if row % 2 == 0 { *weight } else { -weight })
                .sum::<f64>();
        for (at, &target) in targets.iter().enumerate() {
            let sum: f64 = terms()
                .map(|(&row, weight)| weight * self.gram[target as usize][row as usize])
                .sum();
            totals.add(at, sum + if target % 3 == 0 { bias } else { -bias }, error);
        }
        Ok(())
    }
}

/// A C-SVC whose even rows are positive.
fn classification(case: &Case, cost: f64) -> Problem {
    let signs: Vec<f64> = (0..case.rows).map(|row| if row % 2 == 0 { 1.0 } else { -1.0 }).collect();
    let reaches = signs.iter().zip(case.weights()).map(|(sign, weight)| sign * cost * weight);
    let (lower, upper) = reaches.map(|reach| (reach.min(0.0), reach.max(0.0))).unzip();
    let rows = (0..case.rows as u32).collect();
    Problem { rows, linear: signs, lower, upper, start: vec![0.0; case.rows], ..Problem::default() }
}

fn solved(operator: &dyn KernelOperator, problem: &Problem) -> Solution {
    solve(operator, problem, None, &Settings::default(), &Control::default()).unwrap()
}

const PLAIN: Case =
    Case { shape: Shape::Normal, rows: 700, columns: 4, weighting: Weighting::None, seed: 1 };

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn errors_that_add_up_do_not_fool_the_verdict(
        case in Case::strategy(Shape::NARROW, 520..900),
        cost in log_uniform(-1.0..1.0),
        drift in log_uniform(-4.0..0.0),
    ) {
        let problem = classification(&case, cost);
        let mass: f64 = case.weights().iter().sum::<f64>() * cost;
        let operator = Biased::new(&case, [drift / mass, 1e-13]);
        let solution = solved(&operator, &problem);
        let violation = operator.true_violation(&problem, &solution);
        prop_assert_eq!(solution.report.status, Status::Converged);
        prop_assert!(violation <= solution.violation_bound && solution.violation_bound <= 2e-3);
    }
}

#[test]
fn only_rows_that_the_bound_cannot_clear_are_recomputed() {
    let recomputed = |error: f64| {
        let operator = Biased::new(&PLAIN, [error, 1e-13]);
        assert!(solved(&operator, &classification(&PLAIN, 1.0)).report.converged());
        operator.recomputed.into_inner()
    };
    assert_eq!(recomputed(1e-9), 0);
    assert!((1..PLAIN.rows / 4).contains(&recomputed(2e-6)));
}

#[test]
fn an_operator_that_cannot_be_exact_enough_never_converges() {
    let solution = solved(&Biased::new(&PLAIN, [1e-5; 2]), &classification(&PLAIN, 1.0));
    assert_eq!(solution.report.status, Status::Stalled(Stall::Rounding));
}

#[test]
fn a_warm_start_inherits_the_errors_of_its_products() {
    let (operator, problem) = (Biased::new(&PLAIN, [1e-9, 1e-13]), classification(&PLAIN, 1.0));
    // These products say that the start is optimal, and admit that they may be far off.
    let known = widemargin_smo::WarmStart {
        coefficients: problem.start.clone(),
        products: problem.linear.clone(),
        errors: vec![1.5; PLAIN.rows],
    };
    let solution =
        solve(&operator, &problem, Some(&known), &Settings::default(), &Control::default())
            .unwrap();
    assert!(solution.report.converged() && operator.true_violation(&problem, &solution) <= 2e-3);
}

#[test]
fn each_instruction_set_reaches_one_optimum() {
    let case = Case { rows: 1200, ..PLAIN };
    let ((rows, kernel), problem) = (case.features(Kernel::rbf(1.0)), classification(&case, 1.0));
    let objective = |level| {
        let control = Control::default();
        let tiles = TiledKernel::build(
            &kernel,
            matrix(&rows, false),
            problem.rows.clone(),
            level,
            &control,
        );
        let settings = Settings { level, ..Settings::default() };
        solve(&tiles.unwrap(), &problem, None, &settings, &control).unwrap().report.objective
    };
    let objectives: Vec<f64> = widemargin_simd::levels().into_iter().map(objective).collect();
    assert!(
        objectives.iter().all(|objective| (objective - objectives[0]).abs() < 1e-3),
        "{objectives:?}"
    );
}
