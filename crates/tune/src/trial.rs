//! What came of one setting, and which of several leads.

use widemargin_core::Result;
use widemargin_models::Params;

use crate::metrics::mean_defined;
use crate::{Metric, Skip};

/// One setting and how it did.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The setting.
    pub params: Params,
    /// The metric on each fold that it ran on.
    pub by_fold: Vec<f64>,
    /// Its distinct support vectors on each of those.
    pub support: Vec<usize>,
    /// Whether every fit converged.
    pub converged: bool,
    /// Why it has no full result, if it has none.
    pub skipped: Option<Skip>,
}

/// One setting on one fold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FoldResult {
    pub measure: f64,
    pub support: usize,
    pub converged: bool,
}

impl Trial {
    pub(crate) fn new(params: Params) -> Self {
        Self { params, by_fold: Vec::new(), support: Vec::new(), converged: true, skipped: None }
    }

    pub(crate) fn record(&mut self, result: Result<FoldResult, Skip>) {
        match result {
            _ if self.skipped.is_some() => {}
            Ok(FoldResult { measure, support, converged }) => {
                self.by_fold.push(measure);
                self.support.push(support);
                self.converged &= converged;
            }
            Err(cause) => self.skipped = Some(cause),
        }
    }

    /// The metric's mean over its folds; NaN if there are none.
    pub fn score(&self) -> f64 {
        mean_defined(self.by_fold.iter().copied())
    }

    /// The mean of its square, which for RMSE is the mean squared error.
    pub fn mean_square(&self) -> f64 {
        mean_defined(self.by_fold.iter().map(|value| value * value))
    }

    /// The standard error of the [`score`](Self::score).
    pub fn standard_error(&self) -> f64 {
        let mean = self.score();
        let defined = self.by_fold.iter().filter(|value| !value.is_nan());
        let count = defined.clone().count() as f64;
        let squares: f64 = defined.map(|value| (value - mean).powi(2)).sum();
        (squares / (count * (count - 1.0)).max(1.0)).sqrt()
    }

    /// The mean number of support vectors.
    pub fn support_vectors(&self) -> f64 {
        self.support.iter().sum::<usize>() as f64 / self.support.len() as f64
    }

    /// Each fold's [`Metric::merit`].
    pub fn merits(&self, metric: Metric) -> Vec<f64> {
        self.by_fold.iter().map(|&value| metric.merit(value)).collect()
    }
}

/// What ranks a trial: whether it ran in full, then on how many folds, then its merit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Standing {
    complete: bool,
    folds: usize,
    merit: f64,
}

impl Standing {
    /// That of a trial with these [`merits`](Trial::merits).
    pub fn new(merits: &[f64], complete: bool) -> Self {
        Self { complete, folds: merits.len(), merit: mean_defined(merits.iter().copied()) }
    }

    /// The place of the first of the best, unless none has a merit.
    pub fn leader(all: impl IntoIterator<Item = Self>) -> Option<usize> {
        let ranked = all.into_iter().enumerate().filter(|(_, own)| !own.merit.is_nan());
        let best = ranked.reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.map(|(place, _)| place)
    }
}

pub(crate) fn leader(trials: &[Trial], metric: Metric) -> Option<usize> {
    let standing = |trial: &Trial| Standing::new(&trial.merits(metric), trial.skipped.is_none());
    Standing::leader(trials.iter().map(standing))
}
