//! The L1 penalty, by proximal Newton steps whose quadratic model is minimised a column at a time
//! (Yuan, Ho and Lin, "An improved GLMNET", 2012).

use widemargin_core::{Intercept, Result};

use crate::design::Design;
use crate::loss::{LossFunction, with_loss};
use crate::objective::Objective;
use crate::stopping::Stopping;
use crate::sums::axpy;
use crate::{FeatureMap, Solution};

/// A quadratic model is solved until its violation has fallen to this share.
const INNER_SHARE: f64 = 0.1;
const MOST_SWEEPS: usize = 200;
const MOST_STEPS: u64 = 2000;
/// Non-zeros that are visited between checks for cancellation.
const CHECKED_ENTRIES: usize = 1 << 18;
/// The least curvature of a row, as a share of its cost. It keeps flat rows from being overshot.
const LEAST_CURVATURE: f64 = 1e-6;
/// A step that still raises the objective after this many halvings is given up.
const MOST_HALVINGS: i32 = 40;
/// Near the optimum the decrease is below this share of rounding, while the gap can still improve.
const OBJECTIVE_ROUNDING: f64 = 1e-14;

/// The non-zeros of a design by columns, with a penalised intercept's constant column last.
pub(crate) struct Columns {
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
}

impl Columns {
    pub fn new(design: &Design<'_>, intercept_scaling: Option<f64>) -> Result<Self> {
        let task = design.matrix.task_rows();
        let each = |visit: &mut dyn FnMut(usize, usize, f64)| -> Result<()> {
            for (at, &row) in design.rows.iter().enumerate() {
                design.control.check_every(task, at)?;
                let mut non_zero = |column, value: f64| {
                    if value != 0.0 {
                        visit(at, column, value)
                    }
                };
                design.matrix.for_each(row as usize, &mut non_zero);
                non_zero(design.columns(), intercept_scaling.unwrap_or(0.0));
            }
            Ok(())
        };
        let mut starts = vec![0; design.columns() + 3];
        each(&mut |_, column, _| starts[column + 2] += 1)?;
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let count = starts[starts.len() - 1];
        let mut rows = vec![0; count];
        let mut values = vec![0.0; count];
        each(&mut |at, column, value| {
            rows[starts[column + 1]] = at as u32;
            values[starts[column + 1]] = value;
            starts[column + 1] += 1;
        })?;
        Ok(Self { starts, rows, values })
    }

    fn entries(&self, column: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let span = self.starts[column]..self.starts[column + 1];
        let rows = self.rows[span.clone()].iter().map(|&row| row as usize);
        rows.zip(self.values[span].iter().copied())
    }
}

/// A column that may move in this step.
struct Candidate {
    column: usize,
    weight: f64,
    /// Its mean under the curvatures. A free intercept moves to cancel it.
    mean: f64,
    curvature: f64,
}

pub(crate) fn minimise(
    objective: Objective<'_>,
    columns: &Columns,
    mut stopping: Stopping<'_>,
) -> Result<Solution> {
    let Objective { design, settings, .. } = objective;
    let mut model = objective.starting_model();
    let mut scores = vec![0.0; design.rows()];
    design.scores(&model, &mut scores)?;
    let mut primal = objective.primal(&model, &scores);
    let mut lower_bound = 0.0f64;
    let mut stalled = false;
    let mut random = fastrand::Rng::with_seed(settings.seed);
    loop {
        let (multipliers, curvatures): (Vec<f64>, Vec<f64>) = with_loss!(settings.loss, loss => {
            let prox = |(at, &score): (usize, &f64)| {
                let row = objective.row(at);
                let multiplier = loss.prox(row, score, 0.0, 0.0);
                (multiplier, loss.curvature(row, multiplier, 0.0).max(LEAST_CURVATURE * row.cost))
            };
            scores.iter().enumerate().map(prox).unzip()
        });
        let combined = design.combine(&multipliers)?;
        lower_bound = lower_bound.max(objective.lower_bound(&multipliers, &combined)?);
        let gap = objective.relative_gap(primal, lower_bound);
        stalled |= stopping.iterations >= MOST_STEPS;
        if let Some(report) = stopping.verdict(primal, gap, stalled)? {
            return Ok(objective.solution(model, multipliers, report));
        }
        stopping.tick(3.0 * design.rows() as f64 * design.row_cycles() + 3000.0);
        let quadratic = Quadratic { objective, columns, curvatures: &curvatures };
        let step =
            quadratic.minimise(&model, &combined, multipliers, &mut random, &mut stopping)?;
        let mut changes = vec![0.0; design.rows()];
        design.scores(&step, &mut changes)?;
        let halvings = (0..MOST_HALVINGS).take_while(|_| stopping.check().is_ok());
        let accepted = halvings.map(|halvings| 0.5f64.powi(halvings)).find_map(|length| {
            let mut model = model.clone();
            let mut scores = scores.clone();
            axpy(length, &step, &mut model);
            axpy(length, &changes, &mut scores);
            let value = objective.primal(&model, &scores);
            (value <= primal * (1.0 + OBJECTIVE_ROUNDING)).then_some((model, scores, value))
        });
        stalled = accepted.as_ref().is_none_or(|(next, ..)| *next == model);
        (model, scores, primal) = accepted.unwrap_or((model, scores, primal));
    }
}

/// The second-order model of the loss about the current scores.
struct Quadratic<'a> {
    objective: Objective<'a>,
    columns: &'a Columns,
    curvatures: &'a [f64],
}

impl Quadratic<'_> {
    /// The step from `model` to near the least of the model plus the penalty.
    fn minimise(
        &self,
        model: &[f64],
        combined: &[f64],
        mut residuals: Vec<f64>,
        random: &mut fastrand::Rng,
        stopping: &mut Stopping<'_>,
    ) -> Result<Vec<f64>> {
        let control = stopping.control;
        let last = model.len() - 1;
        let free = self.objective.settings.intercept == Intercept::Free;
        let total = if free { self.curvatures.iter().sum() } else { f64::INFINITY };
        let scaling = self.objective.settings.intercept_scaling();
        let scale = |column| scaling.filter(|_| column == last).unwrap_or(1.0);
        let movable = |&column: &usize| {
            model[column] != 0.0 || (combined[column] * scale(column)).abs() > 1.0
        };
        let candidate = |column: usize| {
            let mut sum = 0.0;
            let mut squares = 0.0;
            for (row, value) in self.columns.entries(column) {
                sum += self.curvatures[row] * value;
                squares += self.curvatures[row] * value * value;
            }
            let mean = sum / total;
            let curvature = (squares - sum * mean).max(1e-12 * squares).max(1e-300);
            Candidate { column, weight: model[column] / scale(column), mean, curvature }
        };
        let count = last + usize::from(scaling.is_some());
        let mut candidates = Vec::new();
        let mut unchecked = 0;
        let mut check = |column: usize| {
            unchecked += self.columns.entries(column).len() + 1;
            let due = unchecked > CHECKED_ENTRIES;
            unchecked *= usize::from(!due);
            if due { control.check() } else { Ok(()) }
        };
        for column in (0..count).filter(movable) {
            check(column)?;
            candidates.push(candidate(column));
        }
        let mut residual_sum = combined[last];
        let mut first_violation = None;
        for _ in 0..MOST_SWEEPS {
            random.shuffle(&mut candidates);
            let mut violation = 0.0;
            for Candidate { column, weight, mean, curvature } in &mut candidates {
                check(*column)?;
                let entries = self.columns.entries(*column);
                let product: f64 = entries.map(|(row, value)| residuals[row] * value).sum();
                let descent_rate = product - *mean * residual_sum + *curvature * *weight;
                let next = (descent_rate.abs() - 1.0).max(0.0).copysign(descent_rate) / *curvature;
                let change = next - std::mem::replace(weight, next);
                for (row, value) in self.columns.entries(*column).take_while(|_| change != 0.0) {
                    residuals[row] -= change * self.curvatures[row] * value;
                }
                residual_sum -= if total.is_finite() { change * *mean * total } else { 0.0 };
                violation += (change * *curvature).abs();
                stopping.cycles += 3.0 * self.columns.entries(*column).len() as f64;
            }
            if violation <= INNER_SHARE * *first_violation.get_or_insert(violation) {
                break;
            }
        }
        let mut step = vec![0.0; last + 1];
        step[last] = residual_sum / total;
        for Candidate { column, weight, .. } in candidates {
            step[column] = weight * scale(column) - model[column];
        }
        Ok(step)
    }
}
