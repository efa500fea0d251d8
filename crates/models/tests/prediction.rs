//! Scores are within the tolerance of their f64 values, and labels are those of the f64 scores.

use proptest::prelude::*;
use proptest::sample::select;
use widemargin_core::{Control, Kernel};
use widemargin_models::{Algorithm, Multiclass, Params, RowPredictor, Svm, Value};
use widemargin_referee::{Case, Shape, any_kernel, log_uniform, seeded};

use crate::common::{Sample, Set, noisy_classes, normal_rows, predictions, scores};

/// Checks a batch, and each of its rows alone.
fn assert_right(model: &Svm, sample: &Sample, queries: &[Vec<f64>]) {
    let outputs = model.intercepts().len();
    let coefficients: Vec<_> =
        (0..outputs).map(|output| sample.coefficients(model, output)).collect();
    let (batch, answers) = (scores(model, queries), predictions(model, queries));
    let mut one_row = RowPredictor::new(model).unwrap();
    for (row, query) in queries.iter().enumerate() {
        let expand =
            |output: usize| sample.expand(&model.params().kernel, &coefficients[output], query);
        let (mut exact, roundings): (Vec<f64>, Vec<f64>) = (0..outputs).map(expand).unzip();
        exact.iter_mut().zip(model.intercepts()).for_each(|(score, constant)| *score += constant);
        for found in [&batch[row * outputs..][..outputs], one_row.scores(query).unwrap()] {
            for ((found, exact), rounding) in found.iter().zip(&exact).zip(&roundings) {
                let allowed = model.params().solver.tolerance * exact.abs().max(1.0) + rounding;
                assert!((found - exact).abs() <= allowed, "row {row}: {found} is not {exact}");
            }
        }
        // Scores that f64 itself cannot tell from zero, or from each other, settle no label.
        let rounding = 100.0 * (roundings.iter().sum::<f64>() + f64::EPSILON);
        let apart = |at: usize| {
            exact[..at].iter().chain(&[0.0]).all(|other| (exact[at] - other).abs() > rounding)
        };
        let clear = (0..outputs).all(apart);
        if clear && !model.params().formulation.is_regressor() {
            let answer = model.answer(&mut exact, &mut Vec::new());
            assert_eq!([answers[row], one_row.predict(query).unwrap()], [answer; 2], "row {row}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn any_row_is_right_in_any_batch(
        case in Case::strategy(Shape::NARROW, 400..1500),
        kernel in any_kernel(),
        algorithm in select(&[Algorithm::Svc, Algorithm::Svr, Algorithm::OneClass][..]),
        classes in 2..5usize,
        multiclass in select(&[Multiclass::OneVsOne, Multiclass::OneVsRest][..]),
        c in log_uniform(-2.0..5.0),
    ) {
        let (sample, kernel) = Sample::generated(&case, kernel, algorithm, classes);
        let multiclass = Some(multiclass);
        let params = Params { kernel, multiclass, ..Params::new(algorithm) }.set("C", c).set("max_iter", Value::Count(20_000));
        let model = sample.fit_under(&params, &Control::default()).unwrap();
        let stretched = |(at, row): (usize, &Vec<f64>)| {
            row.iter().map(|value| value * [1.0, 1.0, 1.01, 3.0, 30.0, 1e4][at % 6]).collect()
        };
        let queries: Vec<Vec<f64>> = sample.rows.iter().take(48).enumerate().map(stretched).collect();
        assert_right(&model, &sample, &queries);
    }
}

#[test]
fn repeated_rows_with_a_large_c_are_right_beside_a_distant_row() {
    let (distinct, noise) = (normal_rows(1, 40, 5), normal_rows(2, 2000, 1));
    let rows: Vec<Vec<f64>> = (0..2000).map(|row| distinct[row % 40].clone()).collect();
    let targets = rows.iter().zip(noise).map(|(row, noise)| row[0] + noise[0]).collect();
    let sample = Sample::unweighted(rows, targets);
    let model = sample
        .fit(&Params { kernel: Kernel::rbf(0.2), ..Params::new(Algorithm::Svr) }.set("C", 1e4));
    assert_right(&model, &sample, &[distinct, vec![vec![1e12; 5]]].concat());
}

#[test]
fn a_distant_row_changes_no_bit_of_its_neighbours_scores() {
    let sample = noisy_classes(3, 1500, 4, 1.0);
    let (model, near) = (sample.fit(&Params::new(Algorithm::Svc)), &sample.rows[..50]);
    let with_distant = scores(&model, &[near, &[vec![1e30; 4]]].concat());
    assert_eq!(scores(&model, near), with_distant[..50]);
    assert_eq!(with_distant[50], model.intercepts()[0]);
}

#[test]
fn a_polynomial_is_right_far_from_the_data() {
    let sample = noisy_classes(4, 2000, 1, 1.0);
    let queries: Vec<Vec<f64>> = (-50..50).map(|at| vec![2.0 * f64::from(at)]).collect();
    for algorithm in [Algorithm::Svc, Algorithm::Svr] {
        let params = Params { kernel: Kernel::polynomial(4, 1.0, 1.0), ..Params::new(algorithm) }
            .set("C", 0.1);
        assert_right(&sample.fit(&params), &sample, &queries);
    }
}

#[test]
fn rows_next_to_the_boundary_get_the_label_of_their_f64_score() {
    let sample = noisy_classes(5, 1500, 3, 1.0);
    let model = sample
        .fit(&Params { kernel: Kernel::rbf(0.3), ..Params::new(Algorithm::Svc) }.set("C", 30.0));
    let coefficients = sample.coefficients(&model, 0);
    let score = |at: f64| {
        sample.expand(&model.params().kernel, &coefficients, &[at, 0.1, 0.2]).0
            + model.intercepts()[0]
    };
    let (mut below, mut above) = (-1.5, 1.5);
    assert!(score(below) < 0.0 && score(above) > 0.0);
    for _ in 0..40 {
        let middle = f64::midpoint(below, above);
        *if score(middle) < 0.0 { &mut below } else { &mut above } = middle;
    }
    // Enough rows to be refined both by themselves and as a few among many.
    let near = (-200..200).map(|step| vec![below + 1e-7 * (f64::from(step) + 0.5), 0.1, 0.2]);
    let near: Vec<Vec<f64>> = near.collect();
    assert_right(&model, &sample, &near);
    assert_right(&model, &sample, &[&near[190..210], &sample.rows[..300]].concat());
}
