//! A feature matrix: dense or sparse, f32 or f64, borrowed or owned.

use std::borrow::Cow;

use widemargin_core::{Control, Error, Result};
use widemargin_simd::Real;

use crate::{DataError, Entry, Rows, with_rows};

/// Rows and columns are numbered with 32 bits.
const MOST_ROWS_OR_COLUMNS: usize = u32::MAX as usize;
/// A pass over this many values takes a few milliseconds.
const TASK_VALUES: f64 = 1e6;
/// Solvers make many passes, so theirs are shared out more finely.
const PRODUCT_TASK_VALUES: f64 = 1e5;
/// More rows than this in a task would leave threads idle on data of ordinary size.
const MOST_TASK_ROWS: usize = 2048;
/// Values in one task of a scan: enough to pay for being handed to a thread.
const SCANNED_AT_ONCE: usize = 1 << 18;

/// The stored values of a matrix.
#[derive(Clone, Debug, PartialEq)]
pub enum Values<'a> {
    /// f32 values.
    Single(Cow<'a, [f32]>),
    /// f64 values.
    Double(Cow<'a, [f64]>),
}

impl Values<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Single(values) => values.len(),
            Self::Double(values) => values.len(),
        }
    }
}

/// A type that features can have: f32 or f64.
pub trait Element: Real {
    /// Wraps values of this type.
    fn wrap(values: Cow<'_, [Self]>) -> Values<'_>;
}

impl Element for f32 {
    fn wrap(values: Cow<'_, [f32]>) -> Values<'_> {
        Values::Single(values)
    }
}

impl Element for f64 {
    fn wrap(values: Cow<'_, [f64]>) -> Values<'_> {
        Values::Double(values)
    }
}

/// Where the values of a sparse matrix stand. Columns increase within each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern<'a> {
    /// Where each row starts, and where the last one ends.
    pub offsets: Cow<'a, [usize]>,
    /// The column of each value.
    pub indices: Cow<'a, [u32]>,
}

/// Features, one row per sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<'a> {
    rows: usize,
    columns: usize,
    values: Values<'a>,
    pattern: Option<Pattern<'a>>,
}

impl<'a> Matrix<'a> {
    /// Row-major values, borrowed from a slice or taken from a `Vec`.
    pub fn dense<T: Element>(
        values: impl Into<Cow<'a, [T]>>,
        rows: usize,
        columns: usize,
    ) -> Result<Self> {
        Self::new(rows, columns, T::wrap(values.into()), None)
    }

    /// Compressed sparse rows. Columns must increase within each row.
    pub fn sparse<T: Element>(
        offsets: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [T]>>,
        columns: usize,
    ) -> Result<Self> {
        let pattern = Pattern { offsets: offsets.into(), indices: indices.into() };
        let rows = pattern.offsets.len().saturating_sub(1);
        Self::new(rows, columns, T::wrap(values.into()), Some(pattern))
    }

    /// Checks that the parts fit together.
    pub fn new(
        rows: usize,
        columns: usize,
        values: Values<'a>,
        pattern: Option<Pattern<'a>>,
    ) -> Result<Self> {
        let invalid = |cause| Err(Error::data(cause));
        let count = values.len();
        if rows.max(columns) > MOST_ROWS_OR_COLUMNS {
            return invalid(DataError::TooLarge { rows, columns });
        }
        if let Some(Pattern { offsets, indices }) = &pattern {
            if offsets.first() != Some(&0) || indices.len() != count {
                return invalid(DataError::Offsets);
            }
            let view = sprs::CsMatViewI::try_new((rows, columns), offsets, indices, &indices[..]);
            view.map_err(|(.., cause)| Error::data(DataError::Pattern(cause)))?;
        } else if rows.checked_mul(columns) != Some(count) {
            return invalid(DataError::Shape { values: count, rows, columns });
        }
        Ok(Self { rows, columns, values, pattern })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of stored values.
    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// The mean number of stored values in a row.
    pub fn row_length(&self) -> f64 {
        self.stored() as f64 / self.rows.max(1) as f64
    }

    /// How many rows make one task of a pass over their values: a power of two, and few enough
    /// for a cancellation not to wait.
    pub fn task_rows(&self) -> usize {
        1 << ((TASK_VALUES / (self.row_length() + 1.0)) as usize).clamp(1, MOST_TASK_ROWS).ilog2()
    }

    /// How many rows make one task of a pass that takes a dot product with each.
    pub fn product_task_rows(&self) -> usize {
        (PRODUCT_TASK_VALUES / (self.row_length() + 4.0)) as usize + 1
    }

    /// The stored values.
    pub fn values(&self) -> &Values<'a> {
        &self.values
    }

    /// Where the values stand, if the matrix is sparse.
    pub fn pattern(&self) -> Option<&Pattern<'a>> {
        self.pattern.as_ref()
    }

    /// Calls `visit(column, value)` for each stored value of a row, in column order.
    #[inline]
    pub fn for_each(&self, row: usize, visit: impl FnMut(usize, f64)) {
        with_rows!(self, rows => rows.for_each(row, visit));
    }

    /// Appends the column and value of each non-zero of a row.
    #[inline]
    pub fn push_non_zeros(&self, row: usize, entries: &mut Vec<(u32, f64)>) {
        self.for_each(row, |column, value| {
            entries.extend((value != 0.0).then_some((column as u32, value)));
        });
    }

    /// One value.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        with_rows!(self, rows => {
            let place = rows.indices(row).map_or(Ok(column), |i| i.binary_search(&(column as u32)));
            place.ok().and_then(|place| rows.values(row).get(place)).map_or(0.0, |v| v.wide())
        })
    }

    /// Every value in row-major order, zeros included.
    pub fn to_dense(&self) -> Vec<f64> {
        let mut dense = vec![0.0; self.rows * self.columns];
        for row in 0..self.rows {
            self.for_each(row, |column, value| dense[row * self.columns + column] = value);
        }
        dense
    }

    /// The same matrix, borrowed.
    pub fn view(&self) -> Matrix<'_> {
        let values = match &self.values {
            Values::Single(values) => Values::Single(Cow::Borrowed(values)),
            Values::Double(values) => Values::Double(Cow::Borrowed(values)),
        };
        let pattern = self.pattern.as_ref().map(|Pattern { offsets, indices }| Pattern {
            offsets: Cow::Borrowed(offsets),
            indices: Cow::Borrowed(indices),
        });
        Matrix { rows: self.rows, columns: self.columns, values, pattern }
    }

    /// The same matrix, with a copy of whatever it borrows.
    pub fn into_owned(self) -> Matrix<'static> {
        let values = match self.values {
            Values::Single(values) => Values::Single(values.into_owned().into()),
            Values::Double(values) => Values::Double(values.into_owned().into()),
        };
        let own = |Pattern { offsets, indices }: Pattern<'_>| Pattern {
            offsets: offsets.into_owned().into(),
            indices: indices.into_owned().into(),
        };
        Matrix { rows: self.rows, columns: self.columns, values, pattern: self.pattern.map(own) }
    }

    /// The same values in a sparse matrix of `columns` columns, if that is wider than this one.
    pub fn widened(mut self, columns: usize) -> Self {
        if columns > self.columns && self.pattern.is_none() {
            self.pattern = Some(self.full_pattern());
        }
        self.columns = self.columns.max(columns);
        self
    }

    /// A copy of the listed rows, in the same layout and float type.
    pub fn select(&self, selection: &[u32]) -> Matrix<'static> {
        with_rows!(self, rows => {
            let picked = || selection.iter().map(|&row| row as usize);
            let count = picked().map(|row| rows.values(row).len()).sum();
            let mut values = Vec::with_capacity(count);
            picked().for_each(|row| values.extend_from_slice(rows.values(row)));
            let pattern = self.pattern.as_ref().map(|_| {
                let mut offsets = vec![0];
                let mut indices = Vec::with_capacity(count);
                for row in picked() {
                    indices.extend_from_slice(rows.indices(row).unwrap_or_default());
                    offsets.push(indices.len());
                }
                Pattern { offsets: offsets.into(), indices: indices.into() }
            });
            let values = Element::wrap(Cow::Owned(values));
            Matrix { rows: selection.len(), columns: self.columns, values, pattern }
        })
    }

    /// The rows of `parts`, one after another. The result is sparse if any part is.
    pub fn stack(parts: &[&Matrix<'_>]) -> Result<Matrix<'static>> {
        let columns = parts.iter().map(|part| part.columns).max().unwrap_or(0);
        let dense = parts.iter().all(|part| part.pattern.is_none() && part.columns == columns);
        let rows = parts.iter().map(|part| part.rows).sum();
        let mut values = Vec::with_capacity(parts.iter().map(|part| part.stored()).sum());
        let mut offsets = vec![0];
        let mut indices = Vec::new();
        for part in parts {
            let start = values.len();
            match &part.values {
                Values::Single(own) => values.extend(own.iter().map(|&value| f64::from(value))),
                Values::Double(own) => values.extend_from_slice(own),
            }
            if !dense {
                let pattern = part.view().pattern.unwrap_or_else(|| part.full_pattern());
                offsets.extend(pattern.offsets[1..].iter().map(|offset| start + offset));
                indices.extend_from_slice(&pattern.indices);
            }
        }
        let pattern =
            (!dense).then(|| Pattern { offsets: offsets.into(), indices: indices.into() });
        Matrix::new(rows, columns, Values::Double(values.into()), pattern)
    }

    /// The pattern that stores every column of every row.
    fn full_pattern(&self) -> Pattern<'a> {
        let indices = (0..self.rows).flat_map(|_| 0..self.columns as u32).collect();
        Pattern { offsets: (0..=self.rows).map(|row| row * self.columns).collect(), indices }
    }

    /// Fails on the first NaN or infinity, with its place.
    pub fn check_finite(&self) -> Result<()> {
        self.check_finite_under(&Control::default())
    }

    /// The same, in a way that can be cancelled.
    pub fn check_finite_under(&self, control: &Control) -> Result<()> {
        let refused = self.first_refused(f64::is_finite, control)?;
        refused.map_or(Ok(()), |entry| Err(Error::data(DataError::NotFinite(entry))))
    }

    /// The first stored value that `accept` refuses.
    pub fn first_refused(
        &self,
        accept: impl Fn(f64) -> bool + Sync,
        control: &Control,
    ) -> Result<Option<Entry>> {
        let all_accepted = match &self.values {
            Values::Single(values) => accepts_all(values, &accept, control)?,
            Values::Double(values) => accepts_all(values, &accept, control)?,
        };
        let first_in_row = |row| {
            let mut found = None;
            self.for_each(row, |column, value| {
                found = found.or((!accept(value)).then_some(Entry { row, column, value }));
            });
            found
        };
        Ok(if all_accepted { None } else { (0..self.rows).find_map(first_in_row) })
    }
}

fn accepts_all<T: Real>(
    values: &[T],
    accept: impl Fn(f64) -> bool + Sync,
    control: &Control,
) -> Result<bool> {
    // Without an early exit, this loop vectorises.
    let all = |part: &[T]| part.iter().fold(true, |all, value| all & accept(value.wide()));
    if values.len() <= SCANNED_AT_ONCE {
        return Ok(all(values));
    }
    Ok(!control.try_map(values.chunks(SCANNED_AT_ONCE), |part| Ok(all(part)))?.contains(&false))
}
