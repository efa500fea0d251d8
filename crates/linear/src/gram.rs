//! Weighted sums of the outer products of stored rows.

use widemargin_algebra::View;
use widemargin_core::{Control, Result};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::{Level, Real, dispatch};

use crate::sums::sum_parts;

/// Rows gathered for one matrix product.
const GRAM_ROWS: usize = 256;

/// Roughly, the cycles that one row adds to an exact Hessian by each method: sparse and dense.
fn method_cycles(matrix: &Matrix<'_>) -> (f64, f64) {
    let length = matrix.row_length();
    let columns = matrix.columns() as f64;
    (0.8 * length * length + 5.0 * length, columns * columns / 20.0 + 2.0 * columns)
}

/// Roughly, the cycles that one row adds.
pub(crate) fn row_cycles(matrix: &Matrix<'_>) -> f64 {
    let (sparse, dense) = method_cycles(matrix);
    sparse.min(dense)
}

/// As [`FeatureMap::gram`](crate::FeatureMap::gram), where `rows` are places in the `selection`.
pub(crate) fn sum(
    matrix: &Matrix<'_>,
    selection: &[u32],
    rows: &[(usize, f64)],
    control: &Control,
) -> Result<Vec<f64>> {
    let (sparse, dense) = method_cycles(matrix);
    let size = matrix.columns() + 1;
    let by_entries = sparse < dense && matrix.pattern().is_some();
    let sum = sum_parts(rows.len(), row_cycles(matrix) / 16.0, size * size, |part, sum| {
        for rows in rows[part].chunks(GRAM_ROWS).take_while(|_| control.check().is_ok()) {
            let rows: Vec<_> =
                rows.iter().map(|&(at, weight)| (selection[at] as usize, weight)).collect();
            match by_entries {
                true => with_rows!(matrix, data => add_entries(data, &rows, size, sum)),
                false => add_products(matrix, &rows, size, sum),
            }
        }
    });
    control.check().map(|()| sum)
}

/// Adds each row's weighted outer product to the upper triangle, one non-zero at a time.
fn add_entries(data: impl Rows, rows: &[(usize, f64)], size: usize, sum: &mut [f64]) {
    for &(row, weight) in rows {
        let indices = data.indices(row).unwrap_or_default();
        let values = data.values(row);
        for (place, (&column, value)) in indices.iter().zip(values).enumerate() {
            let line = &mut sum[column as usize * size..][..size];
            let scaled = weight * value.wide();
            for (&other, value) in indices[place..].iter().zip(&values[place..]) {
                line[other as usize] += scaled * value.wide();
            }
            line[size - 1] += scaled;
        }
        sum[size * size - 1] += weight;
    }
}

/// The same, as matrix products.
fn add_products(matrix: &Matrix<'_>, rows: &[(usize, f64)], size: usize, sum: &mut [f64]) {
    for sign in [1.0, -1.0] {
        let signed = || rows.iter().filter(|row| row.1 * sign > 0.0);
        let mut block = vec![0.0; signed().count() * size];
        for (&(row, weight), line) in signed().zip(block.chunks_mut(size)) {
            line[size - 1] = weight.abs().sqrt();
            with_rows!(matrix, data => dispatch!(Level::new(), simd => {
                data.axpy(simd, row, line[size - 1], line)
            }));
        }
        View::new(&block, size).add_gram(sign, sum);
    }
}
