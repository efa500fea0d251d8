//! Continuing a fit with new rows.

use widemargin_core::{Error, Result, Stall, Status};
use widemargin_data::{Labels, Matrix};
use widemargin_models::train::{self, Context, Data, Dataset, Target, Targets};
use widemargin_models::{Algorithm, ClassWeight, History, Origin, Params, Svm, Task, TrainingRows};

use crate::DeployError;

/// A nu stays within this share of the greatest that is feasible.
const FEASIBLE_SHARE: f64 = 0.99;

/// Continues from a model's support vectors and multipliers with `new` rows, of any classes.
///
/// Given the `earlier` data too, the result is the exact optimum. Without it, the support vectors
/// stand in for that data, and the result is approximate.
pub fn update(
    model: &Svm,
    new: Data<'_>,
    earlier: Option<Data<'_>>,
    context: Context<'_>,
) -> Result<Svm> {
    let context = Context { start: Some(model), ..context };
    let params = match (model.history().origin, model.params().algorithm()) {
        _ if model.params().is_precomputed() => Err(DeployError::Precomputed),
        (Origin::Imported, Algorithm::Svc) => Ok(model.params_for_refit()),
        (Origin::Imported, _) => Err(DeployError::Imported),
        _ => Ok(model.params().clone()),
    };
    let params = params.map_err(Error::impossible)?;
    match earlier {
        Some(earlier) => train::fit(join(model, &[earlier, new])?.data(), &params, context),
        None => update_from_support(model, new, params, context),
    }
}

fn update_from_support(
    model: &Svm,
    new: Data<'_>,
    params: Params,
    context: Context<'_>,
) -> Result<Svm> {
    let History { origin, rows, added_rows, .. } = *model.history();
    let support =
        model.support().filter(|_| !matches!(origin, Origin::Landmarks | Origin::Compressed));
    let support = support.ok_or_else(|| Error::impossible(DeployError::NoTrainingRows))?;
    if model.reports().iter().any(|report| report.status == Status::Stalled(Stall::NoMargin)) {
        return Err(Error::impossible(DeployError::NoMargin));
    }
    let TrainingRows { targets, weights, .. } = support.training();
    let codes = targets.iter().map(|&class| class as u32).collect();
    let labels = model.task().classes().map(|classes| Labels { classes: classes.clone(), codes });
    let target = labels.as_ref().map_or(Target::Values(targets), Target::Classes);
    let kept = Data { features: support.vectors(), target, weights: Some(weights) };
    let joined = join(model, &[kept, new][usize::from(support.count() == 0)..])?;

    // An imported model does not say how many rows it saw.
    let rows = if rows == 0 { support.count() as u64 } else { rows };
    let added_rows = added_rows + new.features.rows() as u64;
    let mut adjusted = stand_in(model, joined.data(), (rows + added_rows) as f64, params.clone());
    // Cross-validation among support vectors would be far too gloomy, so the probabilities stay.
    adjusted.probability &=
        joined.targets.view().labels().map(|labels| &labels.classes) != model.task().classes();
    let mut updated = train::fit(joined.data(), &adjusted, context)?;
    if updated.task() == model.task() {
        updated = updated.with_calibration(model.calibration().cloned(), model.costs().to_vec())?;
    }
    let history =
        History { origin: Origin::Updated, rows, added_rows, ..updated.history().clone() };
    let reports = updated.reports().to_vec();
    updated.with_record(params, reports, history)
}

/// The rows of `parts`, one after another, under the model's classes and any new ones.
fn join(model: &Svm, parts: &[Data<'_>]) -> Result<Dataset> {
    let mut targets = match model.task() {
        Task::Classification(classes, _) => {
            Targets::Classes(Labels { classes: classes.clone(), codes: Vec::new() })
        }
        Task::Regression => Targets::Values(Vec::new()),
        Task::Novelty => Targets::None,
    };
    for part in parts {
        model.check_width(part.features)?;
        part.check(part.features.rows())?;
        match (&mut targets, part.target) {
            (Targets::Classes(all), Target::Classes(own)) => {
                all.codes.extend(own.codes_among(&mut all.classes))
            }
            (Targets::Values(all), Target::Values(own)) => all.extend_from_slice(own),
            (Targets::None, _) => {}
            _ => return Err(Error::data(DeployError::LabelKind)),
        }
    }
    if let Targets::Classes(labels) = &mut targets
        && Some(&labels.classes) != model.task().classes()
    {
        *labels = labels.reordered(&labels.classes.sorted_order());
    }
    let features = Matrix::stack(&parts.iter().map(|part| part.features).collect::<Vec<_>>())?;
    let weights = Some(parts.iter().flat_map(Data::row_weights).collect());
    Ok(Dataset { features: features.widened(model.features), targets, weights })
}

/// Parameters under which the `joined` rows pose the problem that all `seen` rows would.
fn stand_in(model: &Svm, joined: Data<'_>, seen: f64, mut params: Params) -> Params {
    let mut most_nu = 1.0;
    if let Some((labels, old)) = joined.target.labels().zip(model.task().classes()) {
        let mut totals = vec![0.0; labels.classes.count()];
        for (&class, weight) in labels.codes.iter().zip(joined.row_weights()) {
            totals[class as usize] += weight;
        }
        let balanced = params.class_weight == ClassWeight::Balanced;
        let cost = |(name, total): (String, &f64)| {
            let known =
                old.find(&name).and_then(|at| model.history().class_weights.get(at).copied());
            let even = seen / (totals.len() as f64 * total.max(f64::MIN_POSITIVE));
            (name, known.unwrap_or(if balanced { even } else { 1.0 }))
        };
        let costs: Vec<_> = labels.classes.names().into_iter().zip(&totals).map(cost).collect();
        let weighted = totals.iter().zip(&costs).map(|(total, (_, cost))| total * cost);
        let weighted = weighted.filter(|&total| total > 0.0);
        let least = weighted.clone().fold(f64::MAX, f64::min);
        most_nu = 2.0 * FEASIBLE_SHARE * least / (least + weighted.fold(0.0, f64::max));
        params.class_weight = ClassWeight::Given(costs);
    }
    if let Some(nu) = params.formulation.nu() {
        let scaled = nu * seen / joined.features.rows() as f64;
        params.formulation = params.formulation.with_nu(scaled.min(most_nu));
    }
    params
}
