//! A fitted model that answers in the caller's own labels.

use std::marker::PhantomData;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use widemargin_core::{Error, Execution, Report, Result};
use widemargin_data::{Classes, Features, Label, Matrix};
#[cfg(feature = "export")]
use widemargin_format::{Export, ExportFormat};
use widemargin_models::{Params, Predictor, Support, Task};
use widemargin_pipeline::{Chunk, Pipeline, ReadOptions, Reading, Supply};

use crate::{ByRow, UsageError};

/// A fitted model whose predictions have type `Output`: a classifier's labels, `f64` for a
/// regression, or `i32` for one class, with +1 for an inlier and -1 for an outlier.
///
/// With serde, it is the bytes of its model file.
#[derive(Clone, Debug)]
pub struct Model<Output, Kind = AnyTask> {
    pipeline: Pipeline,
    answers: Answers<Output>,
    kind: PhantomData<Kind>,
    /// What predictions may use.
    pub execution: Execution,
}

/// The kind of a [`Model`] that may have classes. Any model file opens as this kind.
#[derive(Clone, Copy, Debug)]
pub enum AnyTask {}

/// The kind of a [`Model`] that is known to be a regression, and so has no probabilities.
///
/// ```compile_fail
/// let model = widemargin::Svr::new().fit(&[[0.0], [1.0]], &[0.0, 1.0]).unwrap();
/// model.predict_proba(&[[0.5]]);
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Regression {}

#[derive(Clone, Debug)]
enum Answers<Output> {
    Labels(Vec<Output>),
    Values(fn(f64) -> Output),
}

impl<Output: Label<Owned = Output>> Model<Output> {
    /// Opens our model file, a LIBSVM model or a LIBLINEAR model. Any label can be a `String`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Pipeline::load(path)?.try_into()
    }

    /// The labels in the order of the probabilities. Empty for a regression.
    pub fn classes(&self) -> &[Output] {
        if let Answers::Labels(labels) = &self.answers { labels } else { &[] }
    }

    /// Each row's probability of each of the [`classes`](Self::classes).
    pub fn predict_proba(&self, rows: &(impl Features + ?Sized)) -> Result<ByRow> {
        self.ask(rows, |model, rows| model.probabilities(rows))
    }
}

impl<Output: Label<Owned = Output>, Kind> Model<Output, Kind> {
    /// Fails if `Output` cannot hold the pipeline's predictions. The caller vouches for `Kind`.
    pub(crate) fn new(pipeline: Pipeline, execution: Execution) -> Result<Self> {
        let labels = |classes: &Classes| {
            let all = (0..classes.count()).map(|class| Output::restore(classes, class));
            all.collect::<Option<_>>().map(Answers::Labels)
        };
        let (answers, fitting) = match pipeline.model.task() {
            Task::Classification(classes, _) => (labels(classes), "String"),
            Task::Novelty => (labels(&Classes::Integers(vec![-1, 1])), "i32"),
            Task::Regression => (Output::FROM_VALUE.map(Answers::Values), "f64"),
        };
        let asked = std::any::type_name::<Output>();
        let answers =
            answers.ok_or_else(|| Error::data(UsageError::OutputType { asked, fitting }))?;
        Ok(Self { pipeline, answers, kind: PhantomData, execution })
    }

    /// Writes our model file. It appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.pipeline.save(path)
    }

    /// The model in another program's format.
    #[cfg(feature = "export")]
    pub fn export(&self, format: ExportFormat) -> Result<Export> {
        self.pipeline.export(format, None)
    }

    /// How the fit went. Check [`Report::converged`].
    pub fn report(&self) -> Report {
        self.pipeline.model.report()
    }

    /// What it was fitted with. Gamma is a number.
    pub fn params(&self) -> &Params {
        self.pipeline.model.params()
    }

    /// The weights of a linear model or a linear kernel, with a row for each decision value.
    ///
    /// Like the support vectors, they are in the units that any scaling or PCA gives.
    pub fn coef(&self) -> Option<Matrix<'static>> {
        self.pipeline.model.weights()?.to_matrix(self.pipeline.model.features).ok()
    }

    /// The constant of each decision value.
    pub fn intercept(&self) -> &[f64] {
        self.pipeline.model.intercepts()
    }

    /// The support vectors of a kernel model. A classifier's are grouped by class.
    pub fn support_vectors(&self) -> Option<&Matrix<'static>> {
        self.pipeline.model.support().map(Support::vectors)
    }

    /// The training row of each support vector.
    pub fn support(&self) -> Option<&[u32]> {
        self.pipeline.model.support().map(|support| &support.training().rows[..])
    }

    /// Each support vector's signed coefficient, with a column for each decision value.
    pub fn dual_coef(&self) -> Option<&Matrix<'static>> {
        self.pipeline.model.support().map(Support::coefficients)
    }

    /// The preparation, the history and all else inside.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// A prediction for each row.
    pub fn predict(&self, rows: &(impl Features + ?Sized)) -> Result<Vec<Output>> {
        let answers = self.ask(rows, |model, rows| model.predict(rows))?.values;
        Ok(answers.into_iter().map(|answer| self.output(answer)).collect())
    }

    /// Each row's decision values.
    ///
    /// Two classes have one, positive for the second class. More have one for each pair, positive
    /// for its first class, or under one-vs-rest one for each class.
    pub fn decision_function(&self, rows: &(impl Features + ?Sized)) -> Result<ByRow> {
        self.ask(rows, |model, rows| model.scores(rows))
    }

    /// A prediction for each row of a table or a LIBSVM-format file, and what reading it showed.
    pub fn predict_file(&self, path: impl AsRef<Path>) -> Result<(Vec<Output>, Reading)> {
        let mut answers = Vec::new();
        let mut predict = |chunk: Chunk<'_>| {
            chunk.predictor.predict(&chunk.features).map(|more| answers.extend(more))
        };
        let supply = Supply::File(path.as_ref());
        let options = ReadOptions::default();
        let reading =
            self.pipeline.stream(supply, &options, false, &self.execution, &mut predict)?;
        let answers = self.pipeline.preparation.restore(answers);
        Ok((answers.into_iter().map(|answer| self.output(answer)).collect(), reading))
    }

    fn ask(
        &self,
        rows: &(impl Features + ?Sized),
        question: fn(Predictor<'_>, &Matrix<'_>) -> Result<Vec<f64>>,
    ) -> Result<ByRow> {
        let rows = rows.matrix()?;
        let values = self.pipeline.ask(&rows, &self.execution, question)?;
        Ok(ByRow { values, rows: rows.rows() })
    }

    pub(crate) fn output(&self, answer: f64) -> Output {
        match &self.answers {
            Answers::Labels(labels) => labels[answer.max(0.0) as usize].clone(),
            Answers::Values(convert) => convert(answer),
        }
    }
}

impl<Output: Label<Owned = Output>> TryFrom<Pipeline> for Model<Output> {
    type Error = Error;

    fn try_from(pipeline: Pipeline) -> Result<Self> {
        Self::new(pipeline, Execution::default())
    }
}

impl TryFrom<Pipeline> for Model<f64, Regression> {
    type Error = Error;

    fn try_from(pipeline: Pipeline) -> Result<Self> {
        match pipeline.model.task() {
            Task::Regression => Self::new(pipeline, Execution::default()),
            _ => Err(Error::data(UsageError::NotRegression)),
        }
    }
}

impl<Output, Kind> Serialize for Model<Output, Kind> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.pipeline.to_bytes().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de, Output, Kind> Deserialize<'de> for Model<Output, Kind>
where
    Self: TryFrom<Pipeline, Error = Error>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        Pipeline::from_bytes(&bytes).and_then(Self::try_from).map_err(serde::de::Error::custom)
    }
}
