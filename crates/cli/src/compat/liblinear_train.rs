//! LIBLINEAR's `train`.

use widemargin_core::{Intercept, Report, Result, check};
use widemargin_data::Split;
use widemargin_format::{ExportFormat, General, solver_params};
use widemargin_models::train::Data;
use widemargin_models::{Params, Svm};
use widemargin_pipeline::{Recipe, Samples, Tuning};
use widemargin_tune::{Grid, Trial};

use super::options::Options;
use super::training;
use crate::console;
use crate::failure::refuse;

pub const USAGE: &str = "[options] training_set_file [model_file]
-s type : the problem (default 1)
   0, 7 logistic regression; 1, 2 squared hinge; 3 hinge; 4 Crammer-Singer;
   5 L1 squared hinge; 6 L1 logistic regression;
   11, 12 squared epsilon-insensitive; 13 epsilon-insensitive; 21 one-class
-c cost : C (default 1)
-p epsilon : the half-width of the regression tube (default 0.1)
-n nu : nu of one-class (default 0.5)
-e tolerance : when to stop; the original's default stands for a duality gap of 0.0001
-B bias : 0 or more adds a constant feature of that value (default -1)
-R : leaves the bias unpenalised; needs -B 1 and type 0, 2, 5, 6 or 11
-wLABEL weight : multiplies C for that class
-v n : scores by n-fold cross-validation, and writes no model
-C : searches for C, and for type 11 also p, and writes no model; needs type 0, 2 or 11
-m threads : accepted, as in the multi-core original; every core is used
-q : prints nothing
";

/// The original's defaults for `-p`, and for `-v` in a search.
const USUAL_EPSILON: f64 = 0.1;
const SEARCH_FOLDS: usize = 5;
/// The duality gaps that `-e` can stand for: f64 can reach them, and they give a usable model.
const LEAST_GAP: f64 = 1e-12;
const MOST_GAP: f64 = 1e-2;

/// The types that the original solves by Newton's method.
const NEWTON: [u32; 3] = [0, 2, 11];

/// The original's default for `-e`.
fn usual_tolerance(solver: u32) -> f64 {
    match solver {
        0 | 2 | 5 | 6 | 21 => 0.01,
        11 => 1e-4,
        _ => 0.1,
    }
}

fn params(options: &Options, solver: u32) -> Result<Params> {
    let bias = options.value('B')?.unwrap_or(-1.0);
    let mut params = solver_params(solver, bias).ok_or_else(|| refuse("unknown solver type"))?;
    let tolerance = options.value('e')?.unwrap_or(usual_tolerance(solver));
    check::positive("eps", tolerance)?;
    let gap = params.solver.tolerance * tolerance / usual_tolerance(solver);
    params.solver.tolerance = gap.clamp(LEAST_GAP, MOST_GAP);
    params.formulation = params.formulation.with_epsilon(USUAL_EPSILON);
    match (options.has('R'), solver) {
        (_, 21) if bias >= 0.0 => {
            return Err(refuse("-B cannot be used with type 21, which has its own offset"));
        }
        (true, 0 | 2 | 5 | 6 | 11) if bias == 1.0 => params = params.with("intercept", "free")?,
        (true, _) => return Err(refuse("-R needs -B 1 and type 0, 2, 5, 6 or 11")),
        (false, _) => {}
    }
    options.with_numbers(params, &[('c', "C"), ('p', "epsilon"), ('n', "nu")])
}

pub fn run(options: &Options) -> Result<()> {
    options.file(0)?;
    let searching = options.has('C');
    let solver = options.value('s')?.unwrap_or(if searching { 2 } else { 1 });
    if searching && !NEWTON.contains(&solver) {
        return Err(refuse("-C needs type 0, 2 or 11"));
    }
    let mut params = params(options, solver)?;
    let dataset = training::read(options, &mut params)?;
    let data = dataset.data();
    match training::splits(options, data, searching.then_some(SEARCH_FOLDS))? {
        Some(splits) if searching => search(options, data, params, splits),
        Some(splits) => training::cross_validate(data, params, splits),
        None => {
            let format = ExportFormat::Liblinear;
            let model = training::train(options, data, params, format, Some(solver))?.model;
            // Crammer and Singer's classes make one problem.
            let reports = if solver == 4 { &[model.report()] } else { model.reports() };
            let lines = |(output, report)| result_lines(&model, solver, output, report);
            options.say(&reports.iter().enumerate().map(lines).collect::<String>())
        }
    }
}

/// As C's `%.3e`.
fn scientific(value: f64) -> String {
    let exponent = if value == 0.0 { 0.0 } else { (value.abs() * 1.00005).log10().floor() };
    format!("{:.3}e{exponent:+03}", value / 10f64.powf(exponent))
}

fn result_lines(model: &Svm, solver: u32, output: usize, report: &Report) -> String {
    let iterations = report.iterations;
    if NEWTON.contains(&solver) {
        let [objective, gradient] = [report.objective, report.gradient_norm()].map(scientific);
        return format!("iter {iterations:2} f {objective} |g| {gradient}\n");
    }
    // The dual solvers print the dual's minimum, which is minus the primal's.
    let objective = if [5, 6].contains(&solver) { report.objective } else { -report.objective };
    let intercept = model.intercepts()[output];
    let vectors = report.free + report.bound;
    let size = match solver {
        5 | 6 => {
            let bias = usize::from(model.params().method.primal().intercept != Intercept::None);
            let weights = model.weights().into_iter().flat_map(|all| &all.vectors[output]);
            let non_zero = weights.chain([&intercept]).filter(|&&weight| weight != 0.0).count();
            format!("#nonzeros/#features = {non_zero}/{}\n", model.features + bias)
        }
        7 => String::new(),
        21 => format!("nSV = {vectors}\nrho = {:.6}\n", -intercept),
        _ => format!("nSV = {vectors}\n"),
    };
    format!(
        "\noptimization finished, #iter = {iterations}\nObjective value = {objective:.6}\n{size}"
    )
}

fn search(
    options: &Options,
    data: Data<'_, Samples<'_>>,
    params: Params,
    splits: Vec<Split>,
) -> Result<()> {
    let outline = data.features.outline()?;
    let grid = Grid::doubling(data.with_features(&outline), &params, options.value('c')?);
    let folds = splits.len();
    options.say(&format!("Doing parameter search with {folds}-fold cross validation.\n"))?;
    let tuning = Tuning { grid: Some(grid), splits: Some(splits), ..Tuning::default() };
    let search = Recipe::from(params).search(data, &tuning)?;
    let cost = |trial: &Trial| trial.params.formulation.c().unwrap_or(1.0);
    let rate = |trial: &Trial| General(100.0 * trial.score(), 6);
    let error = |trial: &Trial| General(trial.mean_square(), 6);
    for trial in &search.trials {
        let result = match trial.params.formulation.epsilon() {
            Some(width) => format!("p={width:7.2}\tMean squared error={}", error(trial)),
            None => format!("rate={}", rate(trial)),
        };
        options.say(&format!("log2c={:7.2}\t{result}\n", cost(trial).log2()))?;
    }
    let best = &search.trials[search.best];
    let result = match best.params.formulation.epsilon() {
        Some(width) => format!("Best p = {}  CV MSE = {}", General(width, 6), error(best)),
        None => format!(" CV accuracy = {}%", rate(best)),
    };
    console::print(format!("Best C = {} {result}\n", General(cost(best), 6)).as_bytes())
}
