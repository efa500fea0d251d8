//! Landmarks, compression, cascades, updates and one-row prediction.

use widemargin::*;

use crate::common::{Sample, assert_close, assert_error};
use crate::reference::kkt_violation;

fn agreement<T: PartialEq>(left: &[T], right: &[T]) -> f64 {
    left.iter().zip(right).filter(|(a, b)| a == b).count() as f64 / left.len() as f64
}

fn classifier(sample: &Sample) -> Model<u32> {
    Svc::new().kernel(Kernel::rbf(1.0)).fit(&sample.x, &sample.classes).unwrap()
}

#[test]
fn with_every_row_as_a_landmark_the_model_is_the_exact_one() {
    let sample = Sample::new(1, 120, 3, 2, 1.0);
    for algorithm in [Algorithm::Svc, Algorithm::Svr, Algorithm::OneClass] {
        let params = Params {
            kernel: Kernel::rbf(2.0),
            loss: Some(LinearLoss::Plain),
            tolerance: Some(1e-9),
            ..Params::new(algorithm)
        };
        let approximate = sample.fit(&Params { landmarks: Some(500), ..params.clone() });
        assert_eq!(approximate.history.origin, models::Origin::Landmarks);
        assert_close(&sample.scores(&approximate), &sample.scores(&sample.fit(&params)), 5e-3);
    }
}

#[test]
fn a_compressed_model_keeps_its_share_of_the_vectors_and_most_answers() {
    for classes in [2, 3] {
        let sample = Sample::new(2, 1500, 4, classes, 1.0);
        let model = Svc::new()
            .kernel(Kernel::rbf(1.0))
            .probability(true)
            .fit(&sample.x, &sample.classes)
            .unwrap();
        let (small, outcome) =
            model.compress(&sample.x, &sample.classes, Budget::Keep(0.1)).unwrap();
        assert_eq!(outcome.vectors[1], (outcome.vectors[0] as f64 / 10.0).round() as usize);
        assert!(
            agreement(&small.predict(&sample.x).unwrap(), &model.predict(&sample.x).unwrap())
                > 0.97
        );
        let [after, before] = [&small, &model].map(|model| {
            let chances = model.predict_proba(&sample.x).unwrap();
            let rows = chances.chunks(classes as usize).zip(&sample.classes);
            -rows.map(|(row, &class)| row[class as usize].ln()).sum::<f64>()
        });
        assert!(after < 1.05 * before, "the log loss rose from {before} to {after}");
    }
    let Sample { x, values, .. } = Sample::new(3, 800, 3, 2, 1.0);
    let (_, outcome) = NuSvr::new()
        .fit(&x, &values)
        .unwrap()
        .compress(&x, &values, Budget::MaxLoss(0.005))
        .unwrap();
    assert!(
        outcome.scores[1] >= outcome.scores[0] - 0.005
            && 10 * outcome.vectors[1] < outcome.vectors[0],
        "{:?}",
        outcome.vectors
    );
}

#[test]
fn a_cascade_keeps_its_agreement_on_new_rows() {
    for classes in [2, 3] {
        let (sample, fresh) =
            (Sample::new(4, 3000, 4, classes, 1.0), Sample::new(5, 3000, 4, classes, 1.0));
        let model = classifier(&sample);
        let (fast, outcome) = model.cascade(&sample.x, 0.99).unwrap();
        assert!(outcome.answered > 0.5);
        assert!(
            agreement(&fast.predict(&fresh.x).unwrap(), &model.predict(&fresh.x).unwrap()) >= 0.99
        );
    }
}

#[test]
fn an_update_with_the_earlier_rows_is_optimal_and_takes_fewer_steps() {
    let sample = Sample::new(6, 2100, 4, 2, 1.0);
    let (old, new) = (sample.select(0..2000), sample.select(2000..2100));
    let updated =
        classifier(&old).update_exactly((&new.x, &new.classes), (&old.x, &old.classes)).unwrap();
    assert!(kkt_violation(&updated.pipeline().model, &sample) <= 2e-3);
    assert!(updated.report().iterations < classifier(&sample).report().iterations);
}

#[test]
fn an_update_alone_learns_a_new_class_and_says_when_a_refit_is_due() {
    // Support vectors can stand in for a class only against one that hardly overlaps it.
    let mut sample = Sample::new(7, 900, 6, 3, 1.0);
    sample.x.iter_mut().step_by(3).for_each(|row| row[0] += 0.6);
    let (old, new) =
        (sample.select((0..900).filter(|row| row % 3 > 0)), sample.select((0..900).step_by(3)));
    let slightly = classifier(&old).update(&new.x[..100], &new.classes[..100]).unwrap();
    assert!(!slightly.pipeline().model.history.refit_due());
    let updated = classifier(&old).update(&new.x, &new.classes).unwrap();
    assert_eq!(updated.classes(), [0, 1, 2]);
    assert!(updated.pipeline().model.history.refit_due());
    let [before, after, refitted] = [&classifier(&old), &updated, &classifier(&sample)]
        .map(|model| agreement(&model.predict(&sample.x).unwrap(), &sample.classes));
    assert!(after - before >= 0.9 * (refitted - before), "{before} {after} {refitted}");
    assert_error(updated.update(&[[1.0]], &[0u32]), "1 columns, but the model needs 6");
}

#[test]
fn one_row_prediction_allocates_nothing_and_matches_a_batch() {
    for (columns, density, classes) in [(5, 1.0, 2), (5, 1.0, 4), (80, 0.1, 2), (1500, 0.02, 3)] {
        let Sample { x, classes, .. } = Sample::new(8, 700, columns, classes, density);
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
