//! Data files and model files.

use std::path::{Path, PathBuf};

use widemargin::io::Source;
use widemargin::models::train::Context;
use widemargin::*;

use crate::common::{Sample, assert_close, assert_error};

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn train(source: Result<Source<'_>>) -> Result<Pipeline> {
    let control = Control::default();
    let dataset =
        Dataset::read(source?, &ReadOptions::default(), Some(Algorithm::Svc), false, &control)?;
    Recipe::from(Params { kernel: Kernel::linear(), ..Params::new(Algorithm::Svc) })
        .fit(&dataset, Context::new(&control))
}

#[test]
fn libsvm_files_as_people_write_them_give_one_model_or_a_cause() {
    let causes = [
        ("bad_comma", "line 1: \"1:1,5\" has a comma"),
        ("bad_duplicate", "line 1: \"1:2\" repeats index 1"),
        ("bad_empty", "is empty"),
        ("bad_nan", "line 1: \"1:nan\" is NaN"),
        ("bad_no_indices", "line 1: \"1\" is not of the form index:value"),
        ("index_2p32", "line 1: \"4294967297:1\" has an index past the limit"),
    ];
    let paths: Vec<PathBuf> =
        std::fs::read_dir(here("data/parse")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 19);
    for path in paths {
        if let Some((_, cause)) = causes.iter().find(|(name, _)| path.file_stem().unwrap() == *name)
        {
            assert_error(train(Source::open(path)), cause);
        } else {
            let model = train(Source::open(path)).unwrap().model;
            assert_close(&model.weights.unwrap().vectors[0][..2], &[0.5, 0.5], 1e-9);
            assert_close(&model.intercepts, &[0.0], 1e-9);
        }
    }
}

#[test]
fn an_error_far_into_a_file_has_its_line() {
    let text = "1 1:0.25 7:1e-3\n-1 2:4\n\n".repeat(200_000) + "1 3:x\n";
    assert_error(train(Source::new("long.svm", text.as_bytes())), "long.svm, line 600001: \"3:x\"");
}

#[test]
fn any_changed_byte_of_a_model_file_is_noticed() {
    let Sample { x, classes, .. } = Sample::new(1, 12, 2, 2, 1.0);
    let bytes = Svc::new().fit(&x, &classes).unwrap().pipeline().to_bytes().unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        assert!(Pipeline::from_bytes(&damaged).is_err(), "byte {at}");
    }
}

#[test]
fn counts_that_a_foreign_model_cannot_back_allocate_nothing() {
    let files = [
        "svm_type c_svc\nkernel_type linear\nnr_class 2000000000\ntotal_sv 1\nrho 0\nlabel 1 2\nnr_sv 1 0\nSV\n1 1:1\n",
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2000000000\nrho 0\nlabel 1 2\nnr_sv 1 0\nSV\n1 1:1\n",
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 0\nlabel 1 2\nnr_sv 2000000000 5\nSV\n1 1:1\n",
        "solver_type L2R_LR\nnr_class 2\nlabel 1 2\nnr_feature 2000000000\nbias -1\nw\n1\n",
    ];
    let memory = allocation_counter::measure(|| {
        assert!(files.iter().all(|file| Pipeline::from_bytes(file.as_bytes()).is_err()))
    });
    assert!(memory.bytes_max < 100_000);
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
            None if pipeline.model.params.is_precomputed() => "models/gram.svm",
            None => "models/rows.svm",
        };
        let rows = pipeline
            .read(Source::open(here(data)).unwrap(), &ReadOptions::default(), false, &control)
            .unwrap()
            .features;
        let predictor = pipeline.predictor(&control);
        let (answers, scores) = (
            pipeline.restore(predictor.predict(&rows).unwrap()),
            pipeline.restore(predictor.scores(&rows).unwrap()),
        );
        let chances = predictor.probabilities(&rows).unwrap_or_default();
        assert_eq!(expected.lines().count(), rows.rows() + 1);
        for (row, line) in expected.lines().skip(1).enumerate() {
            let (label, numbers) = line.split_once(',').unwrap();
            match pipeline.model.task.classes() {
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
