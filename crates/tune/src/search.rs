//! Grids of settings, and what came of each.

use widemargin_core::{Control, Error, Result, Status};
use widemargin_models::Params;

use crate::{Metric, Study};

/// Sets one parameter.
type Setter = fn(&mut Params, f64);

/// The most points in a grid.
const MOST_POINTS: usize = 100_000;

/// Values to try. `None` keeps the base parameters' value.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    /// Values of C.
    pub c: Option<Vec<f64>>,
    /// Values of gamma.
    pub gamma: Option<Vec<f64>>,
    /// Values of nu.
    pub nu: Option<Vec<f64>>,
    /// Values of epsilon.
    pub epsilon: Option<Vec<f64>>,
}

impl Grid {
    /// Every combination, with C changing slowest.
    pub fn points(&self, base: &Params) -> Result<Vec<Params>> {
        let algorithm = base.algorithm;
        let axes: [(_, _, _, Setter); 4] = [
            ("C", &self.c, algorithm.has_c(), |params, value| params.c = value),
            ("epsilon", &self.epsilon, algorithm.has_epsilon(), |params, value| {
                params.epsilon = value
            }),
            ("gamma", &self.gamma, has_gamma(base), |params, value| {
                params.kernel.gamma = value.into()
            }),
            ("nu", &self.nu, algorithm.has_nu(), |params, value| params.nu = value),
        ];
        let mut points = vec![base.clone()];
        for (name, values, applies, set) in axes {
            let Some(values) = values else { continue };
            let refuse = |problem: &str| {
                Err(Error::parameter(
                    name,
                    format!("{:?}", &values[..values.len().min(9)]),
                    problem,
                ))
            };
            match values.len() {
                0 => return refuse("is an empty grid; give one or more values, or leave it out"),
                _ if !applies => {
                    return refuse("is not a parameter of this model; leave it out of the grid");
                }
                count if count * points.len() > MOST_POINTS => {
                    return refuse("takes the grid past the limit of 100000 points");
                }
                _ => {}
            }
            let with = |point: &Params, value| {
                let mut point = point.clone();
                set(&mut point, value);
                point
            };
            points = points
                .iter()
                .flat_map(|point| values.iter().map(move |&value| with(point, value)))
                .collect();
        }
        points.iter().try_for_each(Params::check)?;
        Ok(points)
    }
}

pub(crate) fn has_gamma(params: &Params) -> bool {
    !params.algorithm.is_linear() && params.kernel.kind.has_gamma()
}

/// One setting and how it did.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The setting.
    pub params: Params,
    /// Its score on each fold that it ran on.
    pub scores: Vec<f64>,
    /// Its distinct support vectors on each of those.
    pub support: Vec<usize>,
    /// Whether every fit converged.
    pub converged: bool,
    /// Why it has no full result, if it has none: infeasible, dropped early, or out of time.
    pub skipped: Option<String>,
}

impl Trial {
    pub(crate) fn new(params: Params) -> Self {
        Self { params, scores: Vec::new(), support: Vec::new(), converged: true, skipped: None }
    }

    pub(crate) fn record(&mut self, cell: &Result<(f64, usize, Status), String>) {
        match cell {
            Ok((score, support, status)) if self.skipped.is_none() => {
                self.scores.push(*score);
                self.support.push(*support);
                self.converged &= *status == Status::Converged;
            }
            Ok(_) => {}
            Err(cause) => _ = self.skipped.get_or_insert_with(|| cause.clone()),
        }
    }

    /// The scores of the folds on which the metric is defined.
    fn defined(&self) -> Vec<f64> {
        self.scores.iter().copied().filter(|score| !score.is_nan()).collect()
    }

    /// The mean score over its folds; NaN if there are none.
    pub fn score(&self) -> f64 {
        self.defined().iter().sum::<f64>() / self.defined().len() as f64
    }

    /// The standard error of that mean.
    pub fn standard_error(&self) -> f64 {
        let (scores, mean) = (self.defined(), self.score());
        let count = scores.len() as f64;
        (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>()
            / (count * (count - 1.0)).max(1.0))
        .sqrt()
    }

    /// The mean number of support vectors.
    pub fn support_vectors(&self) -> f64 {
        self.support.iter().sum::<usize>() as f64 / self.support.len() as f64
    }
}

/// The result of a search.
#[derive(Clone, Debug)]
pub struct Search {
    /// What was measured.
    pub metric: Metric,
    /// Every setting tried.
    pub trials: Vec<Trial>,
    /// The trial with the best mean score.
    pub best: usize,
    /// The trial to use. An automatic search may prefer a sparser one to the best.
    pub chosen: usize,
    /// The best linear model, where an automatic search of a kernel model tried one.
    pub baseline: Option<Trial>,
    /// Whether the time limit cut the search short.
    pub cut_short: bool,
}

/// The first trial with the best score among those that ran in full, or failing those, on the
/// most folds.
pub(crate) fn leader(trials: &[Trial], metric: Metric) -> Option<usize> {
    let rank = |at: &usize| {
        (trials[*at].skipped.is_none(), trials[*at].scores.len(), metric.merit(trials[*at].score()))
    };
    let scored = (0..trials.len()).rev().filter(|&at| !trials[at].score().is_nan());
    scored.max_by(|left, right| {
        rank(left).partial_cmp(&rank(right)).unwrap_or(std::cmp::Ordering::Equal)
    })
}

impl Search {
    pub(crate) fn new(trials: Vec<Trial>, metric: Metric, control: &Control) -> Result<Self> {
        let cut_short = control.out_of_time() && trials.iter().any(|trial| trial.skipped.is_some());
        let usable =
            leader(&trials, metric).filter(|&at| cut_short || trials[at].skipped.is_none());
        let best = usable.or(cut_short.then_some(0)).ok_or_else(|| {
            let cause = trials
                .iter()
                .find_map(|trial| trial.skipped.as_deref())
                .unwrap_or("the metric is undefined on every fold");
            Error::Impossible(format!("no point of the grid could be scored: {cause}"))
        })?;
        Ok(Self { metric, trials, best, chosen: best, baseline: None, cut_short })
    }

    /// The parameters to fit with.
    pub fn params(&self) -> &Params {
        &self.trials[self.chosen].params
    }
}

impl Study<'_> {
    /// Scores every point of a grid on every fold, and chooses the best.
    pub fn search(&self, base: &Params, grid: &Grid, control: &Control) -> Result<Search> {
        let mut trials: Vec<Trial> = grid.points(base)?.into_iter().map(Trial::new).collect();
        self.run(&mut trials.iter_mut().collect::<Vec<_>>(), 0..self.folds(), control)?;
        Search::new(trials, self.metric, control)
    }
}
