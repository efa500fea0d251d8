//! Changes to the input that must not change the model.

use proptest::prelude::*;
use widemargin_core::{Control, Kernel};
use widemargin_data::Labels;
use widemargin_models::train::{Context, Data, Target, fit};
use widemargin_models::{Algorithm, ClassWeight, Params};
use widemargin_referee::{Blobs, assert_close, seeded};

use crate::common::{Fit, Set, predictions};
use crate::formulations::{FORMULATIONS, SHAPES, kernels};

fn any_params(place: usize) -> Params {
    let linear = [Algorithm::LinearSvc, Algorithm::LinearSvr];
    let algorithm = FORMULATIONS.into_iter().chain(linear).nth(place).unwrap();
    Params { class_weight: ClassWeight::Balanced, ..Params::new(algorithm) }
        .set("nu", 0.4)
        .set("tol", 1e-10)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn weight_two_equals_a_repeated_row_and_zero_an_absent_one(
        seed: u64,
        model in 0..7usize,
        probability: bool,
    ) {
        let weighted = Blobs::new(seed, 60, 4, 3, 1.0).weighted(seed);
        let mut repeated = weighted.select(
            (0..60).flat_map(|row| std::iter::repeat_n(row, weighted.weights[row] as usize)),
        );
        repeated.weights.fill(1.0);
        let params = Params { probability, ..any_params(model) };
        let (one, other) = (weighted.fit(&params), repeated.fit(&params));
        assert_close(&weighted.scores(&one), &weighted.scores(&other), 1e-5);
        if one.probability_columns().is_some() {
            let (control, rows) = (Default::default(), weighted.matrix(false));
            let [one, other] =
                [one, other].map(|model| model.predictor(&control).probabilities(&rows).unwrap());
            assert_close(&one, &other, 1e-4);
        }
    }

    #[test]
    fn the_order_of_the_rows_does_not_matter(seed: u64, model in 0..7usize) {
        let (sample, mut order) = (Blobs::new(seed, 80, 4, 3, 1.0), (0..80).collect::<Vec<_>>());
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        let params = any_params(model);
        assert_close(
            &sample.scores(&sample.fit(&params)),
            &sample.scores(&sample.select(order).fit(&params)),
            1e-5,
        );
    }

    #[test]
    fn the_names_of_the_classes_do_not_matter(seed: u64) {
        let (sample, names) = (Blobs::new(seed, 90, 3, 3, 1.0), ["wren", "auk", "owl"]);
        let named: Vec<&str> = sample.classes.iter().map(|&class| names[class as usize]).collect();
        let predict = |labels: Labels| {
            let data = Data { features: &sample.matrix(false), target: Target::Classes(&labels), weights: None };
            let model = fit(data, &Params::new(Algorithm::Svc), Context::new(&Control::default())).unwrap();
            predictions(&model, &sample.x).into_iter().map(move |class| labels.classes.name(class as usize))
        };
        let by_number = predict(sample.labels()).map(|class| names[class.parse::<usize>().unwrap()]);
        prop_assert!(predict(Labels::new(&named).unwrap()).eq(by_number));
    }

    #[test]
    fn dense_equals_sparse(
        seed: u64,
        formulation in prop::sample::select(vec![0, 2, 4]),
        kernel in 0..6usize,
        shape in 0..5usize,
    ) {
        let (rows, columns, density) = SHAPES[shape];
        let sample = Blobs::new(seed, rows, columns, 2, density);
        let params = Params { kernel: kernels(1.0)[kernel], ..Params::new(FORMULATIONS[formulation]) }.set("tol", 1e-6);
        let [dense, sparse] =
            [false, true].map(|sparse| sample.try_fit(&params, sparse, 2).unwrap());
        assert_close(&sample.scores(&dense), &sample.scores(&sparse), 1e-4);
    }

    #[test]
    fn one_thread_gives_the_same_model_as_several(
        seed: u64,
        model in 0..7usize,
        shape in 1..5usize,
        probability: bool,
    ) {
        let (rows, columns, density) = SHAPES[shape];
        let sample = Blobs::new(seed, 2 * rows, columns, 3, density);
        let params = Params { probability, ..any_params(model) }.set("tol", 1e-4);
        let [one, several] = [1, 5].map(|threads| {
            let model = sample.try_fit(&params, density < 1.0, threads).unwrap();
            let coefficients = model.support().map(|support| support.coefficients());
            format!("{:?}", (coefficients, model.weights(), model.intercepts(), model.calibration(), model.reports()))
        });
        prop_assert!(one == several);
    }

    #[test]
    fn an_offset_in_any_column_does_not_matter(
        seed: u64,
        column in 0..4usize,
        model in 0..4usize,
        sparse: bool,
        large: bool,
    ) {
        let mut sample = Blobs::new(seed, if large { 700 } else { 60 }, 4, 2, 0.7);
        // Sixty-fourths survive the offset exactly.
        sample.x.iter_mut().flatten().for_each(|value| *value = (*value * 64.0).round() / 64.0);
        let mut shifted = sample.clone();
        shifted.x.iter_mut().for_each(|row| row[column] += 1e7);
        let algorithm =
            [Algorithm::Svc, Algorithm::Svc, Algorithm::Svr, Algorithm::LinearSvc][model];
        let params = Params { kernel: if model % 2 == 0 { Kernel::rbf(1.0) } else { Kernel::linear() }, ..Params::new(algorithm) }.set("tol", 1e-6);
        assert_close(
            &sample.scores(&sample.fit(&params)),
            &shifted.scores(&shifted.try_fit(&params, sparse, 2).unwrap()),
            2e-3,
        );
    }

    #[test]
    fn a_regression_scales_with_its_target(seed: u64, exponent in -12..6i32, nu: bool) {
        let (sample, factor) = (Blobs::new(seed, 300, 3, 2, 1.0), 10f64.powi(exponent));
        let scaled = Blobs {
            values: sample.values.iter().map(|value| value * factor).collect(),
            ..sample.clone()
        };
        let params = Params::new(if nu { Algorithm::NuSvr } else { Algorithm::Svr });
        let found = scaled.scores(&scaled.fit(&params.clone().set("C", factor).set("epsilon", 0.1 * factor)));
        assert_close(
            &found.iter().map(|score| score / factor).collect::<Vec<_>>(),
            &sample.scores(&sample.fit(&params)),
            1e-2,
        );
    }
}
