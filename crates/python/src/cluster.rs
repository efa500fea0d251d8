//! Both ends of a cluster. Python carries the messages between them.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widemargin_core::{
    Combination, Control, Kernel, KernelKind, KernelOperator, Precision, Profile, Result, Totals,
    name_of, named,
};
use widemargin_data::{Matrix, Moments};
use widemargin_kernel::{Cluster, TiledKernel};
use widemargin_models::train::{Context, fit_on_cluster};
use widemargin_pipeline::Pipeline;
use widemargin_prep::Input;

use crate::arrays::{Rows, Supervision, slice};
use crate::model::Model;
use crate::run::{Call, Watcher, to_python};
use crate::settings;

/// A kernel's name, gamma, degree and coef0.
type KernelMessage = (String, f64, u32, f64);

/// The weight, mean and variance of a partition's values.
#[pyfunction]
pub fn moments(rows: Rows<'_>, weights: PyReadonlyArray1<'_, f64>) -> PyResult<[f64; 3]> {
    let matrix = rows.borrow();
    let own = slice(&weights).map_err(to_python)?;
    let Moments { weight, mean, variance } = Call::default().run(weights.py(), |_, _| {
        let all: Vec<u32> = (0..own.len() as u32).collect();
        matrix()?.moments(&all, own, &Control::default())
    })?;
    Ok([weight, mean, variance])
}

/// A worker's share of the rows, bound to the kernel.
#[pyclass(frozen, module = "widemargin._native")]
pub struct Partition(TiledKernel<'static>);

#[pymethods]
impl Partition {
    #[new]
    fn new(py: Python<'_>, rows: Rows<'_>, kernel: KernelMessage) -> PyResult<Self> {
        let (name, gamma, degree, coef0) = kernel;
        let matrix = rows.borrow();
        Call::default().run(py, |_, _| {
            let kind = named("kernel", &KernelKind::NAMES, &name)?;
            let kernel = Kernel { degree, coef0, ..Kernel::new(kind, gamma) };
            TiledKernel::whole(&kernel, matrix()?.into_owned()).map(Self)
        })
    }

    /// The cycles, magnitude, and errors in f32 and f64 of one value.
    fn profile(&self) -> [f64; 4] {
        let Profile { cycles, magnitude, single_error, double_error, .. } = self.0.profile();
        [cycles, magnitude, single_error, double_error]
    }

    /// The weighted sum of the kernel rows of `sources`, at this partition's `targets`, and a
    /// bound on the error of each.
    fn apply<'py>(
        &self,
        sources: Rows<'py>,
        weights: PyReadonlyArray1<'py, f64>,
        targets: PyReadonlyArray1<'py, u32>,
        double: bool,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let py = weights.py();
        let matrix = sources.borrow();
        let precision = if double { Precision::Double } else { Precision::Single };
        let weights = slice(&weights).map_err(to_python)?;
        let targets = slice(&targets).map_err(to_python)?;
        let mut sums = vec![0.0; targets.len()];
        let mut errors = vec![0.0; targets.len()];
        let totals = Totals::bounded(&mut sums, &mut errors);
        // Dask owns the worker's threads, so this starts none.
        Call::default().run(py, |_, _| {
            self.0.apply_foreign(
                &matrix()?,
                weights,
                targets,
                totals,
                precision,
                &Control::default(),
            )
        })?;
        Ok([sums.into_pyarray(py), errors.into_pyarray(py)])
    }
}

/// The Python object that reaches the partitions.
struct Messenger<'a> {
    object: Py<PyAny>,
    shape: (usize, usize),
    watcher: &'a Watcher,
}

impl Messenger<'_> {
    /// Does `work` with the object. An exception ends the fit, which then raises it.
    fn send<R>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<R>) -> Result<R> {
        Python::attach(|py| work(self.object.bind(py)))
            .map_err(|exception| self.watcher.raise(exception))
    }
}

impl Cluster for Messenger<'_> {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn moments(&self, weights: &[f64]) -> Result<Vec<Moments>> {
        let all: Vec<[f64; 3]> =
            self.send(|to| to.call_method1("moments", (weights.to_pyarray(to.py()),))?.extract())?;
        let moments = |[weight, mean, variance]: [f64; 3]| Moments { weight, mean, variance };
        Ok(all.into_iter().map(moments).collect())
    }

    fn bind(&self, kernel: &Kernel) -> Result<Vec<Profile>> {
        let name = name_of(&KernelKind::NAMES, kernel.kind).into();
        let message: KernelMessage = (name, kernel.gamma_value()?, kernel.degree, kernel.coef0);
        let all: Vec<[f64; 4]> = self.send(|to| to.call_method1("bind", (message,))?.extract())?;
        let profile = |[cycles, magnitude, single_error, double_error]: [f64; 4]| Profile {
            cycles,
            magnitude,
            single_error,
            double_error,
            working_set: None,
        };
        Ok(all.into_iter().map(profile).collect())
    }

    fn fetch(&self, rows: &[u32]) -> Result<Matrix<'static>> {
        self.send(|to| {
            let values: Rows<'_> =
                to.call_method1("fetch", (rows.to_pyarray(to.py()),))?.extract()?;
            Ok(values.borrow()().map(Matrix::into_owned))
        })?
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        precision: Precision,
    ) -> Result<()> {
        self.send(|to| {
            let [rows, targets] = [sources.rows, targets].map(|rows| rows.to_pyarray(to.py()));
            let weights = sources.weights.to_pyarray(to.py());
            let message = (rows, weights, targets, precision == Precision::Double);
            let [sums, errors]: [PyReadonlyArray1<'_, f64>; 2] =
                to.call_method1("apply", message)?.extract()?;
            for (at, (&sum, &error)) in sums.as_array().iter().zip(errors.as_array()).enumerate() {
                totals.add(at, sum, error);
            }
            Ok(())
        })
    }
}

/// Fits a model to the rows of a cluster.
#[pyfunction]
pub fn fit_remote(
    cluster: Bound<'_, PyAny>,
    targets: Supervision<'_>,
    params: &Bound<'_, PyDict>,
    call: Call,
    names: Option<Vec<String>>,
) -> PyResult<Model> {
    let py = cluster.py();
    let targets = targets.owned()?;
    let params = settings::params(params, targets.targets.view())?;
    let shape = cluster.getattr("shape")?.extract()?;
    let object = cluster.unbind();
    call.run(py, |execution, watcher| {
        let messenger = Messenger { object, shape, watcher };
        let data = targets.data().with_features(&messenger);
        let model = execution
            .run_threaded(|control| fit_on_cluster(data, &params, Context::new(control)))?;
        let mut pipeline = Pipeline::from(model);
        pipeline.preparation.input = names.map_or(Input::Matrix, Input::Named);
        Ok(Model(pipeline))
    })
}
