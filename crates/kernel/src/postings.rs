//! An inverted index over the rare columns of a set of lanes.

use widemargin_simd::tile::Term;
use widemargin_simd::{Real, slice};

use crate::points::Point;

/// Columns that are looked up together.
const LOOKUPS: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
struct Entry<T> {
    column: u32,
    lane: u32,
    value: T,
}

/// Entries grouped by a hash of their column, so that its size follows the non-zeros alone.
#[derive(Debug, Default)]
pub(crate) struct Postings<T> {
    shift: u32,
    starts: Vec<u32>,
    entries: Vec<Entry<T>>,
}

impl<T: Real> Postings<T> {
    pub fn new(points: &[Point<'_, T>]) -> Self {
        let count: usize = points.iter().map(|point| point.rare().0.len()).sum();
        let buckets = (2 * count).next_power_of_two().clamp(2, 1 << 24);
        let mut postings = Self {
            shift: 32 - buckets.ilog2(),
            starts: vec![0; buckets + 2],
            entries: vec![Entry::default(); count],
        };
        for &column in points.iter().flat_map(|point| point.rare().0) {
            let bucket = postings.bucket(column);
            postings.starts[bucket + 2] += 1;
        }
        let mut total = 0;
        for start in &mut postings.starts {
            total += *start;
            *start = total;
        }
        for (lane, point) in points.iter().enumerate() {
            let (columns, values) = point.rare();
            for (&column, &value) in columns.iter().zip(values) {
                let next = postings.bucket(column) + 1;
                let entry = Entry { column, lane: lane as u32, value };
                postings.entries[postings.starts[next] as usize] = entry;
                postings.starts[next] += 1;
            }
        }
        postings
    }

    #[inline(always)]
    fn bucket(&self, column: u32) -> usize {
        (column.wrapping_mul(0x9e37_79b9) >> self.shift) as usize
    }

    /// Adds to each lane's sum the terms of the rare columns that it shares with `point`.
    pub fn accumulate(&self, term: Term, point: &Point<'_, T>, sums: &mut [T]) {
        match term {
            Term::Product => self.scatter(point, sums, |x, y| x * y),
            _ => self.scatter(point, sums, |x, y| term.of(x, y)),
        }
    }

    #[inline(always)]
    fn scatter(&self, point: &Point<'_, T>, sums: &mut [T], term: impl Fn(T, T) -> T) {
        let (columns, values) = point.rare();
        for (columns, values) in columns.chunks(LOOKUPS).zip(values.chunks(LOOKUPS)) {
            // Finding the buckets first lets their cache misses overlap, and drops the empty ones.
            let mut found = [(0, 0, 0); LOOKUPS];
            let mut count = 0;
            for (at, &column) in columns.iter().enumerate() {
                let bucket = self.bucket(column);
                let start = self.starts[bucket];
                let end = self.starts[bucket + 1];
                slice::prefetch(&self.entries[start as usize..][..0]);
                found[count % LOOKUPS] = (at, start, end);
                count += usize::from(start < end);
            }
            for &(at, start, end) in &found[..count] {
                let (column, value) = (columns[at], values[at]);
                for entry in &self.entries[start as usize..end as usize] {
                    // Another column in the same bucket adds zero, which is cheaper than a branch.
                    let value =
                        std::hint::select_unpredictable(entry.column == column, value, T::ZERO);
                    sums[entry.lane as usize] += term(value, entry.value);
                }
            }
        }
    }
}
