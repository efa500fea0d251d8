//! Compressing, cascading and updating a typed model.

use widemargin_core::Result;
use widemargin_data::{Features, Label, Labels};
use widemargin_deploy::{Budget, Cascaded, Compressed};
use widemargin_models::Task;
use widemargin_models::train::{Data, Dataset, Targets};

use crate::Model;

impl<Output: Label<Owned = Output>, Kind> Model<Output, Kind> {
    /// The rows and their labels, as the model sees them.
    fn prepared<L: Label<Owned = Output>>(
        &self,
        x: &(impl Features + ?Sized),
        y: &[L],
    ) -> Result<Dataset> {
        let targets = match self.pipeline().model.task() {
            Task::Classification(..) => Targets::Classes(Labels::new(y)?),
            // A regression's `Output` is a float, so each value's text is one too.
            Task::Regression => Targets::Values(
                y.iter().map(|value| value.to_string().parse().unwrap_or(f64::NAN)).collect(),
            ),
            Task::Novelty => Targets::None,
        };
        let data = Data { features: &x.matrix()?, target: targets.view(), weights: None };
        self.pipeline().prepare(data)
    }

    /// Keeps some of the support vectors, refitted to the training data `x` and `y`.
    pub fn compress<L: Label<Owned = Output>>(
        &self,
        x: &(impl Features + ?Sized),
        y: &[L],
        budget: Budget,
    ) -> Result<(Self, Compressed)> {
        let (pipeline, outcome) =
            self.pipeline().compress(self.prepared(x, y)?.data(), budget, &self.execution)?;
        Ok((Self::new(pipeline, self.execution.clone())?, outcome))
    }

    /// Lets a linear model answer the rows that it is sure of, so that a share `agreement` of
    /// rows like `x` keep their prediction.
    pub fn cascade(
        &self,
        x: &(impl Features + ?Sized),
        agreement: f64,
    ) -> Result<(Self, Cascaded)> {
        let rows = x.matrix()?;
        let rows = self.pipeline().preparation.prepare(&rows)?;
        let (pipeline, outcome) = self.pipeline().cascade(&rows, agreement, &self.execution)?;
        Ok((Self::new(pipeline, self.execution.clone())?, outcome))
    }

    /// Continues with new rows, from the support vectors alone. The result is approximate; its
    /// [`History`](widemargin_models::History) says when a refit is due. One class needs no `y`.
    pub fn update<L: Label<Owned = Output>>(
        &self,
        x: &(impl Features + ?Sized),
        y: &[L],
    ) -> Result<Self> {
        let pipeline =
            self.pipeline().update(self.prepared(x, y)?.data(), None, &self.execution)?;
        Self::new(pipeline, self.execution.clone())
    }

    /// Continues with new rows and the earlier ones, to the exact optimum on both.
    pub fn update_exactly<X: Features + ?Sized, L: Label<Owned = Output>>(
        &self,
        new: (&X, &[L]),
        earlier: (&X, &[L]),
    ) -> Result<Self> {
        let [new, earlier] = [new, earlier].map(|(x, y)| self.prepared(x, y));
        let pipeline =
            self.pipeline().update(new?.data(), Some(earlier?.data()), &self.execution)?;
        Self::new(pipeline, self.execution.clone())
    }
}
