//! Fitting the preparation and the model together.

use widemargin_core::{Control, Error, Execution, KernelKind, Result};
use widemargin_data::Matrix;
use widemargin_models::train::{self, Context, Data, Target, fit_cycles};
use widemargin_models::{Params, Svm};
use widemargin_prep::{Affine, Encoder, Input, Pca, Preparation, Scaler, Scaling};
use widemargin_tune::Prepared;

use crate::{Pipeline, PipelineError, Samples};

/// How to get from [`Samples`] to a [`Pipeline`].
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The model's parameters.
    pub params: Params,
    /// The scaling of the features. Unless it is none, a table's regression target is standardised.
    pub scaling: Scaling,
    /// The number of principal components to project onto.
    pub pca: Option<usize>,
    /// An earlier model to start from. The optimum is the same, and it may be reached sooner.
    pub start: Option<Svm>,
    /// Threads, a time limit and a monitor.
    pub execution: Execution,
}

impl From<Params> for Recipe {
    fn from(params: Params) -> Self {
        let execution = Execution::default();
        Self { params, scaling: Scaling::None, pca: None, start: None, execution }
    }
}

impl Recipe {
    /// Fits the preparation and the model.
    pub fn fit(&self, data: Data<'_, Samples<'_>>) -> Result<Pipeline> {
        self.execution
            .run(self.cycles(data.features), |control| Ok(self.fit_under(data, control)?.0))
    }

    /// Whether it changes the features before the model sees them.
    pub fn has_steps(&self) -> bool {
        self.scaling() != Scaling::None || self.pca.is_some()
    }

    pub(crate) fn scaling(&self) -> Scaling {
        let unscaled = self.scaling == Scaling::Auto && self.params.is_precomputed();
        if unscaled { Scaling::None } else { self.scaling }
    }

    pub(crate) fn cycles(&self, samples: &Samples<'_>) -> f64 {
        let rows = samples.rows();
        fit_cycles(&self.params, rows, samples.stored() as f64 / rows.max(1) as f64)
    }

    /// The pipeline, and all rows as it prepares them.
    pub(crate) fn fit_under<'a>(
        &self,
        data: Data<'a, Samples<'_>>,
        control: &Control,
    ) -> Result<(Pipeline, Matrix<'a>)> {
        self.params.check()?;
        let Data { features: samples, target, weights } = data;
        let (preparation, Prepared { features, values }) =
            self.prepare(samples, target, weights, control)?;
        let target = values.as_ref().map_or(target, |(values, _)| Target::Values(values));
        let context = Context { control, start: self.start.as_ref() };
        let prepared = Data { features: &features, target, weights };
        let model = train::fit(prepared, &self.params, context)?;
        Ok((Pipeline { preparation, model }, features))
    }

    /// Fits the steps to the rows that have weight, and applies them to all rows.
    pub(crate) fn prepare<'a>(
        &self,
        samples: &'a Samples<'_>,
        target: Target<'_>,
        weights: Option<&[f64]>,
        control: &Control,
    ) -> Result<(Preparation, Prepared<'a>)> {
        if self.has_steps() || matches!(samples, Samples::Table { .. }) {
            Data { features: samples, target, weights }.check(samples.rows())?;
        }
        if self.has_steps() && self.params.is_precomputed() {
            return Err(Error::impossible(PipelineError::PreparedKernel));
        }
        let scaling = self.scaling();
        // Centring would make features negative, which the chi-squared kernel cannot take.
        let keeps_sign =
            scaling == Scaling::Auto && self.params.kernel.kind == KernelKind::ChiSquared;
        let mut steps = Preparation::default();
        let mut values = None;
        let mut features = match samples {
            Samples::Matrix(matrix, input) => {
                steps.scaler = Scaler::fit(scaling, matrix, weights)?;
                if keeps_sign && steps.scaler.is_some() {
                    steps.scaler = Scaler::fit(Scaling::MaxAbs, matrix, weights)?;
                }
                steps.input = input.clone();
                steps.columns = matrix.columns();
                steps.apply(matrix)?
            }
            Samples::Table { frame, .. } => {
                let rule = if keeps_sign { Scaling::MaxAbs } else { scaling };
                let encoder = Encoder::fit(frame, weights, rule)?;
                let columns: Vec<_> = frame.features.iter().map(|(_, column)| column).collect();
                let encoded = encoder.encode(&columns, frame.rows)?;
                if let Target::Values(own) = target
                    && scaling != Scaling::None
                {
                    let map = Affine::of_values(Scaling::Standard, own, weights)?;
                    let scaled = own.iter().map(|&value| map.apply(value)).collect();
                    values = Some((scaled, map.factor));
                    steps.target = Some(map);
                }
                steps.input = Input::Table(encoder);
                steps.columns = encoded.columns();
                encoded
            }
        };
        if let Some(components) = self.pca {
            let pca = Pca::fit(&features, weights, components, control)?;
            features = steps.pca.insert(pca).apply(&features)?;
        }
        Ok((steps, Prepared { features, values }))
    }
}
