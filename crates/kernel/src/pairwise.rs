//! Kernels that give one value at a time: the user's own, and precomputed ones.

use widemargin_core::{
    Block, Combination, Control, Error, KernelOperator, Overflow, Precision, Profile, ROUNDOFF,
    Result, Totals, WEIGHT_ROUNDINGS, parallel,
};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::Real;

use crate::error::check_rows;
use crate::formula::LARGEST_VALUE;
use crate::rounding::ROUNDED_ERROR_SHARE;
use crate::{Cacheable, ErrorLaw, KernelError};

/// The cost assumed for a user's kernel: high enough that its values are cached.
const CUSTOM_CYCLES: f64 = 200.0;
/// The cost of reading a precomputed value from memory.
const LOOKUP_CYCLES: f64 = 3.0;
/// The cost of finding one in a sparse row.
const SEARCH_CYCLES: f64 = 50.0;
/// Runs of this many targets read a precomputed row in order.
const LEAST_TARGETS: usize = 1024;
/// Cycles that make one task.
const TASK_CYCLES: f64 = 5e5;

/// A kernel of your own, over any item type. Closures of two items are one already.
///
/// It should be symmetric and positive semi-definite.
pub trait Similarity<Item>: Sync {
    /// K(`left`, `right`).
    fn evaluate(&self, left: &Item, right: &Item) -> f64;
}

impl<Item, F: Fn(&Item, &Item) -> f64 + Sync> Similarity<Item> for F {
    fn evaluate(&self, left: &Item, right: &Item) -> f64 {
        self(left, right)
    }
}

/// An operator made of a function of two row numbers.
#[derive(Debug)]
pub struct Pairwise<F> {
    value: F,
    rows: Vec<u32>,
    profile: Profile,
}

/// Binds a user's kernel. The operator's row `i` is `items[rows[i]]`.
pub fn custom<'a, Item: Sync>(
    kernel: &'a impl Similarity<Item>,
    items: &'a [Item],
    rows: Vec<u32>,
) -> Result<impl Cacheable + 'a> {
    check_rows(&rows, items.len())?;
    Pairwise::new(|left, right| kernel.evaluate(&items[left], &items[right]), rows, CUSTOM_CYCLES)
}

/// Binds a square matrix of kernel values. The operator's row `i` is `rows[i]`.
pub fn precomputed<'a>(
    gram: &'a Matrix<'a>,
    rows: Vec<u32>,
) -> Result<Box<dyn KernelOperator + 'a>> {
    if gram.rows() != gram.columns() {
        let cause = KernelError::NotSquare { rows: gram.rows(), columns: gram.columns() };
        return Err(Error::data(cause));
    }
    check_rows(&rows, gram.rows())?;
    if gram.pattern().is_some() {
        let value = |left, right| gram.get(left, right);
        return Ok(Box::new(Pairwise::new(value, rows, SEARCH_CYCLES)?));
    }
    with_rows!(gram, values => {
        let value = move |left, right: usize| values.values(left)[right].wide();
        Ok(Box::new(Pairwise::new(value, rows, LOOKUP_CYCLES)?))
    })
}

impl<F: Fn(usize, usize) -> f64 + Sync> Pairwise<F> {
    /// `value` gets two members of `rows`, and costs about `cycles`.
    pub fn new(value: F, rows: Vec<u32>, cycles: f64) -> Result<Self> {
        let mut kernel = Self { value, rows, profile: Profile::exact(cycles, 1.0) };
        let mut magnitude = 0.0f64;
        for row in 0..kernel.rows.len() as u32 {
            // An indefinite kernel can be larger off its diagonal.
            for other in [row, row / 2] {
                magnitude = magnitude.max(kernel.checked(row, other)?.abs());
            }
        }
        kernel.profile = Profile::exact(cycles, magnitude);
        Ok(kernel)
    }

    #[inline(always)]
    fn checked(&self, left: u32, right: u32) -> Result<f64> {
        let (left, right) = (self.rows[left as usize], self.rows[right as usize]);
        match (self.value)(left as usize, right as usize) {
            value if value.abs() < LARGEST_VALUE => Ok(value),
            value => Err(overflow(left, right, value)),
        }
    }

    fn task(&self, others: usize) -> usize {
        (TASK_CYCLES / (self.profile.cycles * others.max(1) as f64)) as usize + 1
    }

    fn block_in<T: Real>(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: &mut [T],
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        let task = self.task(columns.len());
        parallel::try_map(rows.chunks(task).zip(out.chunks_mut(task * stride)), |(rows, out)| {
            control.check()?;
            for (&row, out) in rows.iter().zip(out.chunks_mut(stride)) {
                for (&column, out) in columns.iter().zip(out) {
                    *out = T::round_from(self.checked(row, column)?);
                }
            }
            Ok(())
        })
        .map(drop)
    }
}

#[cold]
fn overflow(left: u32, right: u32, value: f64) -> Error {
    Error::data(Overflow::KernelOfPair { left, right, value })
}

impl<F: Fn(usize, usize) -> f64 + Sync> KernelOperator for Pairwise<F> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        match out {
            Block::Single(out) => self.block_in(rows, columns, out, stride, control),
            Block::Double(out) => self.block_in(rows, columns, out, stride, control),
        }
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        _: Precision,
        control: &Control,
    ) -> Result<()> {
        let task = self.task(sources.rows.len()).max(LEAST_TARGETS);
        parallel::try_map(targets.chunks(task).zip(totals.chunks(task)), |(targets, mut totals)| {
            let (mut sums, mut sizes) = (vec![0.0; targets.len()], vec![0.0; targets.len()]);
            for (&source, &weight) in sources.rows.iter().zip(sources.weights) {
                control.check()?;
                for ((&target, sum), size) in targets.iter().zip(&mut sums).zip(&mut sizes) {
                    let term = weight * self.checked(source, target)?;
                    *sum += term;
                    // The values are exact. The product and the sum round once each.
                    *size += (WEIGHT_ROUNDINGS + 1.0) * term.abs() + f64::abs(*sum);
                }
            }
            (0..targets.len()).for_each(|at| totals.add(at, sums[at], ROUNDOFF * sizes[at]));
            Ok(())
        })
        .map(drop)
    }
}

impl<F: Fn(usize, usize) -> f64 + Sync> Cacheable for Pairwise<F> {
    type Columns = Vec<u32>;

    fn column_bytes(&self) -> usize {
        size_of::<u32>()
    }

    fn is_slow_in_blocks(&self) -> bool {
        true
    }

    fn law(&self) -> ErrorLaw {
        ErrorLaw::Relative
    }

    fn error_share(&self, _: u32) -> f32 {
        ROUNDED_ERROR_SHARE
    }

    fn columns(&self, rows: &[u32]) -> Vec<u32> {
        rows.to_vec()
    }

    fn fill(
        &self,
        columns: &Vec<u32>,
        sources: &[u32],
        starts: &[usize],
        out: &mut [f32],
    ) -> Result<()> {
        for (&source, &start) in sources.iter().zip(starts) {
            for (&column, out) in columns.iter().zip(&mut out[start..]) {
                *out = self.checked(source, column)? as f32;
            }
        }
        Ok(())
    }
}
