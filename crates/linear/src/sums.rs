//! Vector sums. Work is cut into parts by its size alone, so they come out the same on any number
//! of threads.

use std::ops::Range;

use widemargin_core::parallel;
use widemargin_simd::{Level, dispatch};

/// Cycles that pay for handing a part to a thread.
const PART_CYCLES: f64 = 1e5;
/// The most partial sums in one pass.
const MOST_PARTS: usize = 16;

/// Sums vectors of `length` that `work` fills from parts of `0..items`, at `cycles` an item.
pub(crate) fn sum_parts(
    items: usize,
    cycles: f64,
    length: usize,
    work: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Vec<f64> {
    let affordable = items as f64 * cycles / (PART_CYCLES + 8.0 * length as f64);
    let parts = 1 << (affordable as usize).clamp(1, MOST_PARTS).ilog2();
    let mut sums = parallel::map(parallel::ranges(items, items.div_ceil(parts)), |part| {
        let mut sum = vec![0.0; length];
        work(part, &mut sum);
        sum
    });
    let mut total = sums.pop().unwrap_or_else(|| vec![0.0; length]);
    for sum in sums {
        total.iter_mut().zip(sum).for_each(|(total, value)| *total += value);
    }
    total
}

/// A model's weights and its intercept, or the like parts of a step or a sum of rows.
pub(crate) fn split(model: &[f64]) -> (&[f64], f64) {
    (&model[..model.len() - 1], model[model.len() - 1])
}

/// The dot product of two vectors of one length.
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    dispatch!(Level::new(), simd => widemargin_simd::slice::dot(simd, left, right))
}

/// Adds `weight * values` to `out`.
pub(crate) fn axpy(weight: f64, values: &[f64], out: &mut [f64]) {
    dispatch!(Level::new(), simd => widemargin_simd::slice::axpy(simd, weight, values, out));
}

/// The sums over `0..len` of the terms that `terms` gives for each index, in parallel.
#[inline(always)]
pub(crate) fn sum_terms<const N: usize>(
    len: usize,
    terms: impl Fn(usize) -> [f64; N] + Sync,
) -> [f64; N] {
    const RUN: usize = 64;
    let totals = sum_parts(len, 4.0, N, |part, totals| {
        // Separate sums for each place in a run let the loop vectorise.
        let mut sums = [[0.0; RUN]; N];
        dispatch!(Level::new(), _ => {
            for first in part.clone().step_by(RUN) {
                for place in 0..RUN.min(part.end - first) {
                    for (sums, term) in sums.iter_mut().zip(terms(first + place)) {
                        sums[place] += term;
                    }
                }
            }
        });
        totals.iter_mut().zip(sums).for_each(|(total, sums)| *total = sums.iter().sum());
    });
    std::array::from_fn(|index| totals[index])
}
