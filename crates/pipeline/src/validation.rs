//! Cross-validation and search, with the preparation fitted inside each fold.

use widemargin_core::{Control, Result, parallel};
use widemargin_data::{Folds, Split};
use widemargin_models::train::{Budget, Data};
use widemargin_prep::Scaler;
use widemargin_tune::{Grid, Metric, Outcomes, Search, Study, check_splits, splits};

use crate::{Pipeline, Recipe, Samples};

/// The share of a time limit that a search may use. The rest is for the final fit.
pub const SEARCH_SHARE: f64 = 0.75;
const DEFAULT_FOLDS: usize = 5;
/// Up to this many stored values, the folds of a cross-validation run at once, as far as the
/// memory budget allows.
const SMALL_DATA: usize = 1 << 22;
/// A solver's state for a row takes as much memory as this many values.
const ROW_VALUES: usize = 20;

/// How to validate, or search for parameters. The default needs no grid, and uses five stratified
/// folds.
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

/// What a cross-validation found.
#[derive(Clone, Debug)]
pub struct CrossValidation {
    /// The answers for each split's test rows, from a fit on its training rows alone.
    pub outcomes: Outcomes,
    /// Whether every fit converged.
    pub converged: bool,
}

impl Recipe {
    /// Predicts every row while it is held out.
    pub fn cross_validate(
        &self,
        data: Data<'_, Samples<'_>>,
        tuning: &Tuning,
    ) -> Result<CrossValidation> {
        let splits = self.splits(data, tuning)?;
        let cycles = splits.len() as f64 * self.cycles(data.features);
        self.execution.run(cycles, |control| self.cross_validate_under(data, &splits, control))
    }

    /// Fits all rows, and cross-validates in the time that is left.
    pub fn fit_and_validate(
        &self,
        data: Data<'_, Samples<'_>>,
        tuning: &Tuning,
    ) -> Result<(Pipeline, CrossValidation)> {
        let splits = self.splits(data, tuning)?;
        self.execution.run_threaded(|control| {
            let (pipeline, _) = self.fit_under(data, control)?;
            Ok((pipeline, self.cross_validate_under(data, &splits, control)?))
        })
    }

    /// Searches for parameters by cross-validation.
    pub fn search(&self, data: Data<'_, Samples<'_>>, tuning: &Tuning) -> Result<Search> {
        self.execution.run_threaded(|control| self.search_under(data, tuning, control))
    }

    /// Searches, and then fits all rows with the parameters chosen.
    pub fn tune(&self, data: Data<'_, Samples<'_>>, tuning: &Tuning) -> Result<(Pipeline, Search)> {
        self.execution.run_threaded(|control| {
            let search = self.search_under(data, tuning, &control.portion(SEARCH_SHARE))?;
            let chosen = Self { params: search.params().clone(), ..self.clone() };
            Ok((chosen.fit_under(data, control)?.0, search))
        })
    }

    fn splits(&self, data: Data<'_, Samples<'_>>, tuning: &Tuning) -> Result<Vec<Split>> {
        let outline = data.features.outline()?;
        let data = data.with_features(&outline);
        let folds =
            Folds { count: tuning.folds.unwrap_or(DEFAULT_FOLDS), seed: self.params.solver.seed };
        match &tuning.splits {
            Some(given) => check_splits(data, given).map(|()| given.clone()),
            None => splits(data, folds, tuning.groups.as_deref()),
        }
    }

    fn cross_validate_under(
        &self,
        data: Data<'_, Samples<'_>>,
        splits: &[Split],
        control: &Control,
    ) -> Result<CrossValidation> {
        let rows = data.features.rows();
        let stored = data.features.stored();
        let fits = if stored.max(ROW_VALUES * rows) <= SMALL_DATA { splits.len() } else { 1 };
        let budget = Budget::share(&self.params, fits, rows, stored);
        let recipe = Self { params: budget.apply(&self.params), ..self.clone() };
        let folds = parallel::try_map_at_most(budget.at_once, splits, |split| {
            recipe.hold_out(data, split, control)
        })?;
        let converged = folds.iter().all(|fold| fold.converged);
        let mut outcomes = Outcomes::default();
        folds.into_iter().for_each(|fold| outcomes.append(fold.outcomes));
        Ok(CrossValidation { outcomes, converged })
    }

    fn hold_out(
        &self,
        data: Data<'_, Samples<'_>>,
        split: &Split,
        control: &Control,
    ) -> Result<CrossValidation> {
        let weights = split.training_weights(data.features.rows(), data.weights);
        let (pipeline, features) =
            self.fit_under(Data { weights: Some(&weights), ..data }, control)?;
        let mut outcomes = pipeline.outcomes(&features.select(&split.test), control)?;
        let rows = split.test.iter().map(|&row| row as usize);
        (outcomes.truth, outcomes.weights) =
            rows.map(|row| (data.target.truth(row), data.weight(row))).unzip();
        // A fold may lack a class, which shifts the numbers of the others.
        if let Some((own, all)) = pipeline.model.task().classes().zip(data.target.labels())
            && *own != all.classes
        {
            outcomes.renumber(&all.classes.clone().include(&own.names()), all.classes.count());
        }
        Ok(CrossValidation { outcomes, converged: pipeline.model.report().converged() })
    }

    fn search_under(
        &self,
        data: Data<'_, Samples<'_>>,
        tuning: &Tuning,
        control: &Control,
    ) -> Result<Search> {
        let splits = self.splits(data, tuning)?;
        let outline = data.features.outline()?;
        let usual = if data.target.labels().is_some() { Metric::Accuracy } else { Metric::Rmse };
        let mut study =
            Study::new(data.with_features(&outline), &splits, tuning.metric.unwrap_or(usual))?;
        let scales = Scaler::fit(self.scaling(), &outline, data.weights)?.is_some();
        if scales || self.pca.is_some() || matches!(data.features, Samples::Table { .. }) {
            study = study.prepared_by(|weights| {
                Ok(self.prepare(data.features, data.target, Some(weights), control)?.1)
            })?;
        }
        match &tuning.grid {
            Some(grid) => study.search(&self.params, grid, control),
            None => study.search_automatically(&self.params, control),
        }
    }
}
