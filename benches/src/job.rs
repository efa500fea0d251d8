//! A job folder as `race/suite.py` writes it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;
use widemargin::core::named;
use widemargin::{Algorithm, Intercept, Kernel, KernelKind, LinearLoss, Matrix, Params};

use crate::Outcome;

/// The values of a `.npy` file of version 1, whose type the caller knows.
pub fn array<T: bytemuck::Pod>(folder: &Path, name: &str) -> Outcome<Vec<T>> {
    let (mut file, mut prefix) = (File::open(folder.join(format!("{name}.npy")))?, [0; 10]);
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
    let (offsets, indices) =
        (array::<usize>(folder, &part("offsets"))?, array::<u32>(folder, &part("indices"))?);
    let (values, shape) =
        (array::<f64>(folder, &part("values"))?, array::<usize>(folder, &part("shape"))?);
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
    let given = &workload["params"];
    let mut params =
        Params::new(named("model", &models, workload["model"].as_str().unwrap_or(""))?);
    let number = |name: &str, default: f64| given[name].as_f64().unwrap_or(default);
    (params.c, params.nu) = (number("C", params.c), number("nu", params.nu));
    params.epsilon = number("epsilon", params.epsilon);
    params.probability = given["probability"] == true;
    if let Some(loss) = given["loss"].as_str() {
        params.loss = Some(named("loss", &LinearLoss::NAMES, &loss.replace('_', "-"))?);
        params.intercept = Intercept::None;
    } else {
        let kind = named("kernel", &KernelKind::NAMES, given["kernel"].as_str().unwrap_or("rbf"))?;
        let (degree, coef0) = (number("degree", 3.0) as u32, number("coef0", 0.0));
        params.kernel = Kernel { degree, coef0, ..Kernel::new(kind, number("gamma", 1.0)) };
    }
    Ok(params)
}
