//! Results with several values for each row.

use std::ops::Index;

/// As many values for each row of the input. `values[row][column]` is one of them.
#[derive(Clone, Debug, PartialEq)]
pub struct ByRow {
    pub(crate) values: Vec<f64>,
    pub(crate) rows: usize,
}

impl ByRow {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values for each. It is zero if there are no rows.
    pub fn columns(&self) -> usize {
        self.values.len() / self.rows.max(1)
    }

    /// Each row's values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        (0..self.rows).map(|row| &self[row])
    }

    /// All values, row after row.
    pub fn as_slice(&self) -> &[f64] {
        &self.values
    }
}

impl Index<usize> for ByRow {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns()..][..self.columns()]
    }
}
