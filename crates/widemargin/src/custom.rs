//! Models with a kernel of the caller's own, over any item type.

use widemargin_core::{Result, parallel};
use widemargin_data::{Label, Labels, Matrix, MatrixBuilder};
use widemargin_kernel::{Cached, Similarity};
use widemargin_models::train::{Target, fit_operator};

use crate::estimators::Setup;
use crate::{Model, NuSvc, NuSvr, OneClassSvm, Svc, Svr};

/// Kernel values that prediction holds at once.
const BATCH_VALUES: usize = 1 << 20;
/// The cycles that a value of the caller's kernel is taken to cost, in deciding to use threads.
const VALUE_CYCLES: f64 = 200.0;

/// A fitted model with its kernel and the items that are its support vectors.
#[derive(Clone, Debug)]
pub struct CustomModel<Item, Kernel, Output> {
    /// The model, which takes rows of kernel values against the training items.
    pub model: Model<Output>,
    kernel: Kernel,
    /// The support items, each with its place in the training data, in that order.
    support: Vec<(u32, Item)>,
}

impl Setup {
    fn fit_items<Item: Clone + Sync, Kernel: Similarity<Item>, Output: Label<Owned = Output>>(
        &self,
        kernel: Kernel,
        items: &[Item],
        target: Target<'_>,
    ) -> Result<CustomModel<Item, Kernel, Output>> {
        let params = &self.recipe.params;
        let model =
            self.resources.train(VALUE_CYCLES * (items.len() as f64).powi(2), |context| {
                let bind = |rows, groups: &[usize]| {
                    Ok(Cached::wrap(
                        widemargin_kernel::custom(&kernel, items, rows)?,
                        groups,
                        params.cache_bytes,
                    ))
                };
                fit_operator(items.len(), bind, (target, self.weights.as_deref()), params, context)
            })?;
        let mut rows = model.support.as_ref().map_or(Vec::new(), |support| support.rows.clone());
        rows.sort_unstable();
        let support = rows.into_iter().map(|row| (row, items[row as usize].clone())).collect();
        Ok(CustomModel {
            model: Model::new(model.into(), self.resources.clone())?,
            kernel,
            support,
        })
    }
}

impl<Item: Sync, Kernel: Similarity<Item>, Output: Label<Owned = Output>>
    CustomModel<Item, Kernel, Output>
{
    /// Calls `ask` with the kernel values of runs of items against the support items.
    fn in_batches<T>(
        &self,
        items: &[Item],
        ask: impl Fn(&Matrix<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (kernel, support, mut answers) = (&self.kernel, &self.support, Vec::new());
        for batch in items.chunks(BATCH_VALUES / support.len().max(1) + 1) {
            let rows = self.model.resources.execution.run(
                VALUE_CYCLES * (batch.len() * support.len()) as f64,
                |control| {
                    parallel::try_map(batch, |item| {
                        control.check().map(|()| {
                            support
                                .iter()
                                .map(|(_, other)| kernel.evaluate(other, item))
                                .collect::<Vec<f64>>()
                        })
                    })
                },
            )?;
            let mut builder = MatrixBuilder::new(self.model.pipeline().model.features, true);
            for values in rows {
                support
                    .iter()
                    .zip(values)
                    .for_each(|((row, _), value)| builder.push(*row as usize, value));
                builder.end_row();
            }
            answers.extend(ask(&builder.finish()?)?);
        }
        Ok(answers)
    }

    /// As [`Model::predict`].
    pub fn predict(&self, items: &[Item]) -> Result<Vec<Output>> {
        self.in_batches(items, |rows| self.model.predict(rows))
    }

    /// As [`Model::decision_function`].
    pub fn decision_function(&self, items: &[Item]) -> Result<Vec<f64>> {
        self.in_batches(items, |rows| self.model.decision_function(rows))
    }

    /// As [`Model::predict_proba`].
    pub fn predict_proba(&self, items: &[Item]) -> Result<Vec<f64>> {
        self.in_batches(items, |rows| self.model.predict_proba(rows))
    }
}

macro_rules! fit_items {
    ($($name:ident)+: <$($label:ident)?> ($($y:ident: $kind:ty)?) -> $output:ty = $target:expr) => {
        fit_items!(@ [$($name)+] [$(, $label: Label)?] [$(, $y: $kind)?] $output = $target);
    };
    (@ [$name:ident $($rest:ident)*] [$($generics:tt)*] [$($arguments:tt)*] $output:ty = $target:expr) => {
        impl $name {
            /// Like `fit`, with a kernel of your own over any item type.
            pub fn fit_items<Item: Clone + Sync, Kernel: Similarity<Item> $($generics)*>(
                &self, kernel: Kernel, items: &[Item] $($arguments)*
            ) -> Result<CustomModel<Item, Kernel, $output>> {
                self.0.fit_items(kernel, items, $target)
            }
        }
        fit_items!(@ [$($rest)*] [$($generics)*] [$($arguments)*] $output = $target);
    };
    (@ [] $($rest:tt)*) => {};
}

fit_items!(Svc NuSvc: <L> (y: &[L]) -> L::Owned = Target::Classes(&Labels::new(y)?));
fit_items!(Svr NuSvr: <> (y: &[f64]) -> f64 = Target::Values(y));
fit_items!(OneClassSvm: <> () -> i32 = Target::None);
