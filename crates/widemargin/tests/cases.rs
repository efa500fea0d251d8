//! Small inputs that other SVM libraries get wrong. The right values come from a general QP
//! solver, a 60-digit solver, or an invariance.

use widemargin::*;
use widemargin_referee::{assert_close, assert_error};
const QUERIES: [[f64; 2]; 3] = [[0.0, 0.0], [1.0, -1.0], [-1.0, 0.5]];
/// Each tolerance, and how near the answer must then be.
const TOLERANCES: [(f64, f64); 2] = [(1e-3, 5e-3), (1e-9, 1e-6)];

/// The rows of a CSV file of numbers in `data`.
fn table(text: &str) -> Vec<Vec<f64>> {
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect()
}

fn column(rows: &[Vec<f64>], column: usize) -> Vec<f64> {
    rows.iter().map(|row| row[column]).collect()
}

struct Base {
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    w: Vec<f64>,
    t: Vec<f64>,
}

fn features(rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
    rows.iter().map(|row| row[..2].to_vec()).collect()
}

fn base() -> Base {
    let rows = table(include_str!("data/base24.csv"));
    Base { x: features(&rows), y: column(&rows, 2), w: column(&rows, 3), t: column(&rows, 4) }
}

fn changed(x: &[Vec<f64>], change: impl Fn(f64, f64) -> [f64; 2]) -> Vec<[f64; 2]> {
    x.iter().map(|row| change(row[0], row[1])).collect()
}

fn rbf(tolerance: f64) -> Svc {
    Svc::new().kernel(Kernel::rbf(0.5)).tolerance(tolerance)
}

fn weights_and_intercept<Kind>(model: &Model<f64, Kind>) -> Vec<f64> {
    [&model.coef().unwrap().to_dense(), model.intercept()].concat()
}

#[test]
fn case_01_zero_weights_with_a_precomputed_or_custom_kernel() {
    let (Base { x, y, w, .. }, expected) = (base(), [-0.539841, 0.353501, -1.074703]);
    let similarity =
        |a: &Vec<f64>, b: &Vec<f64>| widemargin_referee::kernel_value(&Kernel::rbf(0.5), a, b);
    let gram = |rows: &[Vec<f64>]| {
        rows.iter().map(|a| x.iter().map(|b| similarity(a, b)).collect()).collect::<Vec<Vec<f64>>>()
    };
    let queries = QUERIES.map(Vec::from);
    for (tolerance, near) in TOLERANCES {
        let model = rbf(tolerance)
            .kernel(Kernel::precomputed())
            .sample_weights(&w)
            .fit(&gram(&x), &y)
            .unwrap();
        assert_close(model.decision_function(&gram(&queries)).unwrap().as_slice(), &expected, near);
        assert!(model.support().unwrap().iter().all(|&row| w[row as usize] > 0.0));
        let custom = rbf(tolerance).sample_weights(&w).fit_items(similarity, &x, &y).unwrap();
        assert_close(custom.decision_function(&queries).unwrap().as_slice(), &expected, near);
    }
}

#[test]
fn case_02_a_class_of_zero_weight_is_absent() {
    let rows = table(include_str!("data/three12.csv"));
    let (x, y) = (features(&rows), column(&rows, 2));
    for absent in [0.0, 1.0, 2.0] {
        let weights: Vec<f64> = y.iter().map(|&class| f64::from(class != absent)).collect();
        let model =
            Svc::new().kernel(Kernel::linear()).sample_weights(&weights).fit(&x, &y).unwrap();
        assert_eq!(model.classes().len(), 2);
        assert!(
            model
                .predict(&x)
                .unwrap()
                .iter()
                .zip(&y)
                .all(|(found, class)| found == class || *class == absent)
        );
    }
}

#[test]
fn case_03_and_04_gamma_and_balance_count_the_weights() {
    let Base { x, y, w, .. } = base();
    for (tolerance, near) in TOLERANCES {
        let model = Svc::new().tolerance(tolerance).sample_weights(&w).fit(&x, &y).unwrap();
        assert_close(&[model.params().kernel.gamma_value().unwrap()], &[0.442310], 1e-6);
        assert_close(
            model.decision_function(&QUERIES).unwrap().as_slice(),
            &[-0.527611, 0.313119, -1.065275],
            near,
        );
        let model = rbf(tolerance)
            .sample_weights(&w)
            .class_weight(ClassWeight::Balanced)
            .fit(&x, &y)
            .unwrap();
        assert_close(
            model.decision_function(&QUERIES).unwrap().as_slice(),
            &[-0.405894, 0.492362, -1.068974],
            near,
        );
    }
}

#[test]
fn case_05_and_08_the_linear_kernel_with_an_offset_or_a_stretched_column() {
    let Base { x, y, .. } = base();
    for (tolerance, near) in TOLERANCES {
        let fit = |x: &[[f64; 2]]| rbf(tolerance).kernel(Kernel::linear()).fit(x, &y).unwrap();
        assert_close(
            &weights_and_intercept(&fit(&changed(&x, |a, b| [a + 1e4, b])))[..2],
            &[1.117904, 1.606987],
            near,
        );
        let model = fit(&changed(&x, |a, b| [a, 1e3 * b]));
        let found = weights_and_intercept(&model);
        assert_close(&[found[0], 1e3 * found[1], found[2]], &[1.281244, 1.817686, -0.459961], near);
        assert!(model.report().iterations < 5000, "{:?}", model.report());
    }
}

#[test]
fn case_06_and_07_polynomials_far_from_the_origin() {
    for (tolerance, near) in TOLERANCES {
        let x = [[1.0, 70000.0], [3.0, 70000.0]];
        let model =
            rbf(tolerance).kernel(Kernel::polynomial(2, 1.0, 1.0)).fit(&x, &[-1, 1]).unwrap();
        assert_close(model.decision_function(&x).unwrap().as_slice(), &[-1.0, 1.0], near);
        let x = [[20.0], [21.0], [22.0], [23.0]];
        let model = rbf(tolerance)
            .kernel(Kernel::polynomial(3, 1.0, 1.0))
            .fit(&x, &[-1, 1, -1, 1])
            .unwrap();
        assert_close(
            model.decision_function(&x).unwrap().as_slice(),
            &[-1.0, -0.758569, -0.104333, 1.0],
            near,
        );
        assert_eq!(
            model.report().status,
            if tolerance > 1e-6 { Status::Converged } else { Status::Stalled(Stall::Rounding) }
        );
    }
}

#[test]
fn case_09_rows_on_a_one_class_boundary_are_inliers() {
    let x = table(include_str!("data/cloud40.csv"));
    for (nu, tolerance) in [0.1, 1e-4, 1e-5].into_iter().flat_map(|nu| [(nu, 1e-3), (nu, 1e-9)]) {
        let model = OneClassSvm::new()
            .kernel(Kernel::rbf(0.5))
            .nu(nu)
            .tolerance(tolerance)
            .fit(&x)
            .unwrap();
        assert_eq!(model.predict(&x).unwrap(), [1; 40]);
        assert_eq!(model.report().free, 13);
    }
    let all = OneClassSvm::new().nu(1.0).fit(&x).unwrap();
    assert!(
        all.report().converged()
            && all.decision_function(&x).unwrap().as_slice().iter().all(|score| score.is_finite())
    );
}

#[test]
fn case_10_and_11_nu_at_both_ends_of_its_range() {
    let Base { x, y, .. } = base();
    for (tolerance, near) in TOLERANCES {
        let model = NuSvc::new()
            .kernel(Kernel::rbf(0.5))
            .nu(0.001)
            .tolerance(tolerance)
            .fit(&x, &y)
            .unwrap();
        assert_close(
            model.decision_function(&QUERIES).unwrap().as_slice(),
            &[1.966687, 0.065805, -3.414985],
            near,
        );
        let flat = NuSvc::new().kernel(Kernel::linear()).nu(0.05).tolerance(tolerance);
        assert_eq!(flat.fit(&x, &y).unwrap().report().status, Status::Stalled(Stall::NoMargin));
    }
    let (x, y) = ([[0.0], [1.0], [2.0], [5.0]], ["ok", "ok", "ok", "fraud"]);
    assert_error(
        NuSvc::new().nu(0.9).fit(&x, &y),
        "class \"fraud\" has 1 of 4 rows, so nu can be at most 0.5",
    );
    assert!(NuSvc::new().nu(0.5).fit(&x, &y).unwrap().report().converged());
}

#[test]
fn case_12_a_regression_on_tiny_targets() {
    let Base { x, t, .. } = base();
    for (tolerance, near) in TOLERANCES {
        let tiny: Vec<f64> = t.iter().map(|target| 1e-4 * target).collect();
        let model = Svr::new()
            .kernel(Kernel::rbf(0.5))
            .c(1e-3)
            .epsilon(1e-5)
            .tolerance(tolerance)
            .fit(&x, &tiny)
            .unwrap();
        assert_close(
            &model.predict(&QUERIES).unwrap(),
            &[-0.047150e-4, 2.663462e-4, -2.214177e-4],
            1e-4 * near,
        );
    }
}

#[test]
fn case_13_a_probability_never_falls_as_the_score_rises() {
    let (x, y): (Vec<[f64; 1]>, Vec<bool>) = (0..10).map(|at| ([f64::from(at)], at > 4)).unzip();
    for seed in 0..30 {
        let model =
            Svc::new().kernel(Kernel::rbf(10.0)).probability(true).seed(seed).fit(&x, &y).unwrap();
        let chances = model.predict_proba(&x).unwrap();
        let mut both: Vec<(f64, f64)> = model
            .decision_function(&x)
            .unwrap()
            .as_slice()
            .iter()
            .copied()
            .zip(chances.iter().map(|row| row[1]))
            .collect();
        both.sort_by(|a, b| a.0.total_cmp(&b.0));
        assert!(both.is_sorted_by_key(|entry| entry.1));
    }
}

#[test]
fn case_14_probabilities_count_sample_weights_and_not_costs() {
    let (y, weights): (Vec<i32>, Vec<f64>) =
        (0..20).map(|row| (row % 2, f64::from(1 + 8 * (row % 2)))).unzip();
    let costs = ClassWeight::Given(vec![("1".into(), 9.0)]);
    for (weighted, chances) in [
        (rbf(1e-3).sample_weights(&weights), [0.1, 0.9]),
        (rbf(1e-3).class_weight(costs), [0.5, 0.5]),
    ] {
        let model = weighted.probability(true).fit(&[[0.0]; 20], &y).unwrap();
        assert_close(model.predict_proba(&[[0.0]]).unwrap().as_slice(), &chances, 0.01);
        assert_eq!(model.predict(&[[0.0]]).unwrap(), [1]);
    }
}

#[test]
fn case_15_and_16_a_linear_intercept_is_not_penalised() {
    let Base { x, y, t, .. } = base();
    for (tolerance, near) in [(1e-4, 5e-3), (1e-9, 1e-6)] {
        let high: Vec<f64> = t.iter().map(|target| target + 1000.0).collect();
        let model = LinearSvr::new().epsilon(0.1).tolerance(tolerance).fit(&x, &high).unwrap();
        assert_close(&weights_and_intercept(&model), &[1.555, -0.9225, 1000.069062], near);
        let found = weights_and_intercept(
            &LinearSvc::new()
                .tolerance(tolerance)
                .fit(&changed(&x, |a, b| [a + 100.0, b + 100.0]), &y)
                .unwrap(),
        );
        assert_close(&found[..2], &[0.726896, 0.940234], near);
        assert_close(&found[2..], &[-166.7751], near.max(1e-4));
    }
}

#[test]
fn case_17_tied_votes_go_to_the_larger_summed_margin() {
    let mut rows = table(include_str!("data/tie6.csv"));
    for names in [["a", "b", "c"], ["c", "a", "b"], ["b", "c", "a"]] {
        rows.rotate_left(1);
        let y: Vec<&str> = rows.iter().map(|row| names[row[2] as usize]).collect();
        let model = Svc::new().kernel(Kernel::linear()).c(100.0).fit(&features(&rows), &y).unwrap();
        assert_eq!(model.predict(&[[2.5, 1.875]]).unwrap(), [names[2]]);
    }
}

#[test]
fn case_18_extreme_magnitudes_end_with_an_answer_or_an_error() {
    for (scale, loss) in [1e90, 1e-170, 1e200].into_iter().flat_map(|scale| {
        [LinearLoss::Hinge, LinearLoss::SquaredHinge, LinearLoss::Logistic]
            .map(|loss| (scale, loss))
    }) {
        let (x, y) = ([-2.0, -1.0, 1.0, 2.0].map(|value| [value * scale]), [0, 0, 1, 1]);
        for outcome in [
            LinearSvc::new().loss(loss).fit(&x, &y),
            Svc::new().kernel(Kernel::linear()).fit(&x, &y),
        ] {
            match outcome {
                Ok(model) if scale > 1.0 && model.report().converged() => {
                    assert_eq!(model.predict(&x).unwrap(), y)
                }
                Ok(model) => assert!(
                    model
                        .decision_function(&x)
                        .unwrap()
                        .as_slice()
                        .iter()
                        .all(|score| score.is_finite())
                ),
                error => assert_error(error, "overflows"),
            }
        }
    }
}

#[test]
fn case_19_a_saved_model_keeps_every_digit() {
    let (x, folder) = ([[123456781.0], [123456784.0]], tempfile::tempdir().unwrap());
    rbf(1e-3).fit(&x, &[1, -1]).unwrap().save(folder.path().join("model.wm")).unwrap();
    let loaded = Model::<i32>::load(folder.path().join("model.wm")).unwrap();
    assert_close(loaded.decision_function(&x).unwrap().as_slice(), &[0.988891, -0.988891], 1e-6);
}

#[test]
fn a_hard_margin_is_the_widest_one_or_an_error() {
    let x = [[0.0, 0.0], [0.0, 1.0], [0.5, 0.0], [3.0, 2.0]];
    let model = Svc::new()
        .kernel(Kernel::linear())
        .c(f64::INFINITY)
        .fit(&x, &[-1.0, -1.0, 1.0, 1.0])
        .unwrap();
    assert_close(&weights_and_intercept(&model), &[4.0, 0.0, -1.0], 1e-6);
    let Base { x, y, .. } = base();
    assert_error(Svc::new().kernel(Kernel::linear()).c(f64::INFINITY).fit(&x, &y), "not separable");
}
