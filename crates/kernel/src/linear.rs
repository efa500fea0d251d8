//! The linear kernel, whose weighted sum of rows is one weight vector.

use widemargin_core::{
    Block, Combination, Control, Kernel, KernelOperator, Precision, Profile, ROUNDOFF, Result,
    Totals, WEIGHT_ROUNDINGS,
};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::{Level, dispatch, slice};

use crate::TiledKernel;
use crate::error::check_rows;

/// A term's roundings before it is added: those of its weight, one of the product, and one of each
/// of the two rows if they were centred.
const TERM_ROUNDINGS: f64 = WEIGHT_ROUNDINGS + 3.0;

/// The linear kernel, with an `apply` that costs one pass over the rows and no kernel values.
#[derive(Debug)]
pub struct LinearKernel<'a> {
    tiles: TiledKernel<'a>,
    /// Each row's Euclidean length.
    lengths: Vec<f64>,
}

impl<'a> LinearKernel<'a> {
    /// The operator's row `i` is `rows[i]`. It works with vectors as long as the matrix is wide.
    pub fn new(matrix: Matrix<'a>, rows: Vec<u32>, control: &Control) -> Result<Self> {
        check_rows(&rows, matrix.rows())?;
        let lengths = control.try_map(rows.chunks(matrix.product_task_rows()), |part| {
            Ok(with_rows!(&matrix, data => dispatch!(Level::new(), simd => {
                part.iter().map(|&row| data.norm(simd, row as usize).sqrt()).collect::<Vec<_>>()
            })))
        })?;
        let tiles = TiledKernel::build(&Kernel::linear(), matrix, rows, Level::new(), control)?;
        Ok(Self { tiles, lengths: lengths.concat() })
    }

    /// The weighted sum of `sources`, and a bound on the length of its error.
    fn combine(
        &self,
        sources: Combination<'_>,
        precision: Precision,
        control: &Control,
    ) -> Result<(Vec<f64>, f64)> {
        let matrix = &self.tiles.matrix;
        let double = precision == Precision::Double;
        let mut sums = vec![0.0; matrix.columns()];
        let mut carries = vec![0.0; if double { sums.len() } else { 0 }];
        let mut mass = 0.0;
        for Combination { rows, weights } in sources.chunks(matrix.product_task_rows()) {
            control.check()?;
            with_rows!(matrix, data => dispatch!(Level::new(), simd => {
                for (&source, &weight) in rows.iter().zip(weights) {
                    let row = self.tiles.rows[source as usize] as usize;
                    mass += weight.abs() * self.lengths[source as usize];
                    match double {
                        true => data.axpy_compensated(row, weight, &mut sums, &mut carries),
                        false => data.axpy(simd, row, weight, &mut sums),
                    }
                }
            }));
        }
        sums.iter_mut().zip(carries).for_each(|(sum, carry)| *sum += carry);
        let count = sources.rows.len() as f64;
        let additions = if double { count * count * ROUNDOFF } else { count };
        Ok((sums, ROUNDOFF * (TERM_ROUNDINGS + additions) * mass))
    }
}

impl KernelOperator for LinearKernel<'_> {
    fn rows(&self) -> usize {
        self.tiles.rows.len()
    }

    fn profile(&self) -> Profile {
        self.tiles.profile()
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        self.tiles.block(rows, columns, out, stride, control)
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        let matrix = &self.tiles.matrix;
        let task = matrix.product_task_rows();
        let (vector, vector_error) = self.combine(sources, precision, control)?;
        let length = dispatch!(Level::new(), simd => slice::dot(simd, &vector, &vector)).sqrt();
        let parts = targets.chunks(task).zip(totals.chunks(task));
        control.try_map(parts, |(targets, mut totals)| {
            with_rows!(matrix, data => dispatch!(Level::new(), simd => {
                for (at, &target) in targets.iter().enumerate() {
                    let row = self.tiles.rows[target as usize] as usize;
                    // A dot product rounds once for each term, after the last addition of a carry.
                    let dot_error = ROUNDOFF * (data.values(row).len() + 2) as f64 * length;
                    let error = self.lengths[target as usize] * (vector_error + dot_error);
                    totals.add(at, data.dot(simd, row, &vector), error);
                }
            }));
            Ok(())
        })?;
        Ok(())
    }
}
