//! A search of a grid, and what any search returns.

use widemargin_core::{Control, Error, Result};
use widemargin_models::Params;
use widemargin_models::train::Estimator;

use crate::trial::leader;
use crate::{Grid, Metric, Study, Trial, TuneError};

/// The result of a search.
#[derive(Clone, Debug)]
pub struct Search {
    /// What was measured.
    pub metric: Metric,
    /// Every setting tried.
    pub trials: Vec<Trial>,
    /// The trial with the best mean.
    pub best: usize,
    /// The trial to use. An automatic search may prefer a sparser one to the best.
    pub chosen: usize,
    /// The best linear model, where an automatic search of a kernel model tried one.
    pub baseline: Option<Trial>,
    /// Whether the time limit cut the search short.
    pub cut_short: bool,
}

impl Search {
    pub(crate) fn new(trials: Vec<Trial>, metric: Metric, control: &Control) -> Result<Self> {
        let cut_short = control.out_of_time() && trials.iter().any(|trial| trial.skipped.is_some());
        let usable =
            leader(&trials, metric).filter(|&at| cut_short || trials[at].skipped.is_none());
        let best = usable.or(cut_short.then_some(0)).ok_or_else(|| {
            let skipped = trials.iter().find_map(|trial| trial.skipped.clone());
            Error::impossible(skipped.map_or(TuneError::Undefined, TuneError::AllSkipped))
        })?;
        Ok(Self { metric, trials, best, chosen: best, baseline: None, cut_short })
    }

    /// The parameters to fit with.
    pub fn params(&self) -> &Params {
        &self.trials[self.chosen].params
    }
}

impl Study<'_> {
    /// Measures every point of a grid on every fold, and chooses the best.
    pub fn search(
        &self,
        estimator: &dyn Estimator,
        grid: &Grid,
        control: &Control,
    ) -> Result<Search> {
        let mut trials: Vec<Trial> =
            grid.points(estimator.params())?.into_iter().map(Trial::new).collect();
        self.run(estimator, &mut trials.iter_mut().collect::<Vec<_>>(), 0..self.folds(), control)?;
        Search::new(trials, self.metric, control)
    }
}
