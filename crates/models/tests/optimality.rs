//! A converged model meets its KKT conditions, recomputed from the definitions.

use proptest::prelude::*;
use proptest::sample::select;
use widemargin_core::{Control, Error, Kernel, Stall, Status};
use widemargin_models::{Algorithm, Params, Svm, Value};
use widemargin_referee::{Case, Shape, Variable, any_kernel, log_uniform, seeded, violation};

use crate::common::{FORMULATIONS, Sample, Set, noisy_classes, normal_rows, predictions, scores};

/// The violation of a model with one output, less what the reference's own rounding can explain.
fn kkt_violation(model: &Svm, sample: &Sample) -> f64 {
    let (params, values) = (model.params(), sample.coefficients(model, 0));
    let (products, roundings): (Vec<f64>, Vec<f64>) =
        sample.rows.iter().map(|row| sample.expand(&params.kernel, &values, row)).unzip();
    let (mass, total) =
        (values.iter().map(|value| value.abs()).sum::<f64>(), sample.weights.iter().sum::<f64>());
    let rows = || 0..values.len();
    let sign = |row: usize| 2.0 * sample.targets[row] - 1.0;
    let variable = |row: usize, side: f64, target: f64, cap: f64| Variable {
        gradient: products[row] - target,
        value: side * (side * values[row]).max(0.0),
        bound: side * cap * sample.weights[row],
    };
    let tube = |side: f64, width: f64| {
        rows().map(move |row| {
            variable(row, side, sample.targets[row] - side * width, params.formulation.c().unwrap())
        })
    };
    let found = match params.algorithm() {
        Algorithm::Svc => violation(
            rows().map(|row| variable(row, sign(row), sign(row), params.formulation.c().unwrap())),
        ),
        Algorithm::NuSvc => {
            let own = |side: f64| rows().filter(move |&row| sign(row) == side);
            let gap = |side| {
                violation(own(side).map(|row| {
                    variable(row, side, 0.0, mass / (params.formulation.nu().unwrap() * total))
                }))
            };
            gap(1.0).max(gap(-1.0))
        }
        Algorithm::Svr => violation(
            tube(1.0, params.formulation.epsilon().unwrap())
                .chain(tube(-1.0, params.formulation.epsilon().unwrap())),
        ),
        // With a tube of width zero, a row's two variables cannot be told from their sum.
        Algorithm::NuSvr
            if mass
                < (1.0 - 1e-9)
                    * params.formulation.c().unwrap()
                    * params.formulation.nu().unwrap()
                    * total =>
        {
            violation(tube(1.0, 0.0).chain(tube(-1.0, 0.0))) / 2.0
        }
        Algorithm::NuSvr => violation(tube(1.0, 0.0)).max(violation(tube(-1.0, 0.0))),
        _ => violation(rows().map(|row| variable(row, 1.0, 0.0, 1.0))),
    };
    found - 2.0 * roundings.into_iter().fold(0.0, f64::max)
}

#[track_caller]
fn assert_proved(sample: &Sample, params: &Params) {
    let model = sample.fit(params);
    let found = kkt_violation(&model, sample);
    assert!(
        model.report().converged() && found <= 2.0 * params.solver.tolerance,
        "{found}, {:?}",
        model.report()
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn converged_means_within_twice_the_tolerance(
        case in Case::strategy(Shape::ALL, 4..900),
        kernel in any_kernel(),
        algorithm in select(FORMULATIONS),
        c in log_uniform(-6.0..6.0),
        nu in 0.05..0.7f64,
        tolerance in select(&[1e-3, 1e-3, 1e-6][..]),
    ) {
        // The reference takes rows x support vectors x columns.
        let case = Case { rows: case.rows.min(if Shape::NARROW.contains(&case.shape) { 900 } else { 150 }), ..case };
        let (sample, kernel) = Sample::generated(&case, kernel, algorithm, 2);

        let params = Params { kernel, ..Params::new(algorithm) }.set("C", c).set("nu", nu).set("tol", tolerance).set("max_iter", Value::Count(100_000));
        let model = sample.fit_under(&params, &Control::default());
        prop_assume!(!matches!(model, Err(Error::Parameter { name: "nu", .. })));
        let model = model.unwrap();
        prop_assume!(model.report().converged());
        let found = kkt_violation(&model, &sample);
        prop_assert!(found <= 2.0 * tolerance, "{found}");
    }
}

proptest! {
    #![proptest_config(seeded(10))]

    /// A shrunken set of these is still larger than a working set, and shrinks again.
    #[test]
    fn fits_with_nested_shrinking_converge(
        case in Case::strategy(Shape::NARROW, 4000..6000),
        algorithm in select(&[Algorithm::Svc, Algorithm::Svr, Algorithm::NuSvr, Algorithm::OneClass][..]),
        c in log_uniform(-1.0..1.5),
    ) {
        let (sample, kernel) = Sample::generated(&case, Kernel::rbf(1.0), algorithm, 2);
        assert_proved(&sample, &Params { kernel, ..Params::new(algorithm) }.set("C", c).set("nu", 0.2).set("epsilon", 0.5));
    }
}

#[test]
fn a_polynomial_on_wide_rows_is_proved() {
    let kernel = Kernel::polynomial(3, 2e-5, 1.0);
    assert_proved(
        &noisy_classes(1, 530, 1200, 0.5),
        &Params { kernel, ..Params::new(Algorithm::Svc) }.set("C", 30.0),
    );
}

#[test]
fn equal_rows_with_different_targets_are_proved() {
    let cell = |row: usize| [row % 3, row / 3 % 3 + 3].map(|at| at as f64);
    let one_hot = |row| (0..6).map(|at| f64::from(cell(row).contains(&f64::from(at)))).collect();
    let noise = normal_rows(2, 4000, 1);
    let targets = (0..4000).map(|row| 100.0 * (noise[row % 9][0] + 0.3 * noise[row][0])).collect();
    let sample = Sample::unweighted((0..4000).map(one_hot).collect(), targets);
    assert_proved(
        &sample,
        &Params { kernel: Kernel::rbf(0.1), ..Params::new(Algorithm::Svr) }.set("C", 40.0),
    );
}

#[test]
fn two_tight_clusters_are_proved() {
    let row = |at: usize| vec![0.0023 * (at % 2) as f64 + at as f64 * 1e-15];
    let sample = Sample::unweighted(
        (0..4000).map(row).collect(),
        (0..4000).map(|at| f64::from(at % 2)).collect(),
    );
    assert_proved(
        &sample,
        &Params { kernel: Kernel::rbf(1.0), ..Params::new(Algorithm::Svc) }.set("C", 125.0),
    );
}

#[test]
fn a_nu_with_no_margin_soon_gives_a_constant() {
    let sample = Sample::unweighted(
        normal_rows(3, 1000, 2),
        (0..1000).map(|at| f64::from(at % 5 < 3)).collect(),
    );
    for kernel in [Kernel::rbf(0.5), Kernel::linear()] {
        let model = sample.fit(&Params { kernel, ..Params::new(Algorithm::NuSvc) }.set("nu", 0.2));
        assert_eq!(model.report().status, Status::Stalled(Stall::NoMargin));
        assert!(model.report().iterations < 1_500_000, "{:?}", model.report());
        let scores = scores(&model, &sample.rows);
        assert!(scores.iter().all(|&score| score == scores[0]));
        assert_eq!(predictions(&model, &sample.rows), [1.0; 1000]);
    }
}

#[test]
fn a_small_problem_finds_even_a_tiny_margin() {
    let fit =
        |seed| noisy_classes(seed, 300, 2, 0.5).fit(&Params::new(Algorithm::NuSvc).set("nu", 0.25));
    let models: Vec<Svm> = (0..6).map(fit).filter(|model| model.report().converged()).collect();
    // The coefficients of a nu-SVC are at most one over its margin.
    let inverse_margins = models.iter().map(|model| model.support().unwrap().largest_coefficient());
    assert!(models.len() >= 4 && inverse_margins.fold(0.0, f64::max) > 1e7);
}

#[test]
fn a_model_that_was_not_fitted_here_claims_nothing() {
    let model = noisy_classes(4, 30, 2, 0.1).fit(&Params::new(Algorithm::Svc));
    let model = model
        .clone()
        .with_record(model.params().clone(), Vec::new(), model.history().clone())
        .unwrap();
    assert_eq!(model.report().status, Status::Unknown);
    assert!(!model.report().converged());
}
