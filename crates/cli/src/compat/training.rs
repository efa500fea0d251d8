//! What the two training stand-ins share: their data, their folds and their model files.

use std::mem::replace;
use std::path::PathBuf;

use widemargin_core::{Execution, Result};
use widemargin_data::{Folds, Labels, Split};
use widemargin_format::{ExportFormat, General};
use widemargin_io::{LibsvmError, Source, read_libsvm, reading_cycles};
use widemargin_models::train::{Data, Dataset, Targets};
use widemargin_models::{ClassWeight, Multiclass, Params};
use widemargin_pipeline::{CrossValidation, Pipeline, Recipe, Samples, Tuning, libsvm_dataset};
use widemargin_tune::{Metric, Outcomes, lenient_splits};

use super::options::{Options, misuse};
use crate::console;
use crate::failure::refuse;
use crate::files::Output;

/// Reads the training file, orders its classes as the originals do, and sets the `-w` weights.
pub fn read(options: &Options, params: &mut Params) -> Result<Dataset<Samples<'static>>> {
    let path = options.file(0)?;
    let classifier = params.formulation.is_classifier();
    let mut rows = Execution::default()
        .run(reading_cycles(path), |control| read_libsvm(Source::open(path)?, control))?;
    rows.labels.values()?;
    if let Some(place) = rows.zero_index_place.as_ref().filter(|_| params.is_linear()) {
        return Err(place.clone().error(LibsvmError::IndexZero));
    }
    if classifier {
        rows.labels.numbers.iter_mut().for_each(|label| *label = label.trunc());
    }
    let mut dataset = libsvm_dataset(rows, Some(params.formulation), params.is_precomputed())?;
    if let Targets::Classes(labels) = &mut dataset.targets {
        *labels = in_original_order(labels, params.multiclass() == Multiclass::CrammerSinger);
        params.class_weight = class_weights(options, labels)?;
    }
    Ok(dataset)
}

/// First appearance, but +1 before -1. Two classes with one output are then stored in reverse.
fn in_original_order(labels: &Labels, per_class: bool) -> Labels {
    let mut seen = vec![false; labels.classes.count()];
    let classes = labels.codes.iter().map(|&code| code as usize);
    let mut order: Vec<_> = classes.filter(|&class| !replace(&mut seen[class], true)).collect();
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
    for (name, values) in &options.given {
        let Some(label) = name.strip_prefix('w') else { continue };
        let Some(weight) = values[0].parse().ok().filter(|weight: &f64| *weight > 0.0) else {
            return Err(refuse(format!("-w{label} must be a number above 0, not {:?}", values[0])));
        };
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
    data: Data<'_, Samples<'_>>,
    default: Option<usize>,
) -> Result<Option<Vec<Split>>> {
    let given = options.value::<i64>('v')?.map(|count| count.max(0) as usize);
    let Some(count) = given.or(default) else { return Ok(None) };
    if count < 2 {
        return Err(misuse("n-fold cross validation: n must be 2 or more"));
    }
    if count > data.features.rows() {
        console::note("WARNING: there are more folds than rows, so each row is a fold of its own");
    }
    let folds = Folds { count: count.min(data.features.rows()), seed: 0 };
    lenient_splits(data.with_features(&data.features.outline()?), folds).map(Some)
}

/// The mean squared error, and the squared correlation of predictions and targets.
pub fn regression_metrics(outcomes: &Outcomes) -> [General; 2] {
    [outcomes.measure(Metric::Rmse).powi(2), outcomes.squared_correlation()]
        .map(|value| General(value, 6))
}

pub fn cross_validate(
    data: Data<'_, Samples<'_>>,
    params: Params,
    splits: Vec<Split>,
) -> Result<()> {
    let recipe = Recipe::from(params);
    let tuning = Tuning { splits: Some(splits), ..Tuning::default() };
    let CrossValidation { outcomes, converged } = recipe.cross_validate(data, &tuning)?;
    if !converged {
        console::note("WARNING: not converged on every fold; train without -v to see why");
    }
    let text = if recipe.params.formulation.is_regressor() {
        let [error, correlation] = regression_metrics(&outcomes);
        format!(
            "Cross Validation Mean squared error = {error}\n\
             Cross Validation Squared correlation coefficient = {correlation}\n"
        )
    } else {
        let accuracy = General(100.0 * outcomes.measure(Metric::Accuracy), 6);
        format!("Cross Validation Accuracy = {accuracy}%\n")
    };
    console::print(text.as_bytes())
}

/// Fits a model, and writes it in an original's format.
pub fn train(
    options: &Options,
    data: Data<'_, Samples<'_>>,
    params: Params,
    format: ExportFormat,
    solver: Option<u32>,
) -> Result<Pipeline> {
    let source = options.file(0)?;
    let default =
        || PathBuf::from(source.file_name().unwrap_or_default()).with_added_extension("model");
    let path = options.file(1).map_or_else(|_| default(), PathBuf::from);
    Output::check(&path, &[source])?;
    let pipeline = Recipe::from(params).fit(data)?;
    Output::put(&path, &[source], &pipeline.export(format, solver)?.bytes)?;
    if !pipeline.model.report().converged() {
        console::note(format_args!("WARNING: not converged: {}", pipeline.model.report().status));
    }
    if pipeline.model.task().classes().is_some_and(|classes| classes.count() == 1) {
        options.say("WARNING: training data in only one class. The model always predicts it.\n")?;
    }
    Ok(pipeline)
}
