//! Sample weights are frequencies and class weights are costs, and neither spoils a probability.

use widemargin_core::Kernel;
use widemargin_models::{Algorithm, ClassWeight, Params, Svm};
use widemargin_referee::kernel_value;

use crate::common::{Sample, Set, noisy_classes, normal_rows, predictions, probabilities};

fn log_loss(model: &Svm, test: &Sample) -> f64 {
    let chances = probabilities(model, &test.rows);
    let rows = chances.chunks(2).zip(&test.targets);
    rows.map(|(chances, &class)| -chances[class as usize].ln()).sum::<f64>()
        / test.rows.len() as f64
}

fn calibrated(algorithm: Algorithm) -> Params {
    Params { probability: true, ..Params::new(algorithm) }
}

#[test]
fn the_scale_of_the_weights_does_not_spoil_probabilities() {
    for (rows, weight, noise) in [(400, 5.0, 1.0), (400, 1.0 / 400.0, 0.2), (14, 100.0, 0.2)] {
        let (sample, test) = (noisy_classes(1, rows, 10, noise), noisy_classes(2, 2000, 10, noise));
        for (algorithm, c) in [(Algorithm::Svc, 50.0), (Algorithm::LinearSvc, 1.0)] {
            let loss = |weight: f64| {
                let weighted = Sample { weights: vec![weight; rows], ..sample.clone() };
                log_loss(&weighted.fit(&calibrated(algorithm).set("C", c / weight)), &test)
            };
            assert!(
                (loss(weight) / loss(1.0) - 1.0).abs() < 0.02,
                "{algorithm:?} with weight {weight}"
            );
        }
    }
}

#[test]
fn a_repeated_row_is_held_out_whole_as_a_weighted_one_is() {
    let sample = noisy_classes(3, 60, 40, 1.0);
    let weighted = Sample { weights: vec![3.0; 60], ..sample.clone() };
    let repeated = Sample::unweighted([&sample.rows[..]; 3].concat(), sample.targets.repeat(3));
    for algorithm in [Algorithm::Svc, Algorithm::LinearSvc] {
        let params = calibrated(algorithm).set("tol", 1e-9);
        let [one, other] = [&weighted, &repeated]
            .map(|sample| probabilities(&sample.fit(&params), &sample.rows[..60]));
        assert!(
            one.iter().zip(other).all(|(one, other)| (one - other).abs() < 1e-4),
            "{algorithm:?}"
        );
    }
}

#[test]
fn a_few_cells_whose_rows_disagree_get_their_own_frequencies() {
    // Four cells, of which two are nine tenths positive and two one tenth.
    let rows: Vec<Vec<f64>> =
        (0..2000).map(|at| vec![f64::from(at % 2), f64::from(at / 2 % 2)]).collect();
    let class = |(at, row): (usize, &Vec<f64>)| f64::from((row[0] != row[1]) != (at / 4 % 10 == 0));
    let sample = Sample::unweighted(rows.clone(), rows.iter().enumerate().map(class).collect());
    let chances = probabilities(&sample.fit(&calibrated(Algorithm::Svc)), &rows[..2]);
    assert!((chances[1] - 0.1).abs() < 0.01 && (chances[3] - 0.9).abs() < 0.01, "{chances:?}");
}

#[test]
fn a_few_categories_that_never_disagree_are_predicted_and_with_confidence() {
    for (levels, rows) in [(4, 2000), (20, 200), (40, 400)] {
        let one_hot = |row: usize| (0..levels).map(|at| f64::from(at == row % levels)).collect();
        let classes = (0..rows).map(|row| f64::from(row % levels % 3 == 0)).collect();
        let sample = Sample::unweighted((0..rows).map(one_hot).collect(), classes);
        for algorithm in [Algorithm::Svc, Algorithm::LinearSvc] {
            let model = sample.fit(&calibrated(algorithm));
            assert_eq!(predictions(&model, &sample.rows), sample.targets);
            assert!(log_loss(&model, &sample) < 0.02, "{levels} levels with {algorithm:?}");
        }
    }
}

#[test]
fn a_dissenting_copy_of_next_to_no_weight_changes_nothing() {
    let (sample, test) = (noisy_classes(8, 400, 20, 1.0), noisy_classes(9, 2000, 20, 1.0));
    let soft = Sample {
        rows: [&sample.rows[..]; 2].concat(),
        targets: sample
            .targets
            .iter()
            .copied()
            .chain(sample.targets.iter().map(|class| 1.0 - class))
            .collect(),
        weights: [[1.0; 400], [1e-6; 400]].concat(),
    };
    let params = Params { kernel: Kernel::rbf(0.1), ..calibrated(Algorithm::Svc) }.set("C", 10.0);
    assert!(
        (log_loss(&soft.fit(&params), &test) / log_loss(&sample.fit(&params), &test) - 1.0).abs()
            < 0.01
    );
}

#[test]
fn the_copies_of_a_precomputed_row_are_held_out_together() {
    let (sample, test, kernel) =
        (noisy_classes(10, 150, 20, 1.0), noisy_classes(11, 1000, 20, 1.0), Kernel::rbf(0.1));
    let loss = |copies: usize| {
        let items = vec![&sample.rows[..]; copies].concat();
        let values = |rows: &[Vec<f64>]| {
            rows.iter()
                .map(|row| items.iter().map(|item| kernel_value(&kernel, item, row)).collect())
                .collect()
        };
        let params = Params { kernel: Kernel::precomputed(), ..calibrated(Algorithm::Svc) }
            .set("C", 10.0 / copies as f64);
        let model = Sample::unweighted(values(&items), sample.targets.repeat(copies)).fit(&params);
        log_loss(&model, &Sample::unweighted(values(&test.rows), test.targets.clone()))
    };
    assert!((loss(4) / loss(1) - 1.0).abs() < 0.05);
}

#[test]
fn one_class_probabilities_take_weights_that_sum_to_one() {
    let sample = noisy_classes(4, 200, 3, 0.0);
    let light = Sample { weights: vec![1.0 / 200.0; 200], ..sample.clone() };
    let chances =
        probabilities(&light.fit(&calibrated(Algorithm::OneClass)), &[vec![0.0; 3], vec![9.0; 3]]);
    assert!(chances[1] > 0.5 && chances[3] < 0.1, "{chances:?}");
}

/// One row in twenty is of class 1, which is shifted and wider.
fn rare_class(seed: u64, rows: usize) -> Sample {
    let targets: Vec<f64> = (0..rows).map(|row| f64::from(row % 20 == 0)).collect();
    let moved = |(row, class): (Vec<f64>, &f64)| {
        row.iter().map(|value| value * (1.0 + class) + class).collect()
    };
    Sample::unweighted(
        normal_rows(seed, rows, 4).into_iter().zip(&targets).map(moved).collect(),
        targets,
    )
}

#[test]
fn class_weights_do_not_move_gamma() {
    let sample = rare_class(5, 400);
    let three =
        Sample { targets: (0..400).map(|row| f64::from((row % 20).min(2))).collect(), ..sample };
    let gamma = |class_weight| {
        let params =
            Params { class_weight, kernel: Kernel::default(), ..Params::new(Algorithm::Svc) };
        three.fit(&params).params().kernel.gamma_value().unwrap()
    };
    for costs in [ClassWeight::Balanced, ClassWeight::Given(vec![("0".into(), 0.0)])] {
        assert!((gamma(costs) / gamma(ClassWeight::Uniform) - 1.0).abs() < 1e-12);
    }
}

#[test]
fn class_weights_choose_the_class_and_leave_the_probabilities_true() {
    let (sample, test) = (rare_class(6, 2000), rare_class(7, 4000));
    let logistic = Params::new(Algorithm::LinearSvc).set("loss", "logistic");
    for params in [calibrated(Algorithm::Svc), calibrated(Algorithm::LinearSvc), logistic] {
        let model = sample.fit(&Params { class_weight: ClassWeight::Balanced, ..params });
        let (chances, answers) =
            (probabilities(&model, &test.rows), predictions(&model, &test.rows));
        let mean = chances.iter().skip(1).step_by(2).sum::<f64>() / 4000.0;
        assert!((0.04..0.06).contains(&mean), "{mean} with {:?}", model.params());
        let recall = answers.iter().step_by(20).sum::<f64>() / 200.0;
        assert!(recall > 0.6, "{recall} with {:?}", model.params());
        for (chances, answer) in chances.chunks(2).zip(answers) {
            assert_eq!(f64::from(19.0 * chances[1] > chances[0]), answer);
        }
    }
}
