//! A model together with the steps that prepare its input: what a model file holds.

use std::path::Path;

use widemargin_core::{Control, Error, Result};
use widemargin_data::Matrix;
use widemargin_models::Predictor;
use widemargin_prep::{Column, Kind, Preparation};

/// A model with its preparation. Classes are given by number; [`Model`](crate::Model) gives labels.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The steps between the user's data and the model.
    pub preparation: Preparation,
    /// The model.
    pub model: widemargin_models::Model,
}

impl From<widemargin_models::Model> for Pipeline {
    fn from(model: widemargin_models::Model) -> Self {
        Self {
            preparation: Preparation { columns: model.features, ..Preparation::default() },
            model,
        }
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

    /// The model in another program's format.
    #[cfg(feature = "export")]
    pub fn export(&self, target: widemargin_format::Target) -> Result<widemargin_format::Export> {
        widemargin_format::export(&self.preparation, &self.model, target, None)
    }

    /// The same preparation with another model, which may have seen more columns.
    pub fn with_model(&self, model: widemargin_models::Model) -> Self {
        let mut preparation = self.preparation.clone();
        if preparation.pca.is_none() {
            preparation.columns = model.features;
        }
        Self { preparation, model }
    }

    /// The model's features for rows in the user's own units.
    ///
    /// For a model trained on a table of numbers, the columns are that table's features, in order,
    /// and NaN is a blank.
    pub fn prepare<'a>(&self, rows: &'a Matrix<'_>) -> Result<Matrix<'a>> {
        let Some(encoder) = self.preparation.encoder() else { return self.preparation.apply(rows) };
        if encoder.fields.len() != rows.columns()
            || encoder.fields.iter().any(|field| field.encoding.kind() != Kind::Number)
        {
            let names: Vec<&str> =
                encoder.fields.iter().map(|field| &*encoder.names[field.column]).collect();
            return Err(Error::Data(format!(
                "this model needs a table with the columns {}",
                names.join(", ")
            )));
        }
        let column = |column| {
            Column::Figures(
                Kind::Number,
                (0..rows.rows()).map(|row| rows.get(row, column)).collect(),
            )
        };
        let columns: Vec<Column> = (0..rows.columns()).map(column).collect();
        self.preparation
            .apply_owned(encoder.encode(&columns.iter().collect::<Vec<_>>(), rows.rows())?)
    }

    /// A predictor for features that are already [prepared](Self::prepare).
    pub fn predictor<'a>(&'a self, control: &'a Control) -> Predictor<'a> {
        Predictor { model: &self.model, control }
    }

    /// A regression's outputs in the target's own units. Other outputs are unchanged.
    pub fn restore(&self, mut outputs: Vec<f64>) -> Vec<f64> {
        if let Some(map) = self.preparation.target {
            outputs.iter_mut().for_each(|output| *output = map.invert(*output));
        }
        outputs
    }
}
