//! A set of rows packed side by side, and the sweep of other rows across it.

use std::ops::Range;

use widemargin_core::{Totals, parallel};
use widemargin_simd::finish::{self, ErrorWeights, Sums};
use widemargin_simd::tile::{self, Panel, Walker};
use widemargin_simd::{Buffer, Real, dispatch, slice};

use crate::points::Point;
use crate::postings::Postings;
use crate::rounding::{Masses, NEGLIGIBLE_EXPONENT};
use crate::space::Space;

/// Walkers that meet each panel in turn. More reuse a panel better; fewer stay in cache themselves.
pub(crate) const CHUNK: usize = 96;
/// Walkers in one tile, which shares the first-level cache with the panel.
const TILE_ROWS: usize = 8 * tile::DENSE_ROWS;
/// From this many sparse walkers on, most of a wide panel is read, and fetching it in order is
/// faster than waiting for each line.
const PREFETCH_WALKERS: usize = 16;
/// A set of lanes aims at this size, half of a second-level cache.
const SET_BYTES: usize = 1 << 19;
/// Fewer lanes than this do not repay reading a walker, and more save nothing further.
const LEAST_SET: usize = 256;
const MOST_SET: usize = 2048;
/// An inverted index shares its lookups among this many lanes.
const INDEXED_SET: usize = 1024;
/// A set of more values than this is packed on several threads.
const THREADED_VALUES: usize = 1 << 16;

/// A task aims at this many cycles: enough to pay for being handed to a thread.
const TASK_CYCLES: f64 = 1.5e5;
/// What a walker costs before it meets any lane.
const WALKER_CYCLES: f64 = 20.0;

/// How many walkers make one task against `lanes` lanes.
pub(crate) fn task_rows(space: &Space, lanes: usize) -> usize {
    let cycles = space.cycles * lanes as f64 + WALKER_CYCLES;
    ((TASK_CYCLES / cycles) as usize).max(1).next_multiple_of(CHUNK)
}

/// The lanes of one panel: four cache lines for dense walkers, eight for sparse ones.
pub(crate) fn panel_width<T: Real>(space: &Space) -> usize {
    T::LINE * if space.is_sparse() { 8 } else { 4 }
}

/// How many rows to pack into one [`Lanes`].
pub(crate) fn set_size<T: Real>(space: &Space) -> usize {
    let fitting = SET_BYTES / (size_of::<T>() * space.depth().max(1));
    let size = if space.has_rare() { INDEXED_SET } else { fitting.clamp(LEAST_SET, MOST_SET) };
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
    /// The lanes that have their [`Point::original`], in order.
    far: Vec<(usize, Vec<(u32, f64)>)>,
}

impl<T: Real> Lanes<T> {
    /// Packs `points`, on several threads if that pays and `may_thread` allows it.
    pub(crate) fn new(space: &Space, points: &[Point<'_, T>], may_thread: bool) -> Self {
        let depth = space.depth();
        let width = panel_width::<T>(space);
        let mut offsets: Vec<T> = points.iter().map(|point| point.walker.offset).collect();
        offsets.resize(points.len().next_multiple_of(T::LINE), T::ZERO);
        let mut panels = Buffer::zeroed(offsets.len() * depth);
        let parts = points.chunks(width).zip(panels.chunks_mut((width * depth).max(1)));
        let pack = |(points, panel): (&[Point<'_, T>], &mut [T])| pack(space, points, panel);
        if may_thread && depth * points.len() > THREADED_VALUES && !space.is_sparse() {
            parallel::map(parts, pack);
        } else {
            parts.for_each(pack);
        }
        let far = |(lane, point): (usize, &Point<'_, T>)| Some((lane, point.original()?.to_vec()));
        Self {
            count: points.len(),
            panels,
            offsets,
            postings: space.has_rare().then(|| Postings::new(points)),
            far: points.iter().enumerate().filter_map(far).collect(),
        }
    }

    /// Passes `sink` every tile of `points`, at most [`CHUNK`] of them, against the lanes.
    fn sweep(
        &self,
        space: &Space,
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        sink: &mut dyn FnMut(Tile<'_, T>),
    ) {
        let depth = space.depth();
        let term = space.formula.term;
        let lanes = self.offsets.len();
        let widest = panel_width::<T>(space);
        let rare = self.postings.as_ref().map(|postings| {
            let rare = scratch.rare.scratch(points.len() * lanes);
            for (point, sums) in points.iter().zip(rare.chunks_mut(lanes.max(1))) {
                sums.fill(T::ZERO);
                postings.accumulate(term, point, sums);
            }
            &*rare
        });
        let tile = scratch.tile.scratch(points.len().min(TILE_ROWS) * widest);
        let mut walkers = [Walker { values: &[], slots: &[], offset: T::ZERO }; CHUNK];
        walkers.iter_mut().zip(points).for_each(|(walker, point)| *walker = point.walker);
        let panels = &self.panels[..];
        let any_far = !self.far.is_empty()
            || T::IS_DOUBLE && points.iter().any(|point| point.original().is_some());
        for (lane, offsets) in (0..).step_by(widest).zip(self.offsets.chunks(widest)) {
            let width = offsets.len();
            let panel = Panel { values: &panels[lane * depth..][..width * depth], offsets };
            if rare.is_some() && points.len() >= PREFETCH_WALKERS {
                panel.values.chunks(widest).for_each(slice::prefetch);
            }
            for (row, group) in (0..).step_by(TILE_ROWS).zip(points.chunks(TILE_ROWS)) {
                let walkers = &walkers[row..][..group.len()];
                let sums = &mut tile[..group.len() * width];
                tile::accumulate(space.level, term, space.is_sparse(), walkers, panel, sums);
                if let Some(rare) = rare {
                    let rows = (row..).zip(sums.chunks_mut(width));
                    dispatch!(space.level, _ => for (row, sums) in rows {
                        let rare = &rare[row * lanes + lane..][..width];
                        sums.iter_mut().zip(rare).for_each(|(sum, &rare)| *sum += rare);
                    });
                }
                if any_far {
                    self.repair(space, group, lane..lane + width, sums);
                }
                sink(Tile { row, lane, width, sums });
            }
        }
    }

    /// Recomputes from differences each exponent that cancellation may have spoiled.
    fn repair(&self, space: &Space, points: &[Point<'_, T>], lanes: Range<usize>, tile: &mut [T]) {
        let far = &self.far[self.far.partition_point(|far| far.0 < lanes.start)..];
        let far = &far[..far.partition_point(|far| far.0 < lanes.end)];
        for (point, sums) in points.iter().zip(tile.chunks_mut(lanes.len())) {
            for (lane, other) in far {
                let Some(own) = point.original() else { break };
                let sum = &mut sums[lane - lanes.start];
                let size = -(point.walker.offset.wide() + self.offsets[*lane].wide());
                let roundings = own.len() + other.len() + space.formula.centre.len() + 16;
                let error = T::EPSILON * size * roundings as f64;
                let negligible = sum.wide() + error < NEGLIGIBLE_EXPONENT;
                if !negligible {
                    *sum = T::round_from(space.formula.direct_exponent(own, other));
                }
            }
            // What is left of an overflow lies between a far row and a near one.
            for sum in sums.iter_mut().filter(|sum| !sum.wide().is_finite()) {
                *sum = -T::HUGE;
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
                finish::in_place(space.level, space.formula.map, tile.sums);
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

    /// Adds to total `i` the sum over lanes of `weight * K(lane, points[i])`, with the error that
    /// `masses` give.
    pub(crate) fn apply(
        &self,
        space: &Space,
        weights: &[T],
        masses: Option<&Masses<T>>,
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        mut totals: Totals<'_>,
    ) {
        let tallied = masses.filter(|masses| masses.is_tallied());
        let mut run = |points: &[Point<'_, T>], sums: &mut [Sums<T>], mut totals: Totals<'_>| {
            let mut factors = [T::ZERO; CHUNK];
            for (factor, point) in factors.iter_mut().zip(points) {
                *factor = tallied.map_or(T::ZERO, |masses| masses.factor(point.error_share));
            }
            self.sweep(space, points, scratch, &mut |tile| {
                let lanes = tile.lane..tile.lane + tile.width;
                let errors = tallied.map(|masses| ErrorWeights {
                    constants: &masses.constants[lanes.clone()],
                    slopes: &masses.slopes[lanes.clone()],
                    walkers: &factors[tile.row..],
                });
                let sums = &mut sums[tile.row..][..tile.sums.len() / tile.width];
                let weights = &weights[lanes];
                finish::add_sums(space.level, space.formula.map, tile.sums, weights, errors, sums);
            });
            finish::totals(space.level, &sums[..points.len()], |at, total, tally| {
                let error =
                    masses.map_or(0.0, |masses| masses.error(points[at].error_share, tally));
                totals.add(at, total, error);
            });
        };
        if points.len() == 1 {
            return run(points, &mut [Sums::default()], totals);
        }
        for (points, totals) in points.chunks(CHUNK).zip(totals.chunks(CHUNK)) {
            run(points, &mut [Sums::default(); CHUNK], totals);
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
        let start = |slot| slot * width;
        dispatch!(space.level, simd => slice::transpose(simd, &rows, depth, panel, start));
    }
}
