//! Weighted sums of the outer products of stored rows.

use widemargin_algebra::View;
use widemargin_core::{Control, Result};
use widemargin_data::{Rows, with_rows};
use widemargin_simd::{Real, dispatch};

use crate::FeatureMap;
use crate::design::Design;

/// Rows gathered for one matrix product.
const GRAM_ROWS: usize = 256;

/// Roughly, the cycles that one row adds to an exact Hessian by each method: sparse and dense.
fn method_cycles(design: &Design<'_>) -> (f64, f64) {
    let (length, columns) = (design.matrix.row_length(), design.columns() as f64);
    (0.8 * length * length + 5.0 * length, columns * columns / 20.0 + 2.0 * columns)
}

/// Roughly, the cycles that one row adds.
pub(crate) fn row_cycles(design: &Design<'_>) -> f64 {
    let (sparse, dense) = method_cycles(design);
    sparse.min(dense)
}

/// See [`FeatureMap::gram`].
pub(crate) fn sum(
    design: &Design<'_>,
    rows: &[(usize, f64)],
    control: &Control,
) -> Result<Vec<f64>> {
    let ((sparse, dense), size) = (method_cycles(design), design.columns() + 1);
    let by_entries = sparse < dense && design.matrix.pattern().is_some();
    let sum = Design::sum_parts(rows.len(), row_cycles(design) / 16.0, size * size, |part, sum| {
        for rows in rows[part].chunks(GRAM_ROWS).take_while(|_| control.check().is_ok()) {
            let rows: Vec<_> =
                rows.iter().map(|&(at, weight)| (design.rows[at] as usize, weight)).collect();
            match by_entries {
                true => with_rows!(design.matrix, data => add_entries(data, &rows, size, sum)),
                false => add_products(design, &rows, size, sum),
            }
        }
    });
    control.check().map(|()| sum)
}

/// Adds each row's weighted outer product to the upper triangle, one non-zero at a time.
fn add_entries(data: impl Rows, rows: &[(usize, f64)], size: usize, sum: &mut [f64]) {
    for &(row, weight) in rows {
        let (indices, values) = (data.indices(row).unwrap_or_default(), data.values(row));
        for (place, (&column, value)) in indices.iter().zip(values).enumerate() {
            let (line, scaled) =
                (&mut sum[column as usize * size..][..size], weight * value.wide());
            for (&other, value) in indices[place..].iter().zip(&values[place..]) {
                line[other as usize] += scaled * value.wide();
            }
            line[size - 1] += scaled;
        }
        sum[size * size - 1] += weight;
    }
}

/// The same, as matrix products.
fn add_products(design: &Design<'_>, rows: &[(usize, f64)], size: usize, sum: &mut [f64]) {
    for sign in [1.0, -1.0] {
        let signed = || rows.iter().filter(|row| row.1 * sign > 0.0);
        let mut block = vec![0.0; signed().count() * size];
        for (&(row, weight), line) in signed().zip(block.chunks_mut(size)) {
            line[size - 1] = weight.abs().sqrt();
            with_rows!(design.matrix, data => dispatch!(design.level, simd => data.axpy(simd, row, line[size - 1], line)));
        }
        View::new(&block, size).add_gram(sign, sum);
    }
}
