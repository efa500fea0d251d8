//! A kernel whose rows live elsewhere. Python carries the messages; both ends compute here.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widemargin::core::{Block, Combination, KernelOperator, Precision, Profile, Totals};
use widemargin::kernel::TiledKernel;
use widemargin::models::train::{Target, fit_operator};
use widemargin::prep::Input;
use widemargin::{Control, Error, Kernel, Matrix, Pipeline, Result};

use crate::arrays::{Rows, Targets, slice};
use crate::model::Model;
use crate::run::{Means, Watcher, to_python};
use crate::settings;

/// A round trip costs milliseconds, so each round should move as many multipliers as it can.
const WORKING_SET: usize = 3072;
/// Each partition centres its rows differently, so rows of two can be farther from a centre.
const ERROR_GROWTH: f64 = 2.0;

fn all_rows(matrix: &Matrix<'_>) -> Vec<u32> {
    (0..matrix.rows() as u32).collect()
}

/// A worker's share of the rows, bound to the kernel.
#[pyclass(frozen, module = "widemargin._native")]
pub struct Partition(TiledKernel<'static>);

#[pymethods]
impl Partition {
    #[new]
    fn new(rows: Rows<'_>, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (matrix, kernel) = (rows.borrow(), settings::kernel(params, Kernel::default())?);
        Means::default().run(params.py(), |_, _| {
            let matrix = matrix()?.into_owned();
            let rows = matrix.check_finite().map(|()| all_rows(&matrix))?;
            TiledKernel::new(&kernel, matrix, rows).map(Self)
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
        let (py, matrix, precision) = (
            weights.py(),
            sources.borrow(),
            if double { Precision::Double } else { Precision::Single },
        );
        let (weights, targets) =
            (slice(&weights).map_err(to_python)?, slice(&targets).map_err(to_python)?);
        let (mut sums, mut errors) = (vec![0.0; targets.len()], vec![0.0; targets.len()]);
        // Dask owns the worker's threads, so this starts none.
        Means::default().run(py, |_, _| {
            self.0.apply_foreign(
                &matrix()?,
                weights,
                targets,
                Totals::bounded(&mut sums, &mut errors),
                precision,
                &Control::default(),
            )
        })?;
        Ok([sums.into_pyarray(py), errors.into_pyarray(py)])
    }
}

/// The operator over a Python object with `fetch(rows)` and `apply(rows, weights, targets, double)`.
struct Remote<'a> {
    cluster: &'a Py<PyAny>,
    watcher: &'a Watcher,
    kernel: Kernel,
    profile: Profile,
    /// The cluster's number for each of the operator's rows.
    rows: Vec<u32>,
}

impl Remote<'_> {
    fn numbers<'py>(&self, py: Python<'py>, rows: &[u32]) -> Bound<'py, PyArray1<u32>> {
        rows.iter().map(|&row| self.rows[row as usize]).collect::<Vec<_>>().into_pyarray(py)
    }
}

fn fetch(cluster: &Py<PyAny>, watcher: &Watcher, rows: &[u32]) -> Result<Matrix<'static>> {
    let fetched = Python::attach(|py| {
        let values: Rows<'_> =
            cluster.bind(py).call_method1("fetch", (rows.to_pyarray(py),))?.extract()?;
        Ok(values.borrow()().map(Matrix::into_owned))
    });
    fetched.map_err(|exception| watcher.raise(exception))?
}

impl KernelOperator for Remote<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        let wanted = rows.iter().chain(if rows == columns { &[] } else { columns });
        let matrix = fetch(
            self.cluster,
            self.watcher,
            &wanted.map(|&row| self.rows[row as usize]).collect::<Vec<_>>(),
        )?;
        let all = all_rows(&matrix);
        TiledKernel::new(&self.kernel, matrix, all.clone())?.block(
            &all[..rows.len()],
            &all[all.len() - columns.len()..],
            out,
            stride,
            control,
        )
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        precision: Precision,
        _: &Control,
    ) -> Result<()> {
        let applied = Python::attach(|py| {
            let arguments = (
                self.numbers(py, sources.rows),
                sources.weights.to_pyarray(py),
                self.numbers(py, targets),
                precision == Precision::Double,
            );
            let (sums, errors): (PyReadonlyArray1<'_, f64>, PyReadonlyArray1<'_, f64>) =
                self.cluster.bind(py).call_method1("apply", arguments)?.extract()?;
            for (at, (&sum, &error)) in sums.as_array().iter().zip(errors.as_array()).enumerate() {
                totals.add(at, sum, error);
            }
            Ok(())
        });
        applied.map_err(|exception| self.watcher.raise(exception))
    }
}

/// Fits a model to the rows of a cluster. `profile` is the worst of its partitions'.
#[pyfunction]
pub fn fit_remote(
    cluster: Py<PyAny>,
    profile: [f64; 4],
    targets: Targets<'_>,
    params: &Bound<'_, PyDict>,
    means: Means,
    names: Option<Vec<String>>,
) -> PyResult<Model> {
    let (py, targets, [cycles, magnitude, single_error, double_error]) =
        (params.py(), targets.owned()?, profile);
    let params = settings::params(params, targets.labels.as_ref().map(|labels| &labels.classes))?;
    let (single_error, double_error) = (ERROR_GROWTH * single_error, ERROR_GROWTH * double_error);
    let profile =
        Profile { cycles, magnitude, single_error, double_error, working_set: Some(WORKING_SET) };
    means.run(py, |resources, watcher| {
        let (target, count) = match (&targets.labels, &targets.values) {
            (Some(labels), _) => (Target::Classes(labels), labels.codes.len()),
            (_, Some(values)) => (Target::Values(values), values.len()),
            _ => return Err(Error::Data("a fit on a cluster needs labels".into())),
        };
        let remote =
            |rows, _: &[usize]| {
                Ok(Box::new(Remote {
                    cluster: &cluster,
                    watcher,
                    kernel: params.kernel,
                    profile,
                    rows,
                }) as _)
            };
        let mut model = resources.train(f64::INFINITY, |context| {
            fit_operator(count, remote, (target, targets.weights.as_deref()), &params, context)
        })?;
        let rows = model.support.as_ref().map_or(Vec::new(), |support| support.rows.clone());
        model.attach_vectors(params.kernel, fetch(&cluster, watcher, &rows)?)?;
        let mut pipeline = Pipeline::from(model);
        pipeline.preparation.input = names.map_or(Input::Matrix, Input::Named);
        Ok(Model(pipeline))
    })
}
