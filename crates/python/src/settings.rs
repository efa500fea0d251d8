//! Parameters as a Python dictionary, in both directions. The keys are the engine's.

use std::collections::HashMap;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString};
use widemargin_models::train::Target;
use widemargin_models::{PARAMETERS, Params, Value};

use crate::run::to_python;

/// The key of every parameter.
#[pyfunction]
pub fn parameter_keys() -> Vec<&'static str> {
    PARAMETERS.iter().map(|parameter| parameter.key).collect()
}

/// The parameters for data with this `target`. `None` leaves one at its default.
pub fn params(given: &Bound<'_, PyDict>, target: Target<'_>) -> PyResult<Params> {
    let mut values = HashMap::new();
    for (key, given) in given.iter().filter(|(_, given)| !given.is_none()) {
        values.insert(key.extract::<String>()?, value(&given, target)?);
    }
    Params::from_entries(|key| values.remove(key)).map_err(to_python)
}

/// A list has a number for each class.
fn value(given: &Bound<'_, PyAny>, target: Target<'_>) -> PyResult<Value> {
    if given.is_instance_of::<PyString>() {
        given.extract().map(Value::Text)
    } else if given.is_instance_of::<PyFloat>() {
        given.extract().map(Value::Number)
    } else if given.is_instance_of::<PyBool>() {
        given.extract().map(Value::Flag)
    } else if given.is_instance_of::<PyList>() {
        let names = target.labels().into_iter().flat_map(|labels| labels.classes.names());
        Ok(Value::ByLabel(names.zip(given.extract::<Vec<f64>>()?).collect()))
    } else {
        given.extract().map(Value::Count).or_else(|_| given.extract().map(Value::Number))
    }
}

pub fn dictionary<'py>(py: Python<'py>, params: &Params) -> PyResult<Bound<'py, PyDict>> {
    let entries = PyDict::new(py);
    for (key, value) in params.entries() {
        let value = match value {
            Value::Flag(flag) => flag.into_py_any(py),
            Value::Count(count) => count.into_py_any(py),
            Value::Number(number) => number.into_py_any(py),
            Value::Text(text) => text.into_py_any(py),
            Value::ByLabel(all) => all.into_py_any(py),
        };
        entries.set_item(key, value?)?;
    }
    Ok(entries)
}
