//! The JSON export. docs/formats.md describes it.

use serde_json::{Value, json};
use widemargin_core::{Error, KernelKind, Result, name_of};
use widemargin_data::{Classes, Matrix};
use widemargin_models::{Algorithm, Calibration, Scheme, Task};

use super::subject::Subject;

fn sparse_rows(matrix: &Matrix<'_>, scale: f64) -> Vec<Value> {
    let row = |row| {
        let mut entries = Vec::new();
        matrix.for_each(row, |column, value| {
            entries.extend((value != 0.0).then_some((column, scale * value)))
        });
        let (indices, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        json!({ "indices": indices, "values": values })
    };
    (0..matrix.rows()).map(row).collect()
}

pub(super) fn write(subject: &Subject<'_>) -> Result<Vec<u8>> {
    let model = subject.model;
    let preparation = subject.preparation;
    let kernel = model.params().kernel;
    let (scale, intercepts) = subject.output_scale();
    let mut file = json!({
        "format": "widemargin-json",
        "version": 1,
        "model": name_of(&Algorithm::NAMES, model.params().algorithm()),
        "inputs": preparation.columns,
        "input_names": preparation.input_names(),
        "fill": subject.fills()?,
        "intercepts": intercepts,
    });
    if let Some(maps) = subject.maps()? {
        file["shift"] = maps.iter().map(|map| map.shift).collect();
        file["factor"] = maps.iter().map(|map| map.factor).collect();
    }
    if let Some(pca) = &preparation.pca {
        let loadings = subject.loadings(pca)?;
        let rows: Vec<_> = loadings.chunks(pca.components()).collect();
        file["pca"] = json!({ "loadings": rows, "offsets": pca.offsets });
    }
    if let Task::Classification(classes, scheme) = model.task() {
        file["classes"] = match classes {
            Classes::Numbers(labels) => json!(labels),
            Classes::Integers(labels) => json!(labels),
            Classes::Booleans(labels) => json!(labels),
            Classes::Text(labels) => json!(labels),
        };
        let names = [("binary", Scheme::Binary), ("ovo", Scheme::Pairs), ("ovr", Scheme::PerClass)];
        file["scheme"] = json!(name_of(&names, *scheme));
    }
    if let Some(weights) = model.weights() {
        let values = subject.dense(intercepts.len(), model.features, |output, column| {
            scale * weights.get(output, column)
        })?;
        file["weights"] = values.chunks(model.features.max(1)).collect();
    }
    if let Some(support) = model.support() {
        file["kernel"] = json!({
            "name": name_of(&KernelKind::NAMES, kernel.kind),
            "gamma": kernel.gamma_value()?,
            "degree": kernel.degree,
            "coef0": kernel.coef0,
        });
        file["support_rows"] = json!(support.training().rows);
        file["support_vectors"] = sparse_rows(support.vectors(), 1.0).into();
        file["coefficients"] = sparse_rows(support.coefficients(), scale).into();
    }
    if !model.costs().is_empty() {
        file["costs"] = json!(model.costs());
    }
    match model.calibration() {
        Some(Calibration::Sigmoids(all)) => {
            file["sigmoids"] = all.iter().map(|one| json!({ "a": one.a, "b": one.b })).collect()
        }
        Some(Calibration::ErrorScale(sigma)) => file["error_scale"] = json!(sigma * scale),
        Some(Calibration::Density(marks)) => file["density_marks"] = json!(marks.0),
        None => {}
    }
    serde_json::to_vec(&file).map_err(Error::data)
}
