//! A search that needs no grid.
//!
//! Settings lie on a lattice of powers of two around C = 1 and the gamma that "scale" gives. A
//! coarse patch is tried first. Each later round tries the untried neighbours of the best point,
//! which extends the patch past an edge and then refines it.

use widemargin_core::{Control, Gamma, Result};
use widemargin_models::{Algorithm, Params};

use crate::search::{has_gamma, leader};
use crate::{Metric, Search, Study, Trial};

/// The first patch, as steps of gamma and of the cost. A step is a factor of two.
const GAMMA_STEPS: [i32; 4] = [-4, -2, 0, 2];
const COST_STEPS: [i32; 4] = [-2, 0, 2, 4];
/// How far the lattice reaches, in steps.
const REACH: i32 = 14;
const MOST_ROUNDS: usize = 8;
/// Folds after which a point is dropped if it is far behind.
const SCREENING_FOLDS: usize = 2;

/// Steps of gamma, of the cost, and of a regression's tube.
type Place = [i32; 3];

struct Lattice<'a, 'data> {
    study: &'a Study<'data>,
    base: &'a Params,
    gamma: Option<f64>,
    places: Vec<Place>,
    trials: Vec<Trial>,
}

impl Study<'_> {
    /// Searches C or nu, gamma, and a regression's tube.
    ///
    /// Of the settings within one standard error of the best, it chooses the one with the fewest
    /// support vectors. A kernel model's search also scores a linear model, if the build has them.
    pub fn search_automatically(&self, base: &Params, control: &Control) -> Result<Search> {
        let mut search = Search::new(self.climb(base, control)?, self.metric, control)?;
        let best = &search.trials[search.best];
        let floor = self.metric.merit(best.score()) - best.standard_error();
        let close = |trial: &Trial| {
            trial.skipped.is_none() && trial.converged && self.metric.merit(trial.score()) >= floor
        };
        let sparsest = (0..search.trials.len()).filter(|&at| close(&search.trials[at])).min_by(
            |&left, &right| {
                search.trials[left]
                    .support_vectors()
                    .total_cmp(&search.trials[right].support_vectors())
            },
        );
        search.chosen = sparsest.unwrap_or(search.best);
        if cfg!(feature = "linear") && !base.algorithm.is_linear() && !base.is_precomputed() {
            let algorithm = if base.algorithm.is_classifier() {
                Algorithm::LinearSvc
            } else {
                Algorithm::LinearSvr
            };
            let linear = Params {
                class_weight: base.class_weight.clone(),
                tolerance: Some(1e-3),
                cache_bytes: base.cache_bytes,
                ..Params::new(algorithm)
            };
            let mut trials =
                [0.01, 0.1, 1.0, 10.0].map(|c| Trial::new(Params { c, ..linear.clone() }));
            self.run(&mut trials.each_mut(), 0..self.folds(), control)?;
            search.baseline = leader(&trials, self.metric).map(|at| trials[at].clone());
        }
        Ok(search)
    }

    fn climb(&self, base: &Params, control: &Control) -> Result<Vec<Trial>> {
        base.check()?;
        let gamma = has_gamma(base).then(|| self.natural_gamma(base, control)).transpose()?;
        let mut lattice =
            Lattice { study: self, base, gamma, places: Vec::new(), trials: Vec::new() };
        // The centre goes first, so that even a short time limit has something to return.
        lattice.visit([[0; 3]], control)?;
        lattice.visit(
            GAMMA_STEPS.iter().flat_map(|&gamma| COST_STEPS.map(|cost| [gamma, cost, 0])),
            control,
        )?;
        for stride in [2, 1] {
            for _ in 0..if stride == 1 { 1 } else { MOST_ROUNDS } {
                let Some([gamma, cost, tube]) =
                    leader(&lattice.trials, self.metric).map(|at| lattice.places[at])
                else {
                    break;
                };
                let around = [-stride, 0, stride];
                let plane = around.iter().flat_map(|by_gamma| {
                    around.map(|by_cost| [gamma + by_gamma, cost + by_cost, tube])
                });
                if lattice.visit(
                    plane.chain(around.map(|by_tube| [gamma, cost, tube + by_tube])),
                    control,
                )? == 0
                {
                    break;
                }
            }
        }
        Ok(lattice.trials)
    }
}

impl Lattice<'_, '_> {
    fn params(&self, [gamma, cost, tube]: Place) -> Params {
        let (mut params, algorithm) = (self.base.clone(), self.base.algorithm);
        // Nu moves along its odds, so that it stays between 0 and 1.
        let shifted = |nu: f64, steps: f64| 1.0 / (1.0 + (1.0 / nu.min(0.9) - 1.0) * steps.exp2());
        if let Some(natural) = self.gamma {
            params.kernel.gamma = Gamma::Value(natural * f64::from(gamma).exp2());
        }
        match algorithm.has_c() {
            true => params.c = f64::from(cost).exp2(),
            false => params.nu = shifted(0.3, f64::from(cost) / 2.0),
        }
        match algorithm {
            Algorithm::NuSvr => params.nu = shifted(params.nu, f64::from(tube) / 2.0),
            _ => params.epsilon *= f64::from(tube).exp2(),
        }
        params
    }

    /// Tries those of `places` that are new, and returns their number.
    fn visit(
        &mut self,
        places: impl IntoIterator<Item = Place>,
        control: &Control,
    ) -> Result<usize> {
        let (first, algorithm) = (self.trials.len(), self.base.algorithm);
        let has_tube =
            algorithm == Algorithm::NuSvr || algorithm.has_epsilon() && self.base.epsilon > 0.0;
        for [gamma, cost, tube] in places {
            let place = [
                if self.gamma.is_some() { gamma } else { 0 },
                cost,
                if has_tube { tube } else { 0 },
            ];
            if place.iter().all(|step| step.abs() <= REACH) && !self.places.contains(&place) {
                self.trials.push(Trial::new(self.params(place)));
                self.places.push(place);
            }
        }
        let (folds, screening) = (self.study.folds(), SCREENING_FOLDS.min(self.study.folds()));
        self.study.run(
            &mut self.trials[first..].iter_mut().collect::<Vec<_>>(),
            0..screening,
            control,
        )?;
        if screening < folds {
            self.drop_hopeless(first);
            let mut kept: Vec<_> =
                self.trials[first..].iter_mut().filter(|trial| trial.skipped.is_none()).collect();
            self.study.run(&mut kept, screening..folds, control)?;
        }
        Ok(self.trials.len() - first)
    }

    /// Drops the trials from `first` on that trail the front-runner by more than chance explains.
    fn drop_hopeless(&mut self, first: usize) {
        let metric = self.study.metric;
        let early = |trial: &Trial| {
            Some(metric.merit(
                trial.scores.get(..SCREENING_FOLDS)?.iter().sum::<f64>() / SCREENING_FOLDS as f64,
            ))
        };
        let front = self.trials.iter().filter_map(early).fold(f64::NEG_INFINITY, f64::max);
        let rows = (SCREENING_FOLDS * self.study.test_rows()) as f64;
        let noise = match metric {
            Metric::Rmse | Metric::Mae => front.abs() / rows.sqrt(),
            Metric::R2 => 2.0 * (1.0 - front) / rows.sqrt(),
            _ => ((front * (1.0 - front)).max(1.0 / rows) / rows).sqrt(),
        };
        for trial in self.trials[first..]
            .iter_mut()
            .filter(|trial| early(trial).is_some_and(|score| score < front - 2.5 * noise))
        {
            trial.skipped = Some(format!("dropped after {SCREENING_FOLDS} folds"));
        }
    }
}
