//! Features that Newton's method can fit without their being stored.

use widemargin_core::{Control, Result};

/// Rows of features, seen only through products. Each row has a 1 appended for the intercept.
pub trait FeatureMap: Sync {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// The number of features, without the appended 1.
    fn columns(&self) -> usize;

    /// The mean squared length of a row, without the appended 1. An estimate will do.
    fn mean_norm(&self) -> f64;

    /// Roughly, the cycles of one row's dot product.
    fn row_cycles(&self) -> f64;

    /// Writes each row's dot product with `model`.
    fn scores(&self, model: &[f64], out: &mut [f64]) -> Result<()>;

    /// The sum of the rows times `multipliers`.
    fn combine(&self, multipliers: &[f64]) -> Result<Vec<f64>>;

    /// The row-major sum of `weight * row * transpose(row)` over these rows. Only the upper
    /// triangle is read.
    fn gram(&self, rows: &[(usize, f64)], control: &Control) -> Result<Vec<f64>>;
}
