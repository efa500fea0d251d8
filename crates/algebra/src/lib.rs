#![doc = include_str!("../README.md")]

use std::convert::Infallible;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, solve};
use faer::linalg::matmul::triangular::{BlockStructure, matmul as block_matmul};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::linalg::{evd, matmul};
use faer::reborrow::{IntoConst, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};

/// A matrix of up to this size is factored in one call, which takes some tens of milliseconds.
const WHOLE_FACTOR: usize = 1024;
/// A larger one goes in panels of this many columns, enough for matrix products at full speed.
const FACTOR_PANEL: usize = 192;

/// The Cholesky factor of a symmetric positive definite matrix.
#[derive(Debug)]
pub struct Cholesky {
    lower: Mat<f64>,
}

impl Cholesky {
    /// Factors `matrix + ridge * I`, or gives `None` if that is not positive definite.
    pub fn new(matrix: &[f64], size: usize, ridge: f64) -> Option<Self> {
        let Ok(factor) = Self::new_checked(matrix, size, ridge, || Ok::<(), Infallible>(()));
        factor
    }

    /// The same, with a call of `check` every few milliseconds, whose error ends the work.
    pub fn new_checked<E>(
        matrix: &[f64],
        size: usize,
        ridge: f64,
        check: impl Fn() -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let matrix = MatRef::from_column_major_slice(matrix, size, size);
        let mut lower = Mat::with_capacity(size, size);
        let width = if size <= WHOLE_FACTOR { size.max(1) } else { FACTOR_PANEL };
        let (plain, tuning) = Default::default();
        let mut memory =
            MemBuffer::new(factor::cholesky_in_place_scratch::<f64>(width, Par::Seq, tuning));
        // Each panel of columns takes in those to its left, and is then factored by itself.
        for first in (0..size).step_by(width) {
            let count = width.min(size - first);
            lower.resize_with(size, first + count, |row, column| matrix[(row, column)]);
            (first..first + count).for_each(|index| lower[(index, index)] += ridge);
            let (done, mut panel) =
                lower.as_mut().subrows_mut(first, size - first).split_at_col_mut(first);
            let done = done.into_const();
            for start in (0..first).step_by(WHOLE_FACTOR) {
                check()?;
                let part = done.subcols(start, WHOLE_FACTOR.min(first - start));
                let top = part.subrows(0, count).transpose();
                matmul::matmul(panel.rb_mut(), Accum::Add, part, top, -1.0, Par::Seq);
            }
            let (mut corner, below) = panel.split_at_row_mut(count);
            let stack = MemStack::new(&mut memory);
            if factor::cholesky_in_place(corner.rb_mut(), plain, Par::Seq, stack, tuning).is_err() {
                return Ok(None);
            }
            solve_lower_triangular_in_place(corner.into_const(), below.transpose_mut(), Par::Seq);
        }
        Ok(Some(Self { lower }))
    }

    /// Replaces each right-hand side in `sides`, stored one after another, by its solution.
    pub fn solve(&self, sides: &mut [f64]) {
        let sides = self.as_columns(sides);
        solve::solve_in_place(self.lower.as_ref(), sides, Par::Seq, MemStack::new(&mut []));
    }

    /// Like [`solve`](Self::solve), but with the lower factor alone, or with its transpose.
    pub fn solve_half(&self, sides: &mut [f64], transposed: bool) {
        let sides = self.as_columns(sides);
        match transposed {
            true => solve_upper_triangular_in_place(self.lower.transpose(), sides, Par::Seq),
            false => solve_lower_triangular_in_place(self.lower.as_ref(), sides, Par::Seq),
        }
    }

    fn as_columns<'a>(&self, sides: &'a mut [f64]) -> MatMut<'a, f64> {
        let size = self.lower.nrows();
        let count = sides.len() / size.max(1);
        MatMut::from_column_major_slice_mut(sides, size, count)
    }

    /// Takes row and column `index` out of the factored matrix, in quadratic time.
    pub fn remove(&mut self, index: usize) {
        let size = self.lower.nrows();
        let mut carry = self.lower.col_as_slice(index).to_vec();
        for column in 0..index {
            self.lower.col_as_slice_mut(column).copy_within(index + 1.., index);
        }
        // Givens rotations fold the removed column into the later ones, which move up and left.
        let mut rotated = vec![0.0; size];
        for column in index + 1..size {
            let values = &self.lower.col_as_slice(column)[column..];
            let length = values[0].hypot(carry[column]);
            let (cosine, sine) = (values[0] / length, carry[column] / length);
            for ((new, &value), carried) in rotated.iter_mut().zip(values).zip(&mut carry[column..])
            {
                *new = cosine * value + sine * *carried;
                *carried = cosine * *carried - sine * value;
            }
            let moved = &mut self.lower.col_as_slice_mut(column - 1)[column - 1..size - 1];
            moved.copy_from_slice(&rotated[..size - column]);
        }
        self.lower.truncate(size - 1, size - 1);
    }
}

/// The eigenvalues of a symmetric matrix, the largest first, and its eigenvectors as rows.
///
/// Gives `None` if the matrix is not finite.
pub fn symmetric_eigen(matrix: &[f64], size: usize) -> Option<(Vec<f64>, Vec<f64>)> {
    let mut values = faer::diag::Diag::<f64>::zeros(size);
    let mut vectors = Mat::<f64>::zeros(size, size);
    let tuning = Default::default();
    let wanted = evd::ComputeEigenvectors::Yes;
    let mut memory =
        MemBuffer::new(evd::self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, tuning));
    let stack = MemStack::new(&mut memory);
    let matrix = MatRef::from_column_major_slice(matrix, size, size);
    evd::self_adjoint_evd(matrix, values.as_mut(), Some(vectors.as_mut()), Par::Seq, stack, tuning)
        .ok()?;
    let rows = (0..size).rev().flat_map(|index| vectors.col_as_slice(index).iter().copied());
    Some(((0..size).rev().map(|index| values[index]).collect(), rows.collect()))
}

/// A row-major matrix, or the transpose of one.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(MatRef<'a, T>);

impl<'a, T> View<'a, T> {
    /// Views `values` as rows of `columns` values.
    pub fn new(values: &'a [T], columns: usize) -> Self {
        Self(MatRef::from_row_major_slice(values, values.len() / columns.max(1), columns))
    }

    /// The transpose.
    pub fn transposed(self) -> Self {
        Self(self.0.transpose())
    }
}

macro_rules! products {
    ($float:ty) => {
        impl View<'_, $float> {
            /// Adds `self * right` to the row-major `out`.
            pub fn add_product(self, right: View<'_, $float>, out: &mut [$float]) {
                self.add_product_from(right, 0, out);
            }

            /// The same, for the columns from `first` on.
            pub fn add_product_from(
                self,
                right: View<'_, $float>,
                first: usize,
                out: &mut [$float],
            ) {
                let out = MatMut::from_row_major_slice_mut(out, self.0.nrows(), right.0.ncols());
                let out = out.split_at_col_mut(first).1;
                let right = right.0.split_at_col(first).1;
                matmul::matmul(out, Accum::Add, self.0, right, 1.0, Par::Seq);
            }

            /// Adds `weight * transpose(self) * self` to the upper triangle of the row-major
            /// `out`, which is the triangle that [`Cholesky`] and [`symmetric_eigen`] read.
            pub fn add_gram(self, weight: $float, out: &mut [$float]) {
                let size = self.0.ncols();
                let out = MatMut::from_column_major_slice_mut(out, size, size);
                let (left, right) = (self.0.transpose(), self.0);
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                block_matmul(out, lower, Accum::Add, left, full, right, full, weight, Par::Seq);
            }
        }
    };
}

products!(f32);
products!(f64);
