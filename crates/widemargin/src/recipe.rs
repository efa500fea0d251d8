//! Fitting the preparation and the model together, once, across folds, or in a search.

use widemargin_core::{Control, Error, Result, parallel};
use widemargin_data::{Folds, Matrix, Split};
use widemargin_models::train::{self, Budget, Context, Data, Plan, Target};
use widemargin_models::{Params, Predictor};
use widemargin_prep::{Affine, Encoder, Input, Pca, Preparation, Scaler, Scaling};
use widemargin_tune::{Grid, Metric, Outcomes, Prepared, Search, Study};

use crate::{Dataset, Pipeline, Samples};

/// The share of a time limit that a search may use. The rest is for the final fit.
const SEARCH_SHARE: f64 = 0.75;
/// Up to this many stored values, the folds of a cross-validation run at once, as far as the
/// memory budget allows.
const SMALL_DATA: usize = 1 << 22;

/// How to get from a [`Dataset`] to a [`Pipeline`].
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The model's parameters.
    pub params: Params,
    /// The scaling of the features. Unless it is none, a table's regression target is standardised.
    pub scaling: Scaling,
    /// The number of principal components to project onto.
    pub pca: Option<usize>,
}

/// How to search for parameters. The default needs no grid, and uses five stratified folds.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// Values to try in full. `None` lets the search choose them.
    pub grid: Option<Grid>,
    /// What to optimise. `None` is accuracy, or RMSE for a regression.
    pub metric: Option<Metric>,
    /// The number of folds. `None` is 5.
    pub folds: Option<usize>,
    /// A group for each row. A group is never split between training and testing.
    pub groups: Option<Vec<u32>>,
    /// Splits to use as they are.
    pub splits: Option<Vec<Split>>,
}

impl From<Params> for Recipe {
    fn from(params: Params) -> Self {
        Self { params, scaling: Scaling::None, pca: None }
    }
}

impl Dataset<'_> {
    /// The labels and weights beside `features`.
    fn beside<'a>(&'a self, features: &'a Matrix<'a>) -> Data<'a> {
        Data { features, target: self.target(), weights: self.weights.as_deref() }
    }

    /// The rows if they are numbers already; otherwise as many rows with no columns.
    fn outline(&self) -> Result<Matrix<'_>> {
        match &self.samples {
            Samples::Matrix(matrix, _) => Ok(matrix.view()),
            Samples::Table(frame) => Matrix::dense::<f64>(Vec::new(), frame.rows, 0),
        }
    }

    /// The values that the rows hold.
    fn stored(&self) -> usize {
        match &self.samples {
            Samples::Matrix(matrix, _) => matrix.stored(),
            Samples::Table(frame) => frame.rows * frame.features.len(),
        }
    }

    /// The splits that `tuning` calls for.
    pub fn splits(&self, tuning: &Tuning, seed: u64) -> Result<Vec<Split>> {
        Plan::check_lengths(self.rows(), self.target(), self.weights.as_deref())?;
        let folds = Folds { count: tuning.folds.unwrap_or(5), seed };
        tuning.splits.clone().map_or_else(
            || {
                widemargin_tune::splits(
                    self.beside(&self.outline()?),
                    folds,
                    tuning.groups.as_deref(),
                )
            },
            Ok,
        )
    }
}

impl Recipe {
    /// Roughly, the cycles that a fit takes at the least.
    pub fn cycles(&self, dataset: &Dataset<'_>) -> f64 {
        dataset.outline().map_or(0.0, |outline| dataset.beside(&outline).cycles(&self.params))
    }

    /// Fits the steps to the rows that have weight, and applies them to all rows.
    pub fn prepare<'a>(
        &self,
        dataset: &'a Dataset<'_>,
        weights: Option<&[f64]>,
        control: &Control,
    ) -> Result<(Preparation, Prepared<'a>)> {
        let (mut steps, mut values) = (Preparation::default(), None);
        let scaling = if self.params.is_precomputed() && self.scaling == Scaling::Auto {
            Scaling::None
        } else {
            self.scaling
        };
        if scaling != Scaling::None || self.pca.is_some() {
            Plan::check_lengths(dataset.rows(), dataset.target(), weights)?;
            if self.params.is_precomputed() {
                return Err(Error::Impossible(
                    "a precomputed kernel cannot be scaled or projected".into(),
                ));
            }
        }
        // Centring would make features negative, which the chi-squared kernel cannot take.
        let keeps_sign = scaling == Scaling::Auto
            && self.params.kernel.kind == widemargin_core::KernelKind::ChiSquared;
        let mut features = match &dataset.samples {
            Samples::Matrix(matrix, input) => {
                steps.scaler = Scaler::fit(scaling, matrix, weights)?;
                if keeps_sign && steps.scaler.is_some() {
                    steps.scaler = Scaler::fit(Scaling::MaxAbs, matrix, weights)?;
                }
                (steps.input, steps.columns) = (input.clone(), matrix.columns());
                steps.apply(matrix)?
            }
            Samples::Table(frame) => {
                let encoder = Encoder::fit(
                    frame,
                    weights,
                    if keeps_sign { Scaling::MaxAbs } else { scaling },
                )?;
                let encoded = encoder.encode(
                    &frame.features.iter().map(|feature| &feature.1).collect::<Vec<_>>(),
                    frame.rows,
                )?;
                if let Some(own) = dataset.values.as_ref().filter(|_| scaling != Scaling::None) {
                    let map =
                        *steps.target.insert(Affine::of_values(Scaling::Standard, own, weights)?);
                    values =
                        Some((own.iter().map(|&value| map.apply(value)).collect(), map.factor));
                }
                (steps.input, steps.columns) = (Input::Table(encoder), encoded.columns());
                encoded
            }
        };
        if let Some(components) = self.pca {
            features = steps
                .pca
                .insert(Pca::fit(&features, weights, components, control)?)
                .apply(&features)?;
        }
        Ok((steps, Prepared { features, values }))
    }

    /// Fits the preparation and the model.
    pub fn fit(&self, dataset: &Dataset<'_>, context: Context<'_>) -> Result<Pipeline> {
        self.fit_weighted(dataset, dataset.weights.as_deref(), context)
            .map(|(pipeline, _)| pipeline)
    }

    fn fit_weighted<'a>(
        &self,
        dataset: &'a Dataset<'_>,
        weights: Option<&[f64]>,
        context: Context<'_>,
    ) -> Result<(Pipeline, Matrix<'a>)> {
        self.params.check()?;
        let (preparation, Prepared { features, values }) =
            self.prepare(dataset, weights, context.control)?;
        let target = values.as_ref().map_or(dataset.target(), |(values, _)| Target::Values(values));
        let model =
            train::fit(Data { features: &features, target, weights }, &self.params, context)?;
        Ok((Pipeline { preparation, model }, features))
    }

    /// Predicts each split's test rows from a fit, preparation included, on its training rows alone.
    ///
    /// Also returns whether every fit converged.
    pub fn cross_validate(
        &self,
        dataset: &Dataset<'_>,
        splits: &[Split],
        context: Context<'_>,
    ) -> Result<(Outcomes, bool)> {
        let (rows, stored) = (dataset.rows(), dataset.stored());
        let fits = if stored.max(20 * rows) <= SMALL_DATA { splits.len() } else { 1 };
        let budget = Budget::share(&self.params, fits, rows, stored);
        let mut recipe = self.clone();
        recipe.params.cache_bytes = Some(budget.cache_bytes);
        let fold = |split: &Split| {
            let weights = split.training_weights(dataset.rows(), dataset.weights.as_deref());
            let (pipeline, features) = recipe.fit_weighted(dataset, Some(&weights), context)?;
            let mut outcomes = pipeline.outcomes(&features.select(&split.test), context.control)?;
            let rows = || split.test.iter().map(|&row| row as usize);
            outcomes.weights =
                rows().map(|row| dataset.weights.as_ref().map_or(1.0, |all| all[row])).collect();
            outcomes.truth = match dataset.target() {
                Target::Classes(labels) => rows().map(|row| labels.codes[row].into()).collect(),
                Target::Values(values) => rows().map(|row| values[row]).collect(),
                Target::None => vec![1.0; split.test.len()],
            };
            // A fold may lack a class, which shifts the numbers of the others.
            if let (Some(own), Some(all)) = (pipeline.model.task.classes(), &dataset.labels)
                && *own != all.classes
            {
                let numbers = all.classes.clone().include(&own.names());
                outcomes
                    .predicted
                    .iter_mut()
                    .for_each(|class| *class = numbers[*class as usize].into());
                outcomes.class_scores =
                    spread(&outcomes.class_scores, &numbers, all.classes.count(), f64::MIN);
                outcomes.probabilities =
                    spread(&outcomes.probabilities, &numbers, all.classes.count(), 0.0);
            }
            Ok((outcomes, pipeline.model.report().converged()))
        };
        let folds = parallel::try_map_at_most(budget.at_once, splits, fold)?;
        let (mut all, converged) = (Outcomes::default(), folds.iter().all(|fold| fold.1));
        folds.into_iter().for_each(|(outcomes, _)| all.append(outcomes));
        Ok((all, converged))
    }

    /// Searches for parameters by cross-validation, with the preparation fitted inside each fold.
    pub fn search(
        &self,
        dataset: &Dataset<'_>,
        tuning: &Tuning,
        context: Context<'_>,
    ) -> Result<Search> {
        let (splits, outline, control) =
            (dataset.splits(tuning, self.params.seed)?, dataset.outline()?, context.control);
        let metric = tuning.metric.unwrap_or(if dataset.labels.is_some() {
            Metric::Accuracy
        } else {
            Metric::Rmse
        });
        let mut study = Study::new(dataset.beside(&outline), &splits, metric)?;
        let scales = !self.params.is_precomputed()
            && Scaler::fit(self.scaling, &outline, dataset.weights.as_deref())?.is_some();
        if scales || self.pca.is_some() || matches!(dataset.samples, Samples::Table(_)) {
            study = study
                .prepared_by(|weights| Ok(self.prepare(dataset, Some(weights), control)?.1))?;
        }
        match &tuning.grid {
            Some(grid) => study.search(&self.params, grid, control),
            None => study.search_automatically(&self.params, control),
        }
    }

    /// Searches, and then fits all rows with the parameters chosen.
    pub fn tune(
        &self,
        dataset: &Dataset<'_>,
        tuning: &Tuning,
        context: Context<'_>,
    ) -> Result<(Pipeline, Search)> {
        let search = self.search(
            dataset,
            tuning,
            Context { control: &context.control.portion(SEARCH_SHARE), ..context },
        )?;
        Ok((
            Self { params: search.params().clone(), ..self.clone() }.fit(dataset, context)?,
            search,
        ))
    }
}

/// Rows of values for some classes, widened to `classes` with `absent` for the others.
fn spread(values: &[f64], numbers: &[u32], classes: usize, absent: f64) -> Vec<f64> {
    let mut wide = vec![absent; values.len() / numbers.len() * classes];
    for (wide, own) in wide.chunks_mut(classes).zip(values.chunks(numbers.len())) {
        numbers.iter().zip(own).for_each(|(&class, &value)| wide[class as usize] = value);
    }
    wide
}

impl Pipeline {
    /// The predictions, class scores and probabilities of prepared rows. The caller adds the truth.
    pub fn outcomes(&self, features: &Matrix<'_>, control: &Control) -> Result<Outcomes> {
        let (model, predictor): (_, Predictor<'_>) = (&self.model, self.predictor(control));
        let classes = model.task.classes().map_or(0, |classes| classes.count());
        let probabilities = model.probability_columns().filter(|_| classes > 0).unwrap_or(0);
        let rows = predictor.map_scores(features, |scores, tally, out| {
            if classes > 0 {
                model.task.class_scores(scores, tally);
                out.extend_from_slice(tally);
            }
            if probabilities > 0 {
                model.probabilities_of(&mut scores.to_vec(), tally);
                out.extend_from_slice(tally);
            }
            out.push(model.answer(scores, tally));
        })?;
        let part = |first: usize, count: usize| {
            rows.chunks(classes + probabilities + 1)
                .flat_map(|row| &row[first..first + count])
                .copied()
                .collect()
        };
        let predicted = if model.gate.is_some() {
            predictor.predict(features)?
        } else {
            self.restore(part(classes + probabilities, 1))
        };
        Ok(Outcomes {
            predicted,
            class_scores: part(0, classes),
            probabilities: part(classes, probabilities),
            ..Outcomes::default()
        })
    }
}
