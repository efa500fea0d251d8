//! Continuing a fit with new rows.

use widemargin_core::{Error, Result, Stall, Status};
use widemargin_data::{Labels, Matrix};
use widemargin_models::train::{self, Context, Data, Plan, Target};
use widemargin_models::{Algorithm, ClassWeight, History, Model, Origin, Params, Task};

/// The rows of several data sets, one after another.
struct Joined {
    features: Matrix<'static>,
    labels: Option<Labels>,
    values: Vec<f64>,
    weights: Vec<f64>,
}

impl Joined {
    fn new(model: &Model, parts: &[Data<'_>]) -> Result<Self> {
        let (mut classes, mut codes, mut values, mut weights) =
            (model.task.classes().cloned(), Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            model.check_width(part.features)?;
            Plan::check_lengths(part.features.rows(), part.target, part.weights)?;
            weights.extend(
                part.weights.map_or_else(|| vec![1.0; part.features.rows()], <[f64]>::to_vec),
            );
            match (part.target, &mut classes) {
                (Target::Classes(labels), Some(classes)) => {
                    let own = classes.include(&labels.classes.names());
                    codes.extend(labels.codes.iter().map(|&code| own[code as usize]));
                }
                (_, None) if model.task == Task::Novelty => {}
                (Target::Values(own), None) => values.extend_from_slice(own),
                _ => return Err(Error::Data("the new labels are not of the model's kind".into())),
            }
        }
        let labels = classes.map(|classes| match Some(&classes) == model.task.classes() {
            true => Labels { classes, codes },
            false => Labels { classes: classes.clone(), codes }.reordered(&classes.sorted_order()),
        });
        let features = Matrix::stack(&parts.iter().map(|part| part.features).collect::<Vec<_>>())?
            .widened(model.features);
        Ok(Self { features, labels, values, weights })
    }

    fn data(&self) -> Data<'_> {
        let target = self.labels.as_ref().map_or(Target::Values(&self.values), Target::Classes);
        let target =
            if self.labels.is_none() && self.values.is_empty() { Target::None } else { target };
        Data { features: &self.features, target, weights: Some(&self.weights) }
    }
}

/// Continues from a model's support vectors and multipliers with `new` rows, of any classes.
///
/// Given the `earlier` data too, the result is the exact optimum. Without it, the support vectors
/// stand in for that data, and the result is approximate.
pub fn update(
    model: &Model,
    new: Data<'_>,
    earlier: Option<Data<'_>>,
    context: Context<'_>,
) -> Result<Model> {
    let (context, mut params, origin) =
        (Context { start: Some(model), ..context }, model.params.clone(), model.history.origin);
    let refuse = |cause: &str| Err(Error::Impossible(cause.into()));
    match &model.support {
        _ if params.is_precomputed() => {
            return refuse("a model with a precomputed kernel cannot be updated; train it again");
        }
        Some(support) if origin == Origin::Imported && params.algorithm == Algorithm::Svc => {
            params.c = support.largest_coefficient()
        }
        _ if origin == Origin::Imported => {
            return refuse(
                "this imported model does not say what it was trained with; train it again",
            );
        }
        _ => {}
    }
    if let Some(earlier) = earlier {
        return train::fit(Joined::new(model, &[earlier, new])?.data(), &params, context);
    }
    let Some(support) = model
        .support
        .as_ref()
        .filter(|_| !matches!(origin, Origin::Landmarks | Origin::Compressed))
    else {
        return refuse(
            "a linear, landmark or compressed model does not keep its support vectors; give the earlier data too",
        );
    };
    if model.reports.iter().any(|report| report.status == Status::Stalled(Stall::NoMargin)) {
        return refuse(
            "a fit that found no margin keeps nothing of its rows; give the earlier data too",
        );
    }
    let labels = model.task.classes().map(|classes| Labels {
        classes: classes.clone(),
        codes: support.targets.iter().map(|&class| class as u32).collect(),
    });
    let target = labels.as_ref().map_or(Target::Values(&support.targets), Target::Classes);
    let target = if model.task == Task::Novelty { Target::None } else { target };
    let kept =
        Data { features: support.expansion.vectors(), target, weights: Some(&support.weights) };
    let joined =
        Joined::new(model, &if support.count() > 0 { vec![kept, new] } else { vec![new] })?;

    let History { rows, added_rows, .. } = model.history;
    let (rows, added_rows) = (
        rows.max(support.count() as u64 * u64::from(rows == 0)),
        added_rows + new.features.rows() as u64,
    );
    // Cross-validation among support vectors would be far too gloomy, so the probabilities stay.
    let same_classes = joined.labels.as_ref().map(|labels| &labels.classes) == model.task.classes();
    let probability = params.probability && !same_classes;
    let adjusted = stand_in(
        model,
        &joined,
        (rows + added_rows) as f64,
        Params { probability, ..params.clone() },
    );
    let mut updated = train::fit(joined.data(), &adjusted, context)?;
    if updated.task == model.task {
        updated.calibration.clone_from(&model.calibration);
        updated.costs.clone_from(&model.costs);
    }
    updated.params = params;
    updated.history = History { origin: Origin::Updated, rows, added_rows, ..updated.history };
    Ok(updated)
}

/// Parameters under which the joined rows pose the problem that all `seen` rows would.
fn stand_in(model: &Model, joined: &Joined, seen: f64, mut params: Params) -> Params {
    params.nu = (params.nu * seen / joined.weights.len() as f64).min(1.0);
    let (Some(labels), Some(old)) = (&joined.labels, model.task.classes()) else { return params };
    let mut totals = vec![0.0; labels.classes.count()];
    labels
        .codes
        .iter()
        .zip(&joined.weights)
        .for_each(|(&class, weight)| totals[class as usize] += weight);
    let factor = |class: usize| {
        let name = labels.classes.name(class);
        let known = old.find(&name).and_then(|at| model.history.class_weights.get(at).copied());
        let even = seen / (totals.len() as f64 * totals[class].max(f64::MIN_POSITIVE));
        (
            name,
            known.unwrap_or(if params.class_weight == ClassWeight::Balanced { even } else { 1.0 }),
        )
    };
    let factors: Vec<(String, f64)> = (0..totals.len()).map(factor).collect();
    let weighted = || {
        totals
            .iter()
            .zip(&factors)
            .map(|(total, factor)| total * factor.1)
            .filter(|&total| total > 0.0)
    };
    let (least, most) = (weighted().fold(f64::MAX, f64::min), weighted().fold(0.0, f64::max));
    Params {
        nu: params.nu.min(1.98 * least / (least + most)),
        class_weight: ClassWeight::Given(factors),
        ..params
    }
}
