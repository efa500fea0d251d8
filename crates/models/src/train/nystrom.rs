//! The Nystrom feature map (Williams and Seeger, 2001), computed on demand.
//!
//! With `L L' = K(landmarks, landmarks)`, a row's features are `inverse(L) K(landmarks, row)`.
//! They are never stored: every product goes through the kernel operator a block at a time, so
//! memory is linear in the rows plus quadratic in the landmarks.

use widemargin_algebra::{Cholesky, View};
use widemargin_core::{
    Block, Combination, Control, Error, KernelOperator, Precision, Result, Totals, parallel,
};
use widemargin_linear::FeatureMap;

use crate::TrainError;

/// Added to the landmarks' diagonal, relative to the kernel's size. It keeps near-duplicate
/// landmarks from getting huge opposite coefficients.
const RIDGE: f64 = 1e-7;
/// The multiples of it that are tried in turn, since an indefinite kernel needs more.
const RIDGE_GROWTHS: [f64; 6] = [1.0, 1e3, 1e5, 1e7, 1e9, 1e11];
/// Rows whose kernel values are held at once.
const BLOCK_ROWS: usize = 1024;
/// Columns of a Gram matrix that one task fills.
const PANEL: usize = 128;
/// Multiplications in one task of triangular solves: some tens of milliseconds.
const SOLVE_PRODUCTS: usize = 4 << 30;

/// Calls `visit` with each place below the diagonal of a square matrix, and with its mirror image.
fn mirror(size: usize, control: &Control, mut visit: impl FnMut(usize, usize)) -> Result<()> {
    for row in 0..size {
        control.check()?;
        (0..row).for_each(|column| visit(row * size + column, column * size + row));
    }
    Ok(())
}

/// Landmarks with the factor of their kernel.
pub(super) struct Basis {
    pub landmarks: Vec<u32>,
    factor: Cholesky,
}

impl Basis {
    /// Takes these rows of the kernel for landmarks.
    pub fn new(kernel: &dyn KernelOperator, rows: Vec<u32>, control: &Control) -> Result<Self> {
        let count = rows.len();
        let mut gram = vec![0.0; count * count];
        kernel.block(&rows, &rows, Block::Double(&mut gram), count.max(1), control)?;
        let size = gram.iter().step_by(count + 1).map(|value| value.abs()).sum::<f64>()
            / count.max(1) as f64;
        let mut ridges = RIDGE_GROWTHS.into_iter().map(|growth| growth * RIDGE * size.max(1e-290));
        let factor = ridges.find_map(|ridge| {
            Cholesky::new_checked(&gram, count, ridge, || control.check()).transpose()
        });
        let factor = factor.ok_or_else(|| Error::impossible(TrainError::Indefinite))??;
        Ok(Self { landmarks: rows, factor })
    }

    /// Each landmark's coefficient in the model that has these weights.
    pub fn coefficients(&self, weights: &[f64]) -> Vec<f64> {
        let mut coefficients = weights[..self.landmarks.len()].to_vec();
        self.factor.solve_half(&mut coefficients, true);
        coefficients
    }
}

/// The features of some of a kernel's rows.
pub(super) struct Nystrom<'a> {
    pub kernel: &'a dyn KernelOperator,
    pub basis: &'a Basis,
    pub rows: &'a [u32],
    pub control: &'a Control,
}

impl FeatureMap for Nystrom<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn columns(&self) -> usize {
        self.basis.landmarks.len()
    }

    fn mean_norm(&self) -> f64 {
        self.kernel.profile().magnitude / 4.0
    }

    fn row_cycles(&self) -> f64 {
        2.0 * self.kernel.profile().cycles * self.columns() as f64
    }

    fn scores(&self, model: &[f64], out: &mut [f64]) -> Result<()> {
        out.fill(model[self.columns()]);
        let weights = self.basis.coefficients(model);
        let sources = Combination { rows: &self.basis.landmarks, weights: &weights };
        let totals = Totals::unbounded(out);
        self.kernel.apply(sources, self.rows, totals, Precision::Double, self.control)
    }

    fn combine(&self, multipliers: &[f64]) -> Result<Vec<f64>> {
        let used = self.rows.iter().zip(multipliers).filter(|(_, multiplier)| **multiplier != 0.0);
        let (rows, weights): (Vec<u32>, Vec<f64>) = used.unzip();
        let mut sums = vec![0.0; self.columns()];
        let sources = Combination { rows: &rows, weights: &weights };
        let totals = Totals::unbounded(&mut sums);
        self.kernel.apply(
            sources,
            &self.basis.landmarks,
            totals,
            Precision::Double,
            self.control,
        )?;
        self.basis.factor.solve_half(&mut sums, false);
        sums.push(weights.iter().sum());
        Ok(sums)
    }

    fn gram(&self, rows: &[(usize, f64)], control: &Control) -> Result<Vec<f64>> {
        let landmarks = &self.basis.landmarks;
        let count = landmarks.len();
        let size = count + 1;
        let mut gram = vec![0.0; size * size];
        let mut block = Vec::new();
        for rows in rows.chunks(BLOCK_ROWS) {
            let ids: Vec<u32> = rows.iter().map(|&(at, _)| self.rows[at]).collect();
            block.resize(rows.len() * size, 1.0);
            self.kernel.block(&ids, landmarks, Block::Double(&mut block), size, control)?;
            parallel::try_map(gram.chunks_mut(PANEL * size).enumerate(), |(panel, out)| {
                let first = panel * PANEL;
                let height = out.len() / size;
                let mut weighted = Vec::with_capacity(rows.len() * height);
                for (values, (_, weight)) in block.chunks(size).zip(rows) {
                    weighted.extend(values[first..][..height].iter().map(|value| weight * value));
                }
                let weighted = View::new(&weighted, height).transposed();
                weighted.add_product_from(View::new(&block, size), first, out);
                control.check()
            })?;
        }
        // The raw sum is G, and the features' is inverse(L) G inverse(L)'.
        let whiten = |gram: &mut [f64]| {
            let rows = (SOLVE_PRODUCTS / (size * size)).clamp(16, PANEL);
            parallel::try_map(gram.chunks_mut(rows * size), |rows| {
                let mut sides: Vec<f64> =
                    rows.chunks(size).flat_map(|row| &row[..count]).copied().collect();
                self.basis.factor.solve_half(&mut sides, false);
                for (row, side) in rows.chunks_mut(size).zip(sides.chunks(count.max(1))) {
                    row[..count].copy_from_slice(side);
                }
                control.check()
            })
        };
        mirror(size, control, |lower, upper| gram[lower] = gram[upper])?;
        whiten(&mut gram)?;
        mirror(size, control, |lower, upper| gram.swap(lower, upper))?;
        whiten(&mut gram)?;
        Ok(gram)
    }
}
