//! The KKT conditions of every output of a multiclass model, on each layout of rows.

use proptest::prelude::*;
use widemargin_core::{Control, Kernel, Stall, Status};
use widemargin_models::{Algorithm, Multiclass, Params, Scheme, Svm, Task, pairs};
use widemargin_referee::{Blobs, Variable, assert_close, kernel_value, seeded};

use crate::common::{Fit, Set};

pub const FORMULATIONS: [Algorithm; 5] =
    [Algorithm::Svc, Algorithm::NuSvc, Algorithm::Svr, Algorithm::NuSvr, Algorithm::OneClass];

pub fn kernels(gamma: f64) -> [Kernel; 6] {
    let polynomial = Kernel::polynomial(3, gamma / 4.0, 1.0);
    [
        Kernel::rbf(gamma),
        Kernel::linear(),
        polynomial,
        Kernel::sigmoid(gamma / 20.0, -0.5),
        Kernel::laplacian(gamma / 4.0),
        Kernel::chi_squared(gamma / 4.0),
    ]
}

/// Rows, columns and density: tiny in f64, long in f32, cached, sparse, and wide with an index.
pub const SHAPES: [(usize, usize, f64); 5] =
    [(40, 3, 1.0), (1300, 6, 1.0), (600, 140, 1.0), (900, 60, 0.15), (560, 1100, 0.02)];

fn assert_optimal(sample: &Blobs, params: &Params, sparse: bool) {
    let model = sample.try_fit(params, sparse, 2).unwrap();
    if model.report().status == Status::Stalled(Stall::NoMargin) {
        let easier = Params { kernel: Kernel::rbf(3.0), ..params.clone() }
            .set("nu", params.formulation.nu().unwrap().midpoint(0.9));
        return assert_optimal(sample, &easier, sparse);
    }
    let (violation, report) = (kkt_violation(&model, sample), model.report());
    assert_eq!(report.status, Status::Converged, "{params:?}");
    assert!(violation <= 2.0 * params.solver.tolerance, "{violation} with {params:?}");
    assert!(
        (violation - report.violation).abs() <= params.solver.tolerance / 2.0,
        "reported {} but it is {violation}",
        report.violation
    );
    let (outputs, scores) = (model.intercepts().len(), sample.scores(&model));
    let expected: Vec<f64> = expansion(&model, sample, 0)
        .1
        .iter()
        .map(|product| product + model.intercepts()[0])
        .collect();
    assert_close(
        &scores.into_iter().step_by(outputs).collect::<Vec<_>>(),
        &expected,
        3.0 * params.solver.tolerance,
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_formulation_meets_its_kkt_conditions(
        seed: u64,
        formulation in 0..5usize,
        kernel in 0..6usize,
        shape in 0..5usize,
        classes in 2..4u32,
        log_c in -2.0..2.0f64,
        gamma in 0.2..3.0f64,
        nu in 0.1..0.6f64,
        weighted: bool,
        sparse: bool,
        one_vs_rest: bool,
    ) {
        let (rows, columns, density) = SHAPES[shape];
        let sample = Blobs::new(seed, rows, columns, classes, density);
        let multiclass = one_vs_rest.then_some(Multiclass::OneVsRest);
        let nu = if one_vs_rest { 0.7 * nu } else { nu };
        let params = Params { kernel: kernels(gamma)[kernel], multiclass, ..Params::new(FORMULATIONS[formulation]) }.set("C", 10f64.powf(log_c)).set("nu", nu);
        assert_optimal(&if weighted { sample.weighted(seed) } else { sample }, &params, sparse);
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn nu_bounds_the_errors_and_the_support_vectors(
        seed: u64,
        formulation in prop::sample::select(vec![1, 3, 4]),
        nu in 0.05..0.95f64,
    ) {
        let params =
            Params { kernel: Kernel::rbf(2.0), ..Params::new(FORMULATIONS[formulation]) }.set("nu", nu);
        let model = Blobs::new(seed, 300, 5, 2, 1.0).fit(&params);
        prop_assert!(model.report().bound as f64 <= 300.0 * nu + 1e-6);
        prop_assert!(model.support_size() as f64 >= 300.0 * nu - 1e-6);
    }
}

#[test]
fn a_tight_tolerance_and_a_large_c_are_met_on_a_problem_that_starts_in_f32() {
    let sample = Blobs::new(1, 1500, 4, 2, 1.0);
    for (c, gamma, tolerance) in
        [(10.0, 2.0, 1e-7), (1e4, 0.05, 1e-3), (30.0, 40.0, 1e-5), (1e3, 1e-5, 1e-3)]
    {
        assert_optimal(
            &sample,
            &Params { kernel: Kernel::rbf(gamma), ..Params::new(Algorithm::Svc) }
                .set("C", c)
                .set("tol", tolerance),
            false,
        );
    }
}

#[test]
fn a_cache_that_must_evict_gives_an_optimal_model() {
    let params = Params { kernel: Kernel::rbf(1.0), ..Params::new(Algorithm::Svc) }
        .set("C", 10.0)
        .set("cache_mb", (2_400_000) as f64 / 1e6);
    assert_optimal(&Blobs::new(2, 1500, 140, 3, 1.0), &params, false);
}

#[test]
fn platts_pairs_reach_the_same_optimum() {
    let sample = Blobs::new(3, 150, 4, 2, 1.0);
    for algorithm in FORMULATIONS {
        let params = Params { kernel: Kernel::rbf(1.0), ..Params::new(algorithm) };
        let (usual, platt) = (sample.fit(&params), sample.fit(&params.set("selection", "platt")));
        assert!(kkt_violation(&platt, &sample) <= 2e-3);
        assert_ne!(usual.report().iterations, platt.report().iterations);
        assert_close(&sample.scores(&platt), &sample.scores(&usual), 0.02);
    }
}

#[test]
fn an_indefinite_kernel_ends_at_a_kkt_point() {
    let sample = Blobs::new(4, 700, 5, 2, 1.0);
    assert_optimal(
        &sample,
        &Params { kernel: Kernel::sigmoid(1.0, -1.0), ..Params::new(Algorithm::Svc) }
            .set("C", 10.0),
        false,
    );
}

#[test]
fn probabilities_sum_to_one_and_pick_the_class() {
    let (sample, control) = (Blobs::new(5, 700, 6, 3, 1.0), Control::default());
    let model = sample.fit(&Params { probability: true, ..Params::new(Algorithm::Svc) });
    let (predictor, rows) = (model.predictor(&control), sample.matrix(false));
    for (own, class) in
        predictor.probabilities(&rows).unwrap().chunks(3).zip(predictor.predict(&rows).unwrap())
    {
        assert_close(&[own.iter().sum()], &[1.0], 1e-12);
        assert!(own.iter().all(|&other| other <= own[class as usize]));
    }
}

/// One output's coefficient for every row, and the kernel times those.
fn expansion(model: &Svm, sample: &Blobs, output: usize) -> (Vec<f64>, Vec<f64>) {
    let (support, mut coefficients) = (model.support().unwrap(), vec![0.0; sample.x.len()]);
    for (vector, &row) in support.training().rows.iter().enumerate() {
        coefficients[row as usize] = support.coefficients().get(vector, output);
    }
    let used =
        || coefficients.iter().zip(&sample.x).filter(|(coefficient, _)| **coefficient != 0.0);
    let products = sample
        .x
        .iter()
        .map(|x| {
            used()
                .map(|(coefficient, other)| {
                    coefficient * kernel_value(&model.params().kernel, other, x)
                })
                .sum()
        })
        .collect();
    (coefficients, products)
}

/// Asserts that every output is feasible, and returns the largest KKT violation.
fn kkt_violation(model: &Svm, sample: &Blobs) -> f64 {
    let (params, rows) = (model.params(), 0..sample.x.len());
    let violation = |output: usize| {
        let (values, products) = expansion(model, sample, output);
        let sign = |row: usize| match (model.task(), sample.classes[row] as usize) {
            (Task::Classification(_, Scheme::Binary), class) => 2.0 * class as f64 - 1.0,
            (Task::Classification(_, Scheme::PerClass), class) => {
                2.0 * f64::from(class == output) - 1.0
            }
            (Task::Classification(all, _), class) => pairs(all.count())
                .nth(output)
                .map_or(0.0, |(a, b)| f64::from(class == a) - f64::from(class == b)),
            _ => 1.0,
        };
        let total: f64 = rows.clone().map(|row| sample.weights[row] * sign(row).abs()).sum();
        let (sum, mass) =
            (values.iter().sum::<f64>(), values.iter().map(|value| value.abs()).sum::<f64>());
        let expected = if params.algorithm() == Algorithm::OneClass {
            params.formulation.nu().unwrap() * total
        } else {
            0.0
        };
        assert!(
            (sum - expected).abs() <= 1e-9 * mass,
            "the multipliers sum to {sum}, not {expected}"
        );
        let signed = |row: usize, target: f64, cap: f64| {
            let bound = sign(row) * cap * sample.weights[row];
            Variable { gradient: products[row] - target, value: values[row], bound }
        };
        let side = |row: usize, side: f64, tube: f64| Variable {
            gradient: products[row] - sample.values[row] + side * tube,
            value: side * (side * values[row]).max(0.0),
            bound: side * params.formulation.c().unwrap() * sample.weights[row],
        };
        match params.algorithm() {
            Algorithm::Svc => widemargin_referee::violation(
                rows.clone().map(|row| signed(row, sign(row), params.formulation.c().unwrap())),
            ),
            Algorithm::NuSvc => {
                let own = |side: f64| {
                    widemargin_referee::violation(
                        rows.clone().filter(|&row| sign(row) == side).map(|row| {
                            signed(row, 0.0, mass / (params.formulation.nu().unwrap() * total))
                        }),
                    )
                };
                own(1.0).max(own(-1.0))
            }
            Algorithm::Svr => widemargin_referee::violation(rows.clone().flat_map(|row| {
                [1.0, -1.0].map(|own| side(row, own, params.formulation.epsilon().unwrap()))
            })),
            Algorithm::NuSvr => {
                assert!(
                    mass <= params.formulation.c().unwrap()
                        * params.formulation.nu().unwrap()
                        * total
                        * (1.0 + 1e-9)
                );
                widemargin_referee::violation(rows.clone().map(|row| side(row, 1.0, 0.0))).max(
                    widemargin_referee::violation(rows.clone().map(|row| side(row, -1.0, 0.0))),
                )
            }
            _ => widemargin_referee::violation(rows.clone().map(|row| signed(row, 0.0, 1.0))),
        }
    };
    (0..model.intercepts().len()).map(violation).fold(0.0, f64::max)
}
