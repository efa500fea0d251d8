//! Writing a matrix a row at a time.

use widemargin_core::Result;

use crate::Matrix;

/// Builds an f64 matrix row by row.
#[derive(Debug)]
pub struct MatrixBuilder {
    columns: usize,
    sparse: bool,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl MatrixBuilder {
    /// An empty matrix.
    pub fn new(columns: usize, sparse: bool) -> Self {
        Self { columns, sparse, offsets: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    fn row_start(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    /// Sets a value in the current row. Columns must increase.
    #[inline]
    pub fn push(&mut self, column: usize, value: f64) {
        if !self.sparse {
            self.values.resize(self.row_start() + column, 0.0);
            self.values.push(value);
        } else if value != 0.0 {
            self.indices.push(column as u32);
            self.values.push(value);
        }
    }

    /// Ends the current row.
    #[inline]
    pub fn end_row(&mut self) {
        if !self.sparse {
            self.values.resize(self.row_start() + self.columns, 0.0);
        }
        self.offsets.push(self.values.len());
    }

    /// Adds the rows of a builder with the same layout.
    pub fn append(&mut self, other: &MatrixBuilder) {
        let start = self.values.len();
        self.offsets.extend(other.offsets[1..].iter().map(|offset| start + offset));
        self.indices.extend_from_slice(&other.indices);
        self.values.extend_from_slice(&other.values);
    }

    /// The matrix.
    pub fn finish(self) -> Result<Matrix<'static>> {
        match self.sparse {
            true => Matrix::sparse(self.offsets, self.indices, self.values, self.columns),
            false => Matrix::dense(self.values, self.offsets.len() - 1, self.columns),
        }
    }
}
