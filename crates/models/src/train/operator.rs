//! Exact fits whose kernel values come from elsewhere: the caller's own function, or a cluster.

use widemargin_core::{Kernel, KernelOperator, Result};
use widemargin_data::{Matrix, Moments};
use widemargin_kernel::{Cluster, Remote};

use super::dual::Dual;
use super::{Binding, Context, Data, Estimator, Plan, Solver, fit};
use crate::{Params, Support, Svm};

/// Makes the operator over a plan's rows.
type MakeOperator<'k> = dyn Fn(&Plan) -> Result<Box<dyn KernelOperator + 'k>> + Sync + 'k;

struct OnOperator<'k> {
    params: Params,
    operator: Box<MakeOperator<'k>>,
}

impl Estimator for OnOperator<'_> {
    fn params(&self) -> &Params {
        &self.params
    }

    fn bind<'a>(&'a self, binding: Binding<'a>) -> Result<Box<dyn Solver + 'a>> {
        Ok(Box::new(Dual::on_operator(binding, (self.operator)(binding.plan)?)))
    }
}

/// Fits a model to rows whose kernel only `bind` can supply. The data's features are their number.
///
/// The operator's row `i` must be the plan's. The model has a precomputed kernel, and its support
/// names the rows that it needs.
pub fn fit_operator<'k>(
    data: Data<'_, usize>,
    bind: impl Fn(&Plan) -> Result<Box<dyn KernelOperator + 'k>> + Sync + 'k,
    params: &Params,
    context: Context<'_>,
) -> Result<Svm> {
    let rows = *data.features;
    let unstored = Matrix::sparse::<f64>(vec![0; rows + 1], Vec::new(), Vec::new(), rows)?;
    let params = Params { kernel: Kernel::precomputed(), ..params.clone() };
    fit(data.with_features(&unstored), &OnOperator { params, operator: Box::new(bind) }, context)
}

/// Fits a model to the rows of a cluster. Only its support vectors stay here.
pub fn fit_on_cluster<C: Cluster>(
    data: Data<'_, C>,
    params: &Params,
    context: Context<'_>,
) -> Result<Svm> {
    let cluster = data.features;
    let (rows, columns) = cluster.shape();
    params.check()?;
    data.check(rows)?;
    let variance = || {
        let weights: Vec<f64> = (0..rows).map(|row| data.weight(row)).collect();
        Ok(Moments::pooled(&cluster.moments(&weights)?).variance)
    };
    let kernel = params.kernel.resolved(columns, variance)?;
    let bind = |plan: &Plan| Ok(Box::new(Remote::new(cluster, kernel, plan.rows.clone())?) as _);
    let mut model = fit_operator(data.with_features(&rows), bind, params, context)?;
    if let Some(support) = model.support() {
        let training = support.training().clone();
        let vectors = cluster.fetch(&training.rows)?;
        let coefficients = support.coefficients().clone();
        model.decision =
            Support::new(kernel, vectors, coefficients, support.resolution(), training)?.into();
    }
    model.params.kernel = kernel;
    model.features = columns;
    Ok(model)
}
