//! Compressing, cascading and updating a pipeline's model. The data comes from
//! [`Pipeline::read`] or [`Pipeline::prepare`].

use widemargin_core::{Execution, Result};
use widemargin_data::Matrix;
use widemargin_deploy::{Budget, Cascaded, Compressed, cascade, compress, quality, update};
use widemargin_models::train::{Context, Data};

use crate::Pipeline;

impl Pipeline {
    /// As [`widemargin_deploy::compress`].
    pub fn compress(
        &self,
        data: Data<'_>,
        budget: Budget,
        execution: &Execution,
    ) -> Result<(Self, Compressed)> {
        let outcome = execution
            .run_threaded(|control| compress(&self.model, data, budget, Context::new(control)))?;
        Ok((self.with_model(outcome.model.clone()), outcome))
    }

    /// As [`widemargin_deploy::cascade`].
    pub fn cascade(
        &self,
        rows: &Matrix<'_>,
        agreement: f64,
        execution: &Execution,
    ) -> Result<(Self, Cascaded)> {
        let outcome = execution
            .run_threaded(|control| cascade(&self.model, rows, agreement, Context::new(control)))?;
        Ok((self.with_model(outcome.model.clone()), outcome))
    }

    /// As [`widemargin_deploy::update`].
    pub fn update(
        &self,
        new: Data<'_>,
        earlier: Option<Data<'_>>,
        execution: &Execution,
    ) -> Result<Self> {
        let model = execution
            .run_threaded(|control| update(&self.model, new, earlier, Context::new(control)))?;
        Ok(self.with_model(model))
    }

    /// As [`widemargin_deploy::quality`].
    pub fn quality(&self, data: Data<'_>, execution: &Execution) -> Result<f64> {
        let cycles = self.model.prediction_cycles(data.features);
        execution.run(cycles, |control| quality(&self.model, data, control))
    }
}
