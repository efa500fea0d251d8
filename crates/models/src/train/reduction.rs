//! The five kernel formulations, each as the one dual problem of `widemargin_smo`.

use widemargin_core::{Control, Error, KernelOperator, Report, Result};
use widemargin_smo::{Constraint, Problem, Selection, Settings, Solution};

use super::{Fitted, Part, Warm, start};
use crate::{Algorithm, Params, Rules};

/// The tolerance is tightened for small-scale scores by this factor at most.
const TIGHTEST: f64 = 1e-4;
/// A margin this close to rounding is zero.
const ZERO_MARGIN: f64 = 1e3;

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

    /// Variables between zero and `cap` times their row's weight, on the side that `signs` gives.
    fn problem(
        &self,
        linear: Vec<f64>,
        signs: &[f64],
        cap: f64,
        constraint: Constraint,
    ) -> Problem {
        let reaches = || {
            signs
                .iter()
                .zip(self.part.weights.iter().cycle())
                .map(|(sign, weight)| sign * cap * weight)
        };
        let (lower, upper) =
            (reaches().map(|at| at.min(0.0)).collect(), reaches().map(|at| at.max(0.0)).collect());
        Problem {
            rows: self.part.rows.to_vec(),
            linear,
            lower,
            upper,
            start: Vec::new(),
            constraint,
        }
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
    fn solve(
        &self,
        mut problem: Problem,
        sums: [f64; 2],
        mut scale: f64,
    ) -> Result<(Solution, f64)> {
        let mut known = start::place(&mut problem, sums, self.warm);
        let (least, mut settings, mut steps) = (TIGHTEST * scale, self.settings(scale), 0);
        loop {
            let mut solution = widemargin_smo::solve(
                self.kernel,
                &problem,
                known.as_ref(),
                &settings,
                self.control,
            )?;
            settings.max_iterations =
                settings.max_iterations.map(|most| most.saturating_sub(solution.report.iterations));
            steps += solution.report.iterations;
            solution.report.iterations = steps;
            let products = solution
                .known
                .products
                .iter()
                .zip(&*self.part.weights)
                .filter(|(_, weight)| **weight > 0.0);
            let (low, high) = products
                .fold((f64::MAX, f64::MIN), |(low, high), (&at, _)| (low.min(at), high.max(at)));
            let found =
                (high - low).max(least).max(100.0 * solution.rounding / self.params.tolerance());
            let enough =
                found > scale / 2.0 || solution.report.violation <= self.params.tolerance() * found;
            if enough || !solution.report.converged() {
                return Ok((solution, settings.tolerance.min(self.params.tolerance() * found)));
            }
            (scale, settings.tolerance) = (found, self.params.tolerance() * found);
            (problem.start, known) = (solution.values, Some(solution.known));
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
        let widemargin_smo::Known { coefficients: multipliers, products, error } = solution.known;
        let terms = self.part.rows.iter().zip(&multipliers).filter(|(_, value)| **value != 0.0);
        Fitted {
            terms: terms.map(|(&row, value)| (row, scale * value)).collect(),
            cap: scale * cap,
            weights: Vec::new(),
            intercept,
            resolution,
            report: solution.report,
            warm: Warm { multipliers, products, error, scale },
        }
    }

    /// Cortes and Vapnik, 1995.
    fn c_svc(&self) -> Result<Fitted> {
        let (targets, c) = (&self.part.targets, self.params.c);
        let problem = self.problem(targets.clone(), targets, c, Constraint::Total);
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
        let problem = self.problem(
            vec![0.0; self.part.rows.len()],
            &self.part.targets,
            1.0,
            Constraint::PerSign,
        );
        self.separate(problem, (nu * total / 2.0).min(sides[smaller]), 1.0)?.ok_or_else(|| {
            let [first, second] = &self.part.sides;
            Error::parameter(
                "nu",
                nu,
                format!(
                    "leaves a margin of zero between {first} and {second}, which overlap; raise nu"
                ),
            )
        })
    }

    /// The nearest points of the classes' convex hulls (Bennett and Bredensteiner, 2000).
    fn hard_margin(&self) -> Result<Fitted> {
        let mut problem = self.problem(
            vec![0.0; self.part.rows.len()],
            &self.part.targets,
            1.0,
            Constraint::PerSign,
        );
        // Each side sums to 1, so a bound of 2 never binds.
        for bound in
            problem.lower.iter_mut().chain(&mut problem.upper).filter(|bound| **bound != 0.0)
        {
            *bound = 2.0 * bound.signum();
        }
        let [first, second] = &self.part.sides;
        let overlap = || {
            format!(
                "{first} and {second} are not separable with this kernel, so a hard margin does not exist; use a finite C"
            )
        };
        let mut fitted = self
            .separate(problem, 1.0, f64::INFINITY)?
            .ok_or_else(|| Error::Impossible(overlap()))?;
        fitted.report.objective = -fitted.report.objective;
        Ok(fitted)
    }

    /// Solves with each side summing to `sum`, and rescales so that the margin is 1. `None` if
    /// there is no margin.
    fn separate(&self, mut problem: Problem, sum: f64, cap: f64) -> Result<Option<Fitted>> {
        let known = start::place(&mut problem, [sum, -sum], self.warm);
        let settings = Settings { relative_to_margin: true, ..self.settings(1.0) };
        let mut solution =
            widemargin_smo::solve(self.kernel, &problem, known.as_ref(), &settings, self.control)?;
        let ([positive, negative], report) = (solution.thresholds, solution.report);
        let mut margin = (negative - positive) / 2.0;
        if margin <= (ZERO_MARGIN * solution.rounding).max(report.violation) {
            if matches!(
                report.status,
                widemargin_core::Status::Converged | widemargin_core::Status::Stalled(_)
            ) {
                return Ok(None);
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
        Ok(Some(self.fitted(solution, 1.0 / margin, cap, intercept, self.params.tolerance())))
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
        let signs = [vec![1.0; targets.len()], vec![-1.0; targets.len()]].concat();
        let linear = signs
            .iter()
            .zip(targets.iter().cycle())
            .map(|(sign, target)| target - mean - sign * tube)
            .collect();
        let problem = self.problem(linear, &signs, c, constraint);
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
        let problem = self.problem(vec![0.0; count], &vec![1.0; count], 1.0, Constraint::Total);
        let scale = (sum * self.kernel.profile().magnitude).clamp(1e-200, 1.0);
        let (solution, tolerance) = self.solve(problem, [sum, 0.0], scale)?;
        let (mut intercept, error) =
            (solution.thresholds[0], solution.known.error + solution.rounding);
        // The rows whose multiplier is below its bound lie on or inside the boundary. Neither the
        // tolerance nor rounding at prediction may push them out.
        let resolution = (tolerance / 4.0).max(error / 2.0).min(tolerance);
        if self.params.rules == Rules::Own {
            let inside = (0..count).filter(|&at| solution.values[at] < self.part.weights[at]);
            let lowest = inside.map(|at| solution.known.products[at]).fold(-intercept, f64::min);
            intercept = resolution + error - lowest;
        }
        Ok(self.fitted(solution, 1.0, 1.0, intercept, resolution))
    }
}
