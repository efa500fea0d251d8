//! Tiles of `map(a_i + b_j + sum over k of term(x_ik, y_jk))`.
//!
//! The `y` vectors stand side by side in a [`Panel`], one per lane. Each `x` is a [`Walker`] that
//! is read in place, dense or sparse. [`accumulate`] fills a tile that fits the first-level
//! cache, and [`finish`] or [`finish_sums`] applies the map while it is still there.
//!
//! A value does not depend on its place in a tile, nor on which vector was the walker. The terms
//! are added in order from zero, a dense walker's in runs of [`DENSE_RUN`] whose sums are then added
//! in order, and `a_i + b_j` comes last. The kernels' error bounds rely on that.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use crate::slice::{load, splat, store};
use crate::{Real, Vector};

/// Dense walkers handled at once: with four vectors each, 24 of the 32 AVX-512 registers.
pub const DENSE_ROWS: usize = 6;
/// Coordinates of dense walkers that are summed by themselves. That much of a panel stays in the
/// first-level cache, and short sums round far less than one long one.
pub const DENSE_RUN: usize = 64;

/// What one coordinate adds. Each is zero when either value is, so zeros can be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// `x y`
    Product,
    /// `|x| + |y| - |x - y|`
    Overlap,
    /// `4 x y / (x + y)`, for values that are not negative.
    Harmonic,
}

impl Term {
    /// The term of two scalars.
    #[inline(always)]
    pub fn of<T: Real>(self, x: T, y: T) -> T {
        let (wide_x, wide_y) = (x.wide(), y.wide());
        match self {
            Self::Product => x * y,
            Self::Overlap => T::round_from(wide_x.abs() + wide_y.abs() - (wide_x - wide_y).abs()),
            Self::Harmonic => T::round_from(4.0 * (wide_x * wide_y) / (wide_x + wide_y + 1e-300)),
        }
    }
}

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

/// Vectors side by side: coordinate `k` of lane `j` is `values[k * offsets.len() + j]`.
#[derive(Clone, Copy, Debug)]
pub struct Panel<'a, T> {
    /// The coordinates.
    pub values: &'a [T],
    /// `b_j` for each lane. The length is a multiple of [`Real::LINE`].
    pub offsets: &'a [T],
}

/// One vector that meets a whole panel.
#[derive(Clone, Copy, Debug)]
pub struct Walker<'a, T> {
    /// Every coordinate of a dense walker, or the listed ones of a sparse walker.
    pub values: &'a [T],
    /// The coordinate of each value of a sparse walker.
    pub slots: &'a [u32],
    /// `a_i`.
    pub offset: T,
}

/// Writes the sums of each walker to one row of `tile`, whose rows are as wide as the panel.
pub fn accumulate<T: Real>(
    level: Level,
    term: Term,
    sparse: bool,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    tile: &mut [T],
) {
    let run = match (term, sparse) {
        (Term::Product, false) => strips::<T, PRODUCT, false>,
        (Term::Product, true) => strips::<T, PRODUCT, true>,
        (Term::Overlap, false) => strips::<T, OVERLAP, false>,
        (Term::Overlap, true) => strips::<T, OVERLAP, true>,
        (Term::Harmonic, false) => strips::<T, HARMONIC, false>,
        (Term::Harmonic, true) => strips::<T, HARMONIC, true>,
    };
    run(level, walkers, panel, tile);
}

const PRODUCT: u8 = 0;
const OVERLAP: u8 = 1;
const HARMONIC: u8 = 2;

#[inline(always)]
fn add_term<S: Simd, T: Real, const TERM: u8>(
    sum: Vector<T, S>,
    x: Vector<T, S>,
    y: Vector<T, S>,
) -> Vector<T, S> {
    match TERM {
        PRODUCT => x.mul_add(y, sum),
        OVERLAP => sum + ((x.abs() + y.abs()) - (x - y).abs()),
        _ => (x * y / (x + y).max(T::TINY)).mul_add(T::from(4u8), sum),
    }
}

/// Covers the panel with strips, each as many vectors wide as the registers allow.
fn strips<T: Real, const TERM: u8, const SPARSE: bool>(
    level: Level,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    tile: &mut [T],
) {
    dispatch!(level, simd => strips_at::<_, T, TERM, SPARSE>(simd, walkers, panel, tile));
}

#[inline(always)]
fn strips_at<S: Simd, T: Real, const TERM: u8, const SPARSE: bool>(
    simd: S,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    tile: &mut [T],
) {
    let lanes = Vector::<T, S>::LEN;
    let many_registers = lanes == T::LINE || cfg!(target_arch = "aarch64");
    let mut first = 0;
    while first < panel.offsets.len() {
        let vectors = (panel.offsets.len() - first) / lanes;
        macro_rules! strip {
            ($routine:ident, $vectors:literal) => {{
                $routine::<S, T, TERM, $vectors>(simd, walkers, panel, first, tile);
                $vectors
            }};
        }
        first += lanes
            * match (SPARSE, vectors) {
                (true, 8..) => strip!(sparse_strip, 8),
                (true, 4..) => strip!(sparse_strip, 4),
                (true, 2..) => strip!(sparse_strip, 2),
                (true, _) => strip!(sparse_strip, 1),
                (false, 4..) if many_registers && TERM == PRODUCT => strip!(dense_strip, 4),
                (false, 2..) => strip!(dense_strip, 2),
                (false, _) => strip!(dense_strip, 1),
            };
    }
}

#[inline(always)]
fn load_strip<S: Simd, T: Real, const VECTORS: usize>(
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

#[inline(always)]
fn store_strip<S: Simd, T: Real>(strip: &[Vector<T, S>], values: &mut [T], first: usize) {
    let values = &mut values[first..first + strip.len() * Vector::<T, S>::LEN];
    for (index, &vector) in strip.iter().enumerate() {
        store::<S, T>(vector, values, index * Vector::<T, S>::LEN);
    }
}

#[inline(always)]
fn add_offsets<S: Simd, T: Real>(sums: &mut [Vector<T, S>], lanes: &[Vector<T, S>], walker: T) {
    for (sum, &lanes) in sums.iter_mut().zip(lanes) {
        *sum += lanes + walker;
    }
}

#[inline(always)]
fn dense_strip<S: Simd, T: Real, const TERM: u8, const VECTORS: usize>(
    simd: S,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    first: usize,
    tile: &mut [T],
) {
    let width = panel.offsets.len();
    let depth = walkers.first().map_or(0, |walker| walker.values.len());
    for start in (0..depth.max(1)).step_by(DENSE_RUN) {
        let run = start..depth.min(start + DENSE_RUN);
        let (groups, rest) = walkers.as_chunks::<DENSE_ROWS>();
        let (tile, last_rows) = tile.split_at_mut(groups.len() * DENSE_ROWS * width);
        for (group, tile) in groups.iter().zip(tile.chunks_mut(DENSE_ROWS * width)) {
            dense_group::<S, T, TERM, VECTORS, DENSE_ROWS>(
                simd,
                group,
                run.clone(),
                panel,
                first,
                tile,
            );
        }
        for (single, tile) in rest.as_chunks().0.iter().zip(last_rows.chunks_mut(width)) {
            dense_group::<S, T, TERM, VECTORS, 1>(simd, single, run.clone(), panel, first, tile);
        }
    }
}

/// Adds one `run` of the coordinates to the tile.
#[inline(always)]
fn dense_group<S: Simd, T: Real, const TERM: u8, const VECTORS: usize, const ROWS: usize>(
    simd: S,
    walkers: &[Walker<'_, T>; ROWS],
    run: Range<usize>,
    panel: Panel<'_, T>,
    first: usize,
    tile: &mut [T],
) {
    let width = panel.offsets.len();
    let length = run.len();
    let mut sums = [[splat(simd, T::ZERO); VECTORS]; ROWS];
    let mut rows = [&walkers[0].values[run.start..][..length]; ROWS];
    for row in 0..ROWS {
        rows[row] = &walkers[row].values[run.start..][..length];
    }
    let values = &panel.values[run.start * width + first..];
    #[expect(clippy::needless_range_loop, reason = "the slot indexes every row and the panel")]
    for slot in 0..length {
        let strip = load_strip::<S, T, VECTORS>(simd, values, slot * width);
        for row in 0..ROWS {
            let value = splat(simd, rows[row][slot]);
            for (sum, &lanes) in sums[row].iter_mut().zip(&strip) {
                *sum = add_term::<S, T, TERM>(*sum, value, lanes);
            }
        }
    }
    if run.start > 0 {
        for (row, sums) in sums.iter_mut().enumerate() {
            let earlier = load_strip::<S, T, VECTORS>(simd, tile, row * width + first);
            for at in 0..VECTORS {
                sums[at] += earlier[at];
            }
        }
    }
    if run.end == walkers[0].values.len() {
        let offsets = load_strip::<S, T, VECTORS>(simd, panel.offsets, first);
        for (sums, walker) in sums.iter_mut().zip(walkers) {
            add_offsets::<S, T>(sums, &offsets, walker.offset);
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        store_strip::<S, T>(sums, tile, row * width + first);
    }
}

#[inline(always)]
fn sparse_strip<S: Simd, T: Real, const TERM: u8, const VECTORS: usize>(
    simd: S,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    first: usize,
    tile: &mut [T],
) {
    let width = panel.offsets.len();
    for (row, walker) in walkers.iter().enumerate() {
        let mut sums = [splat(simd, T::ZERO); VECTORS];
        for (&slot, &value) in walker.slots.iter().zip(walker.values) {
            let start = slot as usize * width + first;
            let strip = load_strip::<S, T, VECTORS>(simd, panel.values, start);
            for (sum, &lanes) in sums.iter_mut().zip(&strip) {
                *sum = add_term::<S, T, TERM>(*sum, splat(simd, value), lanes);
            }
        }
        let offsets = load_strip::<S, T, VECTORS>(simd, panel.offsets, first);
        add_offsets::<S, T>(&mut sums, &offsets, walker.offset);
        store_strip::<S, T>(&sums, tile, row * width + first);
    }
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
pub fn finish<T: Real>(level: Level, map: Map, tile: &mut [T]) {
    if map != Map::Power(1) {
        specialised!(level, simd, map => finish_at(simd, map, tile));
    }
}

#[inline(always)]
fn finish_at<S: Simd, T: Real>(simd: S, map: Map, tile: &mut [T]) {
    let mut runs = tile.chunks_exact_mut(8 * Vector::<T, S>::LEN);
    for run in &mut runs {
        store_strip::<S, T>(
            &mapped::<S, T, 8>(simd, map, load_strip::<S, T, 8>(simd, run, 0)),
            run,
            0,
        );
    }
    for run in runs.into_remainder().chunks_exact_mut(Vector::<T, S>::LEN) {
        store_strip::<S, T>(&mapped::<S, T, 1>(simd, map, [load(simd, run, 0)]), run, 0);
    }
}

/// The roundings in the tile's own type that a term meets in [`finish_sums`].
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
            let carry = if T::EPSILON == f64::EPSILON { add_lanes(*carries) } else { 0.0 };
            visit(at, add_lanes(*values) + carry, load::<_, T>(simd, errors, 0).reduce_sum().wide());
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
pub fn finish_sums<T: Real>(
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
        if T::EPSILON == f64::EPSILON {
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
