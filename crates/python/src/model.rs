//! A fitted model, as Python holds it.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use widemargin_core::{Result, Status, named};
use widemargin_data::{Batch, Classes, Header, Matrix};
use widemargin_deploy::Budget;
use widemargin_format::{ExportFormat, write_file};
use widemargin_models::train::Dataset;
use widemargin_models::{Calibration, Predictor, Scheme, Task, Weights};
use widemargin_pipeline::{Pipeline, ReadOptions, Supply};
use widemargin_prep::Input;

use crate::arrays::{self, Prepared, Rows, Supervision};
use crate::run::{Call, to_python};
use crate::settings;

/// Each column with unseen categories: its name, their count and one of them.
type Unseen = Vec<(String, usize, String)>;
type Labelled<'py> = (Rows<'py>, Supervision<'py>);

#[pyclass(frozen, module = "widemargin._native")]
pub struct Model(pub Pipeline);

#[derive(FromPyObject)]
enum Queries<'py> {
    Rows(Rows<'py>),
    Prepared(Bound<'py, Prepared>),
}

/// A file, or columns of text with their names.
#[derive(FromPyObject)]
enum Table {
    Cells(Vec<String>, Vec<Vec<String>>),
    File(PathBuf),
}

fn batch(names: &[String], columns: &[Vec<String>]) -> Batch {
    let source = "the data frame".into();
    let header = Header { source, names: names.into(), named: true, ..Header::default() };
    let mut batch = Batch::new(Arc::new(header));
    for row in 0..columns.iter().map(Vec::len).min().unwrap_or(0) {
        batch.push(row as u64 + 1, columns.iter().map(|column| &*column[row]));
    }
    batch
}

fn ask(question: &str, predictor: Predictor<'_>, rows: &Matrix<'_>) -> Result<Vec<f64>> {
    match question {
        "scores" => predictor.scores(rows),
        "class_scores" => predictor.class_scores(rows),
        "probabilities" => predictor.probabilities(rows),
        "votes" => predictor.predict_by_votes(rows),
        _ => predictor.predict(rows),
    }
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        Call::default().run(py, |_, _| Pipeline::from_bytes(bytes).map(Self))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Call::default().run(py, |_, _| Pipeline::load(path).map(Self))
    }

    /// A pickle holds the model file, which every later version can open.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &self.0.to_bytes().map_err(to_python)?),))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        Call::default().run(py, |_, _| self.0.save(path))
    }

    /// Writes another program's format, and returns the notes.
    fn export(&self, py: Python<'_>, path: PathBuf, target: &str) -> PyResult<Vec<String>> {
        Call::default().run(py, |_, _| {
            let export = self.0.export(named("to", &ExportFormat::NAMES, target)?, None)?;
            write_file(path, &export.bytes).map(|()| export.notes)
        })
    }

    /// One kind of answer for every row, row after row.
    fn ask<'py>(
        &self,
        py: Python<'py>,
        question: &str,
        rows: Queries<'py>,
        call: Call,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let question = |predictor: Predictor<'_>, rows: &Matrix<'_>| ask(question, predictor, rows);
        let answers = match &rows {
            Queries::Rows(rows) => {
                let matrix = rows.borrow();
                call.run(py, |execution, _| self.0.ask(&matrix()?, &execution, question))
            }
            Queries::Prepared(rows) => {
                let rows = &rows.get().0;
                call.run(py, |execution, _| self.0.ask_prepared(rows, &execution, question))
            }
        };
        Ok(answers?.into_pyarray(py))
    }

    /// Prepares a table.
    fn read(&self, py: Python<'_>, table: Table) -> PyResult<(Prepared, Unseen)> {
        let (dataset, reading) = Call::default().run(py, |execution, _| {
            let supply = match &table {
                Table::File(path) => Supply::File(path),
                Table::Cells(names, columns) => Supply::Cells(batch(names, columns)),
            };
            self.0.read(supply, &ReadOptions::default(), false, &execution)
        })?;
        let unseen = reading.unseen.into_iter().map(|own| (own.column, own.rows, own.example));
        Ok((Prepared(dataset.features), unseen.collect()))
    }

    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        settings::dictionary(py, self.0.model.params())
    }

    /// Everything small.
    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Pipeline { preparation, model } = &self.0;
        let facts = PyDict::new(py);
        let report = model.report();
        let encoder = preparation.encoder();
        let classes = model.task().classes().map(|classes| match classes {
            Classes::Numbers(labels) => labels.into_bound_py_any(py),
            Classes::Integers(labels) => labels.into_bound_py_any(py),
            Classes::Booleans(labels) => labels.into_bound_py_any(py),
            Classes::Text(labels) => labels.into_bound_py_any(py),
        });
        let fields: Option<Vec<_>> = encoder.map(|encoder| {
            encoder.fields.iter().map(|field| encoder.names[field.column].clone()).collect()
        });
        let inputs = fields.as_ref().map_or(preparation.columns, Vec::len);
        let named = encoder.is_none_or(|encoder| encoder.named);
        let sigmoids = match model.calibration() {
            Some(Calibration::Sigmoids(all)) => all.iter().map(|one| (one.a, one.b)).collect(),
            _ => Vec::new(),
        };
        let iterations: Vec<_> = model.reports().iter().map(|report| report.iterations).collect();
        facts.set_item("classes", classes.transpose()?)?;
        facts.set_item("paired", matches!(model.task(), Task::Classification(_, Scheme::Pairs)))?;
        facts.set_item("inputs", inputs)?;
        facts.set_item("names", fields.or_else(|| preparation.input_names()).filter(|_| named))?;
        facts.set_item("reads_table", encoder.is_some())?;
        facts.set_item("any_width", matches!(preparation.input, Input::Indexed(_)))?;
        facts.set_item("intercepts", model.intercepts())?;
        facts.set_item("has_probabilities", model.probability_columns().is_some())?;
        facts.set_item("sigmoids", sigmoids)?;
        facts.set_item(
            "converged",
            (report.status != Status::Unknown).then(|| report.converged()),
        )?;
        facts.set_item("status", report.status.to_string())?;
        facts.set_item("at_iteration_limit", report.status == Status::IterationLimit)?;
        facts.set_item("violation", report.violation)?;
        facts.set_item("objective", report.objective)?;
        facts.set_item("iterations", iterations)?;
        facts.set_item("support", model.support_size())?;
        facts.set_item("class_weights", &model.history().class_weights)?;
        facts.set_item("approximate", model.history().origin.is_approximate())?;
        facts.set_item("rows", model.history().rows)?;
        facts.set_item("added_rows", model.history().added_rows)?;
        facts.set_item("refit_due", model.history().refit_due())?;
        Ok(facts)
    }

    /// The weights, with a row for each output, if the model has them.
    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let model = &self.0.model;
        let Some(weights) = model.weights() else { return Ok(None) };
        let dense = PyArray2::zeros(py, [model.intercepts().len(), model.features], false);
        let mut writable = numpy::PyArrayMethods::readwrite(&dense);
        for (mut row, vector) in
            writable.as_array_mut().rows_mut().into_iter().zip(&weights.vectors)
        {
            vector.iter().enumerate().for_each(|(at, &weight)| row[weights.column(at)] = weight);
        }
        drop(writable);
        Ok(Some(dense))
    }

    /// The same linear model with other weights and intercepts.
    fn with_weights(
        &self,
        weights: PyReadonlyArray2<'_, f64>,
        intercepts: Vec<f64>,
    ) -> PyResult<Self> {
        let vectors = weights.as_array().rows().into_iter().map(|row| row.to_vec()).collect();
        let model =
            self.0.model.clone().with_weights(Weights { columns: None, vectors }, intercepts);
        Ok(Self(self.0.with_model(model.map_err(to_python)?)))
    }

    /// The support vectors' training rows, classes or targets, values and coefficients.
    fn support<'py>(&self, py: Python<'py>) -> PyResult<Option<[Bound<'py, PyAny>; 4]>> {
        let model = &self.0.model;
        let Some(support) = model.support() else { return Ok(None) };
        let coefficients = support.paired_coefficients(model.task()).unwrap_or_else(|| {
            let all = support.coefficients();
            let row = |output| (0..support.count()).map(|vector| all.get(vector, output)).collect();
            (0..model.intercepts().len()).map(row).collect()
        });
        Ok(Some([
            support.training().rows.to_pyarray(py).into_any(),
            support.training().targets.to_pyarray(py).into_any(),
            arrays::to_python(py, support.vectors())?,
            PyArray2::from_vec2(py, &coefficients)?.into_any(),
        ]))
    }

    /// The smaller model, its vectors before and after, and its accuracy or R2 before and after.
    fn compress(
        &self,
        py: Python<'_>,
        data: Labelled<'_>,
        keep: Option<f64>,
        max_loss: f64,
        call: Call,
    ) -> PyResult<(Self, [usize; 2], [f64; 2])> {
        let budget = keep.map_or(Budget::MaxLoss(max_loss), Budget::Keep);
        let dataset = self.prepare(py, data)?;
        let (smaller, outcome) =
            call.run(py, |execution, _| self.0.compress(dataset.data(), budget, &execution))?;
        Ok((Self(smaller), outcome.vectors, outcome.scores))
    }

    /// The model with a gate, the share that the gate answers, and the agreement.
    fn cascade(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        agreement: f64,
        call: Call,
    ) -> PyResult<(Self, f64, f64)> {
        let matrix = rows.borrow();
        let (faster, outcome) = call.run(py, |execution, _| {
            self.0.cascade(&self.0.preparation.prepare(&matrix()?)?, agreement, &execution)
        })?;
        Ok((Self(faster), outcome.answered, outcome.agreement))
    }

    /// Continues with `new` rows, and the `earlier` ones if they are given.
    fn update(
        &self,
        py: Python<'_>,
        new: Labelled<'_>,
        earlier: Option<Labelled<'_>>,
        call: Call,
    ) -> PyResult<Self> {
        let new = self.prepare(py, new)?;
        let earlier = earlier.map(|data| self.prepare(py, data)).transpose()?;
        call.run(py, |execution, _| {
            self.0.update(new.data(), earlier.as_ref().map(Dataset::data), &execution).map(Self)
        })
    }
}

impl Model {
    fn prepare(&self, py: Python<'_>, (rows, targets): Labelled<'_>) -> PyResult<Dataset> {
        let matrix = rows.borrow();
        let targets = targets.owned()?;
        Call::default().run(py, |_, _| self.0.prepare(targets.data().with_features(&matrix()?)))
    }
}
