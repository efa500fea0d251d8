//! From data to a model.

use std::ops::Range;

use widemargin_core::{Control, Error, Overflow, Result};

use super::calibrate::{self, Calibrator};
use super::{Batch, BinaryProblem, Binding, Data, Estimator, Outputs, Plan, Solution, WarmStart};
use crate::predict::PRODUCTS_PER_CYCLE;
use crate::{Compatibility, History, Method, Origin, Params, Svm};

/// Calibration's folds make a fit this many times as long.
const CALIBRATION_FACTOR: f64 = 4.0;
/// Passes over the data that a linear fit takes at the least.
const LEAST_PASSES: f64 = 12.0;

/// What watches a fit, and what it may build on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Progress, the time limit and cancellation.
    pub control: &'a Control,
    /// An earlier model to start from. The optimum is the same with or without it.
    pub start: Option<&'a Svm>,
}

impl<'a> Context<'a> {
    /// A cold start.
    pub fn new(control: &'a Control) -> Self {
        Self { control, start: None }
    }
}

/// Roughly, the cycles that a fit takes at the least, on `rows` rows of this mean `length`.
pub fn fit_cycles(params: &Params, rows: usize, length: f64) -> f64 {
    let rows = rows as f64;
    let per_row = match params.method {
        Method::Linear(_) => LEAST_PASSES * (length + 8.0),
        _ => rows * (3.0 + length / PRODUCTS_PER_CYCLE),
    };
    rows * per_row * if params.probability { CALIBRATION_FACTOR } else { 1.0 }
}

/// Fits every output, with probabilities if asked, and assembles the model.
pub fn fit(data: Data<'_>, estimator: &dyn Estimator, context: Context<'_>) -> Result<Svm> {
    let control = context.control;
    let features = data.features.columns();
    let plan = Plan::new(data, estimator.params(), control)?;
    let params = plan.resolve_gamma(data.features, &plan.weights, estimator.params(), control)?;
    let binding = Binding { data, plan: &plan, weights: &plan.weights, params: &params, control };
    let solver = estimator.bind(binding)?;
    let calibrator = Calibrator::new(binding, &*solver)?;
    let earlier = context.start.filter(|model| {
        let same_columns = model.features == features || !params.is_linear();
        model.task == plan.task && model.params.algorithm() == params.algorithm() && same_columns
    });
    control.expect(plan.task.outputs() * (1 + calibrator.folds()));

    let solve = |outputs: Range<usize>, problems: &[BinaryProblem]| {
        let resume = |(output, problem)| earlier.map(|model| solver.resume(model, output, problem));
        let starts =
            outputs.clone().zip(problems).filter_map(resume).collect::<Result<Vec<_>>>()?;
        let mut solutions =
            solver.solve(Batch { problems, starts: &starts, params: &params, control })?;
        control.solved(problems.len());
        let calibrations = calibrator.calibrate(outputs, problems, &mut solutions)?;
        problems.iter().for_each(|problem| solver.release(problem));
        solutions.iter_mut().for_each(|solution| solution.warm_start = WarmStart::Cold);
        Ok((solutions, calibrations))
    };
    let mut outputs =
        Outputs { class_weights: plan.class_weights(&plan.weights, &params), ..Outputs::default() };
    outputs.functions.reserve_exact(plan.task.outputs());
    let mut calibration = None;
    plan.each_batch(&*solver, &plan.weights, &params, solve, |(solutions, calibrations)| {
        calibrations.into_iter().for_each(|next| calibrate::join(&mut calibration, next));
        for Solution { function, intercept, report, .. } in solutions {
            outputs.functions.push(function);
            outputs.intercepts.push(intercept);
            outputs.reports.push(report);
        }
    })?;

    let decision = solver.assemble(&mut outputs)?;
    let Outputs { intercepts, reports, class_weights, .. } = outputs;
    if intercepts.iter().any(|intercept| !intercept.is_finite()) {
        return Err(Error::data(Overflow::Fit));
    }
    let uneven = class_weights.iter().any(|&cost| cost != class_weights[0]);
    let decides_by_cost =
        uneven && calibration.is_some() && params.compatibility == Compatibility::Native;
    let costs = if decides_by_cost { class_weights.clone() } else { Vec::new() };
    let origin =
        if let Method::Landmarks(..) = params.method { Origin::Landmarks } else { Origin::Exact };
    let history = History { origin, rows: plan.data_rows as u64, added_rows: 0, class_weights };
    let model = Svm::new(params.clone(), plan.task.clone(), features, decision, intercepts)?;
    model.with_calibration(calibration, costs)?.with_record(params.clone(), reports, history)
}
