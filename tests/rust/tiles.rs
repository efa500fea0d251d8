//! Kernel values at every instruction set, against scalar f64.

use proptest::prelude::*;
use widemargin::core::{Block, Combination, KernelOperator, Precision};
use widemargin::kernel::TiledKernel;
use widemargin::smo::{Problem, Settings, solve};
use widemargin::{Control, Kernel};

use crate::common::{Sample, assert_close, seeded};
use crate::kernel_optimality::{SHAPES, kernels};
use crate::reference;

fn assert_agrees(sample: &Sample, kernel: &Kernel) {
    let (matrix, control, rows) =
        (sample.matrix(true), Control::default(), (0..sample.x.len() as u32).collect::<Vec<_>>());
    let (count, sources) = (rows.len(), &rows[..rows.len() * 2 / 3 + 1]);
    let expected: Vec<f64> = sample
        .x
        .iter()
        .flat_map(|x| {
            sample.x[..sources.len()].iter().map(move |y| reference::kernel(kernel, x, y))
        })
        .collect();
    let size = expected.iter().fold(1.0f64, |most, value| most.max(value.abs()));
    for level in widemargin_simd::levels() {
        let operator = TiledKernel::with_level(kernel, matrix.view(), rows.clone(), level).unwrap();
        let (mut doubles, mut singles, profile) =
            (vec![0.0; expected.len()], vec![0.0; expected.len()], operator.profile());
        operator
            .block(&rows, sources, Block::Double(&mut doubles), sources.len(), &control)
            .unwrap();
        assert_close(&doubles, &expected, 1e-9 * size);
        if profile.single_error.is_finite() {
            operator
                .block(&rows, sources, Block::Single(&mut singles), sources.len(), &control)
                .unwrap();
            assert_close(
                &singles.into_iter().map(f64::from).collect::<Vec<_>>(),
                &expected,
                30.0 * profile.single_error,
            );
        }
        let (weights, mut sums) = (&sample.values[..sources.len()], vec![1.0; count]);
        operator
            .apply(
                Combination { rows: sources, weights },
                &rows,
                &mut sums,
                Precision::Double,
                &control,
            )
            .unwrap();
        assert_close(
            &sums,
            &expected
                .chunks(sources.len())
                .map(|row| 1.0 + reference::dot(row, weights))
                .collect::<Vec<_>>(),
            1e-7 * size,
        );
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn each_simd_level_agrees_with_scalar(
        seed: u64,
        rows in 1..260usize,
        kernel in 0..6usize,
        shape in 0..5usize,
        gamma in 0.1..4.0f64
    ) {
        assert_agrees(
            &Sample::new(seed, rows, SHAPES[shape].1, 2, SHAPES[shape].2),
            &kernels(gamma)[kernel],
        );
    }
}

#[test]
fn near_pairs_in_far_clusters_keep_their_distances() {
    let mut sample = Sample::new(1, 50, 3, 2, 1.0);
    sample.x.iter_mut().step_by(3).for_each(|row| row[1] += 3e5);
    sample.x[7][0] = 1e200;
    for kernel in [Kernel::rbf(1.0), Kernel::laplacian(1.0)] {
        assert_agrees(&sample, &kernel);
    }
}

#[test]
fn the_solver_reaches_one_optimum_at_each_simd_level() {
    let (sample, rows) = (Sample::new(2, 1200, 5, 2, 1.0), (0..1200).collect::<Vec<u32>>());
    let signs: Vec<f64> =
        sample.classes.iter().map(|&class| 2.0 * f64::from(class) - 1.0).collect();
    let (lower, upper) = signs.iter().map(|sign| (sign.min(0.0), sign.max(0.0))).unzip();
    let problem = Problem {
        rows: rows.clone(),
        linear: signs,
        lower,
        upper,
        start: vec![0.0; 1200],
        ..Problem::default()
    };
    let objective = |level| {
        let kernel =
            TiledKernel::with_level(&Kernel::rbf(1.0), sample.matrix(false), rows.clone(), level)
                .unwrap();
        solve(
            &kernel,
            &problem,
            None,
            &Settings { level, ..Settings::default() },
            &Control::default(),
        )
        .unwrap()
        .report
        .objective
    };
    let objectives: Vec<f64> = widemargin_simd::levels().into_iter().map(objective).collect();
    assert_close(&objectives, &vec![objectives[0]; objectives.len()], 1e-3);
}
