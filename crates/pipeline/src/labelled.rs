//! Labelled rows through a pipeline's preparation: to judge its model, or to train it further.

use widemargin_core::{Control, Execution, Result};
use widemargin_data::{Labels, Matrix};
use widemargin_models::train::{Data, Dataset, Target, Targets};
use widemargin_tune::Outcomes;

use crate::{Pipeline, ReadOptions, Reading, Supply};

impl Pipeline {
    /// Reads and prepares all rows, with their labels if `labelled`.
    pub fn read(
        &self,
        supply: Supply<'_>,
        options: &ReadOptions,
        labelled: bool,
        execution: &Execution,
    ) -> Result<(Dataset, Reading)> {
        let mut parts = Vec::new();
        let mut truth = Vec::new();
        let mut weights = Vec::new();
        let reading = self.stream(supply, options, labelled, execution, &mut |chunk| {
            let scaled = |value: f64| {
                if value.is_nan() { 0.0 } else { self.preparation.scale_target(value) }
            };
            truth.extend(chunk.truth.into_iter().map(scaled));
            weights.extend(chunk.weights);
            parts.push(chunk.features);
            Ok(())
        })?;
        let targets = match reading.classes.clone() {
            _ if !labelled => Targets::None,
            Some(classes) => {
                let codes = truth.iter().map(|&class| class as u32).collect();
                Targets::Classes(Labels { classes, codes })
            }
            None => Targets::Values(truth),
        };
        let features = match parts.len() {
            1 => parts.remove(0),
            _ => Matrix::stack(&parts.iter().collect::<Vec<_>>())?,
        };
        // An absent feature is zero, but an absent kernel value is a mistake.
        let width = if self.model.params().is_precomputed() { 0 } else { self.model.features };
        let features = features.widened(width);
        Ok((Dataset { features, targets, weights: labelled.then_some(weights) }, reading))
    }

    /// Prepares rows and targets that are in the user's own units.
    pub fn prepare(&self, data: Data<'_>) -> Result<Dataset> {
        let targets = match data.target {
            Target::Classes(labels) => Targets::Classes(labels.clone()),
            Target::Values(all) => Targets::Values(
                all.iter().map(|&value| self.preparation.scale_target(value)).collect(),
            ),
            Target::None => Targets::None,
        };
        let features = self.preparation.prepare(data.features)?.into_owned();
        Ok(Dataset { features, targets, weights: data.weights.map(<[f64]>::to_vec) })
    }

    /// The answers for prepared rows, in the user's own units. The caller adds the truth.
    pub fn outcomes(&self, features: &Matrix<'_>, control: &Control) -> Result<Outcomes> {
        let outcomes = Outcomes::predict(self.model.predictor(control), features)?;
        Ok(Outcomes { predicted: self.preparation.restore(outcomes.predicted), ..outcomes })
    }

    /// The answers for some labelled rows, beside their labels.
    pub fn evaluate(
        &self,
        supply: Supply<'_>,
        options: &ReadOptions,
        execution: &Execution,
    ) -> Result<(Outcomes, Reading)> {
        let mut all = Outcomes::default();
        let reading = self.stream(supply, options, true, execution, &mut |chunk| {
            let answers = self.outcomes(&chunk.features, chunk.predictor.control)?;
            all.append(Outcomes { truth: chunk.truth, weights: chunk.weights, ..answers });
            Ok(())
        })?;
        Ok((all, reading))
    }
}
