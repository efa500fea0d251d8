//! The squared hinge loss as a quadratic in the coefficients of candidate vectors.
//!
//! While the same rows stay inside the margin, the loss is a ridge regression on those rows. Its
//! Hessian is a Gram matrix, so the greedy order applies to it as it does to the kernel.

use widemargin_algebra::View;
use widemargin_core::{Block, Control, KernelOperator, Result, parallel};
use widemargin_data::Matrix;

/// Rows whose kernel values are held at once.
const BLOCK_ROWS: usize = 256;
/// The Hessian is summed in this many parts, whatever the number of threads.
const PARTS: usize = 2;

/// A training row inside the margin.
pub(crate) struct Inside {
    pub row: u32,
    pub sign: f64,
    /// The loss's second derivative there.
    pub weight: f64,
}

/// The Hessian over `candidates` and the downward slope at zero, with the bias minimised out.
pub(crate) fn quadratic(
    kernel: &dyn KernelOperator,
    candidates: &[u32],
    inside: &[Inside],
    control: &Control,
) -> Result<(Matrix<'static>, Vec<f64>)> {
    // Each row is its kernel values, a one for the bias, and its sign.
    let size = candidates.len();
    let width = size + 2;
    let parts = parallel::try_map(inside.chunks(inside.len().div_ceil(PARTS).max(1)), |part| {
        let mut gram = vec![0.0; width * width];
        let mut values = vec![0.0; BLOCK_ROWS * width];
        for block in part.chunks(BLOCK_ROWS) {
            let rows: Vec<u32> = block.iter().map(|at| at.row).collect();
            let values = &mut values[..block.len() * width];
            kernel.block(&rows, candidates, Block::Double(values), width, control)?;
            for (row, at) in values.chunks_mut(width).zip(block) {
                row[size..].copy_from_slice(&[1.0, at.sign]);
                row.iter_mut().for_each(|value| *value *= at.weight.sqrt());
            }
            View::new(&*values, width).add_gram(1.0, &mut gram);
        }
        Ok(gram)
    })?;
    let sum = |i: usize, j: usize| {
        parts.iter().map(|gram| gram[i.min(j) * width + i.max(j)]).sum::<f64>()
    };
    let totals: Vec<f64> = (0..width).map(|at| sum(at, size)).collect();
    let weight: f64 = sum(size, size).max(f64::MIN_POSITIVE);
    let centred = |i: usize, j: usize| sum(i, j) - totals[i] * totals[j] / weight;
    let mut hessian = vec![0.0; size * size];
    kernel.block(candidates, candidates, Block::Double(&mut hessian), size, control)?;
    hessian.iter_mut().enumerate().for_each(|(at, value)| *value += centred(at / size, at % size));
    Ok((Matrix::dense(hessian, size, size)?, (0..size).map(|at| centred(at, size + 1)).collect()))
}
