//! NumPy and SciPy arrays as matrices and labels, and back.

use std::path::PathBuf;

use numpy::{
    IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
    ToPyArray,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList};
use widemargin_core::{Error, Result};
use widemargin_data::{Classes, Element, Labels, Matrix, Values};
use widemargin_io::Source;
use widemargin_models::train::{Dataset, Targets};

use crate::run::Call;

/// A table's rows after a model's whole preparation.
#[pyclass(frozen, module = "widemargin._native")]
pub struct Prepared(pub Matrix<'static>);

type Vector<'py, T> = PyReadonlyArray1<'py, T>;
/// A CSR matrix's values, indices, offsets and width.
type Sparse<'py, T> = (Vector<'py, T>, Vector<'py, u32>, Vector<'py, usize>, usize);

/// C-ordered values, or a CSR matrix.
#[derive(FromPyObject)]
pub enum Rows<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
    SparseDouble(Sparse<'py, f64>),
    SparseSingle(Sparse<'py, f32>),
}

#[derive(Debug, thiserror::Error)]
#[error("an array is not aligned and in C order")]
struct Misaligned;

pub fn slice<'a, T: numpy::Element, D: numpy::ndarray::Dimension>(
    array: &'a numpy::PyReadonlyArray<'_, T, D>,
) -> Result<&'a [T]> {
    // `as_slice` alone would also accept Fortran order.
    array.as_slice().ok().filter(|_| array.is_c_contiguous()).ok_or_else(|| Error::data(Misaligned))
}

/// A function that checks and borrows some rows. It can run without the interpreter's lock.
type Lend<'a> = Box<dyn Fn() -> Result<Matrix<'a>> + Send + Sync + 'a>;

fn dense<'a, T: Element + numpy::Element>(array: &'a PyReadonlyArray2<'_, T>) -> Result<Lend<'a>> {
    let values = slice(array)?;
    let [rows, columns] = [0, 1].map(|axis| array.shape()[axis]);
    Ok(Box::new(move || Matrix::dense(values, rows, columns)))
}

fn sparse<'a, T: Element + numpy::Element>(parts: &'a Sparse<'_, T>) -> Result<Lend<'a>> {
    let (values, indices, offsets, columns) = parts;
    let (values, indices, offsets) = (slice(values)?, slice(indices)?, slice(offsets)?);
    Ok(Box::new(move || Matrix::sparse(offsets, indices, values, *columns)))
}

impl Rows<'_> {
    pub fn borrow(&self) -> Lend<'_> {
        let lend = match self {
            Self::Double(array) => dense(array),
            Self::Single(array) => dense(array),
            Self::SparseDouble(parts) => sparse(parts),
            Self::SparseSingle(parts) => sparse(parts),
        };
        lend.unwrap_or_else(|_| Box::new(|| Err(Error::data(Misaligned))))
    }
}

/// A copy of a matrix in f64: an array, or the parts that [`Rows`] takes.
pub fn to_python<'py>(py: Python<'py>, matrix: &Matrix<'_>) -> PyResult<Bound<'py, PyAny>> {
    let values = match matrix.values() {
        Values::Single(values) => {
            values.iter().map(|&value| f64::from(value)).collect::<Vec<_>>().into_pyarray(py)
        }
        Values::Double(values) => values.to_pyarray(py),
    };
    match matrix.pattern() {
        None => values.reshape([matrix.rows(), matrix.columns()])?.into_bound_py_any(py),
        Some(at) => {
            (values, at.indices.to_pyarray(py), at.offsets.to_pyarray(py), matrix.columns())
                .into_bound_py_any(py)
        }
    }
}

/// A list of labels of one Python type.
pub fn classes(labels: &Bound<'_, PyList>) -> PyResult<Classes> {
    match labels.get_item(0) {
        Ok(first) if first.is_instance_of::<PyBool>() => labels.extract().map(Classes::Booleans),
        Ok(first) if first.is_instance_of::<PyInt>() => labels.extract().map(Classes::Integers),
        Ok(first) if first.is_instance_of::<PyFloat>() => labels.extract().map(Classes::Numbers),
        _ => labels.extract().map(Classes::Text),
    }
}

/// The labels with each row's place among them, the values of a regression, and the weights.
#[derive(FromPyObject)]
pub struct Supervision<'py>(
    Option<(Bound<'py, PyList>, Vector<'py, u32>)>,
    Option<Vector<'py, f64>>,
    Option<Vector<'py, f64>>,
);

impl Supervision<'_> {
    /// A copy that needs no interpreter, still without its rows.
    pub fn owned(&self) -> PyResult<Dataset<()>> {
        let targets = match self {
            Self(Some((labels, codes)), ..) => Targets::Classes(Labels {
                classes: classes(labels)?,
                codes: codes.as_array().to_vec(),
            }),
            Self(_, Some(values), _) => Targets::Values(values.as_array().to_vec()),
            _ => Targets::None,
        };
        let weights = self.2.as_ref().map(|all| all.as_array().to_vec());
        Ok(Dataset { features: (), targets, weights })
    }
}

/// Reads a LIBSVM-format file, given as a path or as bytes. Returns its rows and its labels.
#[pyfunction]
pub fn read_libsvm<'py>(
    py: Python<'py>,
    path: PathBuf,
    bytes: Option<&[u8]>,
    first_index: Option<u32>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (matrix, labels, words) = Call::default().run(py, |execution, _| {
        execution.run_threaded(|control| {
            let source = bytes.map_or_else(
                || Source::open(&path),
                |bytes| Source::new(&path.display().to_string(), bytes),
            )?;
            let rows = widemargin_io::read_libsvm(source, control)?;
            let first_index = first_index.unwrap_or(rows.first_index());
            let (matrix, labels) = rows.into_parts(first_index)?;
            let words = (!labels.words.is_empty()).then(|| labels.classes()).transpose()?;
            Ok((matrix, labels.numbers, words))
        })
    })?;
    let labels = match words {
        Some(Labels { classes, codes }) => {
            PyList::new(py, codes.iter().map(|&code| classes.name(code as usize)))?.into_any()
        }
        None => labels.into_pyarray(py).into_any(),
    };
    Ok((to_python(py, &matrix)?, labels))
}
