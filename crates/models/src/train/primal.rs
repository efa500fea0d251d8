//! The engine of linear models.

use widemargin_core::{Control, Intercept, Result};
use widemargin_data::{Conditioning, Matrix, Rows, with_rows};
use widemargin_linear::{Loss, Problem, Settings, Solution};
use widemargin_simd::{Level, dispatch};

use super::{Decision, Fit, Fitted, Output, Part, Plan, Warm};
use crate::{LinearLoss, Model, Multiclass, Params, Rules, Scheme, Task, Weights};

/// One-vs-rest problems share passes over sparse data at least this wide. Narrower data goes to
/// Newton's method, where sharing would only take memory.
const SHARED_PASS_COLUMNS: usize = 256;
/// Problems in one shared pass.
const SHARED_PASS: usize = 8;

pub(super) struct Primal<'a> {
    matrix: Matrix<'a>,
    conditioning: Conditioning,
    plan: &'a Plan,
    batch: usize,
}

/// The linear solvers' settings for a model.
pub(super) fn settings(params: &Params) -> Settings {
    let loss = match (params.algorithm.is_classifier(), params.loss()) {
        _ if !params.algorithm.has_c() => Loss::OneClass(params.nu),
        (_, LinearLoss::Logistic) => Loss::Logistic,
        (true, LinearLoss::Plain) => Loss::Hinge,
        (true, LinearLoss::Squared) => Loss::SquaredHinge,
        (false, LinearLoss::Plain) => Loss::Insensitive(params.epsilon),
        (false, LinearLoss::Squared) => Loss::SquaredInsensitive(params.epsilon),
    };
    let Params { penalty, intercept, max_iterations, seed, .. } = *params;
    Settings { loss, penalty, intercept, tolerance: params.tolerance(), max_iterations, seed }
}

/// Solves parts over the same rows with `solver`, which gets the plan rows that have weight.
pub(super) fn fit_parts(
    parts: &[Part],
    starts: &[Fitted],
    params: &Params,
    solver: impl FnOnce(&[u32], &[Problem<'_>]) -> Result<Vec<Solution>>,
) -> Result<Vec<Fitted>> {
    let weights = &parts[0].weights;
    let whole = weights.iter().all(|&weight| weight > 0.0);
    fn kept<'a, T: Clone>(
        values: &'a [T],
        weights: &[f64],
        whole: bool,
    ) -> std::borrow::Cow<'a, [T]> {
        let weighted = values.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
        if whole { values.into() } else { weighted.map(|(value, _)| value.clone()).collect() }
    }
    let c = if params.algorithm.has_c() { params.c } else { 1.0 };
    let inputs: Vec<_> = (parts.iter().enumerate())
        .map(|(place, part)| {
            let mut costs = kept(&part.weights, weights, whole);
            if c != 1.0 {
                costs.to_mut().iter_mut().for_each(|cost| *cost *= c);
            }
            let start =
                starts.get(place).filter(|start| !start.weights.is_empty()).map(|start| Solution {
                    weights: start.weights.clone(),
                    intercept: start.intercept,
                    duals: kept(&start.warm.multipliers, weights, whole).into_owned(),
                    ..Solution::default()
                });
            (kept(&part.targets, weights, whole), costs, start)
        })
        .collect();
    let problems: Vec<_> = inputs
        .iter()
        .map(|(targets, costs, start)| Problem { targets, costs, start: start.as_ref() })
        .collect();
    let fitted = |solution: Solution| {
        let Solution { weights: vector, intercept, duals: mut multipliers, report } = solution;
        if !whole {
            let mut duals = multipliers.into_iter();
            multipliers = weights
                .iter()
                .map(|&weight| if weight > 0.0 { duals.next().unwrap_or(0.0) } else { 0.0 })
                .collect();
        }
        Fitted {
            weights: vector,
            intercept,
            report,
            warm: Warm { multipliers, ..Warm::default() },
            ..Fitted::default()
        }
    };
    Ok(solver(&kept(&parts[0].rows, weights, whole), &problems)?.into_iter().map(fitted).collect())
}

/// Moves a one-class boundary out just past the rows that lie on it.
pub(super) fn allow_boundary(
    engine: &impl Decision,
    part: &Part,
    fitted: &mut Fitted,
    params: &Params,
    control: &Control,
) -> Result<()> {
    if params.algorithm.has_c() || params.rules == Rules::Original {
        return Ok(());
    }
    let scores = engine.decide(fitted, &part.rows, control)?;
    let inside = scores
        .iter()
        .zip(&fitted.warm.multipliers)
        .zip(&*part.weights)
        .filter(|((_, dual), weight)| dual < weight);
    let lowest = inside.map(|((&score, _), _)| score).fold(0.0, f64::min);
    let size = scores.iter().fold(fitted.intercept.abs(), |most, score| most.max(score.abs()));
    fitted.intercept += 1e-9 * size + fitted.resolution - lowest;
    Ok(())
}

impl<'a> Primal<'a> {
    pub fn new(
        features: &'a Matrix<'a>,
        plan: &'a Plan,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let absorb = params.intercept == Intercept::Free && plan.task != Task::Novelty;
        let conditioning = Conditioning::new(features, &plan.rows, absorb);
        let matrix = conditioning.apply(features, control)?;
        let batch = match plan.task {
            _ if params.multiclass() == Multiclass::CrammerSinger => usize::MAX,
            Task::Classification(_, Scheme::PerClass)
                if matrix.columns() >= SHARED_PASS_COLUMNS =>
            {
                SHARED_PASS
            }
            _ => 1,
        };
        Ok(Self { matrix, conditioning, plan, batch })
    }

    fn crammer_singer(
        &self,
        rows: &[u32],
        problems: &[Problem<'_>],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Solution>> {
        let labels: Vec<u32> =
            rows.iter().map(|&row| self.plan.targets[row as usize] as u32).collect();
        let (rows, costs) = (self.data_rows(rows), problems[0].costs);
        let mut solutions = widemargin_linear::crammer_singer(
            &self.matrix,
            &rows,
            &labels,
            costs,
            &settings(params),
            control,
        )?;
        solutions
            .resize(problems.len().max(2), Solution { intercept: -1e6, ..Solution::default() });
        if let ([_], [first, second]) = (problems, &mut solutions[..]) {
            // Two outputs that sum to zero say no more than their difference.
            first
                .weights
                .iter_mut()
                .zip(&second.weights)
                .for_each(|(weight, other)| *weight = other - *weight);
            first.intercept = second.intercept - first.intercept;
            first.report = widemargin_core::Report {
                iterations: first.report.iterations,
                ..widemargin_core::Report::total([&first.report, &second.report])
            };
        }
        solutions.truncate(problems.len());
        Ok(solutions)
    }

    fn data_rows(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.plan.rows[row as usize]).collect()
    }
}

impl Fit for Primal<'_> {
    fn batch(&self) -> usize {
        self.batch
    }

    fn fit(
        &self,
        parts: &[Part],
        starts: &[Fitted],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Fitted>> {
        if let [part] = parts
            && let Some(constant) =
                Fitted::one_sided(part, params).filter(|_| params.rules == Rules::Own)
        {
            return Ok(vec![constant]);
        }
        let mut fits =
            fit_parts(parts, starts, params, |rows, problems| match params.multiclass() {
                Multiclass::CrammerSinger => self.crammer_singer(rows, problems, params, control),
                _ => widemargin_linear::solve(
                    &self.matrix,
                    &self.data_rows(rows),
                    problems,
                    &settings(params),
                    control,
                ),
            })?;
        allow_boundary(self, &parts[0], &mut fits[0], params, control)?;
        Ok(fits)
    }

    fn resume(
        &self,
        model: &Model,
        output: usize,
        _: &Part,
        _: &Plan,
        _: &Control,
    ) -> Result<Fitted> {
        let Some(earlier) = &model.weights else { return Ok(Fitted::default()) };
        let original = |at: usize| {
            self.conditioning.columns.as_ref().map_or(at, |kept| kept.columns()[at] as usize)
        };
        let weights: Vec<f64> =
            (0..self.matrix.columns()).map(|at| earlier.get(output, original(at))).collect();
        let intercept = model.intercepts[output] + self.conditioning.intercept_shift(&weights);
        Ok(Fitted { weights, intercept, ..Fitted::default() })
    }

    fn assemble(
        &self,
        model: &mut Model,
        outputs: Vec<Output>,
        _: &Plan,
        _: &Control,
    ) -> Result<()> {
        let mut vectors: Vec<Vec<f64>> =
            outputs.into_iter().map(|output| output.weights.into()).collect();
        for (vector, intercept) in vectors.iter_mut().zip(&mut model.intercepts) {
            vector.resize(self.matrix.columns(), 0.0);
            *intercept -= self.conditioning.intercept_shift(vector);
        }
        model.weights = Some(Weights { columns: self.conditioning.columns.clone(), vectors });
        Ok(())
    }
}

impl Decision for Primal<'_> {
    fn decide(&self, fitted: &Fitted, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        let mut scores = vec![fitted.intercept; rows.len()];
        let tasks =
            scores.chunks_mut(self.matrix.task_rows()).zip(rows.chunks(self.matrix.task_rows()));
        control.try_map(tasks.filter(|_| !fitted.weights.is_empty()), |(scores, rows)| {
            with_rows!(&self.matrix, data => dispatch!(Level::new(), simd => {
                for (score, &row) in scores.iter_mut().zip(rows) {
                    *score += data.dot(simd, self.plan.rows[row as usize] as usize, &fitted.weights);
                }
            }));
            Ok(())
        })?;
        Ok(scores)
    }
}
