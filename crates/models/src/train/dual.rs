//! The engine of exact kernel models.

use widemargin_core::{
    Combination, Control, KernelKind, KernelOperator, Precision, Result, Totals,
};
use widemargin_data::{Conditioning, Matrix};
use widemargin_kernel::{Cached, LinearKernel, TiledKernel};
use widemargin_simd::Level;

use super::reduction::Reduction;
use super::{Context, Decision, Fit, Fitted, Output, Part, Plan, Target, Trainer, Warm, assembly};
use crate::{Algorithm, Model, Params};

/// How many resolutions the worst errors of f32 may come to in a held-out score. Typical errors
/// are a small part of the worst.
const HELD_OUT_SLACK: f64 = 30.0;
/// Rows that are looked up in an earlier model in one task.
const TASK_ROWS: usize = 1 << 14;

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
    let plan = Plan::of_rows(count, None, target, weights, &params, context.control)?;
    let kernel = bind(plan.rows.clone(), &plan.groups())?;
    let engine = Box::new(Dual { kernel, features: None, conditioning: Conditioning::default() });
    Trainer { plan: &plan, engine, features: count }.finish(&params, context)
}

impl<'a> Dual<'a> {
    pub fn new(
        matrix: &'a Matrix<'a>,
        plan: &Plan,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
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
            KernelKind::Linear => {
                Box::new(LinearKernel::new(conditioning.apply(matrix, control)?, rows, control)?)
            }
            _ => {
                let tiles =
                    TiledKernel::build(&params.kernel, matrix.view(), rows, Level::new(), control)?;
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

    fn resume(
        &self,
        model: &Model,
        output: usize,
        part: &Part,
        plan: &Plan,
        control: &Control,
    ) -> Result<Fitted> {
        let Some(support) = model.support.as_ref().filter(|_| self.features.is_some()) else {
            return Ok(Fitted::default());
        };
        let (vectors, coefficients) =
            (support.expansion.vectors(), support.expansion.coefficients());
        // Vectors are found among the rows by their values. A wrong match would only slow the start.
        let used: Vec<u32> = (0..support.count() as u32)
            .filter(|&at| coefficients.get(at as usize, output) != 0.0)
            .collect();
        let mut known: Vec<(u64, u64, f64)> =
            (widemargin_data::row_hashes(vectors, &used, control)?.into_iter().zip(&used))
                .map(|(hash, &at)| {
                    (
                        hash,
                        support.targets[at as usize].to_bits(),
                        coefficients.get(at as usize, output),
                    )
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
        let multipliers = control.try_map(part.rows.chunks(TASK_ROWS), |rows| {
            Ok(rows.iter().map(multiplier).collect::<Vec<f64>>())
        })?;
        let warm = Warm { multipliers: multipliers.concat(), ..Warm::default() };
        Ok(Fitted { warm, ..Fitted::default() })
    }

    fn assemble(
        &self,
        model: &mut Model,
        outputs: Vec<Output>,
        plan: &Plan,
        control: &Control,
    ) -> Result<()> {
        assembly::attach_support(model, outputs, plan, self.features, control)?;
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
    let (sources, weights): (Vec<u32>, Vec<f64>) =
        fitted.terms.iter().map(|term| (term.row, term.coefficient)).unzip();
    let sources = Combination { rows: &sources, weights: &weights };
    let length = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
    // These scores choose parameters or a sigmoid, for which the terms' errors may be taken as
    // independent.
    let single = kernel.profile().single_error * length <= HELD_OUT_SLACK * fitted.resolution;
    let precision = if single { Precision::Single } else { Precision::Double };
    let mut scores = vec![fitted.intercept; rows.len()];
    kernel.apply(sources, rows, Totals::unbounded(&mut scores), precision, control)?;
    Ok(scores)
}
