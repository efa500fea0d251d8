//! Rows as the tiles read them: centred, scaled, and in the space's layout.

use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::tile::{Term, Walker};
use widemargin_simd::{Buffer, Real, Simd, dispatch, slice};

use crate::space::{Layout, Space};

/// One prepared row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point<'a, T> {
    /// The part that meets the panels.
    pub walker: Walker<'a, T>,
    /// The other non-zeros, under their column numbers.
    pub rare_columns: &'a [u32],
    pub rare_values: &'a [T],
}

/// Prepared rows. Preparing others reuses the storage.
#[derive(Debug, Default)]
pub(crate) struct Points<T: Real> {
    /// The length of a dense row; `None` in a sparse layout.
    depth: Option<usize>,
    dense: Buffer<T>,
    values: Vec<T>,
    slots: Vec<u32>,
    /// For each sparse row: its start, the start of its rare part, and its end.
    spans: Vec<[usize; 3]>,
    offsets: Vec<T>,
    /// The largest half sum of `term(x_k, x_k)`.
    pub size: f64,
    entries: Vec<(u32, f64)>,
    row: Vec<f64>,
}

impl<T: Real> Points<T> {
    pub fn new(space: &Space, matrix: &Matrix<'_>, rows: &[u32]) -> Self {
        let mut points = Self::default();
        points.prepare(space, matrix, rows);
        points
    }

    /// Makes room for any one row of `columns` columns, so that preparing it allocates nothing.
    pub fn reserve_row(&mut self, space: &Space, columns: usize) {
        self.dense.scratch(space.depth());
        self.row.reserve(space.depth());
        self.entries.reserve(3 * columns + 1);
        self.values.reserve(columns);
        self.slots.reserve(columns);
        self.spans.reserve(1);
        self.offsets.reserve(1);
    }

    pub fn prepare(&mut self, space: &Space, matrix: &Matrix<'_>, rows: &[u32]) {
        self.values.clear();
        self.slots.clear();
        self.spans.clear();
        self.offsets.clear();
        self.size = 0.0;
        match &space.layout {
            Layout::Dense { centre } => {
                self.depth = Some(centre.len());
                self.dense.scratch(rows.len() * centre.len());
                self.row.resize(centre.len(), 0.0);
                dispatch!(space.level, simd => self.prepare_dense(simd, space, matrix, rows, centre));
            }
            Layout::Sparse { frequent, .. } => {
                self.depth = None;
                for &row in rows {
                    let size = space.formula.prepare(matrix, row as usize, &mut self.entries);
                    self.push_sparse(|column| frequent.position(column as usize));
                    self.push_offset(space, size);
                }
            }
        }
    }

    #[inline(always)]
    fn prepare_dense<S: Simd>(
        &mut self,
        simd: S,
        space: &Space,
        matrix: &Matrix<'_>,
        selection: &[u32],
        centre: &[f64],
    ) {
        let (depth, scale) = (centre.len(), space.formula.scale);
        for (position, &row) in selection.iter().enumerate() {
            // A column that the space lacks is zero in every row that this one will meet.
            let mut beyond = 0.0;
            if matrix.pattern().is_none() && matrix.columns() == depth {
                with_rows!(matrix, rows => {
                    let values = rows.values(row as usize).iter().zip(centre);
                    for (out, (value, centre)) in self.row.iter_mut().zip(values) {
                        *out = (value.wide() - centre) * scale;
                    }
                });
            } else {
                self.row.iter_mut().zip(centre).for_each(|(out, centre)| *out = -centre * scale);
                matrix.for_each(row as usize, |column, value| match centre.get(column) {
                    Some(centre) => self.row[column] = (value - centre) * scale,
                    None => beyond += space.formula.term.of(value * scale, value * scale),
                });
            }
            let total = match space.formula.term {
                Term::Product => slice::dot(simd, &self.row, &self.row),
                _ => 2.0 * self.row.iter().map(|value| value.abs()).sum::<f64>(),
            };
            for (out, &value) in self.dense[position * depth..].iter_mut().zip(&self.row) {
                *out = T::round_from(value);
            }
            self.push_offset(space, (total + beyond) / 2.0);
        }
    }

    fn push_sparse(&mut self, slot_of: impl Fn(u32) -> Option<usize>) {
        let (start, mut rare) = (self.values.len(), 0);
        for index in 0..self.entries.len() {
            let (column, value) = self.entries[index];
            if let Some(slot) = slot_of(column) {
                self.slots.push(slot as u32);
                self.values.push(T::round_from(value));
            } else {
                self.entries[rare] = (column, value);
                rare += 1;
            }
        }
        let middle = self.values.len();
        self.slots.extend(self.entries[..rare].iter().map(|entry| entry.0));
        self.values.extend(self.entries[..rare].iter().map(|entry| T::round_from(entry.1)));
        self.spans.push([start, middle, self.values.len()]);
    }

    #[inline(always)]
    fn push_offset(&mut self, space: &Space, size: f64) {
        self.size = if size.is_nan() { f64::INFINITY } else { self.size.max(size) };
        self.offsets.push(T::round_from(space.formula.offset(size)));
    }

    #[inline]
    pub fn get(&self, row: usize) -> Point<'_, T> {
        let offset = self.offsets[row];
        if let Some(depth) = self.depth {
            let walker = Walker { values: &self.dense[row * depth..][..depth], slots: &[], offset };
            return Point { walker, rare_columns: &[], rare_values: &[] };
        }
        let [start, middle, end] = self.spans[row];
        let (values, slots) = (&self.values[start..middle], &self.slots[start..middle]);
        Point {
            walker: Walker { values, slots, offset },
            rare_columns: &self.slots[middle..end],
            rare_values: &self.values[middle..end],
        }
    }

    /// The number of values held.
    pub fn stored(&self) -> usize {
        self.depth.map_or(self.values.len(), |depth| depth * self.offsets.len())
    }

    pub fn all(&self) -> Vec<Point<'_, T>> {
        (0..self.offsets.len()).map(|row| self.get(row)).collect()
    }
}

impl<T: Real> Point<'_, T> {
    /// The stored values under keys that increase: slots first, then rare columns.
    pub fn entries(&self) -> impl Iterator<Item = (u64, f64)> {
        let Walker { values, slots, .. } = self.walker;
        let slot = move |index| slots.get(index).map_or(index as u64, |&slot| u64::from(slot));
        let rare = self.rare_columns.iter().zip(self.rare_values);
        let walked =
            values.iter().enumerate().map(move |(index, value)| (slot(index), value.wide()));
        walked.chain(rare.map(|(&column, value)| (1 << 32 | u64::from(column), value.wide())))
    }

    /// The exponent of a distance kernel against `other`'s entries, from differences alone.
    pub fn direct_exponent(&self, term: Term, other: &[(u64, f64)]) -> f64 {
        let distance = |x: f64, y: f64| match term {
            _ if x == y => 0.0,
            Term::Product => (x - y) * (x - y) / 2.0,
            Term::Overlap => (x - y).abs(),
            Term::Harmonic => (x - y) / (x + y) * (x - y),
        };
        let (mut total, mut rest) = (0.0, other.iter().peekable());
        for (key, x) in self.entries() {
            while let Some(&(_, y)) = rest.next_if(|entry| entry.0 < key) {
                total += distance(0.0, y);
            }
            total += distance(x, rest.next_if(|entry| entry.0 == key).map_or(0.0, |entry| entry.1));
        }
        -(total + rest.map(|entry| distance(0.0, entry.1)).sum::<f64>())
    }
}
