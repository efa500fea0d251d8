//! The interface between the kernel solver and whatever computes kernel values.

use std::ops::Range;

use crate::{Control, Result};

/// The arithmetic of kernel values. Sums of them are always f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// f32: about twice as fast.
    Single,
    /// f64.
    Double,
}

/// Where [`KernelOperator::block`] writes, which also chooses the precision.
#[derive(Debug)]
pub enum Block<'a> {
    /// f32 values.
    Single(&'a mut [f32]),
    /// f64 values.
    Double(&'a mut [f64]),
}

/// A weighted sum of kernel rows.
#[derive(Clone, Copy, Debug)]
pub struct Combination<'a> {
    /// The rows.
    pub rows: &'a [u32],
    /// The weight of each.
    pub weights: &'a [f64],
}

/// What a solver needs to know to plan its work on an operator.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Roughly, processor cycles for one value of a block.
    pub cycles: f64,
    /// The largest magnitude that a value can have.
    pub magnitude: f64,
    /// The absolute error of one [`Precision::Single`] value; infinite if those are unusable.
    pub single_error: f64,
    /// The absolute error of one [`Precision::Double`] value.
    pub double_error: f64,
    /// A working-set size, for operators whose calls have a high fixed cost.
    pub working_set: Option<usize>,
}

impl Profile {
    /// The profile of an operator whose values are exact in f64 and merely rounded for f32.
    pub fn exact(cycles: f64, magnitude: f64) -> Self {
        let fits_single = (1e-10..1e10).contains(&magnitude);
        Self {
            cycles,
            magnitude,
            single_error: if fits_single { 6e-8 * magnitude } else { f64::INFINITY },
            double_error: f64::EPSILON * magnitude,
            working_set: None,
        }
    }

    /// The absolute error of one value.
    pub fn error(&self, precision: Precision) -> f64 {
        match precision {
            Precision::Single => self.single_error,
            Precision::Double => self.double_error,
        }
    }
}

/// A symmetric kernel bound to its rows, which are numbered from zero.
///
/// Every call names the rows it wants, so class pairs, folds and shrunken problems all share one
/// operator. A result may depend on the arguments alone, never on threads or earlier calls.
pub trait KernelOperator: Sync {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// Costs and errors.
    fn profile(&self) -> Profile;

    /// Writes K(`rows[i]`, `columns[j]`) to `out[i * stride + j]`.
    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()>;

    /// Adds the sum of `weight * K(row, targets[i])` over `sources` to `out[i]`.
    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        out: &mut [f64],
        precision: Precision,
        control: &Control,
    ) -> Result<()>;

    /// Advice that the values of `rows` against `columns` will not be asked for again.
    fn forget(&self, _rows: Range<u32>, _columns: Range<u32>) {}
}
