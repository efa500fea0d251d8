//! The linear kernel, whose weighted sum of rows is one weight vector.

use widemargin_core::{
    Block, Combination, Control, Kernel, KernelOperator, Precision, Profile, Result, parallel,
};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::{Level, dispatch};

use crate::TiledKernel;

/// Stored values that make one task.
const TASK_VALUES: f64 = 1e5;

/// The linear kernel, with an `apply` that costs one pass over the rows and no kernel values.
#[derive(Debug)]
pub struct LinearKernel<'a> {
    tiles: TiledKernel<'a>,
}

impl<'a> LinearKernel<'a> {
    /// The operator's row `i` is `rows[i]`. It works with vectors as long as the matrix is wide.
    pub fn new(matrix: Matrix<'a>, rows: Vec<u32>) -> Result<Self> {
        Ok(Self { tiles: TiledKernel::new(&Kernel::linear(), matrix, rows)? })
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
        out: &mut [f64],
        _: Precision,
        control: &Control,
    ) -> Result<()> {
        let mut vector = vec![0.0; self.tiles.matrix.columns()];
        let task = (TASK_VALUES / (self.tiles.matrix.row_length() + 4.0)) as usize + 1;
        let row = |index: u32| self.tiles.rows[index as usize] as usize;
        with_rows!(&self.tiles.matrix, rows => {
            dispatch!(Level::new(), simd => {
                for (&source, &weight) in sources.rows.iter().zip(sources.weights) {
                    rows.axpy(simd, row(source), weight, &mut vector);
                }
            });
            parallel::map(targets.chunks(task).zip(out.chunks_mut(task)), |(targets, out)| {
                dispatch!(Level::new(), simd => {
                    for (&target, out) in targets.iter().zip(out) {
                        *out += rows.dot(simd, row(target), &vector);
                    }
                });
            });
        });
        control.check()
    }
}
