//! Removing large offsets and unused columns before a linear fit.

use widemargin_core::{Control, Result};

use crate::statistics::MEDIAN_SAMPLE;
use crate::{ColumnIndex, Matrix, MatrixBuilder, Rows, spaced_sample, with_rows};

/// A median is an offset when its square is this many times the rows' mean squared spread.
const OFFSET_RATIO: f64 = 256.0;

impl Matrix<'_> {
    /// Replaces `entries` by the non-zeros of a row less `centre`, in column order.
    pub fn centred_entries(
        &self,
        row: usize,
        centre: &[(u32, f64)],
        entries: &mut Vec<(u32, f64)>,
    ) {
        let stored = with_rows!(self, rows => rows.values(row).len());
        entries.resize(stored + 2 * centre.len() + 1, (0, 0.0));
        // The non-zeros go behind room for the centre's columns, without a branch on each value.
        let mut end = centre.len();
        self.for_each(row, |column, value| {
            entries[end] = (column as u32, value);
            end += usize::from(value != 0.0);
        });
        let mut count = 0;
        let mut next = centre.len();
        for &(column, middle) in centre {
            while next < end && entries[next].0 < column {
                entries[count] = entries[next];
                (count, next) = (count + 1, next + 1);
            }
            let stored = next < end && entries[next].0 == column;
            let value = if stored { entries[next].1 } else { 0.0 } - middle;
            entries[count] = (column, value);
            count += usize::from(value != 0.0);
            next += usize::from(stored);
        }
        entries.copy_within(next..end, count);
        entries.truncate(count + end - next);
    }
}

/// A change of features under which a linear model is the same, but safe to compute.
///
/// It changes nothing unless the matrix has large offsets or far more columns than values.
#[derive(Debug, Default)]
pub struct Conditioning {
    /// The columns that are kept, if not all are.
    pub columns: Option<ColumnIndex>,
    /// What is subtracted, under the original column numbers.
    pub offsets: Vec<(u32, f64)>,
}

impl Conditioning {
    /// The change that suits `rows`. Offsets go only if a free intercept can `absorb` them.
    pub fn new(matrix: &Matrix<'_>, rows: &[u32], absorb: bool) -> Self {
        let mut offsets = if absorb { matrix.medians(rows) } else { Vec::new() };
        let sample = spaced_sample(rows, MEDIAN_SAMPLE);
        let mut entries = Vec::new();
        let mut spread = 0.0;
        for &row in sample.iter().filter(|_| !offsets.is_empty()) {
            matrix.centred_entries(row as usize, &offsets, &mut entries);
            spread +=
                entries.iter().map(|(_, value)| value * value).sum::<f64>() / sample.len() as f64;
        }
        offsets.retain(|(_, median)| median * median > OFFSET_RATIO * spread);
        Self { columns: matrix.is_oversized().then(|| ColumnIndex::covering(matrix)), offsets }
    }

    /// A column's number after the change, if it is kept.
    pub fn position(&self, column: usize) -> Option<usize> {
        self.columns.as_ref().map_or(Some(column), |kept| kept.position(column))
    }

    /// The changed matrix.
    pub fn apply<'a>(&self, matrix: &'a Matrix<'_>, control: &Control) -> Result<Matrix<'a>> {
        if self.columns.is_none() && self.offsets.is_empty() {
            return Ok(matrix.view());
        }
        let width = self.columns.as_ref().map_or(matrix.columns(), |kept| kept.columns().len());
        let mut builder = MatrixBuilder::new(width, matrix.pattern().is_some());
        let mut entries = Vec::new();
        let task = matrix.task_rows();
        for row in 0..matrix.rows() {
            control.check_every(task, row)?;
            matrix.centred_entries(row, &self.offsets, &mut entries);
            for &(column, value) in &entries {
                self.position(column as usize).into_iter().for_each(|at| builder.push(at, value));
            }
            builder.end_row();
        }
        builder.finish()
    }

    /// What to subtract from the intercept of `weights` for use on the original rows.
    pub fn intercept_shift(&self, weights: &[f64]) -> f64 {
        let term = |&(column, offset): &(u32, f64)| {
            Some(weights[self.position(column as usize)?] * offset)
        };
        self.offsets.iter().filter_map(term).sum()
    }
}
