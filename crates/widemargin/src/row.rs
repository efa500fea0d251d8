//! Prediction of one row at a time.

use widemargin_core::Result;
use widemargin_data::{Element, Label};
use widemargin_models::{RowPredictor, Task};
use widemargin_pipeline::Pipeline;
use widemargin_prep::RowSteps;

use crate::{AnyTask, Model};

/// Predicts one dense row at a time on the calling thread, with no allocation.
pub struct RowModel<'a, Output, Kind = AnyTask> {
    model: &'a Model<Output, Kind>,
    predictor: RowPredictor<'a>,
    steps: RowSteps<'a>,
}

impl<Output: Label<Owned = Output>, Kind> Model<Output, Kind> {
    /// Prepares the model to predict one dense row at a time.
    pub fn row_predictor(&self) -> Result<RowModel<'_, Output, Kind>> {
        let Pipeline { preparation, model } = self.pipeline();
        Ok(RowModel {
            model: self,
            predictor: RowPredictor::new(model)?,
            steps: RowSteps::new(preparation)?,
        })
    }
}

impl<Output: Label<Owned = Output>, Kind> RowModel<'_, Output, Kind> {
    /// The row's prediction as a number: its place among [`Model::classes`], or its value.
    pub fn answer<T: Element>(&mut self, row: &[T]) -> Result<f64> {
        let answer = match self.steps.apply(row)? {
            Some(prepared) => self.predictor.predict(prepared),
            None => self.predictor.predict(row),
        }?;
        let Pipeline { preparation, model } = self.model.pipeline();
        Ok(match model.task() {
            Task::Regression => preparation.target.map_or(answer, |map| map.invert(answer)),
            _ => answer.max(0.0),
        })
    }

    /// The row's prediction. A `String` label is cloned, which [`answer`](Self::answer) avoids.
    pub fn predict<T: Element>(&mut self, row: &[T]) -> Result<Output> {
        self.answer(row).map(|answer| self.model.output(answer))
    }
}
