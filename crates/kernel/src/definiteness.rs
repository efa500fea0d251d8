//! A check, on a sample, that a kernel is positive semi-definite.

use widemargin_algebra::symmetric_eigen;
use widemargin_core::{Block, Control, Error, KernelOperator, Result};
use widemargin_data::spaced_sample;

use crate::KernelError;

/// Rows in the sample. The cost grows with its cube.
const SAMPLE: usize = 200;
/// Asymmetry and negative eigenvalues below this share of the largest value are rounding.
const ROUNDING: f64 = 1e-6;

/// Fails if a sample of the rows shows the kernel to be asymmetric or indefinite.
///
/// Passing is evidence, not proof. An indefinite kernel still trains, to a local optimum.
pub fn check_definite(kernel: &dyn KernelOperator) -> Result<()> {
    let rows = spaced_sample(&(0..kernel.rows() as u32).collect::<Vec<_>>(), SAMPLE);
    let size = rows.len();
    let mut gram = vec![0.0; size * size];
    kernel.block(&rows, &rows, Block::Double(&mut gram), size.max(1), &Control::default())?;
    let largest = gram.iter().fold(0.0f64, |most, value| most.max(value.abs()));
    let mirrored = |index: usize| gram[index % size * size + index / size];
    if (0..gram.len()).any(|index| (gram[index] - mirrored(index)).abs() > ROUNDING * largest) {
        return Err(Error::data(KernelError::NotSymmetric));
    }
    match symmetric_eigen(&gram, size).as_ref().map(|(values, _)| &values[..]) {
        Some(&[most, .., least]) if least < -ROUNDING * most.max(largest) => {
            Err(Error::data(KernelError::Indefinite { rows: size, least, most }))
        }
        _ => Ok(()),
    }
}
