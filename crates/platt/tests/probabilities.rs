//! Probabilities, on cases whose answers are known.

use widemargin_platt::{DensityMarks, Sample, Sigmoid, couple, laplace_scale};
use widemargin_referee::{assert_close, assert_error};

#[test]
fn a_sigmoid_recovers_the_one_that_made_its_samples() {
    let both = |at: i32| {
        let score = f64::from(at) / 10.0;
        let chance = 1.0 / (1.0 + (-2.0 * score + 0.5).exp());
        [(true, chance), (false, 1.0 - chance)].map(|(positive, share)| Sample {
            score,
            positive,
            weight: 1e6 * share,
        })
    };
    let Sigmoid { a, b } = Sigmoid::fit(&(-30..30).flat_map(both).collect::<Vec<_>>()).unwrap();
    assert_close(&[a, b], &[-2.0, 0.5], 1e-4);
}

#[test]
fn separable_scores_get_platts_softened_targets() {
    let samples = [(-1.0, false, 8.0), (1.0, true, 3.0)].map(|(score, positive, weight)| Sample {
        score,
        positive,
        weight,
    });
    let sigmoid = Sigmoid::fit(&samples).unwrap();
    assert_close(&[sigmoid.probability(-1.0), sigmoid.probability(1.0)], &[0.1, 0.8], 1e-5);
    assert_error(Sigmoid::fit(&[Sample { score: f64::NAN, ..samples[0] }]), "finite scores");
}

#[test]
fn coupling_recovers_the_probabilities_that_its_pairs_agree_on() {
    let classes = [0.5, 0.3, 0.15, 0.05];
    let pairwise: Vec<f64> = (0..4)
        .flat_map(|i| (i + 1..4).map(move |j| classes[i] / (classes[i] + classes[j])))
        .collect();
    let mut found = Vec::new();
    couple(&pairwise, 4, &mut found);
    assert_close(&found, &classes, 2e-3);
}

#[test]
fn the_error_scale_is_the_weighted_mean_residual_without_outliers() {
    assert_close(&[laplace_scale(&[(1.0, 300.0), (-3.0, 100.0), (100.0, 1.0)])], &[1.5], 1e-12);
}

#[test]
fn one_class_probabilities_rise_through_a_half_at_the_boundary() {
    let marks =
        DensityMarks::fit(&(-50..50).map(|at| (f64::from(at) + 0.5, 1.0)).collect::<Vec<_>>())
            .unwrap();
    let chances = [-99.0, -25.0, 0.0, 25.0, 99.0].map(|score| marks.probability(score));
    assert!(
        chances.is_sorted() && chances[0] < 0.01 && chances[2] == 0.5 && chances[4] > 0.99,
        "{chances:?}"
    );
}
