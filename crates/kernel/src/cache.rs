//! A cache of kernel values in front of any operator whose values are costly.
//!
//! The rows are cut into strips, none of which spans two classes. The cache's unit is one row
//! against one strip, so every class pair, fold and value of C reuses what the others computed.
//! Values are summed in one order whether or not they were cached, which keeps results
//! independent of the cache's state.

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;
use widemargin_core::parallel::{self, lock};
use widemargin_core::{Block, Combination, Control, KernelOperator, Precision, Profile, Result};
use widemargin_simd::{Buffer, Level, dispatch, slice};

/// Below this cost per value, computing again is as fast as reading memory.
const WORTHWHILE_CYCLES: f64 = 4.0;
/// Rows in a strip: longer ones share the packing of sources, shorter ones make more tasks.
const STRIP_ROWS: usize = 1024;
/// Sources handled at once, and so the fewest that a useful cache holds.
const BATCH: usize = 256;
/// The bookkeeping for one cached row of a strip, in values.
const OVERHEAD: usize = 8;

/// A quarter of the machine's or container's memory, and 4 GB at most.
pub fn default_cache_bytes() -> usize {
    static BYTES: OnceLock<u64> = OnceLock::new();
    let bytes = BYTES.get_or_init(|| {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        (system.total_memory().min(container) / 4).min(4_000_000_000)
    });
    *bytes as usize
}

/// An operator with a cache of its f32 values.
pub struct Cached<'a> {
    inner: Box<dyn KernelOperator + 'a>,
    strips: Vec<Strip>,
    /// Each row's strip.
    strip_of: Vec<u32>,
    /// Sources that each strip can hold.
    capacity: usize,
}

struct Strip {
    rows: Range<usize>,
    store: Mutex<Store>,
}

/// One strip's cached rows, evicted by the clock rule.
#[derive(Default)]
struct Store {
    values: Buffer<f32>,
    slots: FxHashMap<u32, usize>,
    /// Each slot's source, and the visit that last used it.
    owners: Vec<(u32, u64)>,
    visit: u64,
    hand: usize,
    /// The visit during which the hand last came round.
    lap: u64,
}

impl Store {
    /// Marks the cached ones of `sources` as in use, and returns the others.
    fn touch(&mut self, sources: &[u32]) -> Vec<u32> {
        self.visit += 1;
        let absent = |source: &u32| {
            self.slots.get(source).map(|&slot| self.owners[slot].1 = self.visit).is_none()
        };
        sources.iter().copied().filter(absent).collect()
    }

    /// The slot of `source`, taken from a row that has not been used lately if it has none.
    fn slot(&mut self, source: u32, capacity: usize) -> usize {
        if let Some(&slot) = self.slots.get(&source) {
            return slot;
        }
        if self.owners.len() < capacity {
            self.hand = self.owners.len();
            self.owners.push((source, 0));
        } else {
            while self.owners[self.hand].1 >= self.lap.min(self.visit) {
                self.hand = (self.hand + 1) % capacity;
                self.lap = if self.hand == 0 { self.visit } else { self.lap };
            }
            self.slots.remove(&self.owners[self.hand].0);
        }
        self.owners[self.hand] = (source, self.visit);
        self.slots.insert(source, self.hand);
        self.hand
    }
}

impl<'a> Cached<'a> {
    /// Puts a cache of at most `bytes` in front of `inner`, unless it would not pay.
    ///
    /// `groups` are the lengths of the runs of rows that tend to be asked for together.
    pub fn wrap(
        inner: Box<dyn KernelOperator + 'a>,
        groups: &[usize],
        bytes: Option<usize>,
    ) -> Box<dyn KernelOperator + 'a> {
        if inner.profile().cycles < WORTHWHILE_CYCLES {
            return inner;
        }
        let (mut strips, mut strip_of) = (Vec::new(), Vec::new());
        for &group in groups {
            for part in parallel::ranges(group, STRIP_ROWS) {
                let rows = strip_of.len()..strip_of.len() + part.len();
                strip_of.resize(rows.end, strips.len() as u32);
                strips.push(Strip { rows, store: Mutex::default() });
            }
        }
        let values = bytes.unwrap_or_else(default_cache_bytes) / size_of::<f32>();
        let capacity = (values / (inner.rows() + OVERHEAD * strips.len() + 1)).min(inner.rows());
        if capacity < BATCH.min(inner.rows()) || strip_of.len() != inner.rows() {
            return inner;
        }
        Box::new(Self { inner, strips, strip_of, capacity })
    }

    /// K(`targets[i]`, `sources[j]`) at `i * sources.len() + j`.
    fn compute(&self, sources: &[u32], targets: &[u32], control: &Control) -> Result<Vec<f32>> {
        let mut values = vec![0.0; sources.len() * targets.len()];
        if !values.is_empty() {
            self.inner.block(targets, sources, Block::Single(&mut values), sources.len(), control)?;
        }
        Ok(values)
    }

    /// Adds one batch of sources to `sums`, which has an entry for each of `targets` in `strip`.
    fn add_batch(
        &self,
        strip: &Strip,
        (sources, weights): (&[u32], &[f64]),
        targets: &[u32],
        sums: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (first, length) = (strip.rows.start, strip.rows.len());
        let whole = targets.len() == length;
        // The lock is never held while computing: that work may run other tasks on this thread.
        let (mut fresh, mut values, mut kept) = (Vec::new(), Vec::new(), true);
        let mut store = loop {
            let mut store = lock(&strip.store);
            let absent = store.touch(sources);
            if absent.iter().all(|source| fresh.binary_search(source).is_ok()) {
                break store;
            }
            // A full cache is not worth churning for a few targets.
            kept = whole || store.owners.len() + absent.len() <= self.capacity;
            drop(store);
            fresh.extend(absent);
            fresh.sort_unstable();
            fresh.dedup();
            let all: Vec<u32> = strip.rows.clone().map(|row| row as u32).collect();
            values = self.compute(&fresh, if kept { &all } else { targets }, control)?;
        };
        if kept && !fresh.is_empty() {
            let slots: Vec<usize> = fresh.iter().map(|&row| store.slot(row, self.capacity)).collect();
            let rows: Vec<&[f32]> = values.chunks(fresh.len()).collect();
            let (out, start) = (store.values.scratch(self.capacity * length), |j| slots[j] * length);
            dispatch!(Level::new(), simd => slice::transpose(simd, &rows, slots.len(), out, start));
        }
        for (source, &weight) in sources.iter().zip(weights) {
            let Some(&slot) = store.slots.get(source) else {
                let column = values[fresh.partition_point(|row| row < source)..].iter();
                let column = column.step_by(fresh.len());
                sums.iter_mut().zip(column).for_each(|(sum, &value)| *sum += weight * f64::from(value));
                continue;
            };
            let row = &store.values[slot * length..][..length];
            if whole {
                dispatch!(Level::new(), simd => slice::axpy(simd, weight, row, sums));
            } else {
                for (sum, &target) in sums.iter_mut().zip(targets) {
                    *sum += weight * f64::from(row[target as usize - first]);
                }
            }
        }
        Ok(())
    }

    /// The weighted sum of `sources` at each of `targets`, which all lie in `strip`.
    fn strip_sums(
        &self,
        strip: &Strip,
        sources: Combination<'_>,
        targets: &[u32],
        control: &Control,
    ) -> Result<Vec<f64>> {
        // Summing a whole strip in vectors beats picking out as little as a quarter of it.
        let whole = 4 * targets.len() >= strip.rows.len();
        let all: Vec<u32> = strip.rows.clone().filter(|_| whole).map(|row| row as u32).collect();
        let summed = if whole { &all } else { targets };
        let mut sums = vec![0.0; summed.len()];
        for batch in sources.rows.chunks(BATCH).zip(sources.weights.chunks(BATCH)) {
            control.check()?;
            self.add_batch(strip, batch, summed, &mut sums, control)?;
        }
        let picked = targets.iter().map(|&target| sums[target as usize - strip.rows.start]);
        Ok(if whole { picked.collect() } else { sums })
    }
}

impl KernelOperator for Cached<'_> {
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
        self.inner.block(rows, columns, out, stride, control)
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        out: &mut [f64],
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        if precision == Precision::Double {
            return self.inner.apply(sources, targets, out, precision, control);
        }
        let strip_of = |place: &usize| self.strip_of[targets[*place] as usize] as usize;
        let mut places: Vec<usize> = (0..targets.len()).collect();
        places.sort_by_key(strip_of);
        let runs: Vec<&[usize]> = places.chunk_by(|a, b| strip_of(a) == strip_of(b)).collect();
        let sums = parallel::try_map(&runs, |run| {
            let targets: Vec<u32> = run.iter().map(|&place| targets[place]).collect();
            self.strip_sums(&self.strips[strip_of(&run[0])], sources, &targets, control)
        })?;
        places.iter().zip(sums.iter().flatten()).for_each(|(&place, sum)| out[place] += sum);
        Ok(())
    }
}
