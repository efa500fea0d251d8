//! Searches and metrics.

use widemargin_core::{Control, Execution, Result};
use widemargin_data::{Folds, Split};
use widemargin_models::train::{
    Batch, BinaryProblem, Binding, Context, Data, Estimator, Function, Outputs, Solution, Solver,
    Target, fit,
};
use widemargin_models::{Algorithm, Decision, ParamError, Params, Svm, Weights};
use widemargin_referee::{Blobs, assert_close, assert_error};
use widemargin_tune::{Grid, Metric, Outcomes, Search, Skip, Standing, Study, Trial, splits};

fn search(
    blobs: &Blobs,
    estimator: &dyn Estimator,
    grid: Option<Grid>,
) -> Result<(Search, Vec<Split>)> {
    let labels = blobs.labels();
    let (target, metric) = match estimator.params().formulation.is_classifier() {
        true => (Target::Classes(&labels), Metric::Accuracy),
        false => (Target::Values(&blobs.values), Metric::Rmse),
    };
    let data = Data { features: &blobs.matrix(false), target, weights: None };
    let splits = splits(data, Folds { count: 4, seed: 0 }, None)?;
    let study = Study::new(data, &splits, metric)?;
    let search = Execution::default().run_threaded(|control| match &grid {
        Some(grid) => study.search(estimator, grid, control),
        None => study.search_automatically(estimator, control),
    });
    Ok((search?, splits.clone()))
}

fn fitted(blobs: &Blobs, estimator: &dyn Estimator) -> Svm {
    let data = Data {
        features: &blobs.matrix(false),
        target: Target::Classes(&blobs.labels()),
        weights: None,
    };
    fit(data, estimator, Context::new(&Control::default())).unwrap()
}

/// The accuracy on each split, of a fit on a copy of its training rows.
fn cold_accuracies(blobs: &Blobs, estimator: &dyn Estimator, splits: &[Split]) -> Vec<f64> {
    let accuracy = |split: &Split| {
        let [train, test] = [&split.train, &split.test]
            .map(|rows| blobs.select(rows.iter().map(|&row| row as usize)));
        let answers = fitted(&train, estimator)
            .predictor(&Control::default())
            .predict(&test.matrix(false))
            .unwrap();
        answers
            .iter()
            .zip(&test.classes)
            .filter(|&(&answer, &class)| answer == f64::from(class))
            .count() as f64
            / answers.len() as f64
    };
    splits.iter().map(accuracy).collect()
}

#[test]
fn each_point_of_a_grid_measures_as_cold_fits_do() {
    for classes in [2, 3] {
        let blobs = Blobs::new(1, 900, 5, classes, 1.0);
        let grid = Grid { c: Some(vec![8.0, 0.5]), gamma: Some(vec![0.3, 2.0]), ..Grid::default() };
        let base = Params::new(Algorithm::Svc)
            .with("class_weight", "balanced")
            .unwrap()
            .with("tol", 1e-6)
            .unwrap();
        let (search, splits) = search(&blobs, &base, Some(grid)).unwrap();
        for trial in &search.trials {
            assert_close(&trial.by_fold, &cold_accuracies(&blobs, &trial.params, &splits), 1e-12);
            assert!(trial.score() <= search.trials[search.chosen].score());
        }
    }
}

#[test]
fn an_automatic_search_takes_the_sparsest_setting_near_the_best() {
    let blobs = Blobs::new(3, 300, 4, 2, 1.0);
    for algorithm in [Algorithm::Svc, Algorithm::Svr] {
        let (search, _) = search(&blobs, &Params::new(algorithm), None).unwrap();
        let [best, chosen] = [search.best, search.chosen].map(|at| &search.trials[at]);
        assert!((best.score() - chosen.score()).abs() <= best.standard_error());
        assert!(chosen.support_vectors() <= best.support_vectors() && search.baseline.is_some());
        let dropped = |trial: &Trial| matches!(trial.skipped, Some(Skip::Dropped(2)));
        assert!(algorithm == Algorithm::Svc || search.trials.iter().any(dropped));
    }
}

#[test]
fn a_bad_search_says_what_to_change_and_an_infeasible_point_is_skipped() {
    let mut blobs = Blobs::new(4, 40, 3, 2, 1.0);
    let [svc, nu_svc] = [Algorithm::Svc, Algorithm::NuSvc].map(Params::new);
    let nus = || Some(Grid { nu: Some(vec![0.3, 0.9]), ..Grid::default() });
    assert_error(
        search(&blobs, &svc, Some(Grid { c: Some(Vec::new()), ..Grid::default() })),
        "empty grid",
    );
    assert_error(search(&blobs, &svc, nus()), "nu = 0.3 is not a parameter of this model");
    blobs.classes[..20].fill(0);
    let (found, _) = search(&blobs, &nu_svc, nus()).unwrap();
    let Some(Skip::Refused(cause)) = &found.trials[1].skipped else { panic!("{found:?}") };
    assert!(found.chosen == 0 && matches!(cause.cause(), Some(ParamError::InfeasibleNu { .. })));
    blobs.classes[..34].fill(0);
    assert_error(
        search(&blobs, &svc, None),
        "more than the 3 rows of class \"1\"; use at most 3 folds",
    );
}

#[test]
fn a_complete_trial_leads_a_better_one_that_is_not() {
    let trials: [(&[f64], bool); 4] =
        [(&[0.99], false), (&[0.7, f64::NAN], true), (&[0.8, 0.6], true), (&[], false)];
    assert_eq!(
        Standing::leader(trials.map(|(merits, complete)| Standing::new(merits, complete))),
        Some(1)
    );
}

#[test]
fn metrics_match_values_worked_by_hand() {
    let class_scores = [0.1, 0.4, 0.4, 0.8].iter().flat_map(|&score| [-score, score]).collect();
    let (truth, predicted) = (vec![0.0, 0.0, 1.0, 1.0], vec![0.0, 1.0, 1.0, 1.0]);
    let outcomes = Outcomes {
        truth,
        predicted,
        weights: vec![2.0, 1.0, 1.0, 1.0],
        class_scores,
        ..Outcomes::default()
    };
    let found = Metric::NAMES.map(|(_, metric)| outcomes.measure(metric));
    assert_close(
        &found,
        &[0.8, 5.0 / 6.0, 0.8, 5.5 / 6.0, 0.2f64.sqrt(), 0.2, 1.0 - 0.2 / 0.24],
        1e-12,
    );
}

/// An estimator from outside the workspace: the boundary lies midway between the sides' means.
struct NearestMean(Params);

struct Means(Vec<Vec<f64>>);

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

impl Estimator for NearestMean {
    fn params(&self) -> &Params {
        &self.0
    }

    fn bind<'a>(&'a self, binding: Binding<'a>) -> Result<Box<dyn Solver + 'a>> {
        let Binding { data, plan, .. } = binding;
        Ok(Box::new(Means(
            plan.rows.iter().map(|&row| data.features.select(&[row]).to_dense()).collect(),
        )))
    }
}

impl Solver for Means {
    fn solve(&self, batch: Batch<'_>) -> Result<Vec<Solution>> {
        let solve = |problem: &BinaryProblem| {
            let mut means = [0, 1].map(|_| vec![0.0; self.0[0].len()]);
            let totals = problem.side_weights();
            for (at, &row) in problem.rows.iter().enumerate() {
                let side = usize::from(problem.targets[at] < 0.0);
                means[side]
                    .iter_mut()
                    .zip(&self.0[row as usize])
                    .for_each(|(mean, value)| *mean += problem.weights[at] / totals[side] * value);
            }
            let [positive, negative] = means;
            let intercept = (dot(&negative, &negative) - dot(&positive, &positive)) / 2.0;
            let function =
                Function::Linear(positive.iter().zip(negative).map(|(a, b)| a - b).collect());
            Solution { function, intercept, ..Solution::default() }
        };
        Ok(batch.problems.iter().map(solve).collect())
    }

    fn scores(&self, solution: &Solution, rows: &[u32], _: &Control) -> Result<Vec<f64>> {
        Ok(rows
            .iter()
            .map(|&row| {
                dot(weights(&solution.function), &self.0[row as usize]) + solution.intercept
            })
            .collect())
    }

    fn assemble(&self, outputs: &mut Outputs) -> Result<Decision> {
        let vectors = outputs.functions.iter().map(|function| weights(function).to_vec()).collect();
        Ok(Decision::Linear { weights: Weights { columns: None, vectors }, support: None })
    }
}

fn weights(function: &Function) -> &[f64] {
    if let Function::Linear(weights) = function { weights } else { &[] }
}

#[test]
fn an_estimator_from_outside_gets_class_pairs_probabilities_and_tuning() {
    let blobs = Blobs::new(5, 300, 6, 3, 1.0);
    let mut estimator =
        NearestMean(Params::new(Algorithm::LinearSvc).with("multiclass", "ovo").unwrap());
    let (search, splits) = search(&blobs, &estimator, Some(Grid::default())).unwrap();
    assert_close(&search.trials[0].by_fold, &cold_accuracies(&blobs, &estimator, &splits), 1e-12);
    estimator.0.probability = true;
    let answers = Outcomes::predict(
        fitted(&blobs, &estimator).predictor(&Control::default()),
        &blobs.matrix(false),
    );
    let truth = blobs.classes.iter().map(|&class| class.into()).collect();
    let outcomes = Outcomes { truth, weights: blobs.weights.clone(), ..answers.unwrap() };
    // Guessing has a log loss of 1.1.
    assert!(outcomes.log_loss().unwrap() < 0.6);
}

#[test]
fn doubling_from_a_c_that_cannot_grow_is_refused() {
    let features = widemargin_data::Matrix::dense(vec![1.0, 2.0], 2, 1).unwrap();
    let data = Data { features: &features, target: Target::Values(&[0.0, 1.0]), weights: None };
    let params = Params::new(Algorithm::Svr);
    for first in [0.0, -1.0] {
        assert!(Grid::doubling(data, &params, Some(first)).points(&params).is_err());
    }
}

#[test]
fn a_calibration_curve_of_no_bins_is_empty() {
    let outcomes = Outcomes {
        truth: vec![1.0],
        weights: vec![1.0],
        probabilities: vec![0.2, 0.8],
        ..Outcomes::default()
    };
    assert!(outcomes.calibration_curve(1, 0).is_empty());
}
