//! From a model to the schema.

use widemargin_core::{Intercept, Report};
use widemargin_data::Classes;
use widemargin_models::{Calibration, ClassWeight, Model, Params, Task, Weights};
use widemargin_prep::{Encoding, Input, Preparation};

use super::array::Array;
use super::schema::{self, Coded};

fn code<T: Coded>(choice: T) -> u8 {
    T::CODES.iter().position(|known| *known == choice).map_or(u8::MAX, |at| at as u8)
}

fn array<'a, T>(values: &[T]) -> Array<'a, T>
where
    for<'b> Array<'a, T>: From<&'b [T]>,
{
    values.into()
}

fn texts(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

pub(super) fn file<'a>(preparation: &'a Preparation, model: &'a Model) -> schema::File<'a> {
    let first = schema::FileV1 {
        input: input(&preparation.input),
        columns: preparation.columns as u64,
        scaler: preparation.scaler.as_ref().map(|scaler| {
            let maps: Vec<f64> =
                scaler.maps.iter().flat_map(|map| [map.shift, map.factor]).collect();
            (code(scaler.rule), array(scaler.columns.columns()), array(&maps))
        }),
        pca: preparation.pca.as_ref().map(|pca| schema::Pca {
            columns: array(pca.columns.columns()),
            loadings: array(&pca.loadings),
            offsets: array(&pca.offsets),
            explained: array(&pca.explained),
        }),
        target: preparation.target.map(|map| (map.shift, map.factor)),
        params: params(&model.params),
        task: task(&model.task),
        features: model.features as u64,
        weights: model.weights.as_ref().map(weights),
        #[cfg(feature = "kernel")]
        support: model.support.as_ref().map(support),
        #[cfg(not(feature = "kernel"))]
        support: None,
        intercepts: array(&model.intercepts),
        calibration: model.calibration.as_ref().map(|calibration| match calibration {
            Calibration::Sigmoids(all) => schema::Calibration::Sigmoids(array(
                &all.iter().flat_map(|one| [one.a, one.b]).collect::<Vec<_>>(),
            )),
            Calibration::ErrorScale(scale) => schema::Calibration::ErrorScale(*scale),
            Calibration::Density(marks) => schema::Calibration::Density(marks.0),
        }),
        gate: model
            .gate
            .as_ref()
            .map(|gate| (weights(&gate.weights), array(&gate.intercepts), array(&gate.thresholds))),
        reports: model.reports.iter().map(report).collect(),
        origin: code(model.history.origin),
        rows: model.history.rows,
        added_rows: model.history.added_rows,
        class_weights: array(&model.history.class_weights),
    };
    schema::File { first, costs: array(&model.costs) }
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
            Encoding::Figure { kind, fill, map } => schema::Encoding::Figure {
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

fn params(params: &Params) -> schema::Params<'_> {
    schema::Params {
        algorithm: code(params.algorithm),
        kernel: code(params.kernel.kind),
        gamma: params.kernel.gamma_value().unwrap_or(1.0),
        degree: params.kernel.degree,
        coef0: params.kernel.coef0,
        c: params.c,
        nu: params.nu,
        epsilon: params.epsilon,
        tolerance: params.tolerance,
        max_iterations: params.max_iterations,
        balanced: params.class_weight == ClassWeight::Balanced,
        class_weights: match &params.class_weight {
            ClassWeight::Given(all) => {
                all.iter().map(|(name, weight)| (name.as_str(), *weight)).collect()
            }
            _ => Vec::new(),
        },
        multiclass: params.multiclass.map(code),
        probability: params.probability,
        seed: params.seed,
        loss: params.loss.map(code),
        penalty: code(params.penalty),
        intercept: match params.intercept {
            Intercept::Free => schema::Intercept::Free,
            Intercept::Penalised(value) => schema::Intercept::Penalised(value),
            Intercept::None => schema::Intercept::None,
        },
        landmarks: params.landmarks.map(|count| count as u64),
        rules: code(params.rules),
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

#[cfg(feature = "kernel")]
fn support<'a>(support: &widemargin_models::Support) -> schema::Support<'a> {
    use widemargin_data::{Matrix, Values};
    let matrix = |matrix: &Matrix<'_>| schema::Matrix {
        rows: matrix.rows() as u64,
        columns: matrix.columns() as u64,
        values: match matrix.values() {
            Values::Single(values) => schema::Values::Single(array(values)),
            Values::Double(values) => schema::Values::Double(array(values)),
        },
        pattern: matrix.pattern().map(|pattern| {
            (
                array(&pattern.offsets.iter().map(|&offset| offset as u64).collect::<Vec<_>>()),
                array(&pattern.indices),
            )
        }),
    };
    schema::Support {
        vectors: matrix(support.expansion.vectors()),
        coefficients: matrix(support.expansion.coefficients()),
        resolution: support.expansion.resolution(),
        rows: array(&support.rows),
        targets: array(&support.targets),
        weights: array(&support.weights),
    }
}

fn report(report: &Report) -> schema::Report {
    let Report { status, objective, violation, iterations, free, bound } = *report;
    schema::Report {
        status: code(status),
        objective,
        violation,
        iterations,
        free: free as u64,
        bound: bound as u64,
    }
}
