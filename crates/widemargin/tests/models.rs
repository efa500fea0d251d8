//! What a typed model shows, and what it refuses.

use widemargin::*;
use widemargin_referee::{Blobs, assert_close, assert_error};
#[test]
fn one_row_prediction_allocates_nothing_and_matches_a_batch() {
    for (columns, density, classes) in [(5, 1.0, 2), (5, 1.0, 4), (80, 0.1, 2), (1500, 0.02, 3)] {
        let Blobs { x, classes, .. } = Blobs::new(8, 700, columns, classes, density);
        let plain = Svc::new().fit(&x, &classes).unwrap();
        let prepared =
            Svc::new().scale(Scaling::MaxAbs).pca(3).probability(true).fit(&x, &classes).unwrap();
        for model in [
            plain.cascade(&x, 0.9).unwrap().0,
            plain,
            prepared,
            LinearSvc::new().fit(&x, &classes).unwrap(),
        ] {
            let (expected, mut predictor) =
                (model.predict(&x).unwrap(), model.row_predictor().unwrap());
            let memory = allocation_counter::measure(|| {
                x.iter()
                    .zip(&expected)
                    .for_each(|(row, class)| assert_eq!(predictor.predict(row).unwrap(), *class))
            });
            assert_eq!(memory.count_total, 0);
        }
    }
}

#[test]
fn models_and_builders_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Model<String>, Model<f64, Regression>, Pipeline, Svc, LinearSvr, Error)>();
    shareable::<CustomModel<String, kernel::Spectrum, bool>>();
}

#[test]
fn the_accessors_give_the_decision_values() {
    let Blobs { x, classes, .. } = Blobs::new(1, 60, 4, 3, 1.0);
    let model = Svc::new().kernel(Kernel::linear()).probability(true).fit(&x, &classes).unwrap();
    let scores = model.decision_function(&x[..5]).unwrap();
    let coef = model.coef().unwrap();
    let vectors = model.support_vectors().unwrap();
    let dot =
        |rows: &Matrix<'_>, row: usize| (0..4).map(|at| rows.get(row, at) * x[4][at]).sum::<f64>();
    for (output, intercept) in model.intercept().iter().enumerate() {
        let terms = (0..vectors.rows())
            .map(|vector| model.dual_coef().unwrap().get(vector, output) * dot(vectors, vector));
        assert_close(&[dot(&coef, output), terms.sum()], &[scores[4][output] - intercept; 2], 1e-9);
    }
    let chances = model.predict_proba(&x[..5]).unwrap();
    assert_eq!([scores.rows(), scores.columns(), chances.columns()], [5, 3, 3]);
    assert!(chances.iter().all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-12));
}

#[test]
fn serde_keeps_a_model_and_checks_its_type() {
    let Blobs { x, classes, values, .. } = Blobs::new(2, 40, 3, 2, 1.0);
    let model = Svr::new().scale(Scaling::Standard).fit(&x, &values).unwrap();
    let text = serde_json::to_string(&model).unwrap();
    let back: Model<f64, Regression> = serde_json::from_str(&text).unwrap();
    assert_eq!(back.predict(&x).unwrap(), model.predict(&x).unwrap());
    assert!(
        serde_json::from_str::<Model<String>>(&text)
            .unwrap_err()
            .to_string()
            .contains("ask for f64")
    );
    let classifier = serde_json::to_string(&Svc::new().fit(&x, &classes).unwrap()).unwrap();
    assert!(serde_json::from_str::<Model<f64, Regression>>(&classifier).is_err());
}

#[test]
fn a_step_that_could_not_be_applied_is_an_error() {
    let scaled = Svc::new().scale(Scaling::Standard);
    assert_error(scaled.fit_items(|a: &f64, b: &f64| a * b, &[1.0, 2.0], &[0, 1]), "need features");
}

#[test]
fn a_typed_model_is_tuned_compressed_and_updated_in_its_own_labels() {
    let Blobs { x, classes, .. } = Blobs::new(3, 300, 3, 2, 1.0);
    let names: Vec<&str> = classes.iter().map(|&class| ["wren", "auk"][class as usize]).collect();
    let grid = Some(Grid { c: Some(vec![1e-4, 1.0]), ..Grid::default() });
    let (model, search) = Svc::new()
        .scale(Scaling::Standard)
        .tune(&x, &names, &Tuning { grid, ..Tuning::default() })
        .unwrap();
    assert_eq!(model.params().formulation, search.params().formulation);
    let (small, outcome) = model.compress(&x, &names, Budget::Keep(0.2)).unwrap();
    let right = small
        .predict(&x)
        .unwrap()
        .iter()
        .zip(&names)
        .filter(|(found, name)| found == *name)
        .count();
    assert_eq!(right as f64 / 300.0, outcome.scores[1]);
    assert_eq!(model.update(&[[9.0; 3]], &["owl"]).unwrap().classes(), ["auk", "owl", "wren"]);
}
