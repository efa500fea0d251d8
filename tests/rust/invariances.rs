//! Changes to the input that must not change the model.

use proptest::prelude::*;
use widemargin::{Algorithm, ClassWeight, Kernel, Params, Svc};

use crate::common::{Sample, assert_close, seeded};
use crate::kernel_optimality::{FORMULATIONS, SHAPES, kernels};

fn any_params(place: usize) -> Params {
    let linear = [Algorithm::LinearSvc, Algorithm::LinearSvr];
    let algorithm = FORMULATIONS.into_iter().chain(linear).nth(place).unwrap();
    Params {
        class_weight: ClassWeight::Balanced,
        nu: 0.4,
        tolerance: Some(1e-10),
        ..Params::new(algorithm)
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn weight_two_equals_a_repeated_row_and_zero_an_absent_one(
        seed: u64,
        model in 0..7usize,
        probability: bool,
    ) {
        let weighted = Sample::new(seed, 60, 4, 3, 1.0).weighted(seed);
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
        let (sample, mut order) = (Sample::new(seed, 80, 4, 3, 1.0), (0..80).collect::<Vec<_>>());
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
        let (sample, names) = (Sample::new(seed, 90, 3, 3, 1.0), ["wren", "auk", "owl"]);
        let named: Vec<&str> = sample.classes.iter().map(|&class| names[class as usize]).collect();
        let by_number =
            Svc::new().fit(&sample.x, &sample.classes).unwrap().predict(&sample.x).unwrap();
        let by_name = Svc::new().fit(&sample.x, &named).unwrap().predict(&sample.x).unwrap();
        prop_assert!(
            by_number.iter().zip(&by_name).all(|(&class, name)| names[class as usize] == name)
        );
    }

    #[test]
    fn dense_equals_sparse(
        seed: u64,
        formulation in prop::sample::select(vec![0, 2, 4]),
        kernel in 0..6usize,
        shape in 0..5usize,
    ) {
        let (rows, columns, density) = SHAPES[shape];
        let sample = Sample::new(seed, rows, columns, 2, density);
        let params = Params {
            kernel: kernels(1.0)[kernel],
            tolerance: Some(1e-6),
            ..Params::new(FORMULATIONS[formulation])
        };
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
        let sample = Sample::new(seed, 2 * rows, columns, 3, density);
        let params = Params { tolerance: None, probability, ..any_params(model) };
        let [one, several] = [1, 5].map(|threads| {
            widemargin::Pipeline::from(sample.try_fit(&params, density < 1.0, threads).unwrap())
        });
        prop_assert!(one.to_bytes().unwrap() == several.to_bytes().unwrap());
    }

    #[test]
    fn an_offset_in_any_column_does_not_matter(
        seed: u64,
        column in 0..4usize,
        model in 0..4usize,
        sparse: bool,
        large: bool,
    ) {
        let mut sample = Sample::new(seed, if large { 700 } else { 60 }, 4, 2, 0.7);
        // Sixty-fourths survive the offset exactly.
        sample.x.iter_mut().flatten().for_each(|value| *value = (*value * 64.0).round() / 64.0);
        let mut shifted = sample.clone();
        shifted.x.iter_mut().for_each(|row| row[column] += 1e7);
        let algorithm =
            [Algorithm::Svc, Algorithm::Svc, Algorithm::Svr, Algorithm::LinearSvc][model];
        let params = Params {
            kernel: if model % 2 == 0 { Kernel::rbf(1.0) } else { Kernel::linear() },
            tolerance: Some(1e-6),
            ..Params::new(algorithm)
        };
        assert_close(
            &sample.scores(&sample.fit(&params)),
            &shifted.scores(&shifted.try_fit(&params, sparse, 2).unwrap()),
            2e-3,
        );
    }

    #[test]
    fn a_regression_scales_with_its_target(seed: u64, exponent in -12..6i32, nu: bool) {
        let (sample, factor) = (Sample::new(seed, 300, 3, 2, 1.0), 10f64.powi(exponent));
        let scaled = Sample {
            values: sample.values.iter().map(|value| value * factor).collect(),
            ..sample.clone()
        };
        let params = Params::new(if nu { Algorithm::NuSvr } else { Algorithm::Svr });
        let found = scaled.scores(&scaled.fit(&Params {
            c: factor,
            epsilon: 0.1 * factor,
            ..params.clone()
        }));
        assert_close(
            &found.iter().map(|score| score / factor).collect::<Vec<_>>(),
            &sample.scores(&sample.fit(&params)),
            1e-2,
        );
    }
}
