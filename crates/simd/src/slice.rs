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

/// The vectors that follow one another from `values[first]` on.
#[inline(always)]
pub(crate) fn load_strip<S: Simd, T: Real, const VECTORS: usize>(
    simd: S,
    values: &[T],
    first: usize,
) -> [Vector<T, S>; VECTORS] {
    let values = &values[first..first + VECTORS * Vector::<T, S>::LEN];
    let mut strip = [splat(simd, T::ZERO); VECTORS];
    for (index, vector) in strip.iter_mut().enumerate() {
        *vector = load(simd, values, index * Vector::<T, S>::LEN);
    }
    strip
}

/// Writes `strip` from `values[first]` on.
#[inline(always)]
pub(crate) fn store_strip<S: Simd, T: Real>(
    strip: &[Vector<T, S>],
    values: &mut [T],
    first: usize,
) {
    let values = &mut values[first..first + strip.len() * Vector::<T, S>::LEN];
    for (index, &vector) in strip.iter().enumerate() {
        store::<S, T>(vector, values, index * Vector::<T, S>::LEN);
    }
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

/// Does an [`axpy`] for each of `rows` in turn, with one pass over `out`.
#[inline(always)]
pub fn axpy_rows<S: Simd, T: Real>(simd: S, weights: &[f64], rows: &[&[T]], out: &mut [f64]) {
    const VECTORS: usize = 8;
    let lanes = S::f64s::LEN;
    let whole = out.len() / (VECTORS * lanes) * (VECTORS * lanes);
    for first in (0..whole).step_by(VECTORS * lanes) {
        let out = &mut out[first..][..VECTORS * lanes];
        let mut sums = load_strip::<S, f64, VECTORS>(simd, out, 0);
        for (row, &weight) in rows.iter().zip(weights) {
            let values = &row[first..][..VECTORS * lanes];
            for (at, sum) in sums.iter_mut().enumerate() {
                *sum = load_wide(simd, values, at * lanes).mul_add(weight, *sum);
            }
        }
        store_strip::<S, f64>(&sums, out, 0);
    }
    for (row, &weight) in rows.iter().zip(weights) {
        axpy(simd, weight, &row[whole..], &mut out[whole..]);
    }
}

/// Adds `weights[k] * scale * values` to `out` from `rows[k] * stride` on, for each `k`. The
/// length of `values` is a multiple of [`Real::LINE`].
#[inline(always)]
pub fn axpy_each<S: Simd, T: Real>(
    simd: S,
    weights: &[f64],
    rows: &[u32],
    scale: f64,
    values: &[T],
    out: &mut [f64],
    stride: usize,
) {
    #[inline(always)]
    fn strip<S: Simd, T: Real, const VECTORS: usize>(
        simd: S,
        weights: &[f64],
        rows: &[u32],
        scale: f64,
        values: &[T],
        out: &mut [f64],
        stride: usize,
    ) -> usize {
        let lanes = S::f64s::LEN;
        let mut wide = [splat(simd, 0.0); VECTORS];
        for (at, wide) in wide.iter_mut().enumerate() {
            *wide = load_wide(simd, values, at * lanes) * scale;
        }
        for (&weight, &row) in weights.iter().zip(rows) {
            let out = &mut out[row as usize * stride..][..VECTORS * lanes];
            for (at, wide) in wide.iter().enumerate() {
                store::<S, f64>(wide.mul_add(weight, load(simd, out, at * lanes)), out, at * lanes);
            }
        }
        VECTORS * lanes
    }
    let mut first = 0;
    while first < values.len() {
        let values = &values[first..];
        let out = &mut out[first..];
        first += match values.len() / S::f64s::LEN {
            8.. => strip::<S, T, 8>(simd, weights, rows, scale, values, out, stride),
            4.. => strip::<S, T, 4>(simd, weights, rows, scale, values, out, stride),
            _ => strip::<S, T, 1>(simd, weights, rows, scale, values, out, stride),
        };
    }
}

/// Calls `visit` with each place where two slices of one length differ.
#[inline(always)]
pub fn differences<S: Simd, T: Real>(
    simd: S,
    left: &[T],
    right: &[f64],
    mut visit: impl FnMut(usize),
) {
    let lanes = S::f64s::LEN;
    for (first, (left, right)) in (0..).step_by(64).zip(left.chunks(64).zip(right.chunks(64))) {
        let whole = left.len() / lanes * lanes;
        let mut differing = 0;
        for at in (0..whole).step_by(lanes) {
            differing |=
                (!load_wide(simd, left, at).simd_eq(load(simd, right, at))).to_bitmask() << at;
        }
        (whole..left.len())
            .for_each(|at| differing |= u64::from(left[at].wide() != right[at]) << at);
        while differing != 0 {
            visit(first + differing.trailing_zeros() as usize);
            differing &= differing - 1;
        }
    }
}

/// Adds `|values[i]| * (constant + slope * factors[i])` to each `out[i]`.
#[inline(always)]
pub fn add_magnitudes<S: Simd, T: Real>(
    simd: S,
    constant: T,
    slope: T,
    values: &[T],
    factors: &[T],
    out: &mut [T],
) {
    let lanes = Vector::<T, S>::LEN;
    let constants = splat(simd, constant);
    let mut outs = out[..values.len()].chunks_exact_mut(lanes);
    let mut pairs = values.chunks_exact(lanes).zip(factors.chunks_exact(lanes));
    for (out, (values, factors)) in (&mut outs).zip(&mut pairs) {
        let weights = load(simd, factors, 0).mul_add(slope, constants);
        load(simd, values, 0).abs().mul_add(weights, load(simd, out, 0)).store_slice(out);
    }
    for at in values.len() / lanes * lanes..values.len() {
        out[at] += T::round_from(values[at].wide().abs()) * (constant + slope * factors[at]);
    }
}

/// Does an [`add_magnitudes`] for each of `rows` in turn, with one pass over `out`.
#[inline(always)]
pub fn add_row_magnitudes<S: Simd, T: Real>(
    simd: S,
    constants: &[T],
    slopes: &[T],
    rows: &[&[T]],
    factors: &[T],
    out: &mut [T],
) {
    const VECTORS: usize = 4;
    let lanes = Vector::<T, S>::LEN;
    let whole = out.len() / (VECTORS * lanes) * (VECTORS * lanes);
    let terms = || rows.iter().zip(constants.iter().zip(slopes));
    for first in (0..whole).step_by(VECTORS * lanes) {
        let out = &mut out[first..][..VECTORS * lanes];
        let factors = &factors[first..][..VECTORS * lanes];
        let mut sums = load_strip::<S, T, VECTORS>(simd, out, 0);
        for (row, (&constant, &slope)) in terms() {
            let values = &row[first..][..VECTORS * lanes];
            for (at, sum) in sums.iter_mut().enumerate() {
                let weights = load(simd, factors, at * lanes).mul_add(slope, splat(simd, constant));
                *sum = load(simd, values, at * lanes).abs().mul_add(weights, *sum);
            }
        }
        store_strip::<S, T>(&sums, out, 0);
    }
    for (row, (&constant, &slope)) in terms() {
        add_magnitudes(simd, constant, slope, &row[whole..], &factors[whole..], &mut out[whole..]);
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
    let whole_rows = rows.len() / lanes * lanes;
    let whole_columns = columns / lanes * lanes;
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
