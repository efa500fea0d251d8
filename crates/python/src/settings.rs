//! Parameters as a Python dictionary, in both directions. The names are the command's.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use widemargin::core::{name_of, named};
use widemargin::data::Classes;
use widemargin::{
    Algorithm, ClassWeight, Gamma, Intercept, Kernel, KernelKind, LinearLoss, Multiclass, Params,
    Penalty,
};

use crate::run::to_python;

fn get<'py, T: FromPyObjectOwned<'py>>(
    given: &Bound<'py, PyDict>,
    key: &str,
) -> PyResult<Option<T>> {
    given
        .get_item(key)?
        .filter(|value| !value.is_none())
        .map(|value| value.extract().map_err(Into::into))
        .transpose()
}

fn choice<T: Copy>(
    given: &Bound<'_, PyDict>,
    key: &'static str,
    names: &[(&str, T)],
) -> PyResult<Option<T>> {
    get::<String>(given, key)?.map(|name| named(key, names, &name).map_err(to_python)).transpose()
}

pub fn kernel(given: &Bound<'_, PyDict>, default: Kernel) -> PyResult<Kernel> {
    let gamma = match get::<f64>(given, "gamma") {
        Ok(number) => number.map(Gamma::Value),
        Err(_) => choice(given, "gamma", &[("scale", Gamma::Scale), ("auto", Gamma::Auto)])?,
    };
    Ok(Kernel {
        kind: choice(given, "kernel", &KernelKind::NAMES)?.unwrap_or(default.kind),
        gamma: gamma.unwrap_or(default.gamma),
        degree: get(given, "degree")?.unwrap_or(default.degree),
        coef0: get(given, "coef0")?.unwrap_or(default.coef0),
    })
}

/// `class_factors` has a weight for each of `classes`.
pub fn params(given: &Bound<'_, PyDict>, classes: Option<&Classes>) -> PyResult<Params> {
    let default = Params::new(choice(given, "model", &Algorithm::NAMES)?.unwrap_or_default());
    Ok(Params {
        kernel: kernel(given, default.kernel)?,
        c: get(given, "C")?.unwrap_or(default.c),
        nu: get(given, "nu")?.unwrap_or(default.nu),
        epsilon: get(given, "epsilon")?.unwrap_or(default.epsilon),
        tolerance: get(given, "tol")?,
        max_iterations: get(given, "max_iter")?,
        class_weight: match (get::<Vec<f64>>(given, "class_factors")?, classes) {
            _ if get(given, "balanced")? == Some(true) => ClassWeight::Balanced,
            (Some(factors), Some(classes)) => {
                ClassWeight::Given(classes.names().into_iter().zip(factors).collect())
            }
            _ => ClassWeight::Uniform,
        },
        multiclass: choice(given, "multiclass", &Multiclass::NAMES)?,
        probability: get(given, "probability")?.unwrap_or(false),
        seed: get(given, "seed")?.unwrap_or(0),
        cache_bytes: get::<f64>(given, "cache_mb")?.map(|megabytes| (megabytes * 1e6) as usize),
        loss: choice(given, "loss", &LinearLoss::NAMES)?,
        penalty: choice(given, "penalty", &Penalty::NAMES)?.unwrap_or_default(),
        intercept: match (get(given, "fit_intercept")?, get(given, "intercept_scaling")?) {
            (Some(false), _) => Intercept::None,
            (_, scaling) => scaling.map_or(Intercept::Free, Intercept::Penalised),
        },
        landmarks: get(given, "landmarks")?,
        ..default
    })
}

pub fn dictionary<'py>(py: Python<'py>, params: &Params) -> PyResult<Bound<'py, PyDict>> {
    let (given, kernel) = (PyDict::new(py), params.kernel);
    let losses = &LinearLoss::NAMES[if params.algorithm.is_regressor() { 3.. } else { 0.. }];
    macro_rules! set {
        ($($key:literal => $value:expr,)*) => { $(given.set_item($key, $value)?;)* };
    }
    set! {
        "model" => name_of(&Algorithm::NAMES, params.algorithm),
        "kernel" => name_of(&KernelKind::NAMES, kernel.kind),
        "gamma" => kernel.gamma_value().ok(),
        "degree" => kernel.degree,
        "coef0" => kernel.coef0,
        "C" => params.c,
        "nu" => params.nu,
        "epsilon" => params.epsilon,
        "tol" => params.tolerance(),
        "max_iter" => params.max_iterations,
        "balanced" => params.class_weight == ClassWeight::Balanced,
        "multiclass" => name_of(&Multiclass::NAMES, params.multiclass()),
        "probability" => params.probability,
        "seed" => params.seed,
        "loss" => name_of(losses, params.loss()),
        "penalty" => name_of(&Penalty::NAMES, params.penalty),
        "fit_intercept" => params.intercept != Intercept::None,
        "intercept_scaling" => if let Intercept::Penalised(value) = params.intercept { Some(value) } else { None },
        "landmarks" => params.landmarks,
    }
    Ok(given)
}
