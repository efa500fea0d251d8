//! The five kernel formulations, each as the one dual problem of `widemargin_smo`.

use widemargin_core::{Control, Error, KernelOperator, Report, Result, Stall, Status};
use widemargin_smo::{self as smo, Constraint, PROVED_TOLERANCES, Problem, Settings};

use super::{BinaryProblem, Function, KernelSum, Solution, Term, WarmStart, start};
use crate::{Compatibility, Formulation, ParamError, Params, TrainError};

/// The tolerance is tightened for small-scale scores by this factor at most.
const TIGHTEST: f64 = 1e-4;
/// That may take this many steps for each variable. Where the optimum is a constant, scores shrink
/// as fast as the tolerance does, and it would never end.
const TIGHTENING_STEPS: u64 = 100;
/// A small problem gets the steps of this many more variables.
const SPARE_VARIABLES: u64 = 1000;
/// It stays this many times above rounding, so that it can be proved.
const LEAST_ROUNDINGS: f64 = 100.0;
/// The relative error of a sum of weights.
const WEIGHT_ROUNDING: f64 = 1e-12;
/// A margin this close to rounding is zero.
const ZERO_MARGIN: f64 = 1e3;
const NO_MARGIN: Status = Status::Stalled(Stall::NoMargin);
/// A one-class boundary lies this share of the tolerance outside the rows that are on it, so that
/// most can be told to be inside in f32.
const BOUNDARY_SHARE: f64 = 0.25;
/// The bound that stands for an infinite C in a regression, relative to the targets' spread.
const UNREACHED_COST: f64 = 1e8;

/// One binary problem with the means to solve it.
pub(super) struct Reduction<'a> {
    pub kernel: &'a dyn KernelOperator,
    pub binary: &'a BinaryProblem,
    pub warm_start: &'a WarmStart,
    pub params: &'a Params,
    pub control: &'a Control,
}

/// What sets the width of a regression's tube.
#[derive(Clone, Copy)]
enum Tube {
    Epsilon(f64),
    Nu(f64),
}

/// SMO's solution, and the tolerance that it was solved to.
type Solved = (smo::Solution, f64);

impl Reduction<'_> {
    pub fn solve(&self) -> Result<Solution> {
        match self.params.formulation {
            Formulation::Svc { c: f64::INFINITY } => self.hard_margin(),
            Formulation::Svc { c } => self.c_svc(c),
            Formulation::NuSvc { nu } => self.nu_svc(nu),
            Formulation::Svr { c, epsilon } => self.regression(c, Tube::Epsilon(epsilon)),
            Formulation::NuSvr { c, nu } => self.regression(c, Tube::Nu(nu)),
            Formulation::OneClass { nu } => self.one_class(nu),
        }
    }

    /// Variables between zero and `cap` times their row's weight, on the side of its `sign`, with
    /// a fixed total.
    fn problem(&self, linear: Vec<f64>, cap: f64, sign: fn(f64) -> f64) -> Problem {
        let rows = || self.binary.targets.iter().zip(&*self.binary.weights);
        let reaches = || rows().map(|(&target, weight)| sign(target) * cap * weight);
        Problem {
            rows: self.binary.rows.to_vec(),
            linear,
            lower: reaches().map(|reach| reach.min(0.0)).collect(),
            upper: reaches().map(|reach| reach.max(0.0)).collect(),
            constraint: Constraint::Total,
            ..Problem::default()
        }
    }

    /// Variables on the side of their row's class, whose sums on each side stay fixed.
    fn hulls(&self) -> Problem {
        let problem = self.problem(vec![0.0; self.binary.rows.len()], 1.0, f64::signum);
        Problem { constraint: Constraint::PerSign, ..problem }
    }

    fn settings(&self, scale: f64) -> Settings {
        Settings {
            tolerance: (self.params.solver.tolerance * scale).max(f64::MIN_POSITIVE),
            max_iterations: self.params.solver.max_iterations,
            selection: self.params.solver.selection,
            ..Settings::default()
        }
    }

    /// Solves to the tolerance times `scale`, and goes on if the scores turn out smaller than that.
    fn optimise(&self, mut problem: Problem, sums: [f64; 2], scale: f64) -> Result<Solved> {
        let start = start::place(&mut problem, sums, self.warm_start, self.control)?;
        let mut settings = self.settings(scale);
        let mut solution =
            smo::solve(self.kernel, &problem, start.as_ref(), &settings, self.control)?;
        drop(start);
        let least = TIGHTEST * settings.tolerance;
        while solution.report.converged() {
            let wanted = (self.params.solver.tolerance * self.spread(&solution))
                .max(least)
                .max(LEAST_ROUNDINGS * solution.rounding);
            if wanted > settings.tolerance / 2.0 || solution.report.violation <= wanted {
                return Ok((solution, settings.tolerance.min(wanted)));
            }
            let allowance = TIGHTENING_STEPS * (problem.variables() as u64 + SPARE_VARIABLES);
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
        earlier: smo::Solution,
        settings: Settings,
        steps: u64,
    ) -> Result<smo::Solution> {
        let taken = earlier.report.iterations;
        let left =
            settings.max_iterations.map_or(steps, |most| steps.min(most.saturating_sub(taken)));
        let settings = Settings { max_iterations: (left < u64::MAX).then_some(left), ..settings };
        problem.start = earlier.values;
        let mut solution =
            smo::solve(self.kernel, problem, Some(&earlier.warm_start), &settings, self.control)?;
        solution.report.iterations += taken;
        Ok(solution)
    }

    /// The range of the scores of the rows that have weight.
    fn spread(&self, solution: &smo::Solution) -> f64 {
        let rows = solution.warm_start.products.iter().zip(&*self.binary.weights);
        let products = rows.filter(|(_, weight)| **weight > 0.0).map(|(&product, _)| product);
        products.clone().fold(f64::MIN, f64::max) - products.fold(f64::MAX, f64::min)
    }

    /// The solver aims below the caller's tolerance where scores are small, or a margin is wide. If
    /// only rounding kept it from that, a bound within the tolerance in units of `unit` is enough.
    fn accept_rounding(&self, solution: &mut smo::Solution, unit: f64) {
        let proved =
            solution.violation_bound <= PROVED_TOLERANCES * self.params.solver.tolerance * unit;
        if solution.report.status == Status::Stalled(Stall::Rounding) && proved && unit > 0.0 {
            solution.report.status = Status::Converged;
        }
    }

    /// The function whose coefficients are the multipliers, each at most `cap`, times `scale`.
    fn solution(&self, solved: Solved, scale: f64, cap: f64, intercept: f64) -> Solution {
        let (solution, resolution) = solved;
        let smo::WarmStart { coefficients: multipliers, products, errors } = solution.warm_start;
        let terms = self.binary.rows.iter().zip(&multipliers).filter(|(_, value)| **value != 0.0);
        let terms = terms.map(|(&row, value)| Term { row, coefficient: scale * value }).collect();
        Solution {
            function: Function::Kernel(KernelSum { terms, cap: scale * cap, resolution }),
            intercept,
            report: solution.report,
            warm_start: WarmStart::Products { multipliers, products, errors, scale },
        }
    }

    /// Cortes and Vapnik, 1995.
    fn c_svc(&self, c: f64) -> Result<Solution> {
        let problem = self.problem(self.binary.targets.to_vec(), c, f64::signum);
        let (solution, tolerance) = self.optimise(problem, [0.0; 2], 1.0)?;
        let intercept = solution.thresholds[0];
        Ok(self.solution((solution, tolerance), 1.0, c, intercept))
    }

    /// Schoelkopf, Smola, Williamson and Bartlett, 2000.
    fn nu_svc(&self, nu: f64) -> Result<Solution> {
        let sides = self.binary.side_weights();
        let total = sides[0] + sides[1];
        let smaller = usize::from(sides[1] < sides[0]);
        let rows = sides[smaller];
        let most = 2.0 * rows / total;
        if nu > most * (1.0 + WEIGHT_ROUNDING) {
            let side = self.binary.sides[smaller].clone();
            let cause = ParamError::InfeasibleNu { side, rows, total, most: rounded_down(most) };
            return Err(Error::parameter("nu", nu, cause));
        }
        let mut separated = self.separate(self.hulls(), (nu * total / 2.0).min(rows), 1.0)?;
        if separated.report.status == NO_MARGIN {
            // The constant leans to the heavier side.
            separated.intercept = (sides[0] - sides[1]) / total;
        }
        Ok(separated)
    }

    /// The nearest points of the classes' convex hulls (Bennett and Bredensteiner, 2000).
    fn hard_margin(&self) -> Result<Solution> {
        let mut problem = self.hulls();
        // Each side sums to 1, so a bound of 2 never binds.
        let bounds = problem.lower.iter_mut().chain(&mut problem.upper);
        bounds.filter(|bound| **bound != 0.0).for_each(|bound| *bound = 2.0 * bound.signum());
        let mut separated = self.separate(problem, 1.0, f64::INFINITY)?;
        if separated.report.status == NO_MARGIN {
            return Err(Error::impossible(TrainError::NotSeparable(self.binary.sides.clone())));
        }
        separated.report.objective = -separated.report.objective;
        Ok(separated)
    }

    /// Solves with each side summing to `sum`, and rescales so that the margin is 1. Where
    /// there is no margin, it gives a constant fit.
    fn separate(&self, mut problem: Problem, sum: f64, cap: f64) -> Result<Solution> {
        let start = start::place(&mut problem, [sum, -sum], self.warm_start, self.control)?;
        let settings = Settings { relative_to_margin: true, ..self.settings(1.0) };
        let mut solution =
            smo::solve(self.kernel, &problem, start.as_ref(), &settings, self.control)?;
        let [positive, negative] = solution.thresholds;
        let mut margin = (negative - positive) / 2.0;
        self.accept_rounding(&mut solution, margin);
        let report = solution.report;
        let unresolved = (ZERO_MARGIN * solution.rounding).max(report.violation);
        if report.status == NO_MARGIN || !report.converged() && margin <= unresolved {
            if matches!(report.status, Status::Stalled(_)) {
                let violation = f64::INFINITY;
                let iterations = report.iterations;
                let report =
                    Report { status: NO_MARGIN, violation, iterations, ..Report::default() };
                return Ok(Solution { report, ..Solution::default() });
            }
            // Cut short, the fit has no margin yet. Any positive scale gives the same labels.
            margin = report.violation.max(f64::MIN_POSITIVE);
        }
        solution.report.objective /= margin * margin;
        solution.report.violation /= margin;
        let intercept = positive.midpoint(negative) / margin;
        Ok(self.solution((solution, self.params.solver.tolerance), 1.0 / margin, cap, intercept))
    }

    /// Epsilon-SVR (Vapnik, 1995) and nu-SVR: each row has a variable for either side of the tube.
    fn regression(&self, asked: f64, tube: Tube) -> Result<Solution> {
        let BinaryProblem { targets, weights, .. } = self.binary;
        let total: f64 = weights.iter().sum();
        let average = |term: &dyn Fn(f64) -> f64| {
            targets.iter().zip(&**weights).map(|(&t, w)| term(t) * w).sum::<f64>() / total
        };
        let mean = average(&|target| target);
        let spread = average(&|target| (target - mean).powi(2)).sqrt();
        // A bound that no multiplier reaches is as good as none.
        let c = if asked.is_finite() {
            asked
        } else {
            UNREACHED_COST * spread.max(1e-100) / self.kernel.profile().magnitude.max(1e-100)
        };
        let (epsilon, constraint, sum) = match tube {
            Tube::Epsilon(epsilon) => (epsilon, Constraint::Total, 0.0),
            Tube::Nu(nu) => (0.0, Constraint::PerSign, c * nu * total / 2.0),
        };
        let linear = targets.iter().map(|target| target - mean).collect();
        let mut problem =
            Problem { constraint, tube: Some(epsilon), ..self.problem(linear, c, |_| 1.0) };
        problem.lower = problem.upper.iter().map(|upper| -upper).collect();
        let scale = if spread > 1e-14 * mean.abs() { spread.min(1.0) } else { 1.0 };
        let (solution, tolerance) = self.optimise(problem, [sum, -sum], scale)?;
        if asked.is_infinite() && solution.report.bound > 0 {
            return Err(Error::impossible(TrainError::NoHardTube));
        }
        let [above, below] = solution.thresholds;
        let intercept = mean + if sum > 0.0 { above.midpoint(below) } else { above };
        Ok(self.solution((solution, tolerance), 1.0, c, intercept))
    }

    /// Schoelkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001.
    fn one_class(&self, nu: f64) -> Result<Solution> {
        let count = self.binary.rows.len();
        let sum = nu * self.binary.weights.iter().sum::<f64>();
        let problem = self.problem(vec![0.0; count], 1.0, |_| 1.0);
        let scale = (sum * self.kernel.profile().magnitude).clamp(1e-200, 1.0);
        let (solution, tolerance) = self.optimise(problem, [sum, 0.0], scale)?;
        let mut intercept = solution.thresholds[0];
        // The rows whose multiplier is below its bound lie on or inside the boundary. Neither the
        // tolerance nor rounding may push them out.
        if self.params.compatibility == Compatibility::Native {
            let smo::WarmStart { products, errors, .. } = &solution.warm_start;
            let inside = (0..count).filter(|&at| solution.values[at] < self.binary.weights[at]);
            // A fit that was cut short may have errors that no recomputing has removed.
            let lowest = inside.map(|at| products[at] - errors[at].min(2.0 * tolerance));
            intercept =
                BOUNDARY_SHARE * tolerance + solution.rounding - lowest.fold(-intercept, f64::min);
        }
        Ok(self.solution((solution, tolerance), 1.0, 1.0, intercept))
    }
}

/// A share to four digits, and never above itself by more than rounding.
fn rounded_down(share: f64) -> f64 {
    let scale = 10f64.powi(3 - share.log10().floor() as i32);
    (share * scale * (1.0 + 1e-14)).floor() / scale
}
