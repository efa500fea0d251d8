//! A model as every export sees it.

use widemargin_core::{Error, Result, name_of};
use widemargin_models::{Compatibility, Scheme, Svm, Task};
use widemargin_prep::{Affine, Encoding, Field, Kind, Pca, Preparation};

use crate::{ExportError, Unexportable};

/// The most values in a dense array of an export: 1 GB, half of what protobuf allows.
const MOST_DENSE_VALUES: usize = 1 << 27;

/// A format to export to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    /// LIBSVM's model file.
    Libsvm,
    /// LIBLINEAR's model file.
    Liblinear,
    /// An ONNX graph of standard operators.
    Onnx,
    /// Our documented JSON.
    Json,
}

impl ExportFormat {
    /// Every format, with its name in the command and in Python.
    pub const NAMES: [(&str, Self); 4] = [
        ("libsvm", Self::Libsvm),
        ("liblinear", Self::Liblinear),
        ("onnx", Self::Onnx),
        ("json", Self::Json),
    ];
}

/// A model on its way out.
pub(super) struct Subject<'a> {
    pub preparation: &'a Preparation,
    pub model: &'a Svm,
    pub format: ExportFormat,
}

impl Subject<'_> {
    pub fn refuse<T>(&self, part: Unexportable) -> Result<T> {
        let format = name_of(&ExportFormat::NAMES, self.format);
        Err(Error::impossible(ExportError { format, part }))
    }

    /// Where the other program may pick another class from the same scores.
    pub fn notes(&self) -> Vec<String> {
        let model = self.model;
        let paired = matches!(model.task(), Task::Classification(_, Scheme::Pairs));
        let breaks_ties = paired && model.params().compatibility == Compatibility::Native;
        let calibrated = model.predicts_by_probability();
        let weighted = !model.costs().is_empty();
        let mut notes = Vec::new();
        let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.into()));
        match self.format {
            ExportFormat::Libsvm => {
                note(
                    breaks_ties,
                    "LIBSVM gives tied votes to the earliest class; this model gives them to \
                     the larger summed margin",
                );
                note(
                    weighted,
                    "this model predicts the class with the largest probability times class \
                     weight; svm-predict votes, or with -b 1 picks the most probable",
                );
                note(
                    calibrated && !weighted,
                    "this model predicts its most probable class; svm-predict does so only with \
                     -b 1, and otherwise votes",
                );
            }
            ExportFormat::Liblinear => {
                note(
                    weighted && !calibrated,
                    "LIBLINEAR's probabilities are of rows weighted by class; this model \
                     divides the class weights out",
                );
                note(
                    calibrated,
                    "the probabilities are left out: LIBLINEAR picks the class by score, where \
                     this model goes by its probabilities",
                );
            }
            ExportFormat::Onnx => note(
                calibrated && paired,
                "the probabilities are left out: the graph picks the class by votes, where \
                 this model goes by its probabilities",
            ),
            ExportFormat::Json => {}
        }
        note(
            model.gate().is_some(),
            "the cascade's linear stage is left out: the kernel model answers every row",
        );
        notes
    }

    /// What turns an output into the user's units: a factor, and each output's constant.
    pub fn output_scale(&self) -> (f64, Vec<f64>) {
        let map = self.preparation.target.unwrap_or(Affine::IDENTITY);
        let intercepts = self.model.intercepts().iter().map(|&intercept| map.invert(intercept));
        (1.0 / map.factor, intercepts.collect())
    }

    /// The fill of each input column, if the input is a table of numbers.
    pub fn fills(&self) -> Result<Option<Vec<f64>>> {
        let Some(encoder) = self.preparation.encoder() else { return Ok(None) };
        let fill = |field: &Field| match field.encoding {
            Encoding::Numeric { kind: Kind::Number, fill, .. } => Ok(fill),
            _ => self.refuse(Unexportable::Column(encoder.names[field.column].clone())),
        };
        encoder.fields.iter().map(fill).collect::<Result<_>>().map(Some)
    }

    /// The scaling of each input column, if there is any.
    pub fn maps(&self) -> Result<Option<Vec<Affine>>> {
        let Preparation { scaler, columns, .. } = self.preparation;
        if let Some(encoder) = self.preparation.encoder() {
            return Ok(Some(encoder.fields.iter().map(|field| field.encoding.map()).collect()));
        }
        let Some(scaler) = scaler else { return Ok(None) };
        self.dense(*columns, 1, |column, _| scaler.map(column)).map(Some)
    }

    /// A row-major array, unless it would be unreasonably large.
    pub fn dense<T>(
        &self,
        rows: usize,
        columns: usize,
        value: impl Fn(usize, usize) -> T,
    ) -> Result<Vec<T>> {
        match rows.checked_mul(columns).filter(|&count| count <= MOST_DENSE_VALUES) {
            Some(count) => Ok((0..count).map(|at| value(at / columns, at % columns)).collect()),
            None => self.refuse(Unexportable::TooWide { rows, columns }),
        }
    }

    /// The projection's loadings, with a row for every input column.
    pub fn loadings(&self, pca: &Pca) -> Result<Vec<f64>> {
        let count = pca.components();
        let loading = |column, component| {
            pca.columns.position(column).map_or(0.0, |at| pca.loadings[at * count + component])
        };
        self.dense(self.preparation.columns, count, loading)
    }
}
