//! Containers, bad input, limits and cancellation.

use std::sync::Arc;
use std::time::Duration;

use widemargin::*;
use widemargin_referee::{Blobs, assert_close, assert_error};

const X: [[f64; 2]; 4] = [[0.0, 1.0], [1.0, 0.0], [3.0, 0.0], [4.0, 5.0]];
const Y: [i32; 4] = [0, 0, 1, 1];

#[test]
fn every_container_gives_the_same_model() {
    fn scores(x: &impl Features) -> Vec<f64> {
        Svc::new().fit(x, &Y).unwrap().decision_function(&X).unwrap().as_slice().to_vec()
    }
    let by_columns = faer::Mat::from_fn(4, 2, |row, column| X[row][column]);
    let by_rows = faer::MatRef::from_row_major_slice(X.as_flattened(), 4, 2);
    let csr = sprs::CsMat::new(
        (4, 2),
        vec![0, 1, 2, 3, 5],
        vec![1, 0, 0, 0, 1],
        vec![1.0, 1.0, 3.0, 4.0, 5.0],
    );
    let others = [
        scores(&X.map(|row| row.map(|value| value as f32))),
        scores(&X.map(Vec::from)),
        scores(&by_columns),
        scores(&by_rows),
        scores(&ndarray::arr2(&X)),
        scores(&csr.to_csc()),
        scores(&csr),
    ];
    others.iter().for_each(|found| assert_close(found, &scores(&X), 1e-12));
}

#[test]
fn bad_input_names_the_place_and_the_cause() {
    let mut holed = X;
    holed[2][1] = f64::NAN;
    assert_error(Svc::new().fit(&holed, &Y), "row 2, column 1 is NaN");
    assert_error(LinearSvc::new().fit(&holed, &Y), "row 2, column 1 is NaN");
    assert_error(Svc::new().fit(&X, &Y).unwrap().predict(&holed), "row 2, column 1 is NaN");
    assert_error(LinearSvc::new().fit(&X, &Y).unwrap().predict(&holed), "row 2, column 1 is NaN");
    assert_error(
        Svc::new().fit(&X, &Y).unwrap().predict(&[[1.0]]),
        "1 columns, but the model needs 2",
    );
    assert_error(Svc::new().fit(&X, &[1; 4]), "only one class");
    assert_error(Svc::new().fit(&X, &Y[..3]), "4 rows but 3 labels");
    assert_error(Svr::new().fit(&X[..0], &[0.0; 0]), "no rows");
    assert_error(Svr::new().fit(&X, &[0.0, 1.0, f64::INFINITY, 0.0]), "target of row 2 is inf");
    assert_error(Svc::new().c(f64::NAN).fit(&X, &Y), "C = NaN");
    assert_error(Svc::new().kernel(Kernel::rbf(-1.0)).fit(&X, &Y), "gamma = -1");
    assert_error(
        Svc::new().sample_weights(&[1.0, -1.0, 1.0, 1.0]).fit(&X, &Y),
        "weight of row 1 is -1",
    );
    assert_error(Svc::new().sample_weights(&[0.0; 4]).fit(&X, &Y), "every weight is zero");
    assert_error(
        Svc::new().kernel(Kernel::precomputed()).fit(&X, &Y),
        "square matrix, but this one is 4 x 2",
    );
    assert_error(Svc::new().kernel(Kernel::polynomial(400, 1.0, 1.0)).fit(&X, &Y), "overflows");
    assert_error(
        Svc::new().kernel(Kernel::chi_squared(1.0)).fit(&[[-1.0], [1.0]], &Y[1..3]),
        "row 0, column 0 is -1",
    );
}

#[test]
fn a_monitor_can_cancel_and_a_time_limit_returns_a_model() {
    struct Impatient;
    impl Monitor for Impatient {
        fn cancelled(&self) -> bool {
            true
        }
    }
    let Blobs { x, classes, .. } = Blobs::new(1, 2000, 5, 2, 1.0);
    assert!(matches!(
        Svc::new().monitor(Arc::new(Impatient)).fit(&x, &classes),
        Err(Error::Interrupted)
    ));
    assert!(matches!(
        LinearSvc::new().monitor(Arc::new(Impatient)).fit(&x, &classes),
        Err(Error::Interrupted)
    ));
    assert_eq!(
        Svc::new().time_limit(Duration::ZERO).fit(&x, &classes).unwrap().report().status,
        Status::TimeLimit
    );
    assert_eq!(
        NuSvc::new().max_iterations(3).fit(&x, &classes).unwrap().report().status,
        Status::IterationLimit
    );
}

#[test]
fn a_large_custom_kernel_matches_the_built_in_one() {
    let Blobs { x, classes, .. } = Blobs::new(2, 900, 4, 3, 1.0);
    let kernel =
        |a: &Vec<f64>, b: &Vec<f64>| widemargin_referee::kernel_value(&Kernel::rbf(1.0), a, b);
    let own = Svc::new()
        .fit_items(kernel, &x, &classes)
        .unwrap()
        .decision_function(&x)
        .unwrap()
        .as_slice()
        .to_vec();
    assert_close(
        &own,
        Svc::new()
            .kernel(Kernel::rbf(1.0))
            .fit(&x, &classes)
            .unwrap()
            .decision_function(&x)
            .unwrap()
            .as_slice(),
        1e-2,
    );
}

#[test]
fn tiny_classes_get_sound_probabilities() {
    let (x, y) = ([[0.0], [0.1], [0.2], [0.3], [5.0], [9.0], [9.1]], [0, 0, 0, 0, 1, 2, 2]);
    for model in [
        Svc::new().kernel(Kernel::rbf(0.5)).c(10.0).probability(true).fit(&x, &y),
        LinearSvc::new().probability(true).fit(&x, &y),
    ] {
        let (model, ends) = (model.unwrap(), [[0.1], [9.05]]);
        assert!(
            model
                .predict_proba(&x)
                .unwrap()
                .as_slice()
                .iter()
                .all(|chance| (0.001..0.999).contains(chance))
        );
        assert_eq!(model.predict(&ends).unwrap(), [0, 2]);
    }
}

#[test]
fn one_huge_feature_index_allocates_nothing_by_that_index() {
    let x = Matrix::sparse(
        vec![0, 1, 2, 3],
        vec![4_000_000_000, 0, 7],
        vec![1.0, 1.0, 0.5],
        4_000_000_001,
    )
    .unwrap();
    let memory = allocation_counter::measure(|| {
        assert_eq!(
            LinearSvc::new().threads(1).c(100.0).fit(&x, &[1, 0, 0]).unwrap().predict(&x).unwrap(),
            [1, 0, 0]
        );
        for kernel in [Kernel::linear(), Kernel::rbf(1.0)] {
            let model = Svc::new()
                .kernel(kernel)
                .scale(Scaling::MaxAbs)
                .c(100.0)
                .fit(&x, &[1, 0, 0])
                .unwrap();
            assert_eq!(model.predict(&x).unwrap(), [1, 0, 0]);
        }
    });
    assert!(memory.bytes_max < 10_000_000, "{memory:?}");
}
