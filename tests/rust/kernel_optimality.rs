//! The KKT conditions of all five formulations.

use proptest::prelude::*;
use widemargin::{Algorithm, Kernel, Multiclass, Params, Status};

use crate::common::{Sample, assert_close, seeded};
use crate::reference::{expansion, kkt_violation};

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

fn assert_optimal(sample: &Sample, params: &Params, sparse: bool) {
    let model = match sample.try_fit(params, sparse, 2) {
        Err(error)
            if params.algorithm == Algorithm::NuSvc
                && error.to_string().contains("margin of zero") =>
        {
            return assert_optimal(
                sample,
                &Params { nu: params.nu.midpoint(0.9), kernel: Kernel::rbf(3.0), ..params.clone() },
                sparse,
            );
        }
        model => model.unwrap(),
    };
    let (violation, report) = (kkt_violation(&model, sample), model.report());
    assert_eq!(report.status, Status::Converged, "{params:?}");
    assert!(violation <= 2.0 * params.tolerance(), "{violation} with {params:?}");
    assert!(
        (violation - report.violation).abs() <= params.tolerance() / 2.0,
        "reported {} but it is {violation}",
        report.violation
    );
    let (outputs, scores) = (model.intercepts.len(), sample.scores(&model));
    let expected: Vec<f64> = expansion(&model, sample, 0)
        .1
        .iter()
        .map(|product| product + model.intercepts[0])
        .collect();
    assert_close(
        &scores.into_iter().step_by(outputs).collect::<Vec<_>>(),
        &expected,
        3.0 * params.tolerance(),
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
        let sample = Sample::new(seed, rows, columns, classes, density);
        let multiclass = one_vs_rest.then_some(Multiclass::OneVsRest);
        let nu = if one_vs_rest { 0.7 * nu } else { nu };
        let params = Params {
            kernel: kernels(gamma)[kernel],
            c: 10f64.powf(log_c),
            nu,
            multiclass,
            ..Params::new(FORMULATIONS[formulation])
        };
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
            Params { kernel: Kernel::rbf(2.0), nu, ..Params::new(FORMULATIONS[formulation]) };
        let model = Sample::new(seed, 300, 5, 2, 1.0).fit(&params);
        prop_assert!(model.report().bound as f64 <= 300.0 * nu + 1e-6);
        prop_assert!(model.support_size() as f64 >= 300.0 * nu - 1e-6);
    }
}

#[test]
fn a_tight_tolerance_and_a_large_c_are_met_on_a_problem_that_starts_in_f32() {
    let sample = Sample::new(1, 1500, 4, 2, 1.0);
    for (c, gamma, tolerance) in
        [(10.0, 2.0, 1e-7), (1e4, 0.05, 1e-3), (30.0, 40.0, 1e-5), (1e3, 1e-5, 1e-3)]
    {
        assert_optimal(
            &sample,
            &Params {
                c,
                kernel: Kernel::rbf(gamma),
                tolerance: Some(tolerance),
                ..Params::new(Algorithm::Svc)
            },
            false,
        );
    }
}

#[test]
fn a_cache_that_must_evict_gives_an_optimal_model() {
    let params = Params {
        kernel: Kernel::rbf(1.0),
        c: 10.0,
        cache_bytes: Some(2_400_000),
        ..Params::new(Algorithm::Svc)
    };
    assert_optimal(&Sample::new(2, 1500, 140, 3, 1.0), &params, false);
}

#[test]
fn platts_pairs_reach_the_same_optimum() {
    let sample = Sample::new(3, 150, 4, 2, 1.0);
    for algorithm in FORMULATIONS {
        let params = Params { kernel: Kernel::rbf(1.0), ..Params::new(algorithm) };
        let (usual, platt) =
            (sample.fit(&params), sample.fit(&Params { platt_pairs: true, ..params }));
        assert!(kkt_violation(&platt, &sample) <= 2e-3);
        assert_ne!(usual.report().iterations, platt.report().iterations);
        assert_close(&sample.scores(&platt), &sample.scores(&usual), 0.02);
    }
}

#[test]
fn an_indefinite_kernel_ends_at_a_kkt_point() {
    let sample = Sample::new(4, 700, 5, 2, 1.0);
    assert_optimal(
        &sample,
        &Params { kernel: Kernel::sigmoid(1.0, -1.0), c: 10.0, ..Params::new(Algorithm::Svc) },
        false,
    );
}

#[test]
fn probabilities_sum_to_one_and_pick_the_class() {
    let (sample, control) = (Sample::new(5, 700, 6, 3, 1.0), widemargin::Control::default());
    let model = sample.fit(&Params { probability: true, ..Params::new(Algorithm::Svc) });
    let (predictor, rows) = (model.predictor(&control), sample.matrix(false));
    for (own, class) in
        predictor.probabilities(&rows).unwrap().chunks(3).zip(predictor.predict(&rows).unwrap())
    {
        assert_close(&[own.iter().sum()], &[1.0], 1e-12);
        assert!(own.iter().all(|&other| other <= own[class as usize]));
    }
}
