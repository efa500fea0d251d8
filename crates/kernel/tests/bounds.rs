//! No operator's true error passes the bound that it declares, at any instruction set.

use proptest::prelude::*;
use widemargin_core::{Block, Combination, Control, Precision, Totals};
use widemargin_kernel::{
    Cached, Kernel, KernelKind, KernelOperator, LinearKernel, TiledKernel, custom,
};
use widemargin_referee::exact::{self, Quad};
use widemargin_referee::{
    Case, Shape, Weighting, any_kernel, kernel_value, log_uniform, matrix, seeded,
};
use widemargin_simd::Level;

/// Targets of each sum. The reference is slow, and it is the sources that make errors add up.
const TARGETS: usize = 14;

/// Exact values of the first rows against all of them.
struct Exact(Vec<Vec<Quad>>);

impl Exact {
    fn new(rows: &[Vec<f64>], value: impl Fn(&[f64], &[f64]) -> Quad) -> Self {
        Self(
            rows.iter()
                .take(TARGETS)
                .map(|left| rows.iter().map(|right| value(left, right)).collect())
                .collect(),
        )
    }

    /// Returns the largest error of a sum that was declared in each precision.
    fn assert_bounds(&self, operator: &dyn KernelOperator, weights: &[f64]) -> [f64; 2] {
        let (all, control) = (numbers(weights.len()), Control::default());
        let targets = &all[..self.0.len()];
        [Precision::Single, Precision::Double].map(|precision| {
            let allowed = operator.profile().error(precision);
            if precision == Precision::Single && allowed == f64::INFINITY {
                return allowed;
            }
            for (found, &exact) in
                block(operator, targets, &all, precision).into_iter().zip(self.0.iter().flatten())
            {
                let error = exact::distance(found, exact);
                assert!(
                    error <= allowed,
                    "a {precision:?} value is {error:e} off, not {allowed:e}"
                );
            }
            let (mut sums, mut bounds) = (vec![0.0; targets.len()], vec![0.0; targets.len()]);
            let (sources, totals) =
                (Combination { rows: &all, weights }, Totals::bounded(&mut sums, &mut bounds));
            operator.apply(sources, targets, totals, precision, &control).unwrap();
            for ((&sum, &bound), values) in sums.iter().zip(&bounds).zip(&self.0) {
                let error = exact::distance(sum, exact::weighted_sum(weights, values));
                assert!(error <= bound, "a {precision:?} sum is {error:e} off, not {bound:e}");
            }
            bounds.into_iter().fold(0.0, f64::max)
        })
    }
}

fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

fn block(
    operator: &dyn KernelOperator,
    rows: &[u32],
    columns: &[u32],
    precision: Precision,
) -> Vec<f64> {
    let count = rows.len() * columns.len();
    let (mut singles, mut doubles) = (vec![0.0; count], vec![0.0; count]);
    let out = if precision == Precision::Single {
        Block::Single(&mut singles)
    } else {
        Block::Double(&mut doubles)
    };
    operator.block(rows, columns, out, columns.len(), &Control::default()).unwrap();
    if precision == Precision::Single {
        singles.into_iter().map(f64::from).collect()
    } else {
        doubles
    }
}

fn tiles(kernel: &Kernel, rows: &[Vec<f64>], sparse: bool, level: Level) -> TiledKernel<'static> {
    TiledKernel::build(
        kernel,
        matrix(rows, sparse),
        numbers(rows.len()),
        level,
        &Control::default(),
    )
    .unwrap()
}

/// Checks every operator that can compute `kernel`.
fn assert_all_bounds(kernel: &Kernel, rows: &[Vec<f64>], weights: &[f64], sparse: bool) {
    let exact = Exact::new(rows, |left, right| exact::kernel_value(kernel, left, right));
    for level in widemargin_simd::levels() {
        exact.assert_bounds(&tiles(kernel, rows, sparse, level), weights);
    }
    let cached = Cached::wrap(tiles(kernel, rows, sparse, Level::new()), &[rows.len()], None);
    exact.assert_bounds(&*cached, weights);
    if kernel.kind == KernelKind::Linear {
        let linear =
            LinearKernel::new(matrix(rows, sparse), numbers(rows.len()), &Control::default());
        exact.assert_bounds(&linear.unwrap(), weights);
    }
}

/// Weights of one sign are where errors add up, and of both where sums cancel.
fn signed_weights(case: &Case, scale: f64, cancelling: bool) -> Vec<f64> {
    let sign = |row: usize| if cancelling && row % 2 == 1 { -scale } else { scale };
    case.weights().iter().enumerate().map(|(row, weight)| sign(row) * weight).collect()
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn the_true_error_never_passes_the_bound(
        case in Case::strategy(Shape::ALL, 1..400),
        kernel in any_kernel(),
        scale in log_uniform(-6.0..6.0),
        cancelling: bool,
        sparse: bool,
    ) {
        let (rows, kernel) = case.features(kernel);
        assert_all_bounds(&kernel, &rows, &signed_weights(&case, scale, cancelling), sparse);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn nor_does_it_over_several_sets_of_sources(
        case in Case::strategy(Shape::NARROW, 2100..7000),
        kernel in any_kernel(),
        cancelling: bool,
    ) {
        let (rows, kernel) = case.features(kernel);
        assert_all_bounds(&kernel, &rows, &signed_weights(&case, 5.0, cancelling), false);
    }

    #[test]
    fn a_kernel_of_ones_own_is_bounded_with_and_without_a_cache(
        case in Case::strategy(Shape::NARROW, 1..600),
        cancelling: bool,
    ) {
        let (rows, kernel) = case.features(Kernel::laplacian(1.0));
        let value = |left: &Vec<f64>, right: &Vec<f64>| kernel_value(&kernel, left, right);
        let exact = Exact::new(&rows, |left, right| exact::wide(kernel_value(&kernel, left, right)));
        let bound = || custom(&value, &rows, numbers(rows.len())).unwrap();
        let weights = signed_weights(&case, 3.0, cancelling);
        exact.assert_bounds(&bound(), &weights);
        exact.assert_bounds(&*Cached::wrap(bound(), &[rows.len()], None), &weights);
    }
}

fn plain(shape: Shape, rows: usize, columns: usize) -> Case {
    Case { shape, rows, columns, weighting: Weighting::None, seed: 1 }
}

#[test]
fn bounds_are_small_enough_to_use_and_know_the_columns() {
    let declared = |shape| {
        let (rows, kernel) = plain(shape, 1000, 10).features(Kernel::rbf(0.5));
        let exact = Exact::new(&rows, |left, right| exact::kernel_value(&kernel, left, right));
        exact.assert_bounds(&tiles(&kernel, &rows, false, Level::new()), &[1e-3; 1000])
    };
    let (narrow, wide) = (declared(Shape::Normal), declared(Shape::Wide));
    assert!(narrow[0] < 2e-6 && narrow[1] < 1e-14, "{narrow:?}");
    assert!(narrow[0] < wide[0] && wide[0] < 5e-6, "{wide:?}");
}

#[test]
fn near_pairs_in_far_clusters_keep_their_distances() {
    let (mut rows, _) = plain(Shape::Normal, 50, 3).features(Kernel::chi_squared(1.0));
    rows.iter_mut().step_by(3).for_each(|row| row[1] += 3e5);
    (rows[7][0], rows[8][0], rows[10][2]) = (1e200, 1e200, f64::MAX / 4.0);
    for kernel in [Kernel::rbf(1.0), Kernel::laplacian(1.0)] {
        let exact = Exact::new(&rows, |left, right| exact::kernel_value(&kernel, left, right));
        for level in widemargin_simd::levels() {
            let [_, double] = exact.assert_bounds(&tiles(&kernel, &rows, false, level), &[1.0; 50]);
            assert!(double < 1e-11, "{double}");
        }
    }
}

#[test]
fn a_saturated_sigmoid_has_next_to_no_error() {
    let (mut rows, kernel) =
        (plain(Shape::Normal, 100, 4).features(Kernel::linear()).0, Kernel::sigmoid(1.0, 0.0));
    rows.iter_mut().for_each(|row| row[0] += 1.7e9);
    let exact = Exact::new(&rows, |left, right| exact::kernel_value(&kernel, left, right));
    let [_, double] = exact.assert_bounds(&tiles(&kernel, &rows, false, Level::new()), &[1.0; 100]);
    assert!(double < 1e-12, "{double}");
}
