//! A set of rows packed side by side, and the sweep of other rows across it.

use widemargin_core::parallel;
use widemargin_simd::tile::{self, Panel, Sums, Walker};
use widemargin_simd::{Buffer, Real, dispatch, slice};

use crate::points::Point;
use crate::postings::Postings;
use crate::space::Space;

/// Walkers that meet each panel in turn. More reuse a panel better; fewer stay in cache themselves.
pub(crate) const CHUNK: usize = 96;
/// Walkers in one tile, which shares the first-level cache with the panel.
const TILE_ROWS: usize = 2 * tile::DENSE_ROWS;
/// A set of lanes aims at this size, half of a second-level cache.
const SET_BYTES: usize = 1 << 19;
/// Kernel values below 2 to this power do not matter.
const NEGLIGIBLE_EXPONENT: f64 = -70.0;

/// The lanes of one panel: four cache lines for dense walkers, eight for sparse ones.
pub(crate) fn panel_width<T: Real>(space: &Space) -> usize {
    T::LINE * if space.is_sparse() { 8 } else { 4 }
}

/// How many rows to pack into one [`Lanes`].
pub(crate) fn set_size<T: Real>(space: &Space) -> usize {
    let fitting = SET_BYTES / (size_of::<T>() * space.depth().max(1));
    let size = if space.has_rare() { 1024 } else { fitting.clamp(256, 2048) };
    size.next_multiple_of(panel_width::<T>(space))
}

/// Reusable memory for sweeps.
#[derive(Debug, Default)]
pub(crate) struct Scratch<T: Real> {
    tile: Buffer<T>,
    rare: Buffer<T>,
}

impl<T: Real> Scratch<T> {
    /// Makes room for sweeps of one row.
    pub fn reserve_row(&mut self, space: &Space) {
        self.tile.scratch(panel_width::<T>(space));
        self.rare.scratch(set_size::<T>(space));
    }
}

/// Walkers from `row` on, against `width` lanes from `lane` on.
pub(crate) struct Tile<'a, T> {
    pub row: usize,
    pub lane: usize,
    pub width: usize,
    pub sums: &'a mut [T],
}

/// Rows packed side by side.
#[derive(Debug)]
pub struct Lanes<T: Real> {
    count: usize,
    panels: Buffer<T>,
    /// One for each lane, padded with zeros to whole cache lines.
    offsets: Vec<T>,
    postings: Option<Postings<T>>,
    /// Each lane's entries, kept only where the offsets cancel too much.
    entries: Vec<Vec<(u64, f64)>>,
}

impl<T: Real> Lanes<T> {
    /// Packs `points`, of which the largest has size `size`.
    pub(crate) fn new(space: &Space, points: &[Point<'_, T>], size: f64) -> Self {
        Self::packed(
            space,
            points,
            size,
            space.depth() * points.len() > 1 << 16 && !space.is_sparse(),
        )
    }

    /// The same, with a choice of whether to use threads.
    pub(crate) fn packed(
        space: &Space,
        points: &[Point<'_, T>],
        size: f64,
        threaded: bool,
    ) -> Self {
        let (depth, width) = (space.depth(), panel_width::<T>(space));
        let mut offsets: Vec<T> = points.iter().map(|point| point.walker.offset).collect();
        offsets.resize(points.len().next_multiple_of(T::LINE), T::ZERO);
        let mut panels = Buffer::zeroed(offsets.len() * depth);
        let parts = points.chunks(width).zip(panels.chunks_mut((width * depth).max(1)));
        let pack = |(points, panel): (&[Point<'_, T>], &mut [T])| pack(space, points, panel);
        if threaded {
            parallel::map(parts, pack);
        } else {
            parts.for_each(pack);
        }
        let kept = if space.formula.cancels(size) { points } else { &[] };
        Self {
            count: points.len(),
            panels,
            offsets,
            postings: space.has_rare().then(|| Postings::new(points)),
            entries: kept.iter().map(|point| point.entries().collect()).collect(),
        }
    }

    /// `weights` in the lanes' type, padded as they are.
    pub(crate) fn pad(&self, weights: &[f64]) -> Vec<T> {
        let mut padded: Vec<T> = weights.iter().map(|&weight| T::round_from(weight)).collect();
        padded.resize(self.offsets.len(), T::ZERO);
        padded
    }

    /// Passes `sink` every tile of `points`, at most [`CHUNK`] of them, against the lanes.
    fn sweep(
        &self,
        space: &Space,
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        sink: &mut dyn FnMut(Tile<'_, T>),
    ) {
        let (depth, lanes, widest) = (space.depth(), self.offsets.len(), panel_width::<T>(space));
        let rare = self.postings.as_ref().map(|postings| {
            let rare = scratch.rare.scratch(points.len() * lanes);
            for (point, sums) in points.iter().zip(rare.chunks_mut(lanes.max(1))) {
                sums.fill(T::ZERO);
                postings.accumulate(space.formula.term, point, sums);
            }
            &*rare
        });
        let tile = scratch.tile.scratch(points.len().min(TILE_ROWS) * widest);
        let mut walkers = [Walker { values: &[], slots: &[], offset: T::ZERO }; TILE_ROWS];
        let panels = &self.panels[..];
        for (lane, offsets) in (0..).step_by(widest).zip(self.offsets.chunks(widest)) {
            let width = offsets.len();
            let panel = Panel { values: &panels[lane * depth..][..width * depth], offsets };
            for (row, group) in (0..).step_by(TILE_ROWS).zip(points.chunks(TILE_ROWS)) {
                walkers.iter_mut().zip(group).for_each(|(walker, point)| *walker = point.walker);
                let (walkers, sums) = (&walkers[..group.len()], &mut tile[..group.len() * width]);
                tile::accumulate(
                    space.level,
                    space.formula.term,
                    space.is_sparse(),
                    walkers,
                    panel,
                    sums,
                );
                if let Some(rare) = rare {
                    for (index, sums) in sums.chunks_mut(width).enumerate() {
                        let rare = &rare[(row + index) * lanes + lane..][..width];
                        sums.iter_mut().zip(rare).for_each(|(sum, &rare)| *sum += rare);
                    }
                }
                if !self.entries.is_empty() {
                    self.repair(space, group, lane, sums.chunks_mut(width));
                }
                sink(Tile { row, lane, width, sums });
            }
        }
    }

    /// Recomputes from differences each exponent that cancellation may have spoiled.
    fn repair<'a>(
        &self,
        space: &Space,
        points: &[Point<'_, T>],
        lane: usize,
        rows: impl Iterator<Item = &'a mut [T]>,
    ) {
        for (point, sums) in points.iter().zip(rows) {
            let used = (self.count - lane).min(sums.len());
            sums[used..].fill(T::ZERO);
            let lanes = self.entries[lane..].iter().zip(&self.offsets[lane..]);
            for (sum, (entries, offset)) in sums.iter_mut().zip(lanes) {
                let size = -(point.walker.offset.wide() + offset.wide());
                let negligible = sum.wide() + 64.0 * T::EPSILON * size < NEGLIGIBLE_EXPONENT;
                if space.formula.cancels(size) && !negligible {
                    *sum = T::round_from(point.direct_exponent(space.formula.term, entries));
                }
            }
        }
    }

    /// Passes `sink` every tile of kernel values of `points` against the lanes, padding included.
    pub(crate) fn tiles(
        &self,
        space: &Space,
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        mut sink: impl FnMut(Tile<'_, T>),
    ) {
        for (first, chunk) in (0..).step_by(CHUNK).zip(points.chunks(CHUNK)) {
            self.sweep(space, chunk, scratch, &mut |tile| {
                tile::finish(space.level, space.formula.map, tile.sums);
                sink(Tile { row: first + tile.row, ..tile });
            });
        }
    }

    /// Calls `visit(point, first lane, values)` until it has seen every kernel value.
    pub(crate) fn values(
        &self,
        space: &Space,
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        mut visit: impl FnMut(usize, usize, &[T]),
    ) {
        self.tiles(space, points, scratch, |tile| {
            let used = tile.width.min(self.count - tile.lane);
            for (index, values) in tile.sums.chunks(tile.width).enumerate() {
                visit(tile.row + index, tile.lane, &values[..used]);
            }
        });
    }

    /// Adds to `out[i]` the sum over lanes of `weight * K(lane, points[i])`.
    pub(crate) fn apply(
        &self,
        space: &Space,
        weights: &[T],
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        out: &mut [f64],
    ) {
        let mut run = |points: &[Point<'_, T>], sums: &mut [Sums], out: &mut [f64]| {
            self.sweep(space, points, scratch, &mut |tile| {
                let sums = &mut sums[tile.row..][..tile.sums.len() / tile.width];
                let weights = &weights[tile.lane..][..tile.width];
                tile::finish_sums(space.level, space.formula.map, tile.sums, weights, sums);
            });
            for (out, [a, b, c, d, e, f, g, h]) in out.iter_mut().zip(sums) {
                *out += ((*a + *e) + (*c + *g)) + ((*b + *f) + (*d + *h));
            }
        };
        if points.len() == 1 {
            return run(points, &mut [Sums::default()], out);
        }
        for (points, out) in points.chunks(CHUNK).zip(out.chunks_mut(CHUNK)) {
            run(points, &mut [Sums::default(); CHUNK], out);
        }
    }
}

fn pack<T: Real>(space: &Space, points: &[Point<'_, T>], panel: &mut [T]) {
    let width = points.len().next_multiple_of(T::LINE);
    if space.is_sparse() {
        for (lane, Point { walker, .. }) in points.iter().enumerate() {
            for (&slot, &value) in walker.slots.iter().zip(walker.values) {
                panel[slot as usize * width + lane] = value;
            }
        }
    } else {
        let rows: Vec<&[T]> = points.iter().map(|point| point.walker.values).collect();
        let depth = space.depth();
        dispatch!(space.level, simd => slice::transpose(simd, &rows, depth, panel, |slot| slot * width));
    }
}
