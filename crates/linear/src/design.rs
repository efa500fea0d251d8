//! The rows being fitted, and parallel passes over them.
//!
//! A *model* vector holds the weights and then the intercept. Work is cut into parts by the data's
//! size alone, so sums come out the same on any number of threads.

use std::ops::Range;

use widemargin_core::{Control, Error, Result, parallel};
use widemargin_data::{Matrix, Rows, with_rows};
use widemargin_simd::{Level, dispatch};

use crate::FeatureMap;

/// Stored values that make one task.
const TASK_VALUES: f64 = 1e5;
/// Cycles of one task between checks for cancellation.
const CHECKED_CYCLES: f64 = 1e7;
/// The most partial sums in one pass.
const MOST_PARTS: usize = 16;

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
            return Err(Error::Data("a linear fit needs one or more rows of the matrix".into()));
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
        if let Some(at) = norms.iter().position(|norm| !(..1e290).contains(norm)) {
            matrix.check_finite()?;
            let row = rows[at];
            return Err(Error::Data(format!(
                "the square of row {row} overflows; scale the features"
            )));
        }
        design.norms = norms;
        Ok(design)
    }

    /// Calls `work` on runs of rows, each with its part of `out`.
    pub fn fill<T: Send>(
        &self,
        out: &mut [T],
        work: impl Fn(&[u32], &mut [T]) + Sync,
    ) -> Result<()> {
        let task = (TASK_VALUES / (self.matrix.row_length() + 4.0)) as usize + 1;
        self.control.try_map(self.rows.chunks(task).zip(out.chunks_mut(task)), |(rows, out)| {
            work(rows, out);
            Ok(())
        })?;
        Ok(())
    }

    /// Like [`sum_parts`](Self::sum_parts), for `work` that adds, in a way that can be cancelled.
    pub fn sum_rows(
        &self,
        items: usize,
        cycles: f64,
        length: usize,
        work: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let run = (CHECKED_CYCLES / cycles) as usize + 1;
        let sum = Self::sum_parts(items, cycles, length, |part, sum| {
            for first in part.clone().step_by(run).take_while(|_| self.control.check().is_ok()) {
                work(first..part.end.min(first + run), sum);
            }
        });
        self.control.check().map(|()| sum)
    }

    /// Sums vectors of `length` that `work` fills from parts of `0..items`, at `cycles` an item.
    pub fn sum_parts(
        items: usize,
        cycles: f64,
        length: usize,
        work: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Vec<f64> {
        let affordable = items as f64 * cycles / (TASK_VALUES + 8.0 * length as f64);
        let parts = 1 << (affordable as usize).clamp(1, MOST_PARTS).ilog2();
        let mut sums = parallel::map(parallel::ranges(items, items.div_ceil(parts)), |part| {
            let mut sum = vec![0.0; length];
            work(part, &mut sum);
            sum
        });
        let mut total = sums.pop().unwrap_or_else(|| vec![0.0; length]);
        for sum in sums {
            total.iter_mut().zip(sum).for_each(|(total, value)| *total += value);
        }
        total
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
        let (weights, intercept) = (&model[..self.columns()], model[self.columns()]);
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
        crate::gram::sum(self, rows, control)
    }
}

/// The dot product of two vectors of one length.
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    dispatch!(Level::new(), simd => widemargin_simd::slice::dot(simd, left, right))
}

/// Adds `weight * values` to `out`.
pub(crate) fn axpy(weight: f64, values: &[f64], out: &mut [f64]) {
    dispatch!(Level::new(), simd => widemargin_simd::slice::axpy(simd, weight, values, out));
}

/// The sums over `0..len` of the terms that `terms` gives for each index, in parallel.
#[inline(always)]
pub(crate) fn sum_terms<const N: usize>(
    len: usize,
    terms: impl Fn(usize) -> [f64; N] + Sync,
) -> [f64; N] {
    const RUN: usize = 64;
    let totals = Design::sum_parts(len, 4.0, N, |part, totals| {
        // Separate sums for each place in a run let the loop vectorise.
        let mut sums = [[0.0; RUN]; N];
        dispatch!(Level::new(), _ => {
            for first in part.clone().step_by(RUN) {
                for place in 0..RUN.min(part.end - first) {
                    for (sums, term) in sums.iter_mut().zip(terms(first + place)) {
                        sums[place] += term;
                    }
                }
            }
        });
        totals.iter_mut().zip(sums).for_each(|(total, sums)| *total = sums.iter().sum());
    });
    std::array::from_fn(|index| totals[index])
}
