//! Hardware that rows can be sent to.

use widemargin_core::{Kernel, KernelOperator, Result};

use crate::Matrix;

/// Hardware other than the processor that can compute kernel values.
pub trait Device: std::fmt::Debug + Send + Sync {
    /// Copies rows to the device and binds a built-in kernel. The operator's row `i` is `rows[i]`.
    fn bind(
        &self,
        kernel: &Kernel,
        matrix: &Matrix<'_>,
        rows: &[u32],
    ) -> Result<Box<dyn KernelOperator>>;
}
