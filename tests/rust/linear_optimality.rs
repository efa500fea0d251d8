//! Each linear loss at its optimum, judged from the primal objective alone.

use proptest::prelude::*;
use widemargin::models::Model;
use widemargin::{
    Algorithm, Intercept, Kernel, LinearLoss, LinearSvc, Matrix, Multiclass, Params, Penalty,
};

use crate::common::{Sample, assert_close, seeded};
use crate::reference::dot;

/// Every problem that LIBLINEAR solves.
fn problem(place: usize) -> Params {
    let number = [0, 1, 3, 4, 5, 6, 11, 13, 21][place];
    Params {
        rules: Default::default(),
        nu: 0.3,
        ..widemargin::format::solver_params(number).unwrap()
    }
}

/// Each output's weights, followed by its intercept.
fn vectors(model: &Model) -> Vec<Vec<f64>> {
    let weights = &model.weights.as_ref().unwrap().vectors;
    weights
        .iter()
        .zip(&model.intercepts)
        .map(|(weights, intercept)| [&weights[..], &[*intercept]].concat())
        .collect()
}

fn objective(params: &Params, sample: &Sample, vectors: &[Vec<f64>]) -> f64 {
    let penalty = |vector: &Vec<f64>| {
        let (intercept, weights) = vector.split_last().unwrap();
        let constant = if let Intercept::Penalised(value) = params.intercept {
            intercept / value
        } else {
            0.0
        };
        weights
            .iter()
            .chain([&constant])
            .map(|w| if params.penalty == Penalty::L1 { w.abs() } else { w * w / 2.0 })
            .sum::<f64>()
    };
    let shaped = |excess: f64| {
        excess.max(0.0).powi(if params.loss() == LinearLoss::Squared { 2 } else { 1 })
    };
    let loss = |row: usize| {
        let scores: Vec<f64> = vectors
            .iter()
            .map(|vector| dot(vector, &sample.x[row]) + vector[vector.len() - 1])
            .collect();
        let class = sample.classes[row] as usize;
        let margins = scores.iter().enumerate().map(|(output, score)| {
            if output + usize::from(scores.len() == 1) == class { *score } else { -score }
        });
        match params.algorithm {
            Algorithm::LinearSvr => {
                params.c * shaped((sample.values[row] - scores[0]).abs() - params.epsilon)
            }
            Algorithm::LinearOneClass => {
                shaped(-scores[0]) + params.nu * vectors[0][vectors[0].len() - 1]
            }
            _ if params.multiclass == Some(Multiclass::CrammerSinger) => {
                params.c
                    * (0..scores.len())
                        .map(|other| f64::from(other != class) + scores[other] - scores[class])
                        .fold(0.0, f64::max)
            }
            _ if params.loss() == LinearLoss::Logistic => {
                params.c * margins.map(|margin| (-margin).exp().ln_1p()).sum::<f64>()
            }
            _ => params.c * margins.map(|margin| shaped(1.0 - margin)).sum::<f64>(),
        }
    };
    vectors.iter().map(penalty).sum::<f64>()
        + (0..sample.x.len()).map(|row| sample.weights[row] * loss(row)).sum::<f64>()
}

proptest! {
    #![proptest_config(seeded(90))]

    /// A convex objective is at its least where no step lowers it.
    #[test]
    fn no_step_improves_any_loss(
        seed: u64,
        place in 0..9usize,
        wide: bool,
        intercept in 0..3usize,
        log_c in -1.5..1.0f64,
        classes in 2..5u32
    ) {
        let mut params = Params { c: 10f64.powf(log_c), tolerance: Some(1e-7), ..problem(place) };
        if params.algorithm != Algorithm::LinearOneClass {
            params.intercept =
                [Intercept::Free, Intercept::Penalised(2.0), Intercept::None][intercept];
        }
        let classes = if params.multiclass.is_some() { 3 } else { classes };
        let sample = if wide {
            Sample::new(seed, 150, 1600, classes, 0.02)
        } else {
            Sample::new(seed, 300, 6, classes, 1.0)
        }
        .weighted(seed);
        let model = sample.try_fit(&params, wide, 2).unwrap();
        let (best, report, mut random) =
            (vectors(&model), model.report(), fastrand::Rng::with_seed(seed));
        let least = objective(&params, &sample, &best);
        prop_assert!(report.converged(), "{report:?}");
        assert_close(&[report.objective], &[least], 1e-4 * least.abs() + 1e-9);
        for trial in 0..40 {
            let (mut moved, length) = (best.clone(), 10f64.powi(-1 - trial % 4));
            let free = best[0].len() - usize::from(params.intercept == Intercept::None);
            match trial / 4 {
                0 => moved.iter_mut().flatten().for_each(|weight| *weight *= 1.0 + length),
                1 => moved.iter_mut().flatten().for_each(|weight| *weight *= 1.0 - length),
                2 | 3 => moved[0][free - 1] += if trial < 12 { length } else { -length },
                _ => {
                    moved[random.usize(..best.len())][random.usize(..free)] +=
                        length * (random.f64() - 0.5)
                }
            }
            prop_assert!(
                objective(&params, &sample, &moved)
                    >= least - 1e-4 * least.abs().min(1.0) - 2e-7 * least.abs()
            );
        }
    }

    #[test]
    fn the_reported_gap_bounds_the_distance_from_the_optimum(
        seed: u64,
        place in 0..8usize,
        free: bool
    ) {
        let intercept = if free { Intercept::Free } else { Intercept::None };
        let sample = Sample::new(seed, 400, 1600, 3, 0.02);
        let fit = |tolerance| {
            sample
                .try_fit(
                    &Params { tolerance: Some(tolerance), intercept, ..problem(place) },
                    true,
                    2,
                )
                .unwrap()
        };
        let (rough, exact) = (fit(0.03), fit(1e-6));
        let [rough_value, least] =
            [&rough, &exact].map(|model| objective(&model.params, &sample, &vectors(model)));
        prop_assert!(rough_value - least <= rough.report().violation * rough_value + 1e-9);
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_hinge_solver_agrees_with_smo(seed: u64, wide: bool, regression: bool) {
        let sample = if wide {
            Sample::new(seed, 200, 1600, 2, 0.02)
        } else {
            Sample::new(seed, 600, 5, 2, 1.0)
        };
        let [primal, dual] = if regression {
            [Algorithm::LinearSvr, Algorithm::Svr]
        } else {
            [Algorithm::LinearSvc, Algorithm::Svc]
        }
        .map(|algorithm| {
            let params = Params {
                kernel: Kernel::linear(),
                loss: Some(LinearLoss::Plain),
                epsilon: 0.1,
                tolerance: Some(1e-9),
                ..Params::new(algorithm)
            };
            sample.try_fit(&params, wide, 2).unwrap()
        });
        assert_close(
            &primal.weights.as_ref().unwrap().vectors[0],
            &dual.weights.as_ref().unwrap().vectors[0],
            2e-3,
        );
        assert_close(&[primal.report().objective], &[-dual.report().objective], 1e-4);
    }
}

#[test]
fn one_huge_feature_index_allocates_nothing_by_that_index() {
    let x = Matrix::sparse(
        vec![0, 1, 2, 3],
        vec![4_000_000_000, 0, 7],
        vec![1.0, 1.0, 0.5],
        4_000_000_001,
    )
    .unwrap();
    let memory = allocation_counter::measure(|| {
        assert_eq!(
            LinearSvc::new().threads(1).c(100.0).fit(&x, &[1, 0, 0]).unwrap().predict(&x).unwrap(),
            [1, 0, 0]
        );
        for kernel in [Kernel::linear(), Kernel::rbf(1.0)] {
            let model = widemargin::Svc::new()
                .kernel(kernel)
                .scale(widemargin::Scaling::MaxAbs)
                .c(100.0)
                .fit(&x, &[1, 0, 0])
                .unwrap();
            assert_eq!(model.predict(&x).unwrap(), [1, 0, 0]);
        }
    });
    assert!(memory.bytes_max < 10_000_000, "{memory:?}");
}
