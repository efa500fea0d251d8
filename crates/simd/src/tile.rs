//! Tiles of `map(a_i + b_j + sum over k of term(x_ik, y_jk))`.
//!
//! The `y` vectors stand side by side in a [`Panel`], one per lane. Each `x` is a [`Walker`] that
//! is read in place, dense or sparse. [`accumulate`] fills a tile that fits the first-level
//! cache, and [`finish`] or [`finish_sums`] applies the map while it is still there.
//!
//! A value does not depend on its place in a tile, nor on which vector was the walker.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::slice::{load, splat, store};
use crate::{Real, Vector};

/// Dense walkers handled at once: with four vectors each, 24 of the 32 AVX-512 registers.
pub const DENSE_ROWS: usize = 6;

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
fn dense_strip<S: Simd, T: Real, const TERM: u8, const VECTORS: usize>(
    simd: S,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    first: usize,
    tile: &mut [T],
) {
    let width = panel.offsets.len();
    let mut groups = walkers.chunks_exact(DENSE_ROWS);
    let mut row = 0;
    for group in &mut groups {
        let tile = &mut tile[row * width..];
        dense_group::<S, T, TERM, VECTORS, DENSE_ROWS>(simd, group, panel, first, tile);
        row += DENSE_ROWS;
    }
    for single in groups.remainder().chunks(1) {
        dense_group::<S, T, TERM, VECTORS, 1>(simd, single, panel, first, &mut tile[row * width..]);
        row += 1;
    }
}

#[inline(always)]
fn dense_group<S: Simd, T: Real, const TERM: u8, const VECTORS: usize, const ROWS: usize>(
    simd: S,
    walkers: &[Walker<'_, T>],
    panel: Panel<'_, T>,
    first: usize,
    tile: &mut [T],
) {
    let (width, depth) = (panel.offsets.len(), walkers[0].values.len());
    let mut sums = [load_strip::<S, T, VECTORS>(simd, panel.offsets, first); ROWS];
    let mut rows = [&walkers[0].values[..depth]; ROWS];
    for row in 0..ROWS {
        rows[row] = &walkers[row].values[..depth];
        for sum in &mut sums[row] {
            *sum += walkers[row].offset;
        }
    }
    #[expect(clippy::needless_range_loop, reason = "the slot indexes every row and the panel")]
    for slot in 0..depth {
        let strip = load_strip::<S, T, VECTORS>(simd, panel.values, slot * width + first);
        for row in 0..ROWS {
            let value = splat(simd, rows[row][slot]);
            for (sum, &lanes) in sums[row].iter_mut().zip(&strip) {
                *sum = add_term::<S, T, TERM>(*sum, value, lanes);
            }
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
        let mut sums = load_strip::<S, T, VECTORS>(simd, panel.offsets, first);
        for sum in &mut sums {
            *sum += walker.offset;
        }
        for (&slot, &value) in walker.slots.iter().zip(walker.values) {
            let start = slot as usize * width + first;
            let strip = load_strip::<S, T, VECTORS>(simd, panel.values, start);
            for (sum, &lanes) in sums.iter_mut().zip(&strip) {
                *sum = add_term::<S, T, TERM>(*sum, splat(simd, value), lanes);
            }
        }
        store_strip::<S, T>(&sums, tile, row * width + first);
    }
}

#[inline(always)]
fn mapped<S: Simd, T: Real>(simd: S, map: Map, sums: Vector<T, S>) -> Vector<T, S> {
    let one = splat(simd, T::from(1u8));
    match map {
        Map::Exp2 => T::exp2::<S>(sums),
        Map::Power(degree) => {
            let (mut power, mut square, mut rest) = (one, sums, degree);
            while rest > 1 {
                if rest & 1 == 1 {
                    power *= square;
                }
                square *= square;
                rest >>= 1;
            }
            if degree == 0 { one } else { power * square }
        }
        Map::Tanh => {
            let decay = T::exp2::<S>(sums.abs() * T::round_from(-2.0 * std::f64::consts::LOG2_E));
            ((one - decay) / (one + decay)).copysign(sums)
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
    for sums in tile.chunks_exact_mut(Vector::<T, S>::LEN) {
        mapped::<S, T>(simd, map, load(simd, sums, 0)).store_slice(sums);
    }
}

/// Partial sums in f64, one for each lane of the widest vector. Add them up to get the total.
pub type Sums = [f64; 8];

/// Adds the sum over `j` of `weights[j] * map(tile[i][j])` to `sums[i]`.
pub fn finish_sums<T: Real>(level: Level, map: Map, tile: &[T], weights: &[T], sums: &mut [Sums]) {
    specialised!(level, simd, map => finish_sums_at(simd, map, tile, weights, sums));
}

#[inline(always)]
fn finish_sums_at<S: Simd, T: Real>(
    simd: S,
    map: Map,
    tile: &[T],
    weights: &[T],
    sums: &mut [Sums],
) {
    let lanes = Vector::<T, S>::LEN;
    for (row, sums) in sums.iter_mut().enumerate() {
        let row = &tile[row * weights.len()..][..weights.len()];
        // A lane adds a handful of terms before it is widened, which costs no more accuracy
        // than their own rounding.
        let mut sum = splat(simd, T::ZERO);
        let (mut rows, mut fours) = (row.chunks_exact(4 * lanes), weights.chunks_exact(4 * lanes));
        for (row, weights) in (&mut rows).zip(&mut fours) {
            for start in [0, lanes, 2 * lanes, 3 * lanes] {
                let values = mapped::<S, T>(simd, map, load(simd, row, start));
                sum = values.mul_add(load(simd, weights, start), sum);
            }
        }
        let rest = rows.remainder().chunks_exact(lanes).zip(fours.remainder().chunks_exact(lanes));
        for (row, weights) in rest {
            let values = mapped::<S, T>(simd, map, load(simd, row, 0));
            sum = values.mul_add(load(simd, weights, 0), sum);
        }
        store::<S, f64>(load(simd, sums, 0) + T::fold_wide::<S>(sum), sums, 0);
    }
}
