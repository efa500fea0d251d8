//! From the schema to a model.

use widemargin_core::{Error, Kernel, Result};
use widemargin_data::{Classes, ColumnIndex, Matrix, Pattern, Values};
use widemargin_models::{
    Calibration, Decision, Gate, ModelError, Params, Support, Svm, Task, TrainingRows, Weights,
};
use widemargin_platt::{DensityMarks, Sigmoid};
use widemargin_prep::{
    Affine, Conventions, Encoder, Encoding, Field, Input, Pca, PrepError, Preparation, Scaler,
};

use super::record;
use super::schema::{self, choice};

fn texts(texts: Vec<&str>) -> Vec<String> {
    texts.into_iter().map(String::from).collect()
}

fn affine((shift, factor): schema::Affine) -> Affine {
    Affine { shift, factor }
}

pub(super) fn file(file: schema::File<'_>) -> Result<(Preparation, Svm)> {
    let record = record::Reader(file.record);
    let schema::Kernel { kind, gamma, degree, coef0 } = file.kernel;
    let kernel = Kernel { degree, coef0, ..Kernel::new(choice(kind)?, gamma) };
    let params = Params { kernel, ..record.params()? };
    let model = svm(file.model, params.clone(), file.costs.values())?;
    let preparation = preparation(file.preparation)?;
    preparation.check(model.features)?;
    // Unscaling a class number would give one that names no class.
    if preparation.target.is_some() && *model.task() != Task::Regression {
        return Err(Error::data(PrepError::Inconsistent));
    }
    Ok((preparation, model.with_record(params, record.reports()?, record.history()?)?))
}

fn preparation(file: schema::Preparation<'_>) -> Result<Preparation> {
    let scaler = file.scaler.map(|(rule, columns, maps)| {
        let maps = maps.values().chunks_exact(2).map(|map| affine((map[0], map[1]))).collect();
        Ok(Scaler { rule: choice(rule)?, columns: ColumnIndex::new(columns.values()), maps })
    });
    let pca = file.pca.map(|pca| Pca {
        columns: ColumnIndex::new(pca.columns.values()),
        loadings: pca.loadings.values(),
        offsets: pca.offsets.values(),
        explained: pca.explained.values(),
    });
    let target = file.target.map(affine);
    let columns = file.columns as usize;
    Ok(Preparation { input: input(file.input)?, scaler: scaler.transpose()?, pca, target, columns })
}

fn svm(file: schema::Svm<'_>, params: Params, costs: Vec<f64>) -> Result<Svm> {
    let support = file.support.map(|stored| support(stored, params.kernel)).transpose()?;
    let decision = match (file.weights.map(weights), support) {
        (Some(weights), support) => Decision::Linear { weights, support },
        (None, Some(support)) if params.is_precomputed() => Decision::Precomputed(support),
        (None, Some(support)) => Decision::Kernel(support),
        (None, None) => return Err(Error::data(ModelError::Inconsistent("weights"))),
    };
    let calibration = file.calibration.map(|calibration| match calibration {
        schema::Calibration::Sigmoids(all) => Calibration::Sigmoids(
            all.values().chunks_exact(2).map(|one| Sigmoid { a: one[0], b: one[1] }).collect(),
        ),
        schema::Calibration::ErrorScale(scale) => Calibration::ErrorScale(scale),
        schema::Calibration::Density(marks) => Calibration::Density(DensityMarks(marks)),
    });
    let intercepts = file.intercepts.values();
    let model = Svm::new(params, task(file.task)?, file.features as usize, decision, intercepts)?;
    let model = model.with_calibration(calibration, costs)?;
    let Some((own, intercepts, thresholds)) = file.gate else { return Ok(model) };
    let [intercepts, thresholds] = [intercepts, thresholds].map(|stored| stored.values());
    model.with_gate(Gate { weights: weights(own), intercepts, thresholds })
}

fn input(input: schema::Input<'_>) -> Result<Input> {
    let field = |(column, encoding): (u32, schema::Encoding<'_>)| {
        let encoding = match encoding {
            schema::Encoding::Numeric { kind, fill, map } => {
                Encoding::Numeric { kind: choice(kind)?, fill, map: affine(map) }
            }
            schema::Encoding::OneHot { names, fill } => {
                Encoding::OneHot { names: texts(names), fill }
            }
        };
        Ok(Field { column: column as usize, encoding })
    };
    Ok(match input {
        schema::Input::Matrix => Input::Matrix,
        schema::Input::Named(names) => Input::Named(texts(names)),
        schema::Input::Indexed(first) => Input::Indexed(first),
        schema::Input::Table { names, named, fields, label, weight, decimal, dates } => {
            let decimal = decimal.map(choice).transpose()?;
            let dates = dates.map(choice).transpose()?;
            Input::Table(Encoder {
                names: texts(names),
                named,
                fields: fields.into_iter().map(field).collect::<Result<_>>()?,
                label: label.map(|place| place as usize),
                weight: weight.map(|place| place as usize),
                conventions: Conventions { decimal, dates },
            })
        }
    })
}

fn task(task: schema::Task<'_>) -> Result<Task> {
    let (classes, scheme) = match task {
        schema::Task::Regression => return Ok(Task::Regression),
        schema::Task::Novelty => return Ok(Task::Novelty),
        schema::Task::Classification(classes, scheme) => (classes, scheme),
    };
    let classes = match classes {
        schema::Classes::Numbers(labels) => Classes::Numbers(labels.values()),
        schema::Classes::Integers(labels) => Classes::Integers(labels.values()),
        schema::Classes::Booleans(labels) => Classes::Booleans(labels),
        schema::Classes::Text(labels) => Classes::Text(texts(labels)),
    };
    Ok(Task::Classification(classes, choice(scheme)?))
}

fn weights(stored: schema::Weights<'_>) -> Weights {
    let vectors = stored.vectors.iter().map(|vector| vector.values()).collect();
    Weights { columns: stored.columns.map(|kept| ColumnIndex::new(kept.values())), vectors }
}

fn support(stored: schema::Support<'_>, kernel: Kernel) -> Result<Support> {
    let matrix = |matrix: schema::Matrix<'_>| {
        let values = match matrix.values {
            schema::Values::Single(values) => Values::Single(values.values().into()),
            schema::Values::Double(values) => Values::Double(values.values().into()),
        };
        let pattern = matrix.pattern.map(|(offsets, indices)| Pattern {
            offsets: offsets.values().into_iter().map(|offset| offset as usize).collect(),
            indices: indices.values().into(),
        });
        Matrix::new(matrix.rows as usize, matrix.columns as usize, values, pattern)
    };
    let training = TrainingRows {
        rows: stored.rows.values(),
        targets: stored.targets.values(),
        weights: stored.weights.values(),
    };
    let vectors = matrix(stored.vectors)?;
    Support::new(kernel, vectors, matrix(stored.coefficients)?, stored.resolution, training)
}
