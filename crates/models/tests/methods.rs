//! Different methods for one problem give one model.

use proptest::prelude::*;
use widemargin_core::{Control, Kernel};
use widemargin_models::{Algorithm, Equivalent, Method, Origin, Params, Primal};
use widemargin_referee::{Blobs, assert_close, seeded};

use crate::common::{Fit, Set};

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_hinge_solver_agrees_with_smo(seed: u64, wide: bool, regression: bool) {
        let sample = if wide {
            Blobs::new(seed, 200, 1600, 2, 0.02)
        } else {
            Blobs::new(seed, 600, 5, 2, 1.0)
        };
        let [primal, dual] = if regression {
            [Algorithm::LinearSvr, Algorithm::Svr]
        } else {
            [Algorithm::LinearSvc, Algorithm::Svc]
        }
        .map(|algorithm| {
            let params = Params { kernel: Kernel::linear(), ..Params::new(algorithm) }.set("loss", if regression { "epsilon-insensitive" } else { "hinge" }).set("epsilon", 0.1).set("tol", 1e-9);
            sample.try_fit(&params, wide, 2).unwrap()
        });
        assert_close(
            &primal.weights().unwrap().vectors[0],
            &dual.weights().unwrap().vectors[0],
            2e-3,
        );
        assert_close(&[primal.report().objective], &[-dual.report().objective], 1e-4);
    }
}

#[test]
fn with_every_row_as_a_landmark_the_model_is_the_exact_one() {
    let sample = Blobs::new(1, 120, 3, 2, 1.0);
    for algorithm in [Algorithm::Svc, Algorithm::Svr, Algorithm::OneClass] {
        let params = Params { kernel: Kernel::rbf(2.0), ..Params::new(algorithm) }.set("tol", 1e-9);
        let method =
            Method::Landmarks(500, Primal { loss: Some(params.loss()), ..Primal::default() });
        let approximate = sample.fit(&Params { method, ..params.clone() });
        assert_eq!(approximate.history().origin, Origin::Landmarks);
        assert_close(&sample.scores(&approximate), &sample.scores(&sample.fit(&params)), 5e-3);
    }
}

#[test]
fn the_equivalent_nu_gives_the_same_classifier() {
    let sample = Blobs::new(2, 200, 3, 2, 1.0);
    let fit = |algorithm, key, value: f64| {
        sample.fit(&Params::new(algorithm).set(key, value).set("tol", 1e-8))
    };
    let by_c = fit(Algorithm::Svc, "C", 2.0);
    let [Some(Equivalent::Nu(nu))] =
        by_c.equivalents(&[100.0; 2], &Control::default()).unwrap()[..]
    else {
        panic!("a C-SVC has an equivalent nu");
    };
    assert_close(&sample.scores(&fit(Algorithm::NuSvc, "nu", nu)), &sample.scores(&by_c), 1e-5);
}
