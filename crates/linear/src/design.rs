//! The rows being fitted, and parallel passes over them.
//!
//! A *model* vector holds the weights and then the intercept.

use std::ops::Range;

use widemargin_core::{Control, Error, Intercept, Overflow, Result};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::{Level, dispatch};

use crate::sums::{split, sum_parts};
use crate::{FeatureMap, LinearError, gram};

/// Cycles of one task between checks for cancellation.
const CHECKED_CYCLES: f64 = 1e7;
/// Lets an intercept move even if every row is zero.
const LEAST_CONSTANT: f64 = 1e-8;
/// A row's squared length must leave room to be multiplied and summed.
const MOST_NORM: f64 = 1e290;

pub(crate) struct Design<'a> {
    pub matrix: &'a Matrix<'a>,
    pub rows: &'a [u32],
    /// Each row's squared length.
    pub norms: Vec<f64>,
    pub level: Level,
    pub control: &'a Control,
}

impl<'a> Design<'a> {
    pub fn new(matrix: &'a Matrix<'a>, rows: &'a [u32], control: &'a Control) -> Result<Self> {
        if rows.is_empty() || rows.iter().any(|&row| row as usize >= matrix.rows()) {
            return Err(Error::data(LinearError::Rows));
        }
        let mut design = Self { matrix, rows, norms: Vec::new(), level: Level::new(), control };
        let mut norms = vec![0.0; rows.len()];
        design.fill(&mut norms, |part, norms| {
            with_rows!(matrix, data => dispatch!(design.level, simd => {
                for (norm, &row) in norms.iter_mut().zip(part) {
                    *norm = data.norm(simd, row as usize);
                }
            }));
        })?;
        if let Some(at) = norms.iter().position(|norm| !(..MOST_NORM).contains(norm)) {
            matrix.check_finite()?;
            return Err(Error::data(Overflow::RowLength { row: rows[at] }));
        }
        design.norms = norms;
        Ok(design)
    }

    /// Roughly, the cycles of one row's turn in coordinate descent: a dot product and an update.
    pub fn visit_cycles(&self) -> f64 {
        2.0 * self.row_cycles() + 40.0
    }

    /// The square of the constant feature whose weight is the intercept. For a free intercept it is
    /// a `share` of the rows' mean squared length.
    pub fn squared_constant(&self, intercept: Intercept, share: f64) -> f64 {
        match intercept {
            Intercept::Free => (share * self.mean_norm()).max(LEAST_CONSTANT),
            Intercept::Penalised(value) => value * value,
            Intercept::None => 0.0,
        }
    }

    /// Calls `work` on runs of rows, each with its part of `out`.
    pub fn fill<T: Send>(
        &self,
        out: &mut [T],
        work: impl Fn(&[u32], &mut [T]) + Sync,
    ) -> Result<()> {
        let task = self.matrix.product_task_rows();
        self.control.try_map(self.rows.chunks(task).zip(out.chunks_mut(task)), |(rows, out)| {
            work(rows, out);
            Ok(())
        })?;
        Ok(())
    }

    /// Like [`sum_parts`], for `work` that adds, in a way that can be cancelled.
    pub fn sum_rows(
        &self,
        items: usize,
        cycles: f64,
        length: usize,
        work: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let run = (CHECKED_CYCLES / cycles) as usize + 1;
        let sum = sum_parts(items, cycles, length, |part, sum| {
            for first in part.clone().step_by(run).take_while(|_| self.control.check().is_ok()) {
                work(first..part.end.min(first + run), sum);
            }
        });
        self.control.check().map(|()| sum)
    }
}

impl FeatureMap for Design<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn columns(&self) -> usize {
        self.matrix.columns()
    }

    fn mean_norm(&self) -> f64 {
        self.norms.iter().sum::<f64>() / self.rows() as f64
    }

    fn row_cycles(&self) -> f64 {
        self.matrix.row_length() * if self.matrix.pattern().is_some() { 1.2 } else { 0.4 } + 12.0
    }

    fn scores(&self, model: &[f64], out: &mut [f64]) -> Result<()> {
        let (weights, intercept) = split(model);
        self.fill(out, |part, out| {
            with_rows!(self.matrix, data => dispatch!(self.level, simd => {
                for (out, &row) in out.iter_mut().zip(part) {
                    *out = data.dot(simd, row as usize, weights) + intercept;
                }
            }));
        })
    }

    fn combine(&self, multipliers: &[f64]) -> Result<Vec<f64>> {
        self.sum_rows(self.rows(), self.row_cycles(), self.columns() + 1, |part, sum| {
            let mut total = 0.0;
            with_rows!(self.matrix, data => dispatch!(self.level, simd => {
                for (&row, &multiplier) in self.rows[part.clone()].iter().zip(&multipliers[part]) {
                    if multiplier != 0.0 {
                        data.axpy(simd, row as usize, multiplier, sum);
                        total += multiplier;
                    }
                }
            }));
            sum[self.columns()] += total;
        })
    }

    fn gram(&self, rows: &[(usize, f64)], control: &Control) -> Result<Vec<f64>> {
        gram::sum(self.matrix, self.rows, rows, control)
    }
}
