//! A job folder as `race/suite.py` writes it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;
use widemargin_core::{name_of, named};
use widemargin_data::Matrix;
use widemargin_models::{Algorithm, Params};

use crate::Outcome;

/// The values of a `.npy` file of version 1, whose type the caller knows.
pub fn array<T: bytemuck::Pod>(folder: &Path, name: &str) -> Outcome<Vec<T>> {
    let mut file = File::open(folder.join(format!("{name}.npy")))?;
    let mut prefix = [0; 10];
    file.read_exact(&mut prefix)?;
    let start = file.seek(SeekFrom::Current(u16::from_le_bytes([prefix[8], prefix[9]]).into()))?;
    let mut values = vec![T::zeroed(); (file.metadata()?.len() - start) as usize / size_of::<T>()];
    file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

pub fn matrix(folder: &Path, name: &str, rows: usize) -> Outcome<Matrix<'static>> {
    if let Ok(values) = array::<f64>(folder, name) {
        let columns = values.len() / rows;
        return Ok(Matrix::dense(values, rows, columns)?);
    }
    let part = |part| format!("{name}.{part}");
    let offsets = array::<usize>(folder, &part("offsets"))?;
    let indices = array::<u32>(folder, &part("indices"))?;
    let values = array::<f64>(folder, &part("values"))?;
    let shape = array::<usize>(folder, &part("shape"))?;
    Ok(Matrix::sparse(offsets, indices, values, shape[1])?)
}

/// Our parameters for a workload that uses scikit-learn's names.
pub fn params(workload: &Value) -> Outcome<Params> {
    use Algorithm::*;
    let models = [
        ("SVC", Svc),
        ("NuSVC", NuSvc),
        ("SVR", Svr),
        ("NuSVR", NuSvr),
        ("OneClassSVM", OneClass),
        ("LinearSVC", LinearSvc),
        ("LinearSVR", LinearSvr),
    ];
    let algorithm = named("model", &models, workload["model"].as_str().unwrap_or(""))?;
    let params = Params::from_entries(|key| match (key, &workload["params"][key]) {
        ("model", _) => Some(name_of(&Algorithm::NAMES, algorithm).into()),
        ("intercept", _) => Some("none".into()),
        ("gamma", Value::Null) => Some(1.0.into()),
        (_, Value::Null) => None,
        (_, Value::String(text)) => Some(text.replace('_', "-").as_str().into()),
        (_, other) => Some(other.to_string().as_str().into()),
    });
    Ok(params?)
}
