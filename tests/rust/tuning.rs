//! Searches, metrics and PCA.

use widemargin::data::{Folds, Labels};
use widemargin::prep::Pca;
use widemargin::tune::{Grid, Metric, Outcomes};
use widemargin::*;

use crate::common::{Sample, assert_close, assert_error};

#[test]
fn each_point_of_a_grid_scores_as_cold_fits_do() {
    for (classes, scaling) in [(2, Scaling::None), (3, Scaling::None), (3, Scaling::Standard)] {
        let sample = Sample::new(1, 900, 5, classes, 1.0);
        let splits = Folds { count: 3, seed: 0 }.stratified(&sample.classes).unwrap();
        let grid =
            Some(Grid { c: Some(vec![8.0, 0.5]), gamma: Some(vec![0.3, 2.0]), ..Grid::default() });
        let base = Svc::new().scale(scaling).class_weight(ClassWeight::Balanced).tolerance(1e-6);
        let (_, search) = base
            .tune(
                &sample.x,
                &sample.classes,
                &Tuning { grid, splits: Some(splits.clone()), ..Tuning::default() },
            )
            .unwrap();
        for trial in &search.trials {
            let cold = splits.iter().map(|split| {
                let [train, test] = [&split.train, &split.test]
                    .map(|rows| sample.select(rows.iter().map(|&row| row as usize)));
                let model = base
                    .clone()
                    .c(trial.params.c)
                    .kernel(trial.params.kernel)
                    .fit(&train.x, &train.classes)
                    .unwrap();
                model
                    .predict(&test.x)
                    .unwrap()
                    .iter()
                    .zip(&test.classes)
                    .filter(|(a, b)| a == b)
                    .count() as f64
                    / test.x.len() as f64
            });
            assert_close(&trial.scores, &cold.collect::<Vec<_>>(), 1e-12);
            assert!(trial.score() <= search.trials[search.chosen].score());
        }
    }
}

#[test]
fn a_held_out_row_does_not_influence_the_preparation_or_the_fit() {
    let sample = Sample::new(2, 60, 4, 2, 1.0);
    let splits = Folds { count: 3, seed: 0 }.stratified(&sample.classes).unwrap();
    let mut spoiled = sample.clone();
    spoiled.x[splits[0].test[0] as usize] = vec![1e6; 4];
    let recipe =
        Recipe { params: Params::new(Algorithm::Svc), scaling: Scaling::Standard, pca: Some(2) };
    let [clean, spoiled] = [sample, spoiled].map(|sample| {
        let dataset = Dataset {
            labels: Some(Labels::new(&sample.classes).unwrap()),
            ..Dataset::new(sample.matrix(false))
        };
        Resources::default()
            .train(0.0, |context| recipe.cross_validate(&dataset, &splits[..1], context))
            .unwrap()
            .0
            .class_scores
    });
    assert_close(&clean[2..], &spoiled[2..], 1e-9);
}

#[test]
fn an_automatic_search_takes_the_sparsest_setting_near_the_best() {
    let Sample { x, classes, values, .. } = Sample::new(3, 300, 4, 2, 1.0);
    let searches = [
        Svc::new().tune(&x, &classes, &Tuning::default()).unwrap().1,
        Svr::new().tune(&x, &values, &Tuning::default()).unwrap().1,
    ];
    assert!(searches[1].trials.iter().any(|trial| trial.skipped.is_some()));
    for search in searches {
        let (best, chosen) = (&search.trials[search.best], &search.trials[search.chosen]);
        assert!(
            (best.score() - chosen.score()).abs() <= best.standard_error()
                && chosen.support_vectors() <= best.support_vectors()
        );
        assert!(search.baseline.is_some());
    }
}

#[test]
fn a_bad_search_says_what_to_change_and_an_infeasible_point_is_skipped() {
    let Sample { x, mut classes, .. } = Sample::new(4, 40, 3, 2, 1.0);
    let grid = |grid| Tuning { grid: Some(grid), ..Tuning::default() };
    assert_error(
        Svc::new().tune(&x, &classes, &grid(Grid { c: Some(Vec::new()), ..Grid::default() })),
        "empty grid",
    );
    classes[..20].fill(0);
    let (_, search) = NuSvc::new()
        .tune(&x, &classes, &grid(Grid { nu: Some(vec![0.3, 0.9]), ..Grid::default() }))
        .unwrap();
    assert!(
        search.chosen == 0 && search.trials[1].skipped.as_ref().unwrap().contains("infeasible")
    );
    classes[..34].fill(0);
    assert_error(
        Svc::new().tune(&x, &classes, &Tuning::default()),
        "more than the 3 rows of class \"1\"; use at most 3 folds",
    );
}

#[test]
fn a_group_is_never_split() {
    let groups: Vec<u32> = (0..100).map(|row| row * 7 % 11).collect();
    for split in (Folds { count: 4, seed: 1 }).grouped(&groups).unwrap() {
        assert!(
            !split.test.is_empty()
                && split.test.iter().all(|&a| split
                    .train
                    .iter()
                    .all(|&b| groups[a as usize] != groups[b as usize]))
        );
    }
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
    let found = Metric::NAMES.map(|(_, metric)| outcomes.score(metric));
    assert_close(
        &found,
        &[0.8, 5.0 / 6.0, 0.8, 5.5 / 6.0, 0.2f64.sqrt(), 0.2, 1.0 - 0.2 / 0.24],
        1e-12,
    );
}

#[test]
fn pca_finds_a_planted_direction_in_narrow_and_in_wide_sparse_data() {
    for columns in [8, 3000] {
        let mut sample = Sample::new(5, 200, columns, 2, 4.0 / columns as f64);
        for (at, row) in sample.x.iter_mut().enumerate() {
            (row[1], row[5]) = (100.0 + 3.0 * at as f64, 4.0 * at as f64);
        }
        let pca = Pca::fit(&sample.matrix(true), None, 2, &Control::default()).unwrap();
        assert_close(
            &[pca.loadings[2], pca.loadings[10], pca.explained[0]],
            &[0.6, 0.8, 1.0],
            1e-3,
        );
        assert_close(&[pca.apply(&sample.matrix(false)).unwrap().get(0, 0)], &[-5.0 * 99.5], 0.05);
    }
}
