//! A cache of kernel values in front of an operator whose values are costly.
//!
//! The rows are cut into strips, none of which spans two classes. The cache's unit is one row
//! against one strip, so every class pair, fold and value of C reuses what the others computed.
//! Values are summed in one order whether or not they were cached, which keeps results
//! independent of the cache's state.

use std::ops::Range;
use std::sync::Mutex;

use widemargin_core::parallel::{self, lock};
use widemargin_core::{
    Block, Combination, Control, KernelOperator, Precision, Profile, Result, Totals,
};
use widemargin_simd::{Level, dispatch, slice};

use crate::default_cache_bytes;
use crate::rounding::{Accrual, ErrorLaw, Masses};
use crate::store::Store;

/// Below this cost per value, computing again is as fast as reading memory.
const WORTHWHILE_CYCLES: f64 = 4.0;
/// Rows in a strip: longer ones share the work on each source, shorter ones make more tasks.
const STRIP_ROWS: usize = 1024;
/// Sources handled at once, and so the fewest that a useful cache holds.
const BATCH: usize = 192;
/// Cached rows that are read side by side. They share each pass over the sums, and stay in the
/// first-level cache for the pass over the errors.
const GROUP: usize = 6;
/// Sources in one sum. So few roundings, of a tally in f32 and of a sum in f64, are well within
/// the error shares' allowance for second-order terms.
const SUM_LENGTH: usize = 1 << 14;
/// The bookkeeping for one cached row of a strip, in values.
const OVERHEAD: usize = 8;

/// An operator whose f32 values can be cached. No method may start parallel work, since they
/// run under a lock.
pub trait Cacheable: KernelOperator {
    /// Rows made ready to meet many others.
    type Columns: Send;

    /// The bytes that [`Columns`](Self::Columns) take for each row.
    fn column_bytes(&self) -> usize;

    /// Whether a small block costs far more to compute than to pick out of cached rows.
    fn is_slow_in_blocks(&self) -> bool;

    /// How the rows' error shares bound the errors of the values that [`fill`](Self::fill) writes.
    fn law(&self) -> ErrorLaw;

    /// A row's error share.
    fn error_share(&self, row: u32) -> f32;

    /// Makes these rows ready.
    fn columns(&self, rows: &[u32]) -> Self::Columns;

    /// Writes the values of `sources[i]` against `columns` from `out[starts[i]]` on.
    fn fill(
        &self,
        columns: &Self::Columns,
        sources: &[u32],
        starts: &[usize],
        out: &mut [f32],
    ) -> Result<()>;
}

/// An operator with a cache of its f32 values.
pub struct Cached<K: Cacheable> {
    inner: K,
    strips: Vec<Strip<K::Columns>>,
    /// Each row's strip.
    strip_of: Vec<u32>,
    error_shares: Vec<f32>,
}

struct Strip<Columns> {
    rows: Range<usize>,
    state: Mutex<(Option<Columns>, Store)>,
}

/// Those of a call's rows that lie in one strip.
struct Run<'a, Columns> {
    strip: &'a Strip<Columns>,
    /// Where they are among the call's rows.
    positions: Vec<usize>,
    /// Where they are in the strip.
    places: Vec<usize>,
}

impl<K: Cacheable> Cached<K> {
    /// Puts a cache of at most `bytes` in front of `inner`, unless it would not pay.
    ///
    /// `groups` are the lengths of the runs of rows that tend to be asked for together.
    pub fn wrap<'a>(
        inner: K,
        groups: &[usize],
        bytes: Option<usize>,
    ) -> Box<dyn KernelOperator + 'a>
    where
        K: 'a,
    {
        let rows = inner.rows();
        if inner.profile().cycles < WORTHWHILE_CYCLES || groups.iter().sum::<usize>() != rows {
            return Box::new(inner);
        }
        let lengths = groups.iter().flat_map(|&group| parallel::ranges(group, STRIP_ROWS));
        let lengths: Vec<usize> = lengths.map(|part| part.len()).collect();
        let bytes =
            bytes.unwrap_or_else(default_cache_bytes).saturating_sub(rows * inner.column_bytes());
        let capacity = (bytes / size_of::<f32>() / (rows + OVERHEAD * lengths.len() + 1)).min(rows);
        if capacity < BATCH.min(rows) {
            return Box::new(inner);
        }
        let mut strips = Vec::new();
        let mut strip_of = Vec::new();
        for length in lengths {
            let rows = strip_of.len()..strip_of.len() + length;
            strip_of.resize(rows.end, strips.len() as u32);
            strips.push(Strip { rows, state: Mutex::new((None, Store::new(capacity, length))) });
        }
        let error_shares = (0..rows as u32).map(|row| inner.error_share(row)).collect();
        Box::new(Self { inner, strips, strip_of, error_shares })
    }

    /// Calls `visit` with each group of `sources`: where it starts, and its values against a strip.
    fn each_group(
        &self,
        strip: &Strip<K::Columns>,
        sources: &[u32],
        control: &Control,
        mut visit: impl FnMut(usize, &[&[f32]]),
    ) -> Result<()> {
        for (first, batch) in (0..).step_by(BATCH).zip(sources.chunks(BATCH)) {
            control.check()?;
            let (columns, store) = &mut *lock(&strip.state);
            let starts = store.fetch(batch, |absent, starts, out| {
                let all = || strip.rows.clone().map(|row| row as u32).collect::<Vec<_>>();
                let columns = columns.get_or_insert_with(|| self.inner.columns(&all()));
                self.inner.fill(columns, absent, starts, out)
            })?;
            let rows: Vec<&[f32]> = starts.iter().map(|&start| store.row(start)).collect();
            for (first, rows) in (first..).step_by(GROUP).zip(rows.chunks(GROUP)) {
                visit(first, rows);
            }
        }
        Ok(())
    }

    /// The weighted sum of `sources` at each row of a run, and the tally of `masses` there.
    fn run_sums(
        &self,
        Run { strip, places, .. }: &Run<'_, K::Columns>,
        sources: Combination<'_>,
        masses: &Masses<f32>,
        control: &Control,
    ) -> Result<Vec<(f64, f32)>> {
        // Summing a whole strip in vectors beats picking out as little as an eighth of it.
        let whole = 8 * places.len() >= strip.rows.len();
        let all_shares = &self.error_shares[strip.rows.clone()];
        let picked_shares: Vec<f32> = places.iter().map(|&place| all_shares[place]).collect();
        let shares = if whole { all_shares } else { &picked_shares };
        let mut sums = vec![0.0; shares.len()];
        let mut tallies = vec![0.0; shares.len()];
        let mut picked = Vec::new();
        let level = Level::new();
        self.each_group(strip, sources.rows, control, |first, rows| {
            let mut add = |first: usize, rows: &[&[f32]]| dispatch!(level, simd => {
                slice::axpy_rows(simd, &sources.weights[first..], rows, &mut sums);
                if masses.is_relative() {
                    let (constants, slopes) = (&masses.constants[first..], &masses.slopes[first..]);
                    slice::add_row_magnitudes(simd, constants, slopes, rows, shares, &mut tallies);
                }
            });
            if whole {
                return add(first, rows);
            }
            for (source, row) in (first..).zip(rows) {
                picked.clear();
                picked.extend(places.iter().map(|&place| row[place]));
                add(source, &[&picked]);
            }
        })?;
        let at = |(index, &place)| if whole { place } else { index };
        Ok(places.iter().enumerate().map(at).map(|at| (sums[at], tallies[at])).collect())
    }

    /// A run for each strip that `rows` touch.
    fn by_strip(&self, rows: &[u32]) -> Vec<Run<'_, K::Columns>> {
        let strip_of = |position: &usize| self.strip_of[rows[*position] as usize] as usize;
        let mut positions: Vec<usize> = (0..rows.len()).collect();
        positions.sort_by_key(strip_of);
        let run = |run: &[usize]| {
            let strip = &self.strips[strip_of(&run[0])];
            let places = run.iter().map(|&at| rows[at] as usize - strip.rows.start).collect();
            Run { strip, positions: run.to_vec(), places }
        };
        positions.chunk_by(|left, right| strip_of(left) == strip_of(right)).map(run).collect()
    }
}

impl<K: Cacheable> KernelOperator for Cached<K> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn profile(&self) -> Profile {
        self.inner.profile()
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        let out = match out {
            Block::Single(out) if self.inner.is_slow_in_blocks() => out,
            out => return self.inner.block(rows, columns, out, stride, control),
        };
        // Most rows of a block are about to be applied, so fetching them whole wastes little.
        let runs = self.by_strip(columns);
        let parts = parallel::try_map(&runs, |Run { strip, places, .. }| {
            let mut values = Vec::with_capacity(rows.len() * places.len());
            self.each_group(strip, rows, control, |_, rows| {
                rows.iter().for_each(|row| slice::prefetch(row));
                rows.iter().for_each(|row| values.extend(places.iter().map(|&at| row[at])));
            })?;
            Ok(values)
        })?;
        for (Run { positions, .. }, values) in runs.iter().zip(parts) {
            let spans: Vec<&[usize]> =
                positions.chunk_by(|&left, &right| left + 1 == right).collect();
            for (out, mut values) in out.chunks_mut(stride).zip(values.chunks(positions.len())) {
                for span in &spans {
                    let (own, rest) = values.split_at(span.len());
                    out[span[0]..][..span.len()].copy_from_slice(own);
                    values = rest;
                }
            }
        }
        Ok(())
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        if precision == Precision::Double {
            return self.inner.apply(sources, targets, totals, precision, control);
        }
        let runs = self.by_strip(targets);
        let error_share = |row: u32| self.error_shares[row as usize];
        for part in sources.chunks(SUM_LENGTH) {
            let masses = part.weights.iter().map(|weight| weight.abs());
            let masses = masses.zip(part.rows.iter().copied().map(error_share));
            let masses = Masses::new(self.inner.law().of_values(), Accrual::Worst, masses);
            let sums = parallel::try_map(&runs, |run| self.run_sums(run, part, &masses, control))?;
            let positions = runs.iter().flat_map(|run| &run.positions);
            for (&at, &(sum, tally)) in positions.zip(sums.iter().flatten()) {
                totals.add(at, sum, masses.error(error_share(targets[at]), tally.into()));
            }
        }
        Ok(())
    }

    fn forget(&self, rows: Range<u32>, columns: Range<u32>) {
        for strip in self.strips.iter().filter(|strip| columns.contains(&(strip.rows.start as u32)))
        {
            lock(&strip.state).1.forget(&rows);
        }
    }
}
