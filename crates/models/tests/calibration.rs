//! Sample weights are frequencies and class weights are costs, and neither spoils a probability.

use widemargin_core::Kernel;
use widemargin_models::{Algorithm, ClassWeight, LinearLoss, Model, Params};

use crate::common::{Sample, noisy_classes, normal_rows, predictions, probabilities};

fn log_loss(model: &Model, test: &Sample) -> f64 {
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
    for (weight, noise) in [(5.0, 1.0), (1000.0, 1.0), (1.0 / 400.0, 0.2)] {
        let (sample, test) = (noisy_classes(1, 400, 10, noise), noisy_classes(2, 2000, 10, noise));
        for (algorithm, c) in [(Algorithm::Svc, 50.0), (Algorithm::LinearSvc, 1.0)] {
            let loss = |weight: f64| {
                let weighted = Sample { weights: vec![weight; 400], ..sample.clone() };
                log_loss(&weighted.fit(&Params { c: c / weight, ..calibrated(algorithm) }), &test)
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
        let params = Params { tolerance: Some(1e-9), ..calibrated(algorithm) };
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
        three.fit(&params).params.kernel.gamma_value().unwrap()
    };
    for costs in [ClassWeight::Balanced, ClassWeight::Given(vec![("0".into(), 0.0)])] {
        assert!((gamma(costs) / gamma(ClassWeight::Uniform) - 1.0).abs() < 1e-12);
    }
}

#[test]
fn class_weights_choose_the_class_and_leave_the_probabilities_true() {
    let (sample, test) = (rare_class(6, 2000), rare_class(7, 4000));
    let logistic = Params { loss: Some(LinearLoss::Logistic), ..Params::new(Algorithm::LinearSvc) };
    for params in [calibrated(Algorithm::Svc), calibrated(Algorithm::LinearSvc), logistic] {
        let model = sample.fit(&Params { class_weight: ClassWeight::Balanced, ..params });
        let (chances, answers) =
            (probabilities(&model, &test.rows), predictions(&model, &test.rows));
        let mean = chances.iter().skip(1).step_by(2).sum::<f64>() / 4000.0;
        assert!((0.04..0.06).contains(&mean), "{mean} with {:?}", model.params);
        let recall = answers.iter().step_by(20).sum::<f64>() / 200.0;
        assert!(recall > 0.6, "{recall} with {:?}", model.params);
        for (chances, answer) in chances.chunks(2).zip(answers) {
            assert_eq!(f64::from(19.0 * chances[1] > chances[0]), answer);
        }
    }
}
