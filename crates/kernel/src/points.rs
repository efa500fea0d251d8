//! Rows as the tiles read them: centred, scaled, and in the space's layout.

use widemargin_data::{ColumnIndex, Matrix, Rows, with_rows};
use widemargin_simd::tile::Walker;
use widemargin_simd::{Buffer, Real, Simd, dispatch, slice};

use crate::formula::FAR_SIZE;
use crate::rounding::Extent;
use crate::space::{Layout, Space};

/// One prepared row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point<'a, T: Real> {
    /// The part that meets the panels.
    pub walker: Walker<'a, T>,
    /// Its share of the error of its kernel values.
    pub error_share: T,
    /// Where the rest of it is, which few layouts need.
    row: u32,
    owner: &'a Points<T>,
}

impl<'a, T: Real> Point<'a, T> {
    /// The columns and values of the non-zeros that do not meet the panels.
    #[inline]
    pub fn rare(&self) -> (&'a [u32], &'a [T]) {
        let Points { spans, slots, values, .. } = self.owner;
        let [_, middle, end] = spans.get(self.row as usize).copied().unwrap_or_default();
        (&slots[middle..end], &values[middle..end])
    }

    /// The original non-zeros of an f64 row that [is far](crate::formula::Formula::is_far).
    #[inline]
    pub fn original(&self) -> Option<&'a [(u32, f64)]> {
        let Points { originals, original_ends: ends, .. } = self.owner;
        let row = self.row as usize;
        let end = *ends.get(row).filter(|_| -self.walker.offset.wide() > FAR_SIZE)?;
        Some(&originals[row.checked_sub(1).map_or(0, |last| ends[last])..end])
    }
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
    error_shares: Vec<T>,
    /// The original non-zeros of the far rows, and where each row's end if there are any.
    originals: Vec<(u32, f64)>,
    original_ends: Vec<usize>,
    /// The largest of each of the rows' figures, with a far row counted apart.
    near: Extent,
    far: Extent,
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
        self.row.reserve(space.depth() + f64::LINE);
        self.entries.reserve(3 * columns + 1);
        self.values.reserve(columns);
        self.slots.reserve(columns);
        self.spans.reserve(1);
        self.offsets.reserve(1);
        self.error_shares.reserve(1);
        self.originals.reserve(columns);
        self.original_ends.reserve(1);
    }

    pub fn prepare(&mut self, space: &Space, matrix: &Matrix<'_>, rows: &[u32]) {
        self.values.clear();
        self.slots.clear();
        self.spans.clear();
        self.offsets.clear();
        self.error_shares.clear();
        self.originals.clear();
        self.original_ends.clear();
        (self.near, self.far) = Default::default();
        match &space.layout {
            Layout::Dense { additions } => {
                self.depth = Some(space.depth());
                self.dense.scratch(rows.len() * space.depth());
                self.row.resize(additions.len(), 0.0);
                dispatch!(space.level, simd => {
                    self.prepare_dense(simd, space, matrix, rows, additions);
                });
            }
            Layout::Sparse { frequent, .. } => {
                self.depth = None;
                for &row in rows {
                    self.find_entries(space, matrix, row as usize);
                    let extent = self.push_sparse(space, frequent);
                    self.finish_row(space, matrix, row, extent);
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
        additions: &[f64],
    ) {
        let centre = &space.centre;
        let depth = space.depth();
        let scale = space.formula.scale;
        for (position, &row) in selection.iter().enumerate() {
            // A column that the space lacks is zero in every row that this one will meet.
            let mut beyond = Extent::default();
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
                    None => beyond.push(space.formula.size(value * scale)),
                });
            }
            for (out, &value) in self.dense[position * depth..][..depth].iter_mut().zip(&self.row) {
                *out = T::round_from(value);
            }
            let extent = Extent::of_dense(simd, &self.row, additions, &space.formula).join(beyond);
            self.finish_row(space, matrix, row, extent);
        }
    }

    /// Replaces `entries` by a row's centred and scaled non-zeros.
    fn find_entries(&mut self, space: &Space, matrix: &Matrix<'_>, row: usize) {
        let entries = &mut self.entries;
        let centre = &space.centre;
        if matrix.pattern().is_none() && matrix.columns() == centre.len() {
            entries.clear();
            with_rows!(matrix, rows => dispatch!(space.level, simd => {
                let values = rows.values(row);
                let push = |at: usize| entries.push((at as u32, values[at].wide() - centre[at]));
                slice::differences(simd, values, centre, push);
            }));
        } else {
            matrix.centred_entries(row, &space.formula.centre, entries);
        }
        entries.iter_mut().for_each(|entry| entry.1 *= space.formula.scale);
    }

    fn push_sparse(&mut self, space: &Space, panel_columns: &ColumnIndex) -> Extent {
        let start = self.values.len();
        let mut rare_count = 0;
        let (mut frequent, mut rare) = (Extent::default(), Extent::default());
        for index in 0..self.entries.len() {
            let (column, value) = self.entries[index];
            if let Some(slot) = panel_columns.position(column as usize) {
                self.slots.push(slot as u32);
                self.values.push(T::round_from(value));
                frequent.push(space.formula.size(value));
            } else {
                self.entries[rare_count] = (column, value);
                rare_count += 1;
                rare.push(space.formula.size(value));
            }
        }
        let middle = self.values.len();
        let rest = &self.entries[..rare_count];
        self.slots.extend(rest.iter().map(|entry| entry.0));
        self.values.extend(rest.iter().map(|entry| T::round_from(entry.1)));
        self.spans.push([start, middle, self.values.len()]);
        frequent.join(rare)
    }

    #[inline(always)]
    fn finish_row(&mut self, space: &Space, matrix: &Matrix<'_>, row: u32, mut extent: Extent) {
        if extent.size.is_nan() {
            extent.size = f64::INFINITY;
        }
        let largest = if extent.is_direct(&space.formula) { &mut self.far } else { &mut self.near };
        *largest = largest.max(extent);
        if T::IS_DOUBLE && space.formula.is_far(extent.size) {
            self.original_ends.resize(self.offsets.len(), self.originals.len());
            matrix.push_non_zeros(row as usize, &mut self.originals);
            self.original_ends.push(self.originals.len());
        }
        self.offsets.push(T::round_from(space.formula.offset(extent.size)));
        self.error_shares.push(T::round_from(space.error_share::<T>(extent)));
    }

    /// Adds `shift(row)` to each row's offset. Returns what undoes that in a distance kernel's
    /// values: 2 to the power of minus each shift, as it was rounded.
    pub fn shift_offsets(&mut self, shift: impl Fn(usize) -> f64) -> Vec<f64> {
        let shift = |(row, offset): (usize, &mut T)| {
            let before = std::mem::replace(offset, T::round_from(offset.wide() + shift(row)));
            (before.wide() - offset.wide()).exp2()
        };
        self.offsets.iter_mut().enumerate().map(shift).collect()
    }

    /// Each row is within one of these.
    pub fn extents(&self) -> [Extent; 2] {
        [self.near, self.far]
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Point<'_, T> {
        let (values, slots) = match self.depth {
            Some(depth) => (&self.dense[row * depth..][..depth], &[][..]),
            None => {
                let [start, middle, _] = self.spans[row];
                (&self.values[start..middle], &self.slots[start..middle])
            }
        };
        let walker = Walker { values, slots, offset: self.offsets[row] };
        Point { walker, error_share: self.error_shares[row], row: row as u32, owner: self }
    }

    /// Roughly, the bytes that the same rows take in f64.
    pub fn double_bytes(&self, space: &Space) -> usize {
        let rows = self.offsets.len();
        let values = self.depth.map_or(self.values.len(), |depth| depth * rows);
        let far = space.formula.is_far(self.near.size.max(self.far.size));
        let value_bytes = if self.depth.is_some() { 8 } else { 12 } + if far { 16 } else { 0 };
        values * value_bytes + 16 * rows + size_of_val(&self.spans[..])
    }

    pub fn all(&self) -> Vec<Point<'_, T>> {
        (0..self.offsets.len()).map(|row| self.get(row)).collect()
    }
}
