//! Models with a kernel of the caller's own, over any item type.

use widemargin_core::{Error, Result};
use widemargin_data::{Label, Labels, Matrix, MatrixBuilder};
use widemargin_kernel::{Cached, Similarity};
use widemargin_models::train::{Context, Data, Plan, Target, fit_operator};
use widemargin_pipeline::Recipe;

use crate::estimators::{NuSvc, NuSvr, OneClassSvm, Svc, Svr};
use crate::{AnyTask, ByRow, Model, Regression, UsageError};

/// Kernel values that prediction holds at once.
const BATCH_VALUES: usize = 1 << 20;
/// The cycles that a value of the caller's kernel is taken to cost, in deciding to use threads.
const VALUE_CYCLES: f64 = 200.0;

/// A fitted model with its kernel and the items that are its support vectors.
#[derive(Clone, Debug)]
pub struct CustomModel<Item, Measure, Output, Kind = AnyTask> {
    /// The model, which takes rows of kernel values against the training items.
    pub model: Model<Output, Kind>,
    kernel: Measure,
    /// The support items, each with its place in the training data, in that order.
    support: Vec<(u32, Item)>,
}

impl<Item: Clone + Sync, Measure: Similarity<Item>, Output: Label<Owned = Output>, Kind>
    CustomModel<Item, Measure, Output, Kind>
{
    fn fit(
        recipe: &Recipe,
        kernel: Measure,
        items: &[Item],
        target: Target<'_>,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        if recipe.has_steps() {
            return Err(Error::impossible(UsageError::StepsOnItems));
        }
        let Recipe { params, execution, .. } = recipe;
        let bind = |plan: &Plan| {
            let values = widemargin_kernel::custom(&kernel, items, plan.rows.clone())?;
            Ok(Cached::wrap(values, &plan.groups(), params.solver.cache_bytes()))
        };
        let data = Data { features: &items.len(), target, weights };
        let cycles = VALUE_CYCLES * (items.len() as f64).powi(2);
        let fitted = execution
            .run(cycles, |control| fit_operator(data, bind, params, Context::new(control)))?;
        let model = Model::new(fitted.into(), execution.clone())?;
        let mut rows = model.support().unwrap_or_default().to_vec();
        rows.sort_unstable();
        let support = rows.into_iter().map(|row| (row, items[row as usize].clone())).collect();
        Ok(Self { model, kernel, support })
    }

    /// The kernel values of some items against the support items.
    fn kernel_rows(&self, items: &[Item]) -> Result<Matrix<'static>> {
        let Self { kernel, support, model } = self;
        let row = |item| {
            Ok(support.iter().map(|(_, other)| kernel.evaluate(other, item)).collect::<Vec<f64>>())
        };
        let cycles = VALUE_CYCLES * (items.len() * support.len()) as f64;
        let mut builder = MatrixBuilder::new(model.pipeline().model.features, true);
        for values in model.execution.run(cycles, |control| control.try_map(items, row))? {
            for (&(row, _), value) in support.iter().zip(values) {
                builder.push(row as usize, value);
            }
            builder.end_row();
        }
        builder.finish()
    }

    /// Joins what `ask` gives for the kernel values of runs of items.
    fn in_batches<T>(
        &self,
        items: &[Item],
        ask: impl Fn(&Matrix<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut answers = Vec::new();
        for batch in items.chunks(BATCH_VALUES / self.support.len().max(1) + 1) {
            answers.extend(ask(&self.kernel_rows(batch)?)?);
        }
        Ok(answers)
    }

    /// As [`Model::predict`].
    pub fn predict(&self, items: &[Item]) -> Result<Vec<Output>> {
        self.in_batches(items, |rows| self.model.predict(rows))
    }

    /// As [`Model::decision_function`].
    pub fn decision_function(&self, items: &[Item]) -> Result<ByRow> {
        let values =
            self.in_batches(items, |rows| Ok(self.model.decision_function(rows)?.values))?;
        Ok(ByRow { values, rows: items.len() })
    }
}

impl<Item: Clone + Sync, Measure: Similarity<Item>, Output: Label<Owned = Output>>
    CustomModel<Item, Measure, Output>
{
    /// As [`Model::predict_proba`].
    pub fn predict_proba(&self, items: &[Item]) -> Result<ByRow> {
        let values = self.in_batches(items, |rows| Ok(self.model.predict_proba(rows)?.values))?;
        Ok(ByRow { values, rows: items.len() })
    }
}

macro_rules! fit_items {
    ($($name:ident<$($label:ident)?>($($y:ident: $kind:ty)?)
        -> $($output:ty),+ = $target:expr;)*) => {$(
        impl $name {
            /// Like `fit`, with a kernel of your own over any item type.
            pub fn fit_items<Item: Clone + Sync, Measure: Similarity<Item> $(, $label: Label)?>(
                &self,
                kernel: Measure,
                items: &[Item],
                $($y: $kind)?
            ) -> Result<CustomModel<Item, Measure, $($output),+>> {
                CustomModel::fit(&self.recipe, kernel, items, $target, self.weights.as_deref())
            }
        }
    )*};
}

fit_items! {
    Svc<L>(y: &[L]) -> L::Owned = Target::Classes(&Labels::new(y)?);
    NuSvc<L>(y: &[L]) -> L::Owned = Target::Classes(&Labels::new(y)?);
    Svr<>(y: &[f64]) -> f64, Regression = Target::Values(y);
    NuSvr<>(y: &[f64]) -> f64, Regression = Target::Values(y);
    OneClassSvm<>() -> i32 = Target::None;
}
