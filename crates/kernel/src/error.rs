//! What can be wrong with a kernel.

use widemargin_core::{Error, Result};
use widemargin_data::Entry;

/// Why a kernel cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum KernelError {
    #[error("{0}: the chi2 kernel needs values of 0 or more")]
    Negative(Entry),
    #[error("has no formula to evaluate")]
    NoFormula,
    #[error("a precomputed kernel must be a square matrix, but this one is {rows} x {columns}")]
    NotSquare { rows: usize, columns: usize },
    #[error("there is no row {row}; the {rows} rows are numbered from 0")]
    NoSuchRow { row: u32, rows: usize },
    #[error("there are {weights} weights for {rows} rows; give one for each")]
    Weights { weights: usize, rows: usize },
    #[error("each support vector needs a sparse row of f64 coefficients")]
    Coefficients,
    #[error("the kernel is not symmetric: K(a, b) differs from K(b, a)")]
    NotSymmetric,
    #[error(
        "the kernel is not positive semi-definite: on {rows} rows its eigenvalues run from \
         {least:.3e} to {most:.3e}, so a fit may reach only a local optimum"
    )]
    Indefinite { rows: usize, least: f64, most: f64 },
}

/// Fails unless all of `selection` are among this many `rows`.
pub(crate) fn check_rows(selection: &[u32], rows: usize) -> Result<()> {
    let beyond = selection.iter().find(|&&row| row as usize >= rows);
    beyond.map_or(Ok(()), |&row| Err(Error::data(KernelError::NoSuchRow { row, rows })))
}
