//! Compressing, cascading and updating a typed model.

use widemargin_core::{Error, Result};
use widemargin_data::{Features, Label, Labels, Matrix};
use widemargin_deploy::{Budget, Cascaded, Compressed};
use widemargin_models::Task;

use crate::{Labelled, Model, Pipeline, Reading};

impl Pipeline {
    /// Prepares rows from a program to continue this model's training. `labels` may have new classes.
    pub fn label(
        &self,
        rows: &Matrix<'_>,
        labels: Option<&Labels>,
        values: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<Labelled> {
        let features = self.prepare(rows)?.into_owned();
        let labels = self.model.task.classes().cloned().zip(labels).map(|(mut classes, own)| {
            let numbers = classes.include(&own.classes.names());
            Labels {
                classes,
                codes: own.codes.iter().map(|&code| numbers[code as usize]).collect(),
            }
        });
        let truth = match self.model.task {
            Task::Novelty => vec![0.0; rows.rows()],
            _ => values
                .iter()
                .map(|&value| self.preparation.target.map_or(value, |map| map.apply(value)))
                .collect(),
        };
        let weights = weights.map_or_else(|| vec![1.0; rows.rows()], <[f64]>::to_vec);
        Ok(Labelled { features, labels, truth, weights, reading: Reading::default() })
    }
}

impl<Output: Label<Owned = Output>> Model<Output> {
    fn labelled<L: Label<Owned = Output>>(
        &self,
        x: &(impl Features + ?Sized),
        y: &[L],
    ) -> Result<Labelled> {
        let (pipeline, rows) = (self.pipeline(), x.matrix()?);
        if pipeline.model.task != Task::Regression {
            return pipeline.label(&rows, Some(&Labels::new(y)?), &[], None);
        }
        let values =
            y.iter().map(|value| value.to_string().parse().ok()).collect::<Option<Vec<f64>>>();
        pipeline.label(
            &rows,
            None,
            &values.ok_or_else(|| Error::Data("a regression needs numeric targets".into()))?,
            None,
        )
    }

    fn with_model(&self, model: &widemargin_models::Model) -> Result<Self> {
        Self::new(self.pipeline().with_model(model.clone()), self.resources.clone())
    }

    /// Keeps some of the support vectors, refitted to the training data `x` and `y`.
    pub fn compress<L: Label<Owned = Output>>(
        &self,
        x: &(impl Features + ?Sized),
        y: &[L],
        budget: Budget,
    ) -> Result<(Self, Compressed)> {
        let (rows, model) = (self.labelled(x, y)?, &self.pipeline().model);
        let outcome = self.resources.train(f64::INFINITY, |context| {
            widemargin_deploy::compress(model, rows.data(), budget, context)
        })?;
        Ok((self.with_model(&outcome.model)?, outcome))
    }

    /// Lets a linear model answer the rows that it is sure of, so that a share `agreement` of
    /// rows like `x` keep their prediction.
    pub fn cascade(
        &self,
        x: &(impl Features + ?Sized),
        agreement: f64,
    ) -> Result<(Self, Cascaded)> {
        let (rows, pipeline) = (x.matrix()?, self.pipeline());
        let outcome = self.resources.train(f64::INFINITY, |context| {
            widemargin_deploy::cascade(
                &pipeline.model,
                &pipeline.prepare(&rows)?,
                agreement,
                context,
            )
        })?;
        Ok((self.with_model(&outcome.model)?, outcome))
    }

    /// Continues with new rows, from the support vectors alone. The result is approximate; its
    /// [`History`](widemargin_models::History) says when a refit is due. One class needs no `y`.
    pub fn update<L: Label<Owned = Output>>(
        &self,
        x: &(impl Features + ?Sized),
        y: &[L],
    ) -> Result<Self> {
        self.continued(&self.labelled(x, y)?, None)
    }

    /// Continues with new rows and the earlier ones, to the exact optimum on both.
    pub fn update_exactly<X: Features + ?Sized, L: Label<Owned = Output>>(
        &self,
        new: (&X, &[L]),
        earlier: (&X, &[L]),
    ) -> Result<Self> {
        self.continued(&self.labelled(new.0, new.1)?, Some(&self.labelled(earlier.0, earlier.1)?))
    }

    fn continued(&self, new: &Labelled, earlier: Option<&Labelled>) -> Result<Self> {
        let pipeline = self.pipeline();
        let model = self.resources.train(f64::INFINITY, |context| {
            widemargin_deploy::update(
                &pipeline.model,
                new.data(),
                earlier.map(Labelled::data),
                context,
            )
        })?;
        Self::new(pipeline.with_model(model), self.resources.clone())
    }
}
