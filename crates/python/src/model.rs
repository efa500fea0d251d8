//! A fitted model, as Python holds it.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use widemargin::core::{name_of, named};
use widemargin::data::{Batch, Classes, Header};
use widemargin::format::Target;
use widemargin::io::Source;
use widemargin::models::{Calibration, Origin, Predictor, Rules, Scheme, Task, Weights};
use widemargin::{Budget, Chunk, Labelled, Matrix, Pipeline, ReadOptions, Result, Status, deploy};

use crate::arrays::{self, OwnedTargets, Prepared, Rows, Targets};
use crate::run::{Means, to_python};
use crate::settings;

/// Each column with unseen categories: its name, their count and one of them.
type Unseen = Vec<(String, usize, String)>;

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

fn ask(question: &str, predictor: Predictor<'_>, rows: &Matrix<'_>) -> Result<Vec<f64>> {
    match question {
        "scores" => predictor.scores(rows),
        "class_scores" => predictor.class_scores(rows),
        "probabilities" => predictor.probabilities(rows),
        "votes" => predictor.map_scores(rows, |scores, tally, out| {
            out.push(predictor.model.task.answer(scores, Rules::Original, tally))
        }),
        _ => predictor.predict(rows),
    }
}

impl Model {
    fn label(&self, matrix: &Matrix<'_>, targets: &OwnedTargets) -> Result<Labelled> {
        self.0.label(
            matrix,
            targets.labels.as_ref(),
            targets.values.as_deref().unwrap_or_default(),
            targets.weights.as_deref(),
        )
    }
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        Means::default().run(py, |_, _| Pipeline::from_bytes(bytes).map(Self))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Means::default().run(py, |_, _| Pipeline::load(path).map(Self))
    }

    /// A pickle holds the model file, which every later version can open.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &self.0.to_bytes().map_err(to_python)?),))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        Means::default().run(py, |_, _| self.0.save(path))
    }

    /// Writes another program's format, and returns the notes.
    fn export(&self, py: Python<'_>, path: PathBuf, target: &str) -> PyResult<Vec<String>> {
        Means::default().run(py, |_, _| {
            let export = self.0.export(named("to", &Target::NAMES, target)?)?;
            widemargin::format::write_file(path, &export.bytes).map(|()| export.notes)
        })
    }

    /// One kind of answer for every row, row after row.
    fn ask<'py>(
        &self,
        py: Python<'py>,
        question: &str,
        rows: Queries<'py>,
        means: Means,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let answers = match &rows {
            Queries::Rows(rows) => {
                let matrix = rows.borrow();
                means.run(py, |resources, _| {
                    resources.predict(&self.0, &matrix()?, |predictor, rows| {
                        ask(question, predictor, rows)
                    })
                })
            }
            Queries::Prepared(rows) => {
                let rows = &rows.get().0;
                let answers = means.run(py, |resources, _| {
                    resources.execution.run(self.0.model.prediction_cycles(rows), |control| {
                        ask(question, self.0.predictor(control), rows)
                    })
                });
                answers.map(|answers| self.0.restore(answers))
            }
        };
        Ok(answers?.into_pyarray(py))
    }

    /// Prepares a table.
    fn read(&self, py: Python<'_>, table: Table) -> PyResult<(Prepared, Unseen)> {
        let (options, mut parts) = (ReadOptions::default(), Vec::new());
        let reading = Means::default().run(py, |resources, _| {
            resources.execution.run(f64::INFINITY, |control| {
                let mut keep = |chunk: Chunk<'_>| {
                    parts.push(chunk.features);
                    Ok(())
                };
                let (names, columns) = match table {
                    Table::File(path) => {
                        return self.0.stream(
                            Source::open(path)?,
                            &options,
                            false,
                            control,
                            &mut keep,
                        );
                    }
                    Table::Cells(names, columns) => (names, columns),
                };
                let mut batch = Batch::new(Arc::new(Header {
                    source: "the data frame".into(),
                    names,
                    named: true,
                    ..Header::default()
                }));
                let rows = columns.iter().map(Vec::len).min().unwrap_or(0);
                (0..rows).for_each(|row| {
                    batch.push(row as u64 + 1, columns.iter().map(|column| &*column[row]))
                });
                self.0.stream_batches(&options, false, &mut keep, |take| take(batch))
            })
        })?;
        let unseen = reading
            .unseen
            .into_iter()
            .map(|tally| (tally.column, tally.unseen, tally.example))
            .collect();
        Ok((Prepared(Matrix::stack(&parts.iter().collect::<Vec<_>>()).map_err(to_python)?), unseen))
    }

    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        settings::dictionary(py, &self.0.model.params)
    }

    /// Everything small.
    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (Pipeline { preparation, model }, facts) = (&self.0, PyDict::new(py));
        let (report, encoder) = (model.report(), preparation.encoder());
        let classes = model.task.classes().map(|classes| match classes {
            Classes::Numbers(labels) => labels.into_bound_py_any(py),
            Classes::Integers(labels) => labels.into_bound_py_any(py),
            Classes::Booleans(labels) => labels.into_bound_py_any(py),
            Classes::Text(labels) => labels.into_bound_py_any(py),
        });
        let fields = encoder.map(|encoder| {
            encoder
                .fields
                .iter()
                .map(|field| encoder.names[field.column].clone())
                .collect::<Vec<_>>()
        });
        macro_rules! set {
            ($($key:literal => $value:expr,)*) => { $(facts.set_item($key, $value)?;)* };
        }
        set! {
            "classes" => classes.transpose()?,
            "paired" => matches!(model.task, Task::Classification(_, Scheme::Pairs)),
            "inputs" => fields.as_ref().map_or(preparation.columns, Vec::len),
            "names" => fields.or_else(|| preparation.input_names()).filter(|_| encoder.is_none_or(|encoder| encoder.named)),
            "reads_table" => encoder.is_some(),
            "any_width" => matches!(preparation.input, widemargin::prep::Input::Indexed(_)),
            "intercepts" => &model.intercepts,
            "has_probabilities" => model.probability_columns().is_some(),
            "sigmoids" => if let Some(Calibration::Sigmoids(all)) = &model.calibration { all.iter().map(|one| (one.a, one.b)).collect() } else { Vec::new() },
            "converged" => (report.status != Status::Unknown).then(|| report.converged()),
            "status" => report.status.to_string(),
            "violation" => report.violation,
            "objective" => report.objective,
            "iterations" => model.reports.iter().map(|report| report.iterations).collect::<Vec<_>>(),
            "support" => model.support_size(),
            "class_weights" => &model.history.class_weights,
            "origin" => name_of(&Origin::NAMES, model.history.origin),
            "rows" => model.history.rows,
            "added_rows" => model.history.added_rows,
            "refit_due" => model.history.refit_due(),
        }
        Ok(facts)
    }

    /// The weights, with a row for each output, if the model has them.
    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let (model, Some(weights)) = (&self.0.model, &self.0.model.weights) else {
            return Ok(None);
        };
        let dense = PyArray2::zeros(py, [model.intercepts.len(), model.features], false);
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
        let (mut model, vectors) = (
            self.0.model.clone(),
            weights.as_array().rows().into_iter().map(|row| row.to_vec()).collect(),
        );
        (model.weights, model.intercepts) = (Some(Weights { columns: None, vectors }), intercepts);
        model.reports.clear();
        model.check().map(|()| Self(self.0.with_model(model))).map_err(to_python)
    }

    /// The support vectors' training rows, classes or targets, values and coefficients.
    fn support<'py>(&self, py: Python<'py>) -> PyResult<Option<[Bound<'py, PyAny>; 4]>> {
        let Some(support) = &self.0.model.support else { return Ok(None) };
        let by_output = || {
            let row = |output| {
                (0..support.count())
                    .map(|vector| support.expansion.coefficients().get(vector, output))
                    .collect()
            };
            (0..self.0.model.intercepts.len()).map(row).collect()
        };
        let coefficients = PyArray2::from_vec2(
            py,
            &support.paired_coefficients(&self.0.model.task).unwrap_or_else(by_output),
        )?;
        let vectors = arrays::to_python(py, support.expansion.vectors())?;
        Ok(Some([
            support.rows.to_pyarray(py).into_any(),
            support.targets.to_pyarray(py).into_any(),
            vectors,
            coefficients.into_any(),
        ]))
    }

    /// The smaller model, its vectors before and after, and its scores before and after.
    fn compress(
        &self,
        py: Python<'_>,
        data: (Rows<'_>, Targets<'_>),
        keep: Option<f64>,
        max_loss: f64,
        means: Means,
    ) -> PyResult<(Self, [usize; 2], [f64; 2])> {
        let (matrix, targets, budget) = (
            data.0.borrow(),
            data.1.owned()?,
            keep.map_or(Budget::MaxLoss(max_loss), Budget::Keep),
        );
        let outcome = means.run(py, |resources, _| {
            resources.train(f64::INFINITY, |context| {
                deploy::compress(
                    &self.0.model,
                    self.label(&matrix()?, &targets)?.data(),
                    budget,
                    context,
                )
            })
        })?;
        Ok((Self(self.0.with_model(outcome.model)), outcome.vectors, outcome.scores))
    }

    /// The model with a gate, the share that the gate answers, and the agreement.
    fn cascade(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        agreement: f64,
        means: Means,
    ) -> PyResult<(Self, f64, f64)> {
        let matrix = rows.borrow();
        let outcome = means.run(py, |resources, _| {
            resources.train(f64::INFINITY, |context| {
                deploy::cascade(&self.0.model, &self.0.prepare(&matrix()?)?, agreement, context)
            })
        })?;
        Ok((Self(self.0.with_model(outcome.model)), outcome.answered, outcome.agreement))
    }

    /// Continues with the first of `data`. A second is the earlier data.
    fn update(
        &self,
        py: Python<'_>,
        data: Vec<(Rows<'_>, Targets<'_>)>,
        means: Means,
    ) -> PyResult<Self> {
        let parts: Vec<_> = data
            .iter()
            .map(|(rows, targets)| Ok((rows.borrow(), targets.owned()?)))
            .collect::<PyResult<_>>()?;
        means.run(py, |resources, _| {
            let parts: Vec<Labelled> = parts
                .iter()
                .map(|(matrix, targets)| self.label(&matrix()?, targets))
                .collect::<Result<_>>()?;
            let model = resources.train(f64::INFINITY, |context| {
                deploy::update(
                    &self.0.model,
                    parts[0].data(),
                    parts.get(1).map(Labelled::data),
                    context,
                )
            })?;
            Ok(Self(self.0.with_model(model)))
        })
    }
}
