//! Fitting and searching.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widemargin::core::named;
use widemargin::data::Split;
use widemargin::models::train::Context;
use widemargin::prep::Input;
use widemargin::tune::{Grid, Metric};
use widemargin::{Dataset, Recipe, Samples, Tuning};

use crate::arrays::{OwnedTargets, Rows, Targets};
use crate::model::Model;
use crate::run::{Means, to_python};
use crate::settings;

fn recipe(params: &Bound<'_, PyDict>, targets: &OwnedTargets) -> PyResult<Recipe> {
    settings::params(params, targets.labels.as_ref().map(|labels| &labels.classes))
        .map(Recipe::from)
}

fn dataset(
    matrix: widemargin::Matrix<'_>,
    names: Option<Vec<String>>,
    targets: OwnedTargets,
) -> Dataset<'_> {
    let (OwnedTargets { labels, values, weights }, input) =
        (targets, names.map_or(Input::Matrix, Input::Named));
    Dataset { samples: Samples::Matrix(matrix, input), labels, values, weights, unlabelled: 0 }
}

/// Fits a model, from `start` if there is one.
#[pyfunction]
pub fn fit(
    rows: Rows<'_>,
    targets: Targets<'_>,
    params: &Bound<'_, PyDict>,
    means: Means,
    names: Option<Vec<String>>,
    start: Option<&Model>,
) -> PyResult<Model> {
    let (matrix, targets) = (rows.borrow(), targets.owned()?);
    let recipe = recipe(params, &targets)?;
    means.run(params.py(), |resources, _| {
        let (dataset, start) =
            (dataset(matrix()?, names, targets), start.map(|start| &start.0.model));
        resources
            .train(recipe.cycles(&dataset), |context| {
                recipe.fit(&dataset, Context { start, ..context })
            })
            .map(Model)
    })
}

/// Values of C, gamma and epsilon.
type Axes = (Option<Vec<f64>>, Option<Vec<f64>>, Option<Vec<f64>>);
/// A trial's parameters, its score on each fold, its mean support vectors, and why it was skipped.
type Trial<'py> = (Bound<'py, PyDict>, Vec<f64>, f64, Option<String>);

/// Searches a grid, or automatically without one. Returns the trials and the place of the chosen one.
#[pyfunction]
pub fn search<'py>(
    rows: Rows<'py>,
    targets: Targets<'py>,
    params: &Bound<'py, PyDict>,
    means: Means,
    grid: Option<Axes>,
    metric: &str,
    splits: Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>,
) -> PyResult<(Vec<Trial<'py>>, usize)> {
    let (matrix, targets, py) = (rows.borrow(), targets.owned()?, params.py());
    let recipe = recipe(params, &targets)?;
    let tuning = Tuning {
        grid: grid.map(|(c, gamma, epsilon)| Grid { c, gamma, epsilon, nu: None }),
        metric: Some(named("scoring", &Metric::NAMES, metric).map_err(to_python)?),
        splits: Some(
            splits
                .iter()
                .map(|(train, test)| Split {
                    train: train.as_array().to_vec(),
                    test: test.as_array().to_vec(),
                })
                .collect(),
        ),
        ..Tuning::default()
    };
    let search = means.run(py, |resources, _| {
        let dataset = dataset(matrix()?, None, targets);
        resources.train(f64::INFINITY, |context| recipe.search(&dataset, &tuning, context))
    })?;
    let trials = search.trials.iter().map(|trial| {
        let merits = trial.scores.iter().map(|&score| search.metric.merit(score)).collect();
        Ok((
            settings::dictionary(py, &trial.params)?,
            merits,
            trial.support_vectors(),
            trial.skipped.clone(),
        ))
    });
    Ok((trials.collect::<PyResult<_>>()?, search.chosen))
}
