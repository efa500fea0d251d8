//! The engine of exact kernel models.

use widemargin_core::{Combination, Control, KernelKind, KernelOperator, Precision, Result};
use widemargin_data::{Conditioning, Matrix, MatrixBuilder};
use widemargin_kernel::{Cached, Expansion, LinearKernel, TiledKernel};

use super::reduction::Reduction;
use super::{Context, Decision, Fit, Fitted, Part, Plan, Target, Trainer, Warm};
use crate::{Algorithm, Model, Params, Support, Task};

pub(super) struct Dual<'a> {
    kernel: Box<dyn KernelOperator + 'a>,
    /// The rows that support vectors are copied from, unless the kernel is given as values.
    features: Option<&'a Matrix<'a>>,
    conditioning: Conditioning,
}

/// Fits a model to `count` rows whose kernel only `bind` can supply.
///
/// `bind` gets the rows to use and their runs for [`Cached::wrap`]. Its operator's row `i` must be
/// the `i`th of them. The model has a precomputed kernel, and its support names the rows it needs.
pub fn fit_operator<'a>(
    count: usize,
    bind: impl FnOnce(Vec<u32>, &[usize]) -> Result<Box<dyn KernelOperator + 'a>>,
    (target, weights): (Target<'_>, Option<&[f64]>),
    params: &Params,
    context: Context<'_>,
) -> Result<Model> {
    let params = Params { kernel: widemargin_core::Kernel::precomputed(), ..params.clone() };
    let plan = Plan::of_rows(count, None, target, weights, &params)?;
    let kernel = bind(plan.rows.clone(), &plan.groups())?;
    let engine = Box::new(Dual { kernel, features: None, conditioning: Conditioning::default() });
    Trainer { plan: &plan, engine, features: count }.finish(&params, context)
}

impl<'a> Dual<'a> {
    pub fn new(matrix: &'a Matrix<'a>, plan: &Plan, params: &Params) -> Result<Self> {
        let (rows, kind) = (plan.rows.clone(), params.kernel.kind);
        // Multipliers that sum to zero make the linear kernel's model indifferent to offsets.
        let conditioning = match kind {
            KernelKind::Linear => {
                Conditioning::new(matrix, &rows, params.algorithm != Algorithm::OneClass)
            }
            _ => Conditioning::default(),
        };
        let kernel = match kind {
            KernelKind::Precomputed => widemargin_kernel::precomputed(matrix, rows)?,
            KernelKind::Linear => Box::new(LinearKernel::new(conditioning.apply(matrix)?, rows)?),
            _ => {
                let tiles = TiledKernel::new(&params.kernel, matrix.view(), rows)?;
                Cached::wrap(tiles, &plan.groups(), params.cache_bytes)
            }
        };
        Ok(Self {
            kernel,
            features: (kind != KernelKind::Precomputed).then_some(matrix),
            conditioning,
        })
    }
}

impl Fit for Dual<'_> {
    fn fit(
        &self,
        parts: &[Part],
        starts: &[Fitted],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Fitted>> {
        let fit = |(place, part): (usize, &Part)| {
            let warm = starts.get(place).map(|start| &start.warm);
            let reduction = Reduction { kernel: &*self.kernel, part, warm, params, control };
            Fitted::one_sided(part, params).map_or_else(|| reduction.fit(), Ok)
        };
        parts.iter().enumerate().map(fit).collect()
    }

    fn release(&self, part: &Part) {
        // Values between a pair's two classes serve that pair alone.
        let split = part.targets.partition_point(|&target| target > 0.0);
        if part.rows.len() < self.kernel.rows() && (1..part.rows.len()).contains(&split) {
            let span = |rows: &[u32]| rows[0]..rows[rows.len() - 1] + 1;
            let (first, second) = (span(&part.rows[..split]), span(&part.rows[split..]));
            self.kernel.forget(first.clone(), second.clone());
            self.kernel.forget(second, first);
        }
    }

    fn resume(&self, model: &Model, output: usize, part: &Part, plan: &Plan) -> Fitted {
        let Some(support) = model.support.as_ref().filter(|_| self.features.is_some()) else {
            return Fitted::default();
        };
        let (vectors, coefficients) =
            (support.expansion.vectors(), support.expansion.coefficients());
        // Vectors are found among the rows by their values. A wrong match would only slow the start.
        let used: Vec<u32> = (0..support.count() as u32)
            .filter(|&at| coefficients.get(at as usize, output) != 0.0)
            .collect();
        let mut known: Vec<(u64, u64, f64)> = (widemargin_data::row_hashes(vectors, &used)
            .into_iter()
            .zip(&used))
        .map(|(hash, &at)| {
            (hash, support.targets[at as usize].to_bits(), coefficients.get(at as usize, output))
        })
        .collect();
        known.sort_unstable_by_key(|&(hash, target, _)| (hash, target));
        let multiplier = |&row: &u32| {
            let key = (plan.keys[row as usize], plan.targets[row as usize].to_bits());
            let first = known.partition_point(|&(hash, target, _)| (hash, target) < key);
            known[first..]
                .iter()
                .take_while(|entry| (entry.0, entry.1) == key)
                .map(|entry| entry.2)
                .sum()
        };
        Fitted {
            warm: Warm {
                multipliers: part.rows.iter().map(multiplier).collect(),
                ..Warm::default()
            },
            ..Fitted::default()
        }
    }

    fn assemble(&self, model: &mut Model, fits: Vec<Fitted>, plan: &Plan) -> Result<()> {
        // A merged row's coefficient fills its copies one after another, so that few are needed.
        let mut entries = Vec::new();
        for (output, (fitted, report)) in fits.iter().zip(&mut model.reports).enumerate() {
            (report.free, report.bound) = (0, 0);
            for &(row, coefficient) in &fitted.terms {
                let target = plan.targets[row as usize];
                let class = if plan.task == Task::Regression { 0 } else { target as usize };
                let (cap, mut left) = (
                    fitted.cap * model.history.class_weights.get(class).unwrap_or(&1.0),
                    coefficient.abs(),
                );
                for (copy, weight) in plan.copies(row as usize) {
                    let full = left >= cap * weight * (1.0 - 1e-12);
                    let share = if full { cap * weight } else { left };
                    entries.push((
                        (class as u64) << 32 | u64::from(copy),
                        output,
                        share.copysign(coefficient),
                        target,
                        weight,
                    ));
                    *if full { &mut report.bound } else { &mut report.free } += 1;
                    left -= share;
                    if left <= 1e-12 * coefficient.abs() {
                        break;
                    }
                }
            }
        }
        entries.sort_unstable_by_key(|entry| (entry.0, entry.1));
        let mut coefficients = MatrixBuilder::new(fits.len(), true);
        let (mut rows, mut targets, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for vector in entries.chunk_by(|left, right| left.0 == right.0) {
            vector.iter().for_each(|entry| coefficients.push(entry.1, entry.2));
            coefficients.end_row();
            rows.push(vector[0].0 as u32);
            targets.push(vector[0].3);
            weights.push(vector[0].4);
        }
        let vectors = match self.features {
            Some(features) => features.select(&rows),
            None => Matrix::dense::<f64>(Vec::new(), rows.len(), 0)?,
        };
        let resolution = fits.iter().map(|fitted| fitted.resolution).fold(f64::MAX, f64::min);
        let expansion =
            Expansion::new(model.params.kernel, vectors, coefficients.finish()?, resolution)?;
        model.support = Some(Support { expansion, rows, targets, weights });
        model.collapse_linear_kernel(&self.conditioning.offsets);
        Ok(())
    }
}

impl Decision for Dual<'_> {
    fn decide(&self, fitted: &Fitted, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        decide(&*self.kernel, fitted, rows, control)
    }
}

/// The scores of some of a kernel's rows under a fit's terms.
pub(super) fn decide(
    kernel: &dyn KernelOperator,
    fitted: &Fitted,
    rows: &[u32],
    control: &Control,
) -> Result<Vec<f64>> {
    let (sources, weights): (Vec<u32>, Vec<f64>) = fitted.terms.iter().copied().unzip();
    let noise = kernel.profile().single_error
        * weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
    let precision =
        if noise <= 10.0 * fitted.resolution { Precision::Single } else { Precision::Double };
    let mut scores = vec![fitted.intercept; rows.len()];
    kernel.apply(
        Combination { rows: &sources, weights: &weights },
        rows,
        &mut scores,
        precision,
        control,
    )?;
    Ok(scores)
}
