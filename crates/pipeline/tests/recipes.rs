//! The preparation is fitted with the model, never sees a held-out row, and is applied to files.

use std::path::PathBuf;

use widemargin_core::{Execution, Result};
use widemargin_data::Folds;
use widemargin_models::train::{Data, Target};
use widemargin_models::{Algorithm, Params};
use widemargin_pipeline::{
    PipelineError, ReadOptions, Recipe, Samples, Supply, Tuning, read_dataset,
};
use widemargin_prep::{Roles, Scaling};
use widemargin_referee::{Blobs, assert_close, assert_error};
use widemargin_tune::{Grid, Metric};

fn with_data<R>(blobs: &Blobs, work: impl FnOnce(Data<'_, Samples<'_>>) -> Result<R>) -> R {
    work(Data {
        features: &blobs.matrix(false).into(),
        target: Target::Classes(&blobs.labels()),
        weights: None,
    })
    .unwrap()
}

fn prepared() -> Recipe {
    let params = Params::new(Algorithm::Svc).with("tol", 1e-6).unwrap();
    Recipe { scaling: Scaling::Standard, pca: Some(2), ..params.into() }
}

fn file(folder: &tempfile::TempDir, name: &str, text: &str) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn a_held_out_row_does_not_influence_the_preparation_or_the_fit() {
    let blobs = Blobs::new(2, 60, 4, 2, 1.0);
    let split = Folds { count: 3, seed: 0 }.stratified(&blobs.classes).unwrap().remove(0);
    let mut spoiled = blobs.clone();
    spoiled.x[split.test[0] as usize] = vec![1e6; 4];
    let tuning = Tuning { splits: Some(vec![split]), ..Tuning::default() };
    let [clean, spoiled] = [blobs, spoiled].map(|blobs| {
        with_data(&blobs, |data| prepared().cross_validate(data, &tuning)).outcomes.class_scores
    });
    assert_close(&clean[2..], &spoiled[2..], 1e-9);
}

#[test]
fn a_search_measures_each_fold_as_a_fit_on_its_own_rows_does() {
    let blobs = Blobs::new(1, 600, 5, 3, 1.0);
    let splits = Folds { count: 3, seed: 0 }.stratified(&blobs.classes).unwrap();
    let grid = Some(Grid { c: Some(vec![8.0, 0.5]), ..Grid::default() });
    let tuning = Tuning { grid, splits: Some(splits.clone()), ..Tuning::default() };
    for trial in with_data(&blobs, |data| prepared().search(data, &tuning)).trials {
        let recipe = Recipe { params: trial.params, ..prepared() };
        let cold = splits.iter().map(|split| {
            let [train, test] = [&split.train, &split.test]
                .map(|rows| blobs.select(rows.iter().map(|&row| row as usize)));
            let pipeline = with_data(&train, |data| recipe.fit(data));
            let answers = pipeline
                .ask(&test.matrix(false), &recipe.execution, |model, rows| model.predict(rows))
                .unwrap();
            answers
                .iter()
                .zip(&test.classes)
                .filter(|&(&answer, &class)| answer == f64::from(class))
                .count() as f64
                / 200.0
        });
        assert_close(&trial.by_fold, &cold.collect::<Vec<_>>(), 1e-12);
    }
}

#[test]
fn a_regression_on_a_table_answers_and_updates_in_the_targets_own_units() {
    let folder = tempfile::tempdir().unwrap();
    let rows: String = (0..60)
        .map(|at| format!("{},{}\n", f64::from(at % 30) + 0.5, 5e4 + 1000.5 * f64::from(at % 30)))
        .collect();
    let path = file(&folder, "rents.csv", &format!("size,rent\n{rows}7.5,\n"));
    let options = ReadOptions {
        roles: Roles { label: Some("rent".into()), ..Roles::default() },
        ..ReadOptions::default()
    };
    let recipe = Recipe { scaling: Scaling::Auto, ..Params::new(Algorithm::Svr).into() };
    let execution = &recipe.execution;
    let dataset = read_dataset(&path, &options, None, false, execution).unwrap();
    let pipeline = recipe.fit(dataset.data()).unwrap();
    let (again, reading) = pipeline.read(Supply::File(&path), &options, true, execution).unwrap();
    assert_eq!((reading.rows, reading.unlabelled), (61, 1));
    for pipeline in [pipeline.update(again.data(), None, execution).unwrap(), pipeline] {
        let (outcomes, _) = pipeline.evaluate(Supply::File(&path), &options, execution).unwrap();
        assert!(outcomes.measure(Metric::Mae) < 1000.0);
    }
    let error = read_dataset(&path, &ReadOptions::default(), None, false, execution).unwrap_err();
    let Some(PipelineError::NeedsLabel(names)) = error.cause() else { panic!("{error}") };
    assert_eq!(names, &["size", "rent"]);
}

#[test]
fn rows_of_a_precomputed_kernel_are_put_at_their_serial_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text| {
        read_dataset(
            &file(&folder, "gram", text),
            &ReadOptions::default(),
            None,
            true,
            &Execution::default(),
        )
    };
    let dataset = read("1 0:2 1:3 2:4\n-1 0:1 1:9 2:3\n").unwrap();
    assert_eq!(dataset.features.outline().unwrap().to_dense(), [9.0, 3.0, 3.0, 4.0]);
    assert_eq!(dataset.targets.view().labels().unwrap().codes, [0, 1]);
    assert_error(read("1 0:1 1:3 2:4\n-1 0:1 1:9 2:3\n"), "row 2 of a precomputed kernel");
}
