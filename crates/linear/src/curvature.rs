//! Solving with the Hessian `penalty + X' diag(h) X`: exactly for few columns, and by conjugate
//! gradients for many.

use widemargin_algebra::Cholesky;
use widemargin_core::{Intercept, Result};
use widemargin_data::{Rows, with_rows};
use widemargin_simd::dispatch;

use crate::design::Design;
use crate::objective::Objective;
use crate::stopping::Stopping;
use crate::sums::{axpy, dot};
use crate::{FeatureMap, gram};

/// Beyond this many columns, the Hessian and its parts take too much memory.
const EXACT_COLUMNS: usize = 1500;
/// Conjugate gradients stop when the residual has fallen to this share.
const FORCING: f64 = 0.05;
const MOST_CONJUGATE_STEPS: usize = 400;
/// The passes that conjugate gradients are taken to need, in choosing between the two.
const USUAL_CONJUGATE_PASSES: f64 = 200.0;
/// A factorisation of fewer cycles is too cheap to be worth avoiding.
const CHEAP_FACTOR: f64 = 1e6;
/// What one row of a computed feature map is taken to add to a Hessian, in cycles.
const MAPPED_ROW_CYCLES: f64 = 1e6;
/// The least penalty on the intercept, as a share of a row's cost. With no curved row, nothing
/// else would say how far the intercept should go.
const LEAST_INTERCEPT_PENALTY: f64 = 1e-10;
/// The shares of the diagonal that are added in turn, until the Hessian has a factor.
const DAMPINGS: [f64; 5] = [1e-14, 1e-10, 1e-6, 1e-2, 1e2];

/// Roughly, the cycles to build an exact Hessian and to factor it, if that is the way to go.
pub(crate) fn exact_cycles(design: &Design<'_>) -> Option<(f64, f64)> {
    let columns = design.columns() as f64;
    let building = design.rows() as f64 * gram::row_cycles(design.matrix);
    let factoring = columns.powi(3) / 50.0 + 4.0 * columns * columns;
    let conjugate = USUAL_CONJUGATE_PASSES * design.rows() as f64 * design.row_cycles();
    (design.columns() <= EXACT_COLUMNS && factoring <= conjugate + CHEAP_FACTOR)
        .then_some((building, factoring))
}

pub(crate) struct Curvature<'a> {
    objective: Objective<'a>,
    /// The rows themselves, which conjugate gradients need.
    stored: Option<&'a Design<'a>>,
    intercept_penalty: f64,
    /// `X' diag(applied) X`, with the intercept last. Empty when it is never formed.
    hessian: Vec<f64>,
    applied: Vec<f64>,
}

impl<'a> Curvature<'a> {
    pub fn new(objective: Objective<'a>, stored: Option<&'a Design<'a>>) -> Self {
        let design = objective.design;
        let exact = stored.is_none_or(|rows| exact_cycles(rows).is_some());
        let size = if exact { design.columns() + 1 } else { 0 };
        let least_penalty = LEAST_INTERCEPT_PENALTY * objective.problem.costs[0];
        let intercept_penalty = objective.intercept_penalty().max(least_penalty);
        let hessian = vec![0.0; size * size];
        Self { objective, stored, intercept_penalty, hessian, applied: vec![0.0; design.rows()] }
    }

    /// The solution of `Hessian * step = descent`, for row curvatures `curvatures`.
    pub fn solve(
        &mut self,
        curvatures: &[f64],
        descent: &[f64],
        stopping: &mut Stopping<'_>,
    ) -> Result<Vec<f64>> {
        if !self.hessian.is_empty() {
            self.update(curvatures, stopping)?;
            if let Some(factor) = self.factor(stopping)? {
                let mut step = descent.to_vec();
                factor.solve(&mut step);
                return Ok(step);
            }
        }
        self.conjugate_gradients(curvatures, descent, stopping)
    }

    /// Factors the Hessian with the penalty, and with the least damping that allows it.
    fn factor(&mut self, stopping: &mut Stopping<'_>) -> Result<Option<Cholesky>> {
        let columns = self.objective.design.columns();
        let matrix = &mut self.hessian;
        if self.objective.settings.intercept == Intercept::None {
            matrix.iter_mut().skip(columns).step_by(columns + 1).for_each(|value| *value = 0.0);
        }
        // The matrix can take most of a gigabyte, so only its diagonal is copied.
        let diagonal: Vec<f64> = matrix.iter().step_by(columns + 2).copied().collect();
        let mut factor = None;
        for damping in DAMPINGS {
            for (index, value) in matrix.iter_mut().step_by(columns + 2).enumerate() {
                let penalty = if index < columns { 1.0 } else { self.intercept_penalty };
                *value = penalty + diagonal[index].abs() * (1.0 + damping);
            }
            stopping.cycles +=
                self.stored.and_then(exact_cycles).map_or(0.0, |(_, factoring)| factoring);
            factor = Cholesky::new_checked(matrix, columns + 1, 0.0, || stopping.check())?;
            if factor.is_some() {
                break;
            }
        }
        matrix.iter_mut().step_by(columns + 2).zip(diagonal).for_each(|(value, own)| *value = own);
        Ok(factor)
    }

    /// Brings the Hessian up to date, from the rows that changed if those are fewer.
    fn update(&mut self, curvatures: &[f64], stopping: &mut Stopping<'_>) -> Result<()> {
        let design = self.objective.design;
        let changed = curvatures.iter().zip(&self.applied).filter(|(new, old)| new != old).count();
        let afresh = changed >= curvatures.iter().filter(|&&value| value != 0.0).count();
        if afresh {
            self.applied.fill(0.0);
        }
        let mut changes = Vec::with_capacity(changed);
        for ((row, &new), old) in curvatures.iter().enumerate().zip(&mut self.applied) {
            if new != *old {
                changes.push((row, new - std::mem::replace(old, new)));
            }
        }
        stopping.cycles += changes.len() as f64
            * self.stored.map_or(MAPPED_ROW_CYCLES, |rows| gram::row_cycles(rows.matrix));
        let gram = design.gram(&changes, stopping.control)?;
        if afresh {
            self.hessian = gram;
            return Ok(());
        }
        let size = design.columns() + 1;
        for (row, sums) in gram.chunks(size).zip(self.hessian.chunks_mut(size)) {
            stopping.check()?;
            axpy(1.0, row, sums);
        }
        Ok(())
    }

    fn conjugate_gradients(
        &self,
        curvatures: &[f64],
        descent: &[f64],
        stopping: &mut Stopping<'_>,
    ) -> Result<Vec<f64>> {
        let columns = self.objective.design.columns();
        let Some(design) = self.stored else { return Ok(vec![0.0; columns + 1]) };
        let curved = design.rows.iter().zip(curvatures).filter(|&(_, &value)| value != 0.0);
        let curved: Vec<(usize, f64)> =
            curved.map(|(&row, &value)| (row as usize, value)).collect();
        let has_intercept = self.objective.settings.intercept != Intercept::None;
        let penalty = has_intercept.then_some(self.intercept_penalty);
        let precondition = preconditioner(design, &curved, penalty)?;
        let row_cycles = 2.0 * design.row_cycles();
        let mut step = vec![0.0; columns + 1];
        let mut residual = descent.to_vec();
        let mut direction = precondition(&residual);
        let mut size = dot(&residual, &direction);
        let goal = FORCING * FORCING * size;
        for _ in 0..MOST_CONJUGATE_STEPS {
            stopping.check()?;
            stopping.cycles += curved.len() as f64 * row_cycles + 4.0 * columns as f64;
            let mut product =
                design.sum_rows(curved.len(), row_cycles, columns + 1, |part, sum| {
                    with_rows!(design.matrix, data => dispatch!(design.level, simd => {
                        for &(row, curvature) in &curved[part] {
                            let change = data.dot(simd, row, &direction) + direction[columns];
                            data.axpy(simd, row, curvature * change, sum);
                            sum[columns] += curvature * change;
                        }
                    }));
                })?;
            axpy(1.0, &direction[..columns], &mut product);
            product[columns] += self.intercept_penalty * direction[columns];
            let length = size / dot(&direction, &product);
            if !length.is_finite() {
                break;
            }
            axpy(length, &direction, &mut step);
            axpy(-length, &product, &mut residual);
            let mut next = precondition(&residual);
            let next_size = dot(&residual, &next);
            if next_size <= goal || stopping.limit().is_some() {
                break;
            }
            axpy(next_size / size, &direction, &mut next);
            direction = next;
            size = next_size;
        }
        Ok(step)
    }
}

/// Divides by the Hessian's diagonal as it would be for centred columns, so that sparse rows need
/// no centring.
fn preconditioner(
    design: &Design<'_>,
    curved: &[(usize, f64)],
    intercept_penalty: Option<f64>,
) -> Result<impl Fn(&[f64]) -> Vec<f64> + use<>> {
    let columns = design.columns();
    let sums =
        design.sum_rows(curved.len(), 2.0 * design.row_cycles(), 2 * columns, |part, sums| {
            for &(row, curvature) in &curved[part] {
                design.matrix.for_each(row, |column, value| {
                    sums[2 * column] += curvature * value;
                    sums[2 * column + 1] += curvature * value * value;
                });
            }
        })?;
    let total = intercept_penalty
        .map_or(f64::INFINITY, |penalty| penalty + curved.iter().map(|row| row.1).sum::<f64>());
    let means: Vec<f64> = sums.chunks(2).map(|sums| sums[0] / total).collect();
    let scale = |(sums, mean): (&[f64], &f64)| 1.0 / (1.0 + (sums[1] - sums[0] * mean).max(0.0));
    let scales: Vec<f64> = sums.chunks(2).zip(&means).map(scale).collect();
    Ok(move |residual: &[f64]| {
        let centred =
            residual.iter().zip(&means).map(|(value, mean)| value - mean * residual[columns]);
        let mut result: Vec<f64> =
            centred.zip(&scales).map(|(value, scale)| value * scale).collect();
        result.push(residual[columns] / total - dot(&means, &result));
        result
    })
}
