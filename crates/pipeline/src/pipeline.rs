//! A model together with the steps that prepare its input: what a model file holds.

use std::path::Path;

use widemargin_core::{Execution, Result};
use widemargin_data::Matrix;
use widemargin_models::{Calibration, Predictor, Svm};
use widemargin_prep::Preparation;

/// Roughly, the cycles that it takes to write one number as text.
#[cfg(feature = "export")]
const PRINTING_CYCLES: f64 = 300.0;

/// A model with its preparation. Classes are given by number.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The steps between the user's data and the model.
    pub preparation: Preparation,
    /// The model.
    pub model: Svm,
}

impl From<Svm> for Pipeline {
    fn from(model: Svm) -> Self {
        let preparation = Preparation { columns: model.features, ..Preparation::default() };
        Self { preparation, model }
    }
}

impl Pipeline {
    /// Opens our model file, a LIBSVM model or a LIBLINEAR model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        widemargin_format::load(path).map(|(preparation, model)| Self { preparation, model })
    }

    /// Like [`load`](Self::load), from memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        widemargin_format::from_bytes(bytes, "the model")
            .map(|(preparation, model)| Self { preparation, model })
    }

    /// Writes our model file. It appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        widemargin_format::write_file(path, &self.to_bytes()?)
    }

    /// The bytes of our model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        widemargin_format::to_bytes(&self.preparation, &self.model)
    }

    /// The model in another program's format. `solver` names a LIBLINEAR `-s` choice to record.
    #[cfg(feature = "export")]
    pub fn export(
        &self,
        format: widemargin_format::ExportFormat,
        solver: Option<u32>,
    ) -> Result<widemargin_format::Export> {
        let weights = self.model.features * self.model.intercepts().len();
        let numbers = self.model.support().map_or(weights, |support| support.vectors().stored());
        Execution::default().run(PRINTING_CYCLES * numbers as f64, |_| {
            widemargin_format::export(&self.preparation, &self.model, format, solver)
        })
    }

    /// The same preparation with another model, which may have seen more columns.
    pub fn with_model(&self, model: Svm) -> Self {
        let mut preparation = self.preparation.clone();
        if preparation.pca.is_none() {
            preparation.columns = model.features;
        }
        Self { preparation, model }
    }

    /// Puts a `question`, such as [`Predictor::predict`], about rows in the user's own units. A
    /// regression's answers are in those too.
    pub fn ask(
        &self,
        rows: &Matrix<'_>,
        execution: &Execution,
        question: impl FnOnce(Predictor<'_>, &Matrix<'_>) -> Result<Vec<f64>> + Send,
    ) -> Result<Vec<f64>> {
        self.ask_prepared(rows, execution, |predictor, rows| {
            question(predictor, &self.preparation.prepare(rows)?)
        })
    }

    /// The same, about rows that have been through the preparation.
    pub fn ask_prepared(
        &self,
        rows: &Matrix<'_>,
        execution: &Execution,
        question: impl FnOnce(Predictor<'_>, &Matrix<'_>) -> Result<Vec<f64>> + Send,
    ) -> Result<Vec<f64>> {
        let cycles = self.model.prediction_cycles(rows);
        let answers =
            execution.run(cycles, |control| question(self.model.predictor(control), rows))?;
        Ok(self.preparation.restore(answers))
    }

    /// The scale of a regression's Laplace error in the target's own units, if it was fitted.
    pub fn error_scale(&self) -> Option<f64> {
        let Calibration::ErrorScale(scale) = self.model.calibration()? else { return None };
        Some(scale / self.preparation.target.map_or(1.0, |map| map.factor))
    }
}
