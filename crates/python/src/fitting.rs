//! Fitting and searching.

use std::collections::HashMap;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widemargin_core::named;
use widemargin_data::{Folds, Labels, Split};
use widemargin_models::train::Targets;
use widemargin_pipeline::{Recipe, Samples, Tuning};
use widemargin_prep::Input;
use widemargin_tune::{Grid, Metric, Skip, Standing, Trial};

use crate::arrays::{Rows, Supervision};
use crate::model::Model;
use crate::run::{Call, to_python};
use crate::settings;

/// Fits a model, from `start` if there is one.
#[pyfunction]
pub fn fit(
    rows: Rows<'_>,
    targets: Supervision<'_>,
    params: &Bound<'_, PyDict>,
    call: Call,
    names: Option<Vec<String>>,
    start: Option<&Model>,
) -> PyResult<Model> {
    let matrix = rows.borrow();
    let targets = targets.owned()?;
    let mut recipe = Recipe::from(settings::params(params, targets.targets.view())?);
    call.run(params.py(), |execution, _| {
        recipe.execution = execution;
        recipe.start = start.map(|start| start.0.model.clone());
        let samples = Samples::Matrix(matrix()?, names.map_or(Input::Matrix, Input::Named));
        recipe.fit(targets.data().with_features(&samples)).map(Model)
    })
}

/// Fails if a class has too few rows to put one in each of `count` folds.
#[pyfunction]
pub fn check_folds(targets: Supervision<'_>, count: usize) -> PyResult<()> {
    let Targets::Classes(Labels { classes, codes }) = targets.owned()?.targets else {
        return Ok(());
    };
    Folds { count, seed: 0 }.check_classes(&classes, &codes).map_err(to_python)
}

/// What came of one setting.
#[derive(IntoPyObject)]
pub struct Outcome<'py> {
    params: Bound<'py, PyDict>,
    /// The metric on each fold, with the sign that makes higher better.
    merits: Vec<f64>,
    support_vectors: f64,
    complete: bool,
    /// Why it could not be fitted.
    refusal: Option<String>,
}

/// Searches a grid, or automatically without one. Returns the trials and the one chosen.
#[pyfunction]
pub fn search<'py>(
    rows: Rows<'py>,
    targets: Supervision<'py>,
    params: &Bound<'py, PyDict>,
    call: Call,
    grid: Option<HashMap<String, Vec<f64>>>,
    metric: &str,
    splits: Vec<[PyReadonlyArray1<'py, u32>; 2]>,
) -> PyResult<(Vec<Outcome<'py>>, usize)> {
    let py = params.py();
    let matrix = rows.borrow();
    let targets = targets.owned()?;
    let recipe = Recipe::from(settings::params(params, targets.targets.view())?);
    let split = |[train, test]: &[PyReadonlyArray1<'_, u32>; 2]| Split {
        train: train.as_array().to_vec(),
        test: test.as_array().to_vec(),
    };
    let tuning = Tuning {
        grid: grid.map(|mut axes| Grid::from_entries(|key| axes.remove(key))),
        metric: Some(named("scoring", &Metric::NAMES, metric).map_err(to_python)?),
        splits: Some(splits.iter().map(split).collect()),
        ..Tuning::default()
    };
    let search = call.run(py, |execution, _| {
        Recipe { execution, ..recipe }
            .search(targets.data().with_features(&matrix()?.into()), &tuning)
    })?;
    let outcome = |trial: &Trial| {
        Ok(Outcome {
            params: settings::dictionary(py, &trial.params)?,
            merits: trial.merits(search.metric),
            support_vectors: trial.support_vectors(),
            complete: trial.skipped.is_none(),
            refusal: match &trial.skipped {
                Some(Skip::Refused(cause)) => Some(cause.to_string()),
                _ => None,
            },
        })
    };
    Ok((search.trials.iter().map(outcome).collect::<PyResult<_>>()?, search.chosen))
}

/// The place of the best of the trials of several searches, given their merits and whether each is
/// complete.
#[pyfunction]
pub fn leader(trials: Vec<(Vec<f64>, bool)>) -> usize {
    Standing::leader(trials.iter().map(|(merits, complete)| Standing::new(merits, *complete)))
        .unwrap_or(0)
}
