//! The weight vectors of a linear model.

use std::ops::Range;

use widemargin_core::{Error, Overflow, Result};
use widemargin_data::{ColumnIndex, Matrix, MatrixBuilder, Rows, with_rows};
use widemargin_simd::{Level, dispatch};

/// A weight vector for each output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    /// The columns that have weights, if not simply the first ones.
    pub columns: Option<ColumnIndex>,
    /// The vectors, all of one length.
    pub vectors: Vec<Vec<f64>>,
}

impl Weights {
    /// The length of each vector.
    pub fn width(&self) -> usize {
        self.vectors.first().map_or(0, Vec::len)
    }

    /// The column of the weights at a position.
    pub fn column(&self, position: usize) -> usize {
        self.columns.as_ref().map_or(position, |kept| kept.columns()[position] as usize)
    }

    /// The position of a column's weights, if it has any.
    #[inline]
    pub fn position(&self, column: usize) -> Option<usize> {
        match &self.columns {
            Some(kept) => kept.position(column),
            None => (column < self.width()).then_some(column),
        }
    }

    /// One output's weight for a column.
    pub fn get(&self, output: usize, column: usize) -> f64 {
        self.position(column).map_or(0.0, |at| self.vectors[output][at])
    }

    /// A row of `features` weights for each output. It is sparse if only some columns have any.
    pub fn to_matrix(&self, features: usize) -> Result<Matrix<'static>> {
        let mut matrix = MatrixBuilder::new(features, self.columns.is_some());
        for vector in &self.vectors {
            for (at, &weight) in vector.iter().enumerate() {
                matrix.push(self.column(at), weight);
            }
            matrix.end_row();
        }
        matrix.finish()
    }

    pub(crate) fn is_sound(&self, outputs: usize, features: usize) -> bool {
        let width = self.columns.as_ref().map_or(self.width(), |kept| kept.columns().len());
        let is_whole =
            |vector: &Vec<f64>| vector.len() == width && vector.iter().all(|w| w.is_finite());
        self.vectors.len() == outputs
            && self.vectors.iter().all(is_whole)
            && (self.width() == 0 || self.column(width - 1) < features)
    }

    /// Writes the dot products of `range` of the rows to `out`, row after row.
    pub(crate) fn products(
        &self,
        matrix: &Matrix<'_>,
        range: Range<usize>,
        out: &mut [f64],
    ) -> Result<()> {
        let outputs = self.vectors.len();
        let direct = self.columns.is_none() && matrix.columns() <= self.width();
        for (output, vector) in self.vectors.iter().enumerate() {
            with_rows!(matrix, rows => dispatch!(Level::new(), simd => {
                for (row, out) in range.clone().zip(out[output..].iter_mut().step_by(outputs)) {
                    if direct {
                        *out = rows.dot(simd, row, vector);
                    } else {
                        *out = 0.0;
                        rows.for_each(row, |column, value| {
                            *out += value * self.position(column).map_or(0.0, |at| vector[at]);
                        });
                    }
                }
            }));
        }
        // A NaN or an infinity in a row shows in its product, so rows need no pass of their own.
        let Some(at) = out.iter().position(|score| !score.is_finite()) else { return Ok(()) };
        matrix.check_finite()?;
        Err(Error::data(Overflow::Score { row: range.start + at / outputs }))
    }
}

/// Adds each output's constant to sums that come row after row.
pub(crate) fn add_intercepts(sums: &mut [f64], intercepts: &[f64]) {
    if let [constant] = *intercepts {
        return sums.iter_mut().for_each(|sum| *sum += constant);
    }
    for row in sums.chunks_mut(intercepts.len().max(1)) {
        row.iter_mut().zip(intercepts).for_each(|(sum, constant)| *sum += constant);
    }
}
