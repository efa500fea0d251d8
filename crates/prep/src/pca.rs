//! Projection onto principal components.

use widemargin_core::Result;
use widemargin_data::{ColumnIndex, Matrix};
use widemargin_simd::{Level, dispatch, slice};

use crate::scaling::build;

/// A fitted projection. Sparse rows are centred through `offsets`, so they are never made dense.
#[derive(Clone, Debug, PartialEq)]
pub struct Pca {
    /// The columns that it reads.
    pub columns: ColumnIndex,
    /// For each of those columns, its loading on every component.
    pub loadings: Vec<f64>,
    /// The projection of the mean row, which is subtracted.
    pub offsets: Vec<f64>,
    /// Each component's share of the total variance.
    pub explained: Vec<f64>,
}

impl Pca {
    /// The number of components.
    pub fn components(&self) -> usize {
        self.offsets.len()
    }

    /// Writes one row's coordinates to `out`.
    pub(crate) fn project(&self, matrix: &Matrix<'_>, row: usize, out: &mut [f64]) {
        let count = self.components();
        out.iter_mut().zip(&self.offsets).for_each(|(out, offset)| *out = -offset);
        dispatch!(Level::new(), simd => matrix.for_each(row, #[inline(always)] |column, value| {
            if let Some(at) = self.columns.position(column).filter(|_| value != 0.0) {
                slice::axpy(simd, value, &self.loadings[at * count..][..count], out);
            }
        }));
    }

    /// One of the [`columns`](Self::columns) of the point with these coordinates, less its mean.
    pub fn unproject(&self, coordinates: &[f64], position: usize) -> f64 {
        let loadings = &self.loadings[position * self.components()..][..self.components()];
        loadings.iter().zip(coordinates).map(|(loading, coordinate)| loading * coordinate).sum()
    }

    /// The rows' coordinates.
    pub fn apply(&self, matrix: &Matrix<'_>) -> Result<Matrix<'static>> {
        build(matrix.rows(), self.components(), false, |rows, builder| {
            let mut coordinates = vec![0.0; self.components()];
            for row in rows {
                self.project(matrix, row, &mut coordinates);
                (0..).zip(&coordinates).for_each(|(column, &value)| builder.push(column, value));
                builder.end_row();
            }
        })
    }
}
