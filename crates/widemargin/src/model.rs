//! A fitted model that answers in the caller's own labels.

use std::path::Path;

use widemargin_core::{Control, Error, Execution, Report, Result};
use widemargin_data::{Classes, Element, Features, Label, Matrix};
use widemargin_io::Source;
use widemargin_models::{Predictor, RowPredictor, Task};

use crate::{Pipeline, ReadOptions, Reading};

/// What a fit or a prediction may use.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// Threads, a time limit and a monitor.
    pub execution: Execution,
}

impl Resources {
    /// Runs a training job of about `cycles`.
    #[cfg(feature = "train")]
    pub fn train<R: Send>(
        &self,
        cycles: f64,
        job: impl FnOnce(widemargin_models::train::Context<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        self.execution.run(cycles, |control| job(widemargin_models::train::Context::new(control)))
    }

    /// Runs `job` on a pipeline's predictor and the prepared rows.
    pub fn predict(
        &self,
        pipeline: &Pipeline,
        rows: &Matrix<'_>,
        job: impl FnOnce(Predictor<'_>, &Matrix<'_>) -> Result<Vec<f64>> + Send,
    ) -> Result<Vec<f64>> {
        let run = |control: &Control| job(pipeline.predictor(control), &pipeline.prepare(rows)?);
        self.execution
            .run(pipeline.model.prediction_cycles(rows), run)
            .map(|outputs| pipeline.restore(outputs))
    }
}

/// A fitted model whose predictions have type `Output`: a classifier's labels, `f64` for a
/// regression, or `i32` for one class, with +1 for an inlier and -1 for an outlier.
#[derive(Clone, Debug)]
pub struct Model<Output> {
    pipeline: Pipeline,
    answers: Answers<Output>,
    /// What predictions may use.
    pub resources: Resources,
}

#[derive(Clone, Debug)]
enum Answers<Output> {
    Labels(Vec<Output>),
    Values(fn(f64) -> Output),
}

impl<Output: Label<Owned = Output>> Model<Output> {
    /// Opens our model file, a LIBSVM model or a LIBLINEAR model. Any label can be a `String`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Pipeline::load(path)?, Resources::default())
    }

    /// Fails if `Output` cannot hold the pipeline's predictions.
    pub fn new(pipeline: Pipeline, resources: Resources) -> Result<Self> {
        let labels = |classes: &Classes| {
            (0..classes.count()).map(|class| Output::restore(classes, class)).collect::<Option<_>>()
        };
        let answers = match &pipeline.model.task {
            Task::Classification(classes, _) => labels(classes).map(Answers::Labels),
            Task::Novelty => labels(&Classes::Integers(vec![-1, 1])).map(Answers::Labels),
            Task::Regression => Output::FROM_VALUE.map(Answers::Values),
        };
        let mismatch = || {
            let fitting = if pipeline.model.task == Task::Regression { "f64" } else { "String" };
            Error::Data(format!(
                "this model's predictions do not fit {}; ask for {fitting}",
                std::any::type_name::<Output>()
            ))
        };
        Ok(Self { answers: answers.ok_or_else(mismatch)?, pipeline, resources })
    }

    /// Writes our model file. It appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.pipeline.save(path)
    }

    /// The support vectors, weights, preparation and all else inside.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// How the fit went. Check [`Report::converged`].
    pub fn report(&self) -> Report {
        self.pipeline.model.report()
    }

    /// The labels in the order of the probabilities. Empty for a regression.
    pub fn classes(&self) -> &[Output] {
        if let Answers::Labels(labels) = &self.answers { labels } else { &[] }
    }

    fn output(&self, answer: f64) -> Output {
        match &self.answers {
            Answers::Labels(labels) => labels[answer.max(0.0) as usize].clone(),
            Answers::Values(convert) => convert(answer),
        }
    }

    /// A prediction for each row.
    pub fn predict(&self, rows: &(impl Features + ?Sized)) -> Result<Vec<Output>> {
        let answers = self
            .resources
            .predict(&self.pipeline, &rows.matrix()?, |model, rows| model.predict(rows))?;
        Ok(answers.into_iter().map(|answer| self.output(answer)).collect())
    }

    /// The decision values, row after row.
    ///
    /// Two classes have one, positive for the second class. More have one for each pair, positive
    /// for its first class, or under one-vs-rest one for each class.
    pub fn decision_function(&self, rows: &(impl Features + ?Sized)) -> Result<Vec<f64>> {
        self.resources.predict(&self.pipeline, &rows.matrix()?, |model, rows| model.scores(rows))
    }

    /// The probability of each of the [`classes`](Self::classes), row after row.
    pub fn predict_proba(&self, rows: &(impl Features + ?Sized)) -> Result<Vec<f64>> {
        self.resources
            .predict(&self.pipeline, &rows.matrix()?, |model, rows| model.probabilities(rows))
    }

    /// A prediction for each row of a table or a LIBSVM-format file, and what reading it showed.
    pub fn predict_file(&self, path: impl AsRef<Path>) -> Result<(Vec<Output>, Reading)> {
        let (path, mut answers) = (path.as_ref(), Vec::new());
        let reading = self.resources.execution.run(f64::INFINITY, |control| {
            let predictor = self.pipeline.predictor(control);
            self.pipeline.stream(
                Source::open(path)?,
                &ReadOptions::default(),
                false,
                control,
                &mut |chunk| {
                    predictor
                        .predict(&chunk.features)
                        .map(|more| answers.extend(self.pipeline.restore(more)))
                },
            )
        })?;
        Ok((answers.into_iter().map(|answer| self.output(answer)).collect(), reading))
    }

    /// Prepares the model to predict one dense row at a time.
    pub fn row_predictor(&self) -> Result<RowModel<'_, Output>> {
        let steps = widemargin_prep::RowSteps::new(&self.pipeline.preparation)?;
        Ok(RowModel { model: self, predictor: RowPredictor::new(&self.pipeline.model)?, steps })
    }
}

/// Predicts one dense row at a time on the calling thread, with no allocation.
pub struct RowModel<'a, Output> {
    model: &'a Model<Output>,
    predictor: RowPredictor<'a>,
    steps: widemargin_prep::RowSteps<'a>,
}

impl<Output: Label<Owned = Output>> RowModel<'_, Output> {
    /// The row's prediction as a number: its place among [`Model::classes`], or its value.
    pub fn answer<T: Element>(&mut self, row: &[T]) -> Result<f64> {
        let answer = match self.steps.apply(row)? {
            Some(prepared) => self.predictor.predict(prepared),
            None => self.predictor.predict(row),
        }?;
        Ok(match self.model.pipeline.model.task {
            Task::Regression => {
                self.model.pipeline.preparation.target.map_or(answer, |map| map.invert(answer))
            }
            _ => answer.max(0.0),
        })
    }

    /// The row's prediction. A `String` label is cloned, which [`answer`](Self::answer) avoids.
    pub fn predict<T: Element>(&mut self, row: &[T]) -> Result<Output> {
        self.answer(row).map(|answer| self.model.output(answer))
    }
}
