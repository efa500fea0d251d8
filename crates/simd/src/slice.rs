//! Routines on slices. They take an instruction-set token and inline into a caller's `dispatch!`.

use fearless_simd::prelude::*;

use crate::{Real, Vector};

/// The vector that starts at `values[start]`.
#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[T], start: usize) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &values[start..start + Vector::<T, S>::LEN])
}

/// Writes `vector` from `values[start]` on.
#[inline(always)]
pub fn store<S: Simd, T: Real>(vector: Vector<T, S>, values: &mut [T], start: usize) {
    vector.store_slice(&mut values[start..start + Vector::<T, S>::LEN]);
}

/// A vector of one value.
#[inline(always)]
pub fn splat<S: Simd, T: Real>(simd: S, value: T) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, value)
}

/// The f64 vector made of the values from `values[start]` on.
#[inline(always)]
pub fn load_wide<S: Simd, T: Real>(simd: S, values: &[T], start: usize) -> S::f64s {
    let mut vector = S::f64s::splat(simd, 0.0);
    for (lane, value) in vector.as_mut_slice().iter_mut().zip(&values[start..][..S::f64s::LEN]) {
        *lane = value.wide();
    }
    vector
}

/// The dot product, summed in f64. The slices have one length.
#[inline(always)]
pub fn dot<S: Simd, A: Real, B: Real>(simd: S, left: &[A], right: &[B]) -> f64 {
    let lanes = S::f64s::LEN;
    let right = &right[..left.len()];
    let mut sums = [S::f64s::splat(simd, 0.0); 4];
    let (mut lefts, mut rights) = (left.chunks_exact(4 * lanes), right.chunks_exact(4 * lanes));
    for (left, right) in (&mut lefts).zip(&mut rights) {
        for (index, sum) in sums.iter_mut().enumerate() {
            let start = index * lanes;
            *sum = load_wide(simd, left, start).mul_add(load_wide(simd, right, start), *sum);
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    let mut lefts = lefts.remainder().chunks_exact(lanes);
    let mut rights = rights.remainder().chunks_exact(lanes);
    for (left, right) in (&mut lefts).zip(&mut rights) {
        sum = load_wide(simd, left, 0).mul_add(load_wide(simd, right, 0), sum);
    }
    let mut total = sum.reduce_sum();
    for (left, right) in lefts.remainder().iter().zip(rights.remainder()) {
        total += left.wide() * right.wide();
    }
    total
}

/// Adds `weight * values` to `out`. The slices have one length.
#[inline(always)]
pub fn axpy<S: Simd, T: Real>(simd: S, weight: f64, values: &[T], out: &mut [f64]) {
    let lanes = S::f64s::LEN;
    let mut outs = out[..values.len()].chunks_exact_mut(lanes);
    let mut values = values.chunks_exact(lanes);
    for (out, values) in (&mut outs).zip(&mut values) {
        load_wide(simd, values, 0).mul_add(weight, load(simd, out, 0)).store_slice(out);
    }
    for (out, value) in outs.into_remainder().iter_mut().zip(values.remainder()) {
        *out += weight * value.wide();
    }
}

/// Writes `rows[i][j]` to `out[start(j) + i]`, for every `j` below `columns`.
#[inline(always)]
pub fn transpose<S: Simd, T: Real>(
    simd: S,
    rows: &[&[T]],
    columns: usize,
    out: &mut [T],
    start: impl Fn(usize) -> usize,
) {
    let lanes = Vector::<T, S>::LEN;
    let (whole_rows, whole_columns) = (rows.len() / lanes * lanes, columns / lanes * lanes);
    for column in (0..whole_columns).step_by(lanes) {
        for row in (0..whole_rows).step_by(lanes) {
            let mut square = [splat(simd, T::ZERO); 16];
            for index in 0..lanes {
                square[index] = load(simd, rows[row + index], column);
            }
            // log2(lanes) perfect shuffles of the rows make a transpose.
            for _ in 0..lanes.ilog2() {
                let before = square;
                for index in 0..lanes / 2 {
                    (square[2 * index], square[2 * index + 1]) =
                        before[index].interleave(before[index + lanes / 2]);
                }
            }
            for (index, &vector) in square[..lanes].iter().enumerate() {
                store::<S, T>(vector, out, start(column + index) + row);
            }
        }
    }
    for column in 0..columns {
        let first = if column < whole_columns { whole_rows } else { 0 };
        for (out, row) in out[start(column) + first..].iter_mut().zip(&rows[first..]) {
            *out = row[column];
        }
    }
}

/// Asks for the start of `values` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    // The processor follows a longer run by itself.
    const MOST_LINES: usize = 24;
    #[cfg(target_arch = "x86_64")]
    for line in 0..(size_of_val(values) / 64 + 1).min(MOST_LINES) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        #[allow(unsafe_code)]
        // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever its address.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().cast::<i8>().wrapping_add(64 * line));
        }
    }
    let _ = (values, MOST_LINES);
}
