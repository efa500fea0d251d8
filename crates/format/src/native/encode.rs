//! From a model to the schema.

use widemargin_core::Kernel;
use widemargin_data::{Classes, Matrix, Values};
use widemargin_models::{Calibration, Gate, Support, Svm, Task, Weights};
use widemargin_prep::{Encoding, Input, Preparation};

use super::array::array;
use super::record;
use super::schema::{self, code};

fn texts(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

/// `record` holds the parameters, and the outcome of the fit is added to it.
pub(super) fn file<'a>(
    preparation: &'a Preparation,
    model: &'a Svm,
    mut record: schema::Record<'a>,
) -> schema::File<'a> {
    let kernel @ Kernel { degree, coef0, .. } = model.params().kernel;
    let gamma = kernel.gamma_value().unwrap_or(1.0);
    record.extend(record::of_outcome(model.reports(), model.history()));
    schema::File {
        preparation: steps(preparation),
        kernel: schema::Kernel { kind: code(kernel.kind), gamma, degree, coef0 },
        model: svm(model),
        costs: array(model.costs()),
        record,
    }
}

fn steps(preparation: &Preparation) -> schema::Preparation<'_> {
    schema::Preparation {
        input: input(&preparation.input),
        columns: preparation.columns as u64,
        scaler: preparation.scaler.as_ref().map(|scaler| {
            let maps = scaler.maps.iter().flat_map(|map| [map.shift, map.factor]).collect();
            (code(scaler.rule), array(scaler.columns.columns()), maps)
        }),
        pca: preparation.pca.as_ref().map(|pca| schema::Pca {
            columns: array(pca.columns.columns()),
            loadings: array(&pca.loadings),
            offsets: array(&pca.offsets),
            explained: array(&pca.explained),
        }),
        target: preparation.target.map(|map| (map.shift, map.factor)),
    }
}

fn svm(model: &Svm) -> schema::Svm<'_> {
    let gate = |own: &Gate| (weights(&own.weights), array(&own.intercepts), array(&own.thresholds));
    schema::Svm {
        task: task(model.task()),
        features: model.features as u64,
        weights: model.weights().map(weights),
        support: model.support().map(support),
        intercepts: array(model.intercepts()),
        calibration: model.calibration().map(|calibration| match calibration {
            Calibration::Sigmoids(all) => {
                schema::Calibration::Sigmoids(all.iter().flat_map(|one| [one.a, one.b]).collect())
            }
            Calibration::ErrorScale(scale) => schema::Calibration::ErrorScale(*scale),
            Calibration::Density(marks) => schema::Calibration::Density(marks.0),
        }),
        gate: model.gate().map(gate),
    }
}

fn input(input: &Input) -> schema::Input<'_> {
    let encoder = match input {
        Input::Matrix => return schema::Input::Matrix,
        Input::Named(names) => return schema::Input::Named(texts(names)),
        Input::Indexed(first) => return schema::Input::Indexed(*first),
        Input::Table(encoder) => encoder,
    };
    let fields = encoder.fields.iter().map(|field| {
        let encoding = match &field.encoding {
            Encoding::Numeric { kind, fill, map } => schema::Encoding::Numeric {
                kind: code(*kind),
                fill: *fill,
                map: (map.shift, map.factor),
            },
            Encoding::OneHot { names, fill } => {
                schema::Encoding::OneHot { names: texts(names), fill: *fill }
            }
        };
        (field.column as u32, encoding)
    });
    schema::Input::Table {
        names: texts(&encoder.names),
        named: encoder.named,
        fields: fields.collect(),
        label: encoder.label.map(|place| place as u32),
        weight: encoder.weight.map(|place| place as u32),
        decimal: encoder.conventions.decimal.map(code),
        dates: encoder.conventions.dates.map(code),
    }
}

fn task(task: &Task) -> schema::Task<'_> {
    let (classes, scheme) = match task {
        Task::Regression => return schema::Task::Regression,
        Task::Novelty => return schema::Task::Novelty,
        Task::Classification(classes, scheme) => (classes, scheme),
    };
    let classes = match classes {
        Classes::Numbers(labels) => schema::Classes::Numbers(array(labels)),
        Classes::Integers(labels) => schema::Classes::Integers(array(labels)),
        Classes::Booleans(labels) => schema::Classes::Booleans(labels.clone()),
        Classes::Text(labels) => schema::Classes::Text(texts(labels)),
    };
    schema::Task::Classification(classes, code(*scheme))
}

fn weights<'a>(weights: &Weights) -> schema::Weights<'a> {
    let vectors = weights.vectors.iter().map(|vector| array(vector)).collect();
    schema::Weights { columns: weights.columns.as_ref().map(|kept| array(kept.columns())), vectors }
}

fn support<'a>(support: &Support) -> schema::Support<'a> {
    let matrix = |matrix: &Matrix<'_>| schema::Matrix {
        rows: matrix.rows() as u64,
        columns: matrix.columns() as u64,
        values: match matrix.values() {
            Values::Single(values) => schema::Values::Single(array(values)),
            Values::Double(values) => schema::Values::Double(array(values)),
        },
        pattern: matrix.pattern().map(|pattern| {
            (pattern.offsets.iter().map(|&at| at as u64).collect(), array(&pattern.indices))
        }),
    };
    schema::Support {
        vectors: matrix(support.vectors()),
        coefficients: matrix(support.coefficients()),
        resolution: support.resolution(),
        rows: array(&support.training().rows),
        targets: array(&support.training().targets),
        weights: array(&support.training().weights),
    }
}
