//! Model files that released versions saved.

use std::path::{Path, PathBuf};

use widemargin::Model;
use widemargin_core::{Control, Execution};
use widemargin_pipeline::{Pipeline, ReadOptions, Supply};
use widemargin_referee::{assert_close, assert_error};

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// `tests/models/README.md` says how these files are kept.
#[test]
fn every_saved_model_opens_with_the_same_answers() {
    let (control, mut count) = (Control::default(), 0);
    let paths = std::fs::read_dir(here("models/v1")).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "wm")) {
        let (pipeline, expected) = (
            Pipeline::load(&path).unwrap(),
            std::fs::read_to_string(path.with_extension("csv")).unwrap(),
        );
        let data = match pipeline.preparation.encoder() {
            Some(_) => "models/rows.csv",
            None if pipeline.model.params().is_precomputed() => "models/gram.svm",
            None => "models/rows.svm",
        };
        let (dataset, _) = pipeline
            .read(Supply::File(&here(data)), &ReadOptions::default(), false, &Execution::default())
            .unwrap();
        let rows = dataset.features;
        let again = Pipeline::from_bytes(&pipeline.to_bytes().unwrap()).unwrap();
        assert_eq!(again.model.params().entries(), pipeline.model.params().entries());
        let predictor = pipeline.model.predictor(&control);
        let (answers, scores) = (
            pipeline.preparation.restore(predictor.predict(&rows).unwrap()),
            pipeline.preparation.restore(predictor.scores(&rows).unwrap()),
        );
        let chances = predictor.probabilities(&rows).unwrap_or_default();
        assert_eq!(expected.lines().count(), rows.rows() + 1);
        for (row, line) in expected.lines().skip(1).enumerate() {
            let (label, numbers) = line.split_once(',').unwrap();
            match pipeline.model.task().classes() {
                Some(classes) => assert_eq!(classes.name(answers[row] as usize), label, "{path:?}"),
                None => assert_close(&answers[row..=row], &[label.parse().unwrap()], 1e-9),
            }
            let own = [&chances, &scores]
                .map(|all| &all[row * all.len() / rows.rows()..][..all.len() / rows.rows()])
                .concat();
            assert_close(
                &own,
                &numbers.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>(),
                1e-9,
            );
        }
        count += 1;
    }
    assert!(count >= 20);
}

#[test]
fn a_table_model_predicts_a_file() {
    let model = Model::<String>::load(here("models/v1/table-classes.wm")).unwrap();
    let (labels, reading) = model.predict_file(here("models/rows.csv")).unwrap();
    assert_eq!((labels.len(), reading.unseen.len()), (reading.rows, 0));
    assert_error(Model::<i32>::load(here("models/v1/table-classes.wm")), "ask for String");
}
