//! What becomes of a [tile](crate::tile): its map is applied, in place or on the way to row sums.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::slice::{load, load_strip, splat, store, store_strip};
use crate::{Real, Vector};

/// The function applied to each sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    /// 2 to the power of the sum.
    Exp2,
    /// The sum to this power.
    Power(u32),
    /// The hyperbolic tangent.
    Tanh,
}

#[inline(always)]
fn mapped<S: Simd, T: Real, const N: usize>(
    simd: S,
    map: Map,
    mut sums: [Vector<T, S>; N],
) -> [Vector<T, S>; N] {
    let one = splat(simd, T::from(1u8));
    match map {
        Map::Exp2 => T::exp2::<S, N>(sums),
        Map::Power(degree) => {
            let mut powers = [one; N];
            let mut rest = degree;
            while rest > 0 {
                for at in 0..N {
                    powers[at] = if rest & 1 == 1 { powers[at] * sums[at] } else { powers[at] };
                    sums[at] *= sums[at];
                }
                rest >>= 1;
            }
            powers
        }
        Map::Tanh => {
            let mut exponents = sums;
            for exponent in &mut exponents {
                *exponent = exponent.abs() * T::round_from(-2.0 * std::f64::consts::LOG2_E);
            }
            for (sum, decay) in sums.iter_mut().zip(T::exp2::<S, N>(exponents)) {
                *sum = ((one - decay) / (one + decay)).copysign(*sum);
            }
            sums
        }
    }
}

/// Runs `$body` with `$map` known at compile time in the common cases.
macro_rules! specialised {
    ($level:expr, $simd:ident, $map:ident => $body:expr) => {
        match $map {
            Map::Exp2 => dispatch!($level, $simd => { let $map = Map::Exp2; $body }),
            Map::Power(3) => dispatch!($level, $simd => { let $map = Map::Power(3); $body }),
            _ => dispatch!($level, $simd => $body),
        }
    };
}

/// Applies `map` to a tile in place.
pub fn in_place<T: Real>(level: Level, map: Map, tile: &mut [T]) {
    if map != Map::Power(1) {
        specialised!(level, simd, map => in_place_at(simd, map, tile));
    }
}

#[inline(always)]
fn in_place_at<S: Simd, T: Real>(simd: S, map: Map, tile: &mut [T]) {
    let mut runs = tile.chunks_exact_mut(8 * Vector::<T, S>::LEN);
    for run in &mut runs {
        let sums = load_strip::<S, T, 8>(simd, run, 0);
        store_strip::<S, T>(&mapped::<S, T, 8>(simd, map, sums), run, 0);
    }
    for run in runs.into_remainder().chunks_exact_mut(Vector::<T, S>::LEN) {
        store_strip::<S, T>(&mapped::<S, T, 1>(simd, map, [load(simd, run, 0)]), run, 0);
    }
}

/// The roundings in the tile's own type that a term meets in [`add_sums`].
pub const SUM_ROUNDINGS: f64 = 3.0;
/// The roundings in f64 that it meets after those, up to [`totals`].
pub const TOTAL_ROUNDINGS: f64 = 4.0;

/// One walker's partial sums, with a place for each lane of the widest vector.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Sums<T> {
    values: [f64; 8],
    /// What rounding has dropped from `values`. Only f64 tiles are exact enough to need it.
    carries: [f64; 8],
    errors: [T; 16],
}

/// Calls `visit` with the place of each of `sums`, its total, and the total that [`ErrorWeights`]
/// asked for.
pub fn totals<T: Real>(level: Level, sums: &[Sums<T>], mut visit: impl FnMut(usize, f64, f64)) {
    dispatch!(level, simd => {
        for (at, Sums { values, carries, errors }) in sums.iter().enumerate() {
            let carry = if T::IS_DOUBLE { add_lanes(*carries) } else { 0.0 };
            let error = load::<_, T>(simd, errors, 0).reduce_sum();
            visit(at, add_lanes(*values) + carry, error.wide());
        }
    });
}

#[inline(always)]
fn add_lanes([a, b, c, d, e, f, g, h]: [f64; 8]) -> f64 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// The weights of a second sum, over the errors of the values. For walker `i` and lane `j`:
///
/// - [`Map::Exp2`] adds the value times `constants[j] + slopes[j] * walkers[i]`.
/// - [`Map::Tanh`] takes its argument to be off by `constants[j] * walkers[i]`, and adds that times
///   `slopes[j]` times a bound on the slope of tanh within that distance.
#[derive(Clone, Copy, Debug)]
pub struct ErrorWeights<'a, T> {
    /// One for each lane.
    pub constants: &'a [T],
    /// One for each lane.
    pub slopes: &'a [T],
    /// One for each walker.
    pub walkers: &'a [T],
}

/// Adds the sum over `j` of `weights[j] * map(tile[i][j])` to `sums[i]`.
///
/// [`Map::Power`] has no use for `errors`.
pub fn add_sums<T: Real>(
    level: Level,
    map: Map,
    tile: &[T],
    weights: &[T],
    errors: Option<ErrorWeights<'_, T>>,
    sums: &mut [Sums<T>],
) {
    match (map, errors) {
        (Map::Exp2, Some(errors)) => {
            dispatch!(level, simd => sum_rows(simd, Map::Exp2, tile, weights, Some(errors), sums))
        }
        (Map::Tanh, Some(errors)) => {
            dispatch!(level, simd => sum_rows(simd, Map::Tanh, tile, weights, Some(errors), sums))
        }
        _ => specialised!(level, simd, map => sum_rows(simd, map, tile, weights, None, sums)),
    }
}

#[inline(always)]
fn sum_rows<S: Simd, T: Real>(
    simd: S,
    map: Map,
    tile: &[T],
    weights: &[T],
    errors: Option<ErrorWeights<'_, T>>,
    sums: &mut [Sums<T>],
) {
    let lanes = Vector::<T, S>::LEN;
    let width = weights.len();
    let mut first = 0;
    while first < width {
        let tile = &tile[first..];
        first += lanes
            * match (width - first) / lanes {
                4.. => sum_strip::<S, T, 4>(simd, map, tile, weights, errors, first, sums),
                2.. => sum_strip::<S, T, 2>(simd, map, tile, weights, errors, first, sums),
                _ => sum_strip::<S, T, 1>(simd, map, tile, weights, errors, first, sums),
            };
    }
}

/// Sums `VECTORS` vectors of each row, from lane `first` on, and returns that number.
#[inline(always)]
fn sum_strip<S: Simd, T: Real, const VECTORS: usize>(
    simd: S,
    map: Map,
    tile: &[T],
    weights: &[T],
    errors: Option<ErrorWeights<'_, T>>,
    first: usize,
    sums: &mut [Sums<T>],
) -> usize {
    let width = weights.len();
    let weights = load_strip::<S, T, VECTORS>(simd, weights, first);
    let (mut constants, mut slopes) = (weights, weights);
    if let Some(errors) = errors {
        constants = load_strip::<S, T, VECTORS>(simd, errors.constants, first);
        slopes = load_strip::<S, T, VECTORS>(simd, errors.slopes, first);
    }
    for (row, sums) in sums.iter_mut().enumerate() {
        let arguments = load_strip::<S, T, VECTORS>(simd, tile, row * width);
        let values = mapped::<S, T, VECTORS>(simd, map, arguments);
        // Adding in pairs, and widening after four, keeps the roundings to `SUM_ROUNDINGS`.
        let mut sum = values[0] * weights[0];
        if VECTORS >= 2 {
            sum = values[1].mul_add(weights[1], sum);
        }
        if VECTORS == 4 {
            sum += values[3].mul_add(weights[3], values[2] * weights[2]);
        }
        let before = load(simd, &sums.values, 0);
        let term = T::fold_wide::<S>(sum);
        let after = before + term;
        store::<S, f64>(after, &mut sums.values, 0);
        if T::IS_DOUBLE {
            // Knuth's two-sum.
            let taken = after - before;
            let dropped = (before - (after - taken)) + (term - taken);
            store::<S, f64>(load(simd, &sums.carries, 0) + dropped, &mut sums.carries, 0);
        }
        if let Some(errors) = errors {
            let walker = splat(simd, errors.walkers[row]);
            let mut error = load(simd, &sums.errors, 0);
            for index in 0..VECTORS {
                error = if map == Map::Tanh {
                    // The slope at t is at most 1 / (1 + t^2).
                    let doubt = constants[index] * walker;
                    let nearest = (arguments[index].abs() - doubt).max(T::ZERO);
                    slopes[index].mul_add(doubt / nearest.mul_add(nearest, T::from(1u8)), error)
                } else {
                    values[index].mul_add(slopes[index].mul_add(walker, constants[index]), error)
                };
            }
            store::<S, T>(error, &mut sums.errors, 0);
        }
    }
    VECTORS
}
