//! What the two training stand-ins share: their data, their folds and their model files.

use std::path::PathBuf;

use widemargin::data::{Folds, Labels, Split};
use widemargin::format::{General, Target};
use widemargin::io::{Source, read_libsvm};
use widemargin::tune::{Metric, Outcomes};
use widemargin::{
    ClassWeight, Dataset, Error, Execution, Multiclass, Params, Pipeline, Recipe, Resources, Result,
};

use super::options::{Options, misuse};
use crate::console;
use crate::files::{Output, reading_cycles};

/// Reads the training file, orders its classes as the originals do, and sets the `-w` weights.
pub fn read(options: &Options, params: &mut Params) -> Result<Dataset<'static>> {
    let (path, classifier) = (options.file(0)?, params.algorithm.is_classifier());
    let mut rows = Execution::default()
        .run(reading_cycles(path), |control| read_libsvm(Source::open(path)?, control))?;
    rows.labels.values()?;
    if let Some(place) = rows.zero_index_place.as_ref().filter(|_| params.algorithm.is_linear()) {
        return Err(Error::input(place, "feature indices must start at 1"));
    }
    if classifier {
        rows.labels.numbers.iter_mut().for_each(|label| *label = label.trunc());
    }
    let mut dataset = Dataset::of_libsvm(rows, Some(params.algorithm), params.is_precomputed())?;
    if let Some(labels) = &mut dataset.labels {
        *labels = in_original_order(labels, params.multiclass() == Multiclass::CrammerSinger);
        params.class_weight = class_weights(options, labels)?;
    }
    Ok(dataset)
}

/// First appearance, but +1 before -1. Two classes with one output are then stored in reverse.
fn in_original_order(labels: &Labels, per_class: bool) -> Labels {
    let (mut order, mut seen) = (Vec::new(), vec![false; labels.classes.count()]);
    order.extend(
        labels
            .codes
            .iter()
            .map(|&code| code as usize)
            .filter(|&class| !std::mem::replace(&mut seen[class], true)),
    );
    if labels.classes.names() == ["-1", "1"] {
        order = vec![1, 0];
    }
    if order.len() == 2 && !per_class {
        order.reverse();
    }
    labels.reordered(&order)
}

fn class_weights(options: &Options, labels: &Labels) -> Result<ClassWeight> {
    let mut factors: Vec<(String, f64)> =
        labels.classes.names().into_iter().map(|name| (name, 1.0)).collect();
    for (label, values) in
        options.given.iter().filter_map(|(name, values)| Some((name.strip_prefix('w')?, values)))
    {
        let weight = values[0].parse().ok().filter(|weight: &f64| *weight > 0.0);
        let weight = weight.ok_or_else(|| {
            Error::Data(format!("-w{label} must be a number above 0, not {:?}", values[0]))
        })?;
        match labels.classes.find(label) {
            Some(class) => factors[class].1 *= weight,
            None => console::note(format_args!(
                "WARNING: class label {label} specified in weight is not found"
            )),
        }
    }
    Ok(ClassWeight::Given(factors))
}

/// The folds of `-v`, or `default` of them.
pub fn splits(
    options: &Options,
    dataset: &Dataset<'_>,
    default: Option<usize>,
) -> Result<Option<Vec<Split>>> {
    let Some(count) = options.value::<i64>('v')?.map(|count| count.max(0) as usize).or(default)
    else {
        return Ok(None);
    };
    if count < 2 {
        return Err(misuse("n-fold cross validation: n must be 2 or more"));
    }
    if count > dataset.rows() {
        console::note("WARNING: there are more folds than rows, so each row is a fold of its own");
    }
    let strata = dataset
        .labels
        .as_ref()
        .map_or_else(|| vec![0; dataset.rows()], |labels| labels.codes.clone());
    Folds { count: count.min(dataset.rows()), seed: 0 }.stratified(&strata).map(Some)
}

/// The mean squared error, and the squared correlation of predictions and targets.
pub fn regression_scores(outcomes: &Outcomes) -> [General; 2] {
    let (mean_truth, mean_predicted) =
        (outcomes.mean(|truth, _| truth), outcomes.mean(|_, predicted| predicted));
    let covariance =
        outcomes.mean(|truth, predicted| (truth - mean_truth) * (predicted - mean_predicted));
    let variances = outcomes.mean(|truth, _| (truth - mean_truth).powi(2))
        * outcomes.mean(|_, predicted| (predicted - mean_predicted).powi(2));
    [outcomes.score(Metric::Rmse).powi(2), covariance * covariance / variances]
        .map(|score| General(score, 6))
}

pub fn cross_validate(dataset: &Dataset<'_>, params: Params, splits: &[Split]) -> Result<()> {
    let recipe = Recipe::from(params);
    let (outcomes, converged) = Resources::default()
        .train(recipe.cycles(dataset), |context| recipe.cross_validate(dataset, splits, context))?;
    if !converged {
        console::note("WARNING: not converged on every fold; train without -v to see why");
    }
    let text = if recipe.params.algorithm.is_regressor() {
        let [error, correlation] = regression_scores(&outcomes);
        format!(
            "Cross Validation Mean squared error = {error}\nCross Validation Squared correlation coefficient = {correlation}\n"
        )
    } else {
        format!(
            "Cross Validation Accuracy = {}%\n",
            General(100.0 * outcomes.score(Metric::Accuracy), 6)
        )
    };
    console::print(text.as_bytes())
}

/// Fits a model, and writes it in an original's format.
pub fn train(
    options: &Options,
    dataset: &Dataset<'_>,
    params: Params,
    target: Target,
    solver: Option<u32>,
) -> Result<Pipeline> {
    let data = options.file(0)?;
    let default =
        || PathBuf::from(data.file_name().unwrap_or_default()).with_added_extension("model");
    let (path, recipe) =
        (options.file(1).map_or_else(|_| default(), PathBuf::from), Recipe::from(params));
    Output::check(&path, &[data])?;
    let (pipeline, export) = Resources::default().train(recipe.cycles(dataset), |context| {
        let pipeline = recipe.fit(dataset, context)?;
        let export =
            widemargin::format::export(&pipeline.preparation, &pipeline.model, target, solver)?;
        Ok((pipeline, export))
    })?;
    Output::put(&path, &[data], &export.bytes)?;
    if !pipeline.model.report().converged() {
        console::note(format_args!("WARNING: not converged: {}", pipeline.model.report().status));
    }
    if pipeline.model.task.classes().is_some_and(|classes| classes.count() == 1) {
        options.say("WARNING: training data in only one class. The model always predicts it.\n")?;
    }
    Ok(pipeline)
}
