//! Tiles of `map(a_i + b_j + sum over k of term(x_ik, y_jk))`.
//!
//! The `y` vectors stand side by side in a [`Panel`], one per lane. Each `x` is a [`Walker`] that
//! is read in place, dense or sparse. [`accumulate`] fills a tile that fits the first-level
//! cache, and [`finish`](crate::finish) applies the map while it is still there.
//!
//! A value does not depend on its place in a tile, nor on which vector was the walker. The terms
//! are added in order from zero, a dense walker's in runs of [`DENSE_RUN`] whose sums are then
//! added in order, and `a_i + b_j` comes last. The kernels' error bounds rely on that.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use crate::slice::{load_strip, splat, store_strip};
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
            dense_group::<S, T, TERM, VECTORS, DENSE_ROWS>(simd, group, &run, panel, first, tile);
        }
        for (single, tile) in rest.as_chunks().0.iter().zip(last_rows.chunks_mut(width)) {
            dense_group::<S, T, TERM, VECTORS, 1>(simd, single, &run, panel, first, tile);
        }
    }
}

/// Adds one `run` of the coordinates to the tile.
#[inline(always)]
fn dense_group<S: Simd, T: Real, const TERM: u8, const VECTORS: usize, const ROWS: usize>(
    simd: S,
    walkers: &[Walker<'_, T>; ROWS],
    run: &Range<usize>,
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
