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

impl Combination<'_> {
    /// Its parts of at most `length` rows.
    pub fn chunks(self, length: usize) -> impl Iterator<Item = Self> {
        let parts = self.rows.chunks(length).zip(self.weights.chunks(length));
        parts.map(|(rows, weights)| Self { rows, weights })
    }
}

/// The largest relative error of one f64 operation.
pub const ROUNDOFF: f64 = f64::EPSILON / 2.0;
/// The roundings that a weight may go through on its way from the solver to a model's coefficients:
/// a difference, a scaling, and its division among equal rows.
pub const WEIGHT_ROUNDINGS: f64 = 5.0;

/// The largest relative error of rounding to f32, rounded up.
const SINGLE_ROUNDOFF: f64 = 6e-8;
/// Kernel values of these sizes leave f32 room for their products and squares.
const SINGLE_MAGNITUDES: Range<f64> = 1e-10..1e10;

/// The running sums that [`KernelOperator::apply`] adds to.
#[derive(Debug)]
pub struct Totals<'a> {
    /// One sum for each target.
    pub values: &'a mut [f64],
    /// A worst-case bound on the error of each sum, if the caller wants one.
    pub errors: Option<&'a mut [f64]>,
}

impl<'a> Totals<'a> {
    /// Sums with a bound on the error of each.
    pub fn bounded(values: &'a mut [f64], errors: &'a mut [f64]) -> Self {
        Self { values, errors: Some(errors) }
    }

    /// Sums whose errors do not matter.
    pub fn unbounded(values: &'a mut [f64]) -> Self {
        Self { values, errors: None }
    }

    /// Adds a `term` that is wrong by at most `error`, and counts the rounding of that addition.
    #[inline(always)]
    pub fn add(&mut self, at: usize, term: f64, error: f64) {
        self.values[at] += term;
        if let Some(errors) = &mut self.errors {
            let bound = errors[at] + error + ROUNDOFF * self.values[at].abs();
            // NaN comes from an overflow, after which nothing is known.
            errors[at] = if bound < f64::INFINITY { bound } else { f64::INFINITY };
        }
    }

    /// The same sums, for a shorter time.
    pub fn reborrow(&mut self) -> Totals<'_> {
        Totals { values: self.values, errors: self.errors.as_deref_mut() }
    }

    /// Runs of at most `length` sums, which different threads may add to.
    pub fn chunks(&mut self, length: usize) -> impl Iterator<Item = Totals<'_>> {
        let mut errors = self.errors.as_deref_mut().map(|errors| errors.chunks_mut(length));
        let mut next_errors = move || errors.as_mut()?.next();
        self.values.chunks_mut(length).map(move |values| Totals { values, errors: next_errors() })
    }
}

/// What a solver needs to know to plan its work on an operator. No verdict rests on it.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Roughly, processor cycles for one value of a block.
    pub cycles: f64,
    /// The largest magnitude that a value can have.
    pub magnitude: f64,
    /// The largest error of a [`Precision::Single`] value; infinite if those are unusable.
    pub single_error: f64,
    /// The largest error of a [`Precision::Double`] value.
    pub double_error: f64,
    /// A working-set size, for operators whose calls have a high fixed cost.
    pub working_set: Option<usize>,
}

impl Profile {
    /// The profile of an operator whose values are exact in f64 and merely rounded for f32.
    pub fn exact(cycles: f64, magnitude: f64) -> Self {
        let fits_single = SINGLE_MAGNITUDES.contains(&magnitude);
        Self {
            cycles,
            magnitude,
            single_error: if fits_single { SINGLE_ROUNDOFF * magnitude } else { f64::INFINITY },
            double_error: f64::EPSILON * magnitude,
            working_set: None,
        }
    }

    /// The profile that holds for the rows of both.
    #[must_use]
    pub fn worst(self, other: Self) -> Self {
        Self {
            cycles: self.cycles.max(other.cycles),
            magnitude: self.magnitude.max(other.magnitude),
            single_error: self.single_error.max(other.single_error),
            double_error: self.double_error.max(other.double_error),
            working_set: self.working_set.max(other.working_set),
        }
    }

    /// The largest error of one value.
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

    /// Adds the sum of `weight * K(row, targets[i])` over `sources` to total `i`.
    ///
    /// The error that it declares there is all that a proof of convergence knows of the operator.
    /// So it must hold in the worst case, for everything that was rounded, approximated or skipped,
    /// even if each weight is itself off by [`WEIGHT_ROUNDINGS`]. [`Precision::Double`] is the last
    /// resort, and should be as exact as the operator can be.
    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        totals: Totals<'_>,
        precision: Precision,
        control: &Control,
    ) -> Result<()>;

    /// Advice that the values of `rows` against `columns` will not be asked for again.
    fn forget(&self, _rows: Range<u32>, _columns: Range<u32>) {}
}
