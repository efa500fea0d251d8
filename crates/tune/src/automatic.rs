//! A search that needs no grid.
//!
//! Settings lie on a lattice of powers of two around C = 1 and the gamma that "scale" gives. A
//! coarse patch is tried first. Each later round tries the untried neighbours of the best point,
//! which extends the patch past an edge and then refines it.

use std::ops::Range;

use widemargin_core::{Control, Gamma, Result};
use widemargin_models::train::Estimator;
use widemargin_models::{Algorithm, Formulation, Params};

use crate::trial::leader;
use crate::{Metric, Search, Skip, Study, Trial};

/// The first patch, as steps of gamma and of the cost. A step is a factor of two.
const GAMMA_STEPS: [i32; 4] = [-4, -2, 0, 2];
const COST_STEPS: [i32; 4] = [-2, 0, 2, 4];
/// How far the lattice reaches, in steps.
const REACH: i32 = 14;
const MOST_ROUNDS: usize = 8;
/// Folds after which a point is dropped if it is far behind.
const SCREENING_FOLDS: usize = 2;
/// Far is this many standard errors, which chance explains for one point in 160.
const HOPELESS_ERRORS: f64 = 2.5;
/// A nu-SVC's lattice is centred here, which most classes' sizes allow.
const CENTRAL_NU: f64 = 0.3;
/// A nu of 1 has no odds to move along.
const MOST_NU: f64 = 0.9;
/// The linear baseline's values of C, and a gap that is fine enough to compare by.
const BASELINE_COSTS: [f64; 4] = [0.01, 0.1, 1.0, 10.0];
const BASELINE_TOLERANCE: f64 = 1e-3;

/// Steps of gamma, of the cost, and of a regression's tube.
type Point = [i32; 3];

struct Lattice<'a, 'data> {
    study: &'a Study<'data>,
    estimator: &'a dyn Estimator,
    control: &'a Control,
    /// The gamma at the centre, if the kernel has one.
    gamma: Option<f64>,
    points: Vec<Point>,
    trials: Vec<Trial>,
}

impl Study<'_> {
    /// Searches C or nu, gamma, and a regression's tube.
    ///
    /// Of the settings within one standard error of the best, it chooses the one with the fewest
    /// support vectors. A kernel model's search also scores a linear model, if the build has them.
    pub fn search_automatically(
        &self,
        estimator: &dyn Estimator,
        control: &Control,
    ) -> Result<Search> {
        let mut search = Search::new(self.climb(estimator, control)?, self.metric, control)?;
        let best = &search.trials[search.best];
        let floor = self.metric.merit(best.score()) - best.standard_error();
        let is_close = |trial: &Trial| {
            trial.skipped.is_none() && trial.converged && self.metric.merit(trial.score()) >= floor
        };
        let close = (0..search.trials.len()).filter(|&at| is_close(&search.trials[at]));
        let size = |at: &usize| search.trials[*at].support_vectors();
        search.chosen = close.min_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(search.best);
        let base = estimator.params();
        if cfg!(feature = "linear") && !base.is_linear() && !base.is_precomputed() {
            search.baseline = self.linear_baseline(base, control)?;
        }
        Ok(search)
    }

    fn linear_baseline(&self, base: &Params, control: &Control) -> Result<Option<Trial>> {
        let classifier = base.formulation.is_classifier();
        let mut linear =
            Params::new(if classifier { Algorithm::LinearSvc } else { Algorithm::LinearSvr });
        linear.class_weight = base.class_weight.clone();
        linear.solver.tolerance = BASELINE_TOLERANCE;
        linear.solver.cache_mb = base.solver.cache_mb;
        let mut trials = BASELINE_COSTS.map(|c| {
            Trial::new(Params { formulation: linear.formulation.with_c(c), ..linear.clone() })
        });
        self.run(&linear, &mut trials.each_mut(), 0..self.folds(), control)?;
        Ok(leader(&trials, self.metric).map(|at| trials[at].clone()))
    }

    fn climb(&self, estimator: &dyn Estimator, control: &Control) -> Result<Vec<Trial>> {
        let base = estimator.params();
        base.check()?;
        let gamma = base.has("gamma").then(|| self.natural_gamma(base, control)).transpose()?;
        let mut lattice = Lattice {
            study: self,
            estimator,
            control,
            gamma,
            points: Vec::new(),
            trials: Vec::new(),
        };
        // The centre goes first, so that even a short time limit has something to return.
        lattice.visit([[0; 3]])?;
        let patch = GAMMA_STEPS.iter().flat_map(|&gamma| COST_STEPS.map(|cost| [gamma, cost, 0]));
        lattice.visit(patch)?;
        for _ in 0..MOST_ROUNDS {
            if lattice.visit(lattice.around_leader(2))? == 0 {
                break;
            }
        }
        lattice.visit(lattice.around_leader(1))?;
        Ok(lattice.trials)
    }
}

impl Lattice<'_, '_> {
    fn params(&self, point: Point) -> Params {
        let [gamma, cost, tube] = point.map(f64::from);
        let mut params = self.estimator.params().clone();
        // Nu moves along its odds, so that it stays between 0 and 1.
        let shifted = |nu: f64, steps: f64| {
            1.0 / (1.0 + (1.0 / nu.min(MOST_NU) - 1.0) * (steps / 2.0).exp2())
        };
        if let Some(natural) = self.gamma {
            params.kernel.gamma = Gamma::Value(natural * gamma.exp2());
        }
        let c = cost.exp2();
        params.formulation = match params.formulation {
            Formulation::Svc { .. } => Formulation::Svc { c },
            Formulation::Svr { epsilon, .. } => {
                Formulation::Svr { c, epsilon: epsilon * tube.exp2() }
            }
            Formulation::NuSvr { nu, .. } => Formulation::NuSvr { c, nu: shifted(nu, tube) },
            other => other.with_nu(shifted(CENTRAL_NU, cost)),
        };
        params
    }

    /// The points that are `stride` steps from the best one.
    fn around_leader(&self, stride: i32) -> Vec<Point> {
        let Some(best) = leader(&self.trials, self.study.metric) else { return Vec::new() };
        let [gamma, cost, tube] = self.points[best];
        let around = [-stride, 0, stride];
        let line = |by_gamma: i32| around.map(|by_cost| [gamma + by_gamma, cost + by_cost, tube]);
        let plane = around.into_iter().flat_map(line);
        plane.chain(around.map(|by_tube| [gamma, cost, tube + by_tube])).collect()
    }

    /// Tries those of `points` that are new, and returns their number.
    fn visit(&mut self, points: impl IntoIterator<Item = Point>) -> Result<usize> {
        let first = self.trials.len();
        let formulation = self.estimator.params().formulation;
        let has_tube = formulation.is_regressor() && formulation.epsilon() != Some(0.0);
        for [gamma, cost, tube] in points {
            let gamma = if self.gamma.is_some() { gamma } else { 0 };
            let point = [gamma, cost, if has_tube { tube } else { 0 }];
            if point.iter().all(|step| step.abs() <= REACH) && !self.points.contains(&point) {
                self.trials.push(Trial::new(self.params(point)));
                self.points.push(point);
            }
        }
        let folds = self.study.folds();
        let screening = SCREENING_FOLDS.min(folds);
        self.run(first, 0..screening)?;
        if screening < folds {
            self.drop_hopeless(first);
            self.run(first, screening..folds)?;
        }
        Ok(self.trials.len() - first)
    }

    /// Measures on `folds` the trials from `first` on that have not been skipped.
    fn run(&mut self, first: usize, folds: Range<usize>) -> Result<()> {
        let live = self.trials[first..].iter_mut().filter(|trial| trial.skipped.is_none());
        self.study.run(self.estimator, &mut live.collect::<Vec<_>>(), folds, self.control)
    }

    /// Drops the trials from `first` on that trail the front-runner by more than chance explains.
    fn drop_hopeless(&mut self, first: usize) {
        let metric = self.study.metric;
        let early = |trial: &Trial| {
            let sum: f64 = trial.by_fold.get(..SCREENING_FOLDS)?.iter().sum();
            Some(metric.merit(sum / SCREENING_FOLDS as f64))
        };
        let front = self.trials.iter().filter_map(early).fold(f64::NEG_INFINITY, f64::max);
        let rows = (SCREENING_FOLDS * self.study.test_rows()) as f64;
        let noise = match metric {
            Metric::Rmse | Metric::Mae => front.abs() / rows.sqrt(),
            Metric::R2 => 2.0 * (1.0 - front) / rows.sqrt(),
            _ => ((front * (1.0 - front)).max(1.0 / rows) / rows).sqrt(),
        };
        for trial in &mut self.trials[first..] {
            if early(trial).is_some_and(|merit| merit < front - HOPELESS_ERRORS * noise) {
                trial.skipped = Some(Skip::Dropped(SCREENING_FOLDS));
            }
        }
    }
}
