//! Measuring many settings on the same folds, with as much shared between the fits as is sound.
//!
//! A fold is the whole problem with zero weight on its held-out rows. So all folds use one kernel
//! operator and its cache, and the solver scores the held-out rows as it goes.

use std::cmp::Ordering;
use std::ops::Range;

use widemargin_core::{Control, Error, Gamma, Result, parallel};
use widemargin_data::{Folds, Matrix, Split};
use widemargin_models::train::{Budget, Data, Estimator, Plan, Target};
use widemargin_models::{Method, Params};

use crate::path::{Fold, Path, PlannedFolds};
use crate::{Metric, Trial, TuneError};

/// Up to this many rows, several gammas run at once, as far as the memory budget allows.
const SMALL_DATA: usize = 10_000;
/// The folds' prepared features are all kept if they have at most this many values, and are
/// otherwise made again when they are needed.
const KEPT_VALUES: usize = 2 << 20;

/// Stratified folds for a classifier, plain ones otherwise, or folds that keep `groups` together.
pub fn splits(data: Data<'_>, folds: Folds, groups: Option<&[u32]>) -> Result<Vec<Split>> {
    let count = data.features.rows();
    data.check(count)?;
    let rows: Vec<u32> = (0..count as u32).filter(|&row| data.weight(row as usize) > 0.0).collect();
    let pick = |values: &[u32]| rows.iter().map(|&row| values[row as usize]).collect::<Vec<u32>>();
    let mut splits = match (groups, data.target.labels()) {
        (Some(groups), _) if groups.len() != count => {
            Err(Error::data(TuneError::GroupCount { rows: count, groups: groups.len() }))
        }
        (Some(groups), _) => folds.grouped(&pick(groups)),
        (None, Some(labels)) => {
            let strata = pick(&labels.codes);
            folds.check_classes(&labels.classes, &strata)?;
            folds.stratified(&strata)
        }
        (None, None) => folds.stratified(&vec![0; rows.len()]),
    }?;
    for place in splits.iter_mut().flat_map(|split| split.train.iter_mut().chain(&mut split.test)) {
        *place = rows[*place as usize];
    }
    Ok(splits)
}

/// Like [`splits`] with no groups, but over every row, and a class may have fewer rows than folds.
pub fn lenient_splits(data: Data<'_>, folds: Folds) -> Result<Vec<Split>> {
    let one_stratum = vec![0; data.features.rows()];
    folds.stratified(data.target.labels().map_or(&one_stratum, |labels| &labels.codes))
}

/// Checks the data, and that there are splits, each with rows of it on both sides.
pub fn check_splits(data: Data<'_>, splits: &[Split]) -> Result<()> {
    let rows = data.features.rows();
    data.check(rows)?;
    let usable = |part: &[u32]| !part.is_empty() && part.iter().all(|&row| (row as usize) < rows);
    let two_sided = |split: &Split| usable(&split.train) && usable(&split.test);
    if splits.is_empty() || !splits.iter().all(two_sided) {
        return Err(Error::data(TuneError::Splits));
    }
    Ok(())
}

/// All rows, after steps that were fitted to some of them.
#[derive(Debug)]
pub struct Prepared<'a> {
    /// The features.
    pub features: Matrix<'a>,
    /// A regression's scaled targets, with the factor that they were scaled by.
    pub values: Option<(Vec<f64>, f64)>,
}

/// Prepares all rows, given weights that are zero on the held-out ones.
type Prepare<'a> = dyn Fn(&[f64]) -> Result<Prepared<'a>> + Sync + 'a;

/// Data and folds on which settings are compared.
pub struct Study<'a> {
    data: Data<'a>,
    splits: &'a [Split],
    /// `None` if every fold takes the features as they are.
    prepare: Option<Box<Prepare<'a>>>,
    /// What that gave for each fold, if it is small enough to keep.
    kept: Vec<Prepared<'a>>,
    /// What is measured.
    pub metric: Metric,
}

impl<'a> Study<'a> {
    /// A study of features that need no fitted preparation.
    pub fn new(data: Data<'a>, splits: &'a [Split], metric: Metric) -> Result<Self> {
        check_splits(data, splits)?;
        if let Target::None = data.target {
            return Err(Error::impossible(TuneError::Unlabelled));
        }
        metric.check(data.target.labels().is_some())?;
        Ok(Self { data, splits, prepare: None, kept: Vec::new(), metric })
    }

    /// Prepares the data anew for each fold. `prepare` gets weights that are zero on held-out rows.
    pub fn prepared_by(
        mut self,
        prepare: impl Fn(&[f64]) -> Result<Prepared<'a>> + Sync + 'a,
    ) -> Result<Self> {
        self.prepare = Some(Box::new(prepare));
        let first = self.prepare_fold(0)?;
        if first.features.stored() * self.folds() <= KEPT_VALUES {
            let rest = parallel::try_map(1..self.folds(), |fold| self.prepare_fold(fold))?;
            self.kept = std::iter::once(first).chain(rest).collect();
        }
        Ok(self)
    }

    /// The number of folds.
    pub fn folds(&self) -> usize {
        self.splits.len()
    }

    /// The rows that the first fold holds out.
    pub(crate) fn test_rows(&self) -> usize {
        self.splits[0].test.len()
    }

    fn prepare_fold(&self, fold: usize) -> Result<Prepared<'a>> {
        let Data { features, weights, .. } = self.data;
        match &self.prepare {
            Some(prepare) => prepare(&self.splits[fold].training_weights(features.rows(), weights)),
            None => Ok(Prepared { features: features.view(), values: None }),
        }
    }

    /// Calls `work` with the plans of `folds`, as many at a time as are held in memory anyway.
    fn each_planned(
        &self,
        folds: Range<usize>,
        params: &Params,
        control: &Control,
        mut work: impl FnMut(&[PlannedFolds<'_>]) -> Result<()>,
    ) -> Result<()> {
        if self.prepare.is_none() {
            return work(&[self.plan(&self.prepare_fold(0)?, folds, params, control)?]);
        }
        if !self.kept.is_empty() {
            let plan = |fold: usize| self.plan(&self.kept[fold], fold..fold + 1, params, control);
            return work(&parallel::try_map(folds, plan)?);
        }
        for fold in folds {
            work(&[self.plan(&self.prepare_fold(fold)?, fold..fold + 1, params, control)?])?;
        }
        Ok(())
    }

    fn plan<'b>(
        &'b self,
        prepared: &'b Prepared<'_>,
        folds: Range<usize>,
        params: &Params,
        control: &Control,
    ) -> Result<PlannedFolds<'b>> {
        let (target, unit) = match &prepared.values {
            Some((values, factor)) => (Target::Values(values), 1.0 / factor),
            None => (self.data.target, 1.0),
        };
        let data = Data { features: &prepared.features, target, weights: self.data.weights };
        let plan = Plan::new(data, params, control)?;
        let folds =
            control.try_map(folds, |fold| Ok(Fold::new(data, &plan, &self.splits[fold])))?;
        Ok(PlannedFolds { data, unit, plan, folds })
    }

    /// The gamma that the rule "scale" gives on the first fold.
    pub(crate) fn natural_gamma(&self, params: &Params, control: &Control) -> Result<f64> {
        let mut params = params.clone();
        params.kernel.gamma = Gamma::Scale;
        let prepared = self.prepare_fold(0)?;
        let PlannedFolds { data, plan, folds, .. } =
            self.plan(&prepared, 0..1, &params, control)?;
        plan.resolve_gamma(data.features, &folds[0].weights, &params, control)?.kernel.gamma_value()
    }

    /// Adds to each trial its results on `folds`. Trials differ only in gamma, C, nu and epsilon.
    pub(crate) fn run(
        &self,
        estimator: &dyn Estimator,
        trials: &mut [&mut Trial],
        folds: Range<usize>,
        control: &Control,
    ) -> Result<()> {
        if trials.is_empty() || folds.is_empty() {
            return Ok(());
        }
        let base = trials[0].params.clone();
        control.expect(trials.len() * folds.len());
        let metric = self.metric;
        let by_gamma = sort_into_paths(trials);
        self.each_planned(folds, &base, control, |all| {
            let mut paths = Vec::new();
            let mut first_trial = 0;
            for points in &by_gamma {
                // Where gamma or the landmarks come from the training rows, no two folds share a
                // kernel.
                let shared = !matches!(base.method, Method::Landmarks(..))
                    && points[0].kernel.gamma_value().is_ok();
                for planned in all {
                    let together = if shared { planned.folds.len() } else { 1 };
                    for folds in planned.folds.chunks(together) {
                        let path = Path { estimator, metric, planned, folds, points, control };
                        paths.push((first_trial, path));
                    }
                }
                first_trial += points.len();
            }
            let features = all[0].data.features;
            let fits = if features.rows() <= SMALL_DATA { paths.len() } else { 1 };
            let budget = Budget::share(&base, fits, features.rows(), features.stored());
            let results =
                parallel::try_map_at_most(budget.at_once, &paths, |(_, path)| path.run(&budget))?;
            for (&(first_trial, _), by_fold) in paths.iter().zip(results) {
                for by_point in by_fold {
                    let own = trials[first_trial..].iter_mut();
                    own.zip(by_point).for_each(|(trial, result)| trial.record(result));
                }
            }
            Ok(())
        })
    }
}

/// Sorts trials by gamma, and then from the most regularised. Returns each gamma's settings.
fn sort_into_paths(trials: &mut [&mut Trial]) -> Vec<Vec<Params>> {
    let gamma = |trial: &Trial| trial.params.kernel.gamma_value().unwrap_or(0.0);
    let key = |trial: &Trial| {
        let formulation = trial.params.formulation;
        (gamma(trial), formulation.epsilon().map(|width| -width), formulation.nu(), formulation.c())
    };
    trials.sort_by(|left, right| key(left).partial_cmp(&key(right)).unwrap_or(Ordering::Equal));
    let point = |trial: &&mut Trial| Params { probability: false, ..trial.params.clone() };
    let paths = trials.chunk_by(|left, right| gamma(left) == gamma(right));
    paths.map(|path| path.iter().map(point).collect()).collect()
}
