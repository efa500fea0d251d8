//! The five kernel formulations, each as the one dual problem of `widemargin_smo`.

use widemargin_core::{Control, Error, KernelOperator, Report, Result, Stall, Status};
use widemargin_smo::{
    Constraint, PROVED_TOLERANCES, Problem, Selection, Settings, Solution, WarmStart,
};

use super::{Fitted, Part, Term, Warm, start};
use crate::{Algorithm, Params, Rules};

/// The tolerance is tightened for small-scale scores by this factor at most.
const TIGHTEST: f64 = 1e-4;
/// That may take this many steps for each variable. Where the optimum is a constant, scores shrink
/// as fast as the tolerance does, and it would never end.
const TIGHTENING_STEPS: u64 = 100;
/// A margin this close to rounding is zero.
const ZERO_MARGIN: f64 = 1e3;
const NO_MARGIN: Status = Status::Stalled(Stall::NoMargin);
/// A one-class boundary lies this share of the tolerance outside the rows that are on it, so that
/// most can be told to be inside in f32.
const BOUNDARY_SHARE: f64 = 0.25;
/// The bound that stands for an infinite C in a regression, relative to the targets' spread.
const UNREACHED_COST: f64 = 1e8;

/// One part with the means to solve it.
pub(super) struct Reduction<'a> {
    pub kernel: &'a dyn KernelOperator,
    pub part: &'a Part,
    pub warm: Option<&'a Warm>,
    pub params: &'a Params,
    pub control: &'a Control,
}

impl Reduction<'_> {
    pub fn fit(&self) -> Result<Fitted> {
        match self.params.algorithm {
            Algorithm::Svc if self.params.c.is_finite() => self.c_svc(),
            Algorithm::Svc => self.hard_margin(),
            Algorithm::NuSvc => self.nu_svc(),
            Algorithm::Svr | Algorithm::NuSvr => self.regression(),
            _ => self.one_class(),
        }
    }

    /// Variables between zero and `cap` times their row's weight, on the side of its `sign`.
    fn problem(
        &self,
        linear: Vec<f64>,
        sign: fn(f64) -> f64,
        cap: f64,
        constraint: Constraint,
    ) -> Problem {
        let rows = || self.part.targets.iter().zip(&*self.part.weights);
        let reaches = || rows().map(|(&target, weight)| sign(target) * cap * weight);
        Problem {
            rows: self.part.rows.to_vec(),
            linear,
            lower: reaches().map(|reach| reach.min(0.0)).collect(),
            upper: reaches().map(|reach| reach.max(0.0)).collect(),
            constraint,
            ..Problem::default()
        }
    }

    /// Variables on the side of their row's class, whose sums on each side stay fixed.
    fn hulls(&self) -> Problem {
        self.problem(vec![0.0; self.part.rows.len()], f64::signum, 1.0, Constraint::PerSign)
    }

    fn settings(&self, scale: f64) -> Settings {
        Settings {
            tolerance: (self.params.tolerance() * scale).max(f64::MIN_POSITIVE),
            max_iterations: self.params.max_iterations,
            selection: if self.params.platt_pairs {
                Selection::Platt
            } else {
                Selection::SecondOrder
            },
            ..Settings::default()
        }
    }

    /// Solves to the tolerance times `scale`, and goes on if the scores turn out smaller than that.
    /// Returns the tolerance that it used.
    fn solve(&self, mut problem: Problem, sums: [f64; 2], scale: f64) -> Result<(Solution, f64)> {
        let known = start::place(&mut problem, sums, self.warm, self.control)?;
        let mut settings = self.settings(scale);
        let mut solution =
            widemargin_smo::solve(self.kernel, &problem, known.as_ref(), &settings, self.control)?;
        drop(known);
        let least = TIGHTEST * settings.tolerance;
        while solution.report.converged() {
            let wanted = (self.params.tolerance() * self.spread(&solution))
                .max(least)
                .max(100.0 * solution.rounding);
            if wanted > settings.tolerance / 2.0 || solution.report.violation <= wanted {
                return Ok((solution, settings.tolerance.min(wanted)));
            }
            let allowance = TIGHTENING_STEPS * (problem.variables() as u64 + 1000);
            let tighter = Settings { tolerance: wanted, ..settings };
            solution = self.resume(&mut problem, solution, tighter, allowance)?;
            if !solution.report.converged() {
                // The tolerance that was met before is still all that the caller asked for.
                solution = self.resume(&mut problem, solution, settings, u64::MAX)?;
                break;
            }
            settings = tighter;
        }
        self.accept_rounding(&mut solution, 1.0);
        Ok((solution, settings.tolerance))
    }

    /// Goes on from `earlier` for at most `steps`, within what is left of the caller's limit.
    fn resume(
        &self,
        problem: &mut Problem,
        earlier: Solution,
        settings: Settings,
        steps: u64,
    ) -> Result<Solution> {
        let taken = earlier.report.iterations;
        let left =
            settings.max_iterations.map_or(steps, |most| steps.min(most.saturating_sub(taken)));
        let settings = Settings { max_iterations: (left < u64::MAX).then_some(left), ..settings };
        problem.start = earlier.values;
        let mut solution = widemargin_smo::solve(
            self.kernel,
            problem,
            Some(&earlier.warm_start),
            &settings,
            self.control,
        )?;
        solution.report.iterations += taken;
        Ok(solution)
    }

    /// The range of the scores of the rows that have weight.
    fn spread(&self, solution: &Solution) -> f64 {
        let rows = solution.warm_start.products.iter().zip(&*self.part.weights);
        let products = rows.filter(|(_, weight)| **weight > 0.0).map(|(&product, _)| product);
        products.clone().fold(f64::MIN, f64::max) - products.fold(f64::MAX, f64::min)
    }

    /// The solver aims below the caller's tolerance where scores are small, or a margin is wide. If
    /// only rounding kept it from that, a bound within the tolerance in units of `unit` is enough.
    fn accept_rounding(&self, solution: &mut Solution, unit: f64) {
        let proved = solution.violation_bound <= PROVED_TOLERANCES * self.params.tolerance() * unit;
        if solution.report.status == Status::Stalled(Stall::Rounding) && proved && unit > 0.0 {
            solution.report.status = Status::Converged;
        }
    }

    fn fitted(
        &self,
        solution: Solution,
        scale: f64,
        cap: f64,
        intercept: f64,
        resolution: f64,
    ) -> Fitted {
        let WarmStart { coefficients: multipliers, products, errors } = solution.warm_start;
        let terms = self.part.rows.iter().zip(&multipliers).filter(|(_, value)| **value != 0.0);
        Fitted {
            terms: terms.map(|(&row, value)| Term { row, coefficient: scale * value }).collect(),
            cap: scale * cap,
            weights: Vec::new(),
            intercept,
            resolution,
            report: solution.report,
            warm: Warm { multipliers, products, errors, scale },
        }
    }

    /// Cortes and Vapnik, 1995.
    fn c_svc(&self) -> Result<Fitted> {
        let c = self.params.c;
        let problem = self.problem(self.part.targets.to_vec(), f64::signum, c, Constraint::Total);
        let (solution, tolerance) = self.solve(problem, [0.0; 2], 1.0)?;
        let intercept = solution.thresholds[0];
        Ok(self.fitted(solution, 1.0, c, intercept, tolerance))
    }

    /// Schoelkopf, Smola, Williamson and Bartlett, 2000.
    fn nu_svc(&self) -> Result<Fitted> {
        let (nu, sides) = (self.params.nu, self.part.side_weights());
        let (total, smaller) = (sides[0] + sides[1], usize::from(sides[1] < sides[0]));
        let most = 2.0 * sides[smaller] / total;
        if nu > most * (1.0 + 1e-12) {
            let digits = 10f64.powi(3 - most.log10().floor() as i32);
            let (side, own, most) = (
                &self.part.sides[smaller],
                sides[smaller],
                (most * digits * (1.0 + 1e-14)).floor() / digits,
            );
            let problem = format!(
                "is infeasible: {side} has {own} of {total} rows, so nu can be at most {most}"
            );
            return Err(Error::parameter("nu", nu, problem));
        }
        let mut fitted =
            self.separate(self.hulls(), (nu * total / 2.0).min(sides[smaller]), 1.0)?;
        if fitted.report.status == NO_MARGIN {
            // The constant leans to the heavier side.
            fitted.intercept = (sides[0] - sides[1]) / total;
        }
        Ok(fitted)
    }

    /// The nearest points of the classes' convex hulls (Bennett and Bredensteiner, 2000).
    fn hard_margin(&self) -> Result<Fitted> {
        let mut problem = self.hulls();
        // Each side sums to 1, so a bound of 2 never binds.
        for bound in
            problem.lower.iter_mut().chain(&mut problem.upper).filter(|bound| **bound != 0.0)
        {
            *bound = 2.0 * bound.signum();
        }
        let mut fitted = self.separate(problem, 1.0, f64::INFINITY)?;
        if fitted.report.status == NO_MARGIN {
            let [first, second] = &self.part.sides;
            return Err(Error::Impossible(format!(
                "{first} and {second} are not separable with this kernel, so a hard margin does not exist; use a finite C"
            )));
        }
        fitted.report.objective = -fitted.report.objective;
        Ok(fitted)
    }

    /// Solves with each side summing to `sum`, and rescales so that the margin is 1. Where
    /// there is no margin, it gives a constant fit.
    fn separate(&self, mut problem: Problem, sum: f64, cap: f64) -> Result<Fitted> {
        let known = start::place(&mut problem, [sum, -sum], self.warm, self.control)?;
        let settings = Settings { relative_to_margin: true, ..self.settings(1.0) };
        let mut solution =
            widemargin_smo::solve(self.kernel, &problem, known.as_ref(), &settings, self.control)?;
        let [positive, negative] = solution.thresholds;
        let mut margin = (negative - positive) / 2.0;
        self.accept_rounding(&mut solution, margin);
        let report = solution.report;
        let unresolved = (ZERO_MARGIN * solution.rounding).max(report.violation);
        if report.status == NO_MARGIN || !report.converged() && margin <= unresolved {
            if matches!(report.status, Status::Stalled(_)) {
                let (violation, iterations) = (f64::INFINITY, report.iterations);
                let report =
                    Report { status: NO_MARGIN, violation, iterations, ..Report::default() };
                return Ok(Fitted { report, ..Fitted::default() });
            }
            // Cut short, the fit has no margin yet. Any positive scale gives the same labels.
            margin = report.violation.max(f64::MIN_POSITIVE);
        }
        solution.report = Report {
            objective: report.objective / (margin * margin),
            violation: report.violation / margin,
            ..report
        };
        let intercept = positive.midpoint(negative) / margin;
        Ok(self.fitted(solution, 1.0 / margin, cap, intercept, self.params.tolerance()))
    }

    /// Epsilon-SVR (Vapnik, 1995) and nu-SVR: each row has a variable for either side of the tube.
    fn regression(&self) -> Result<Fitted> {
        let (Part { targets, weights, .. }, Params { c: asked, nu, algorithm, .. }) =
            (self.part, self.params);
        let total: f64 = weights.iter().sum();
        let average = |term: &dyn Fn(f64) -> f64| {
            targets.iter().zip(&**weights).map(|(&t, w)| term(t) * w).sum::<f64>() / total
        };
        let mean = average(&|target| target);
        let spread = average(&|target| (target - mean).powi(2)).sqrt();
        // A bound that no multiplier reaches is as good as none.
        let c = if asked.is_finite() {
            *asked
        } else {
            UNREACHED_COST * spread.max(1e-100) / self.kernel.profile().magnitude.max(1e-100)
        };
        let (tube, constraint, sum) = match algorithm {
            Algorithm::Svr => (self.params.epsilon, Constraint::Total, 0.0),
            _ => (0.0, Constraint::PerSign, c * nu * total / 2.0),
        };
        let linear = targets.iter().map(|target| target - mean).collect();
        let mut problem = self.problem(linear, |_| 1.0, c, constraint);
        problem.lower = problem.upper.iter().map(|upper| -upper).collect();
        problem.tube = Some(tube);
        let scale = if spread > 1e-14 * mean.abs() { spread.min(1.0) } else { 1.0 };
        let (solution, tolerance) = self.solve(problem, [sum, -sum], scale)?;
        if asked.is_infinite() && solution.report.bound > 0 {
            return Err(Error::Impossible(
                "no function of this kernel keeps every row within epsilon; use a finite C".into(),
            ));
        }
        let [above, below] = solution.thresholds;
        let intercept = mean + if sum > 0.0 { above.midpoint(below) } else { above };
        Ok(self.fitted(solution, 1.0, c, intercept, tolerance))
    }

    /// Schoelkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001.
    fn one_class(&self) -> Result<Fitted> {
        let (count, sum) =
            (self.part.rows.len(), self.params.nu * self.part.weights.iter().sum::<f64>());
        let problem = self.problem(vec![0.0; count], |_| 1.0, 1.0, Constraint::Total);
        let scale = (sum * self.kernel.profile().magnitude).clamp(1e-200, 1.0);
        let (solution, tolerance) = self.solve(problem, [sum, 0.0], scale)?;
        let mut intercept = solution.thresholds[0];
        // The rows whose multiplier is below its bound lie on or inside the boundary. Neither the
        // tolerance nor rounding may push them out.
        if self.params.rules == Rules::Own {
            let WarmStart { products, errors, .. } = &solution.warm_start;
            let inside = (0..count).filter(|&at| solution.values[at] < self.part.weights[at]);
            // A fit that was cut short may have errors that no recomputing has removed.
            let lowest = inside.map(|at| products[at] - errors[at].min(2.0 * tolerance));
            intercept =
                BOUNDARY_SHARE * tolerance + solution.rounding - lowest.fold(-intercept, f64::min);
        }
        Ok(self.fitted(solution, 1.0, 1.0, intercept, tolerance))
    }
}
