//! Writing a model for another program. What a format cannot hold is refused, never dropped.

mod json;
mod onnx;
mod onnx_proto;
mod text;

use widemargin_core::{Error, Result};
use widemargin_models::{Model, Rules, Scheme, Task};
use widemargin_prep::{Affine, Encoding, Kind, Preparation};

/// The most values in a dense array of an export: 1 GB, half of what protobuf allows.
const MOST_DENSE_VALUES: usize = 1 << 27;

/// A format to export to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// LIBSVM's model file.
    Libsvm,
    /// LIBLINEAR's model file.
    Liblinear,
    /// An ONNX graph of standard operators.
    Onnx,
    /// Our documented JSON.
    Json,
}

impl Target {
    /// Every format, with its name in the command and in Python.
    pub const NAMES: [(&str, Self); 4] = [
        ("libsvm", Self::Libsvm),
        ("liblinear", Self::Liblinear),
        ("onnx", Self::Onnx),
        ("json", Self::Json),
    ];
}

/// An exported model.
#[derive(Clone, Debug)]
pub struct Export {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// Where the target may pick another class from the same decision values.
    pub notes: Vec<String>,
}

/// A model on its way out.
struct Subject<'a> {
    preparation: &'a Preparation,
    model: &'a Model,
    target: Target,
}

/// Writes a model in another format. `solver` names a LIBLINEAR `-s` choice to record.
pub fn export(
    preparation: &Preparation,
    model: &Model,
    target: Target,
    solver: Option<u32>,
) -> Result<Export> {
    let subject = Subject { preparation, model, target };
    let bytes = match target {
        Target::Libsvm => text::libsvm(&subject)?.into_bytes(),
        Target::Liblinear => text::liblinear(&subject, solver)?.into_bytes(),
        Target::Onnx => onnx::write(&subject)?,
        Target::Json => json::write(&subject)?,
    };
    Ok(Export { bytes, notes: subject.notes() })
}

impl Subject<'_> {
    fn refuse<T>(&self, part: impl std::fmt::Display) -> Result<T> {
        let format = widemargin_core::name_of(&Target::NAMES, self.target);
        Err(Error::Impossible(format!("the {format} format cannot hold {part}")))
    }

    fn notes(&self) -> Vec<String> {
        let (model, target) = (self.model, self.target);
        let (own, paired) = (
            model.params.rules == Rules::Own,
            matches!(model.task, Task::Classification(_, Scheme::Pairs)),
        );
        let (calibrated, weighted) = (model.predicts_by_probability(), !model.costs.is_empty());
        let notes = [
            (
                own && paired && target == Target::Libsvm,
                "LIBSVM gives tied votes to the earliest class; this model gives them to the larger summed margin",
            ),
            (
                weighted && target == Target::Libsvm,
                "this model predicts the class with the largest probability times class weight; svm-predict votes, or with -b 1 picks the most probable",
            ),
            (
                weighted && !calibrated && target == Target::Liblinear,
                "LIBLINEAR's probabilities are of rows weighted by class; this model divides the class weights out",
            ),
            (
                calibrated && !weighted && target == Target::Libsvm,
                "this model predicts its most probable class; svm-predict does so only with -b 1, and otherwise votes",
            ),
            (
                calibrated && target == Target::Liblinear,
                "the probabilities are left out: LIBLINEAR picks the class by score, where this model goes by its probabilities",
            ),
            (
                calibrated && paired && target == Target::Onnx,
                "the probabilities are left out: the graph picks the class by votes, where this model goes by its probabilities",
            ),
            (
                model.gate.is_some(),
                "the cascade's linear stage is left out: the kernel model answers every row",
            ),
        ];
        notes.iter().filter(|note| note.0).map(|note| note.1.into()).collect()
    }

    /// What turns an output into the user's units: a factor, and each output's constant.
    fn output_scale(&self) -> (f64, Vec<f64>) {
        let map = self.preparation.target.unwrap_or(Affine::IDENTITY);
        (
            1.0 / map.factor,
            self.model.intercepts.iter().map(|&intercept| map.invert(intercept)).collect(),
        )
    }

    /// The fill of each input column, if the input is a table of numbers.
    fn fills(&self) -> Result<Option<Vec<f64>>> {
        let Some(encoder) = self.preparation.encoder() else { return Ok(None) };
        let fill = |field: &widemargin_prep::Field| match field.encoding {
            Encoding::Figure { kind: Kind::Number, fill, .. } => Ok(fill),
            _ => self.refuse(format!(
                "this model's table encoding: column {:?} is not plain numbers",
                encoder.names[field.column]
            )),
        };
        encoder.fields.iter().map(fill).collect::<Result<_>>().map(Some)
    }

    /// The scaling of each input column, if there is any.
    fn maps(&self) -> Result<Option<Vec<Affine>>> {
        let Preparation { scaler, columns, .. } = self.preparation;
        if let Some(encoder) = self.preparation.encoder() {
            let map = |encoding: &Encoding| {
                if let Encoding::Figure { map, .. } = encoding { *map } else { Affine::IDENTITY }
            };
            return Ok(Some(encoder.fields.iter().map(|field| map(&field.encoding)).collect()));
        }
        scaler
            .as_ref()
            .map(|scaler| self.dense(*columns, 1, |column, _| scaler.map(column)))
            .transpose()
    }

    /// A row-major array, unless it would be unreasonably large.
    fn dense<T>(
        &self,
        rows: usize,
        columns: usize,
        value: impl Fn(usize, usize) -> T,
    ) -> Result<Vec<T>> {
        match rows.checked_mul(columns).filter(|&count| count <= MOST_DENSE_VALUES) {
            Some(count) => Ok((0..count).map(|at| value(at / columns, at % columns)).collect()),
            None => self.refuse(format!(
                "a model this wide: it would need a dense array of {rows} x {columns}"
            )),
        }
    }

    /// The projection's loadings, with a row for every input column.
    fn loadings(&self, pca: &widemargin_prep::Pca) -> Result<Vec<f64>> {
        let count = pca.components();
        let loading = |column, component| {
            pca.columns.position(column).map_or(0.0, |at| pca.loadings[at * count + component])
        };
        self.dense(self.preparation.columns, count, loading)
    }
}
