//! LIBLINEAR's `train`.

use std::fmt::Write;

use widemargin::data::Split;
use widemargin::format::{General, Target, solver_params};
use widemargin::models::Model;
use widemargin::tune::{Grid, Metric};
use widemargin::{
    Dataset, Error, Intercept, LinearLoss, Params, Recipe, Resources, Result, Samples, Tuning,
};

use super::options::Options;
use super::training;
use crate::console;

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

/// The original's default for `-e`.
fn usual_tolerance(solver: u32) -> f64 {
    match solver {
        0 | 2 | 5 | 6 | 21 => 0.01,
        11 => 1e-4,
        _ => 0.1,
    }
}

fn params(options: &Options, solver: u32) -> Result<Params> {
    let refuse = |cause: &str| Err(Error::Data(cause.into()));
    let Some(defaults) = solver_params(solver) else { return refuse("unknown solver type") };
    let (bias, tolerance) = (
        options.value('B')?.unwrap_or(-1.0),
        options.value('e')?.unwrap_or(usual_tolerance(solver)),
    );
    widemargin::core::check::positive("eps", tolerance)?;
    let intercept = match (options.has('R'), solver) {
        (_, 21) if bias >= 0.0 => {
            return refuse("-B cannot be used with type 21, which has its own offset");
        }
        (true, 0 | 2 | 5 | 6 | 11) if bias == 1.0 => Intercept::Free,
        (true, _) => return refuse("-R needs -B 1 and type 0, 2, 5, 6 or 11"),
        _ if bias > 0.0 => Intercept::Penalised(bias),
        _ => defaults.intercept,
    };
    let params = Params {
        c: options.value('c')?.unwrap_or(1.0),
        epsilon: options.value('p')?.unwrap_or(0.1),
        nu: options.value('n')?.unwrap_or(0.5),
        tolerance: Some(
            (defaults.tolerance() * tolerance / usual_tolerance(solver)).clamp(1e-12, 1e-2),
        ),
        intercept,
        ..defaults
    };
    params.check().map(|()| params)
}

pub fn run(options: &Options) -> Result<()> {
    options.file(0)?;
    let searching = options.has('C');
    let solver = options.value('s')?.unwrap_or(if searching { 2 } else { 1 });
    if searching && ![0, 2, 11].contains(&solver) {
        return Err(Error::Data("-C needs type 0, 2 or 11".into()));
    }
    let mut params = params(options, solver)?;
    let dataset = training::read(options, &mut params)?;
    match training::splits(options, &dataset, searching.then_some(5))? {
        Some(splits) if searching => search(options, &dataset, params, splits),
        Some(splits) => training::cross_validate(&dataset, params, &splits),
        None => options.say(&result_lines(
            &training::train(options, &dataset, params, Target::Liblinear, Some(solver))?.model,
            solver,
        )),
    }
}

fn result_lines(model: &Model, solver: u32) -> String {
    let (mut text, total) = (String::new(), [model.report()]);
    let scientific = |value: f64| {
        let exponent = if value == 0.0 { 0.0 } else { (value.abs() * 1.00005).log10().floor() };
        format!("{:.3}e{exponent:+03}", value / 10f64.powf(exponent))
    };
    for (output, report) in if solver == 4 { &total[..] } else { &model.reports }.iter().enumerate()
    {
        if [0, 2, 11].contains(&solver) {
            // For a smooth loss, the duality gap is half the squared gradient.
            let gradient = (2.0 * report.violation * report.objective).sqrt();
            _ = writeln!(
                text,
                "iter {:2} f {} |g| {}",
                report.iterations,
                scientific(report.objective),
                scientific(gradient)
            );
            continue;
        }
        // The dual solvers print the dual's minimum, which is minus the primal's.
        let objective = if [5, 6].contains(&solver) { report.objective } else { -report.objective };
        _ = writeln!(
            text,
            "\noptimization finished, #iter = {}\nObjective value = {objective:.6}",
            report.iterations
        );
        let bias = usize::from(model.params.intercept != Intercept::None);
        let non_zero = model
            .weights
            .iter()
            .flat_map(|weights| &weights.vectors[output])
            .chain(&model.intercepts[output..=output])
            .filter(|&&weight| weight != 0.0);
        _ = match solver {
            5 | 6 => writeln!(
                text,
                "#nonzeros/#features = {}/{}",
                non_zero.count(),
                model.features + bias
            ),
            7 => Ok(()),
            21 => writeln!(
                text,
                "nSV = {}\nrho = {:.6}",
                report.free + report.bound,
                -model.intercepts[0]
            ),
            _ => writeln!(text, "nSV = {}", report.free + report.bound),
        };
    }
    text
}

/// A C so small that every row is still inside the margin (Chu, Ho, Tsai, Lin and Lin, 2015).
fn least_cost(dataset: &Dataset<'_>, params: &Params) -> f64 {
    let mut longest = f64::MIN_POSITIVE;
    if let Samples::Matrix(matrix, _) = &dataset.samples {
        for row in 0..matrix.rows() {
            let mut length = 0.0;
            matrix.for_each(row, |_, value| length += value * value);
            longest = longest.max(length);
        }
    }
    let factor = if params.loss() == LinearLoss::Logistic { 1.0 } else { 2.0 };
    (1.0 / (factor * dataset.rows() as f64 * longest)).log2().floor().clamp(-200.0, 10.0).exp2()
}

fn search(
    options: &Options,
    dataset: &Dataset<'_>,
    params: Params,
    splits: Vec<Split>,
) -> Result<()> {
    let (first, last) = (
        options.value('c')?.unwrap_or_else(|| least_cost(dataset, &params)),
        if dataset.values.is_some() { 1048576.0 } else { 1024.0 },
    );
    let costs =
        std::iter::successors(Some(first), |cost| Some(2.0 * cost).filter(|&next| next <= last));
    let largest = dataset
        .values
        .as_ref()
        .map(|values| values.iter().fold(0.0f64, |most, value| most.max(value.abs())));
    let widths =
        largest.map(|largest| (0..20).rev().map(|step| f64::from(step) * largest / 20.0).collect());
    let grid = Some(Grid { c: Some(costs.collect()), epsilon: widths, ..Grid::default() });
    options
        .say(&format!("Doing parameter search with {}-fold cross validation.\n", splits.len()))?;
    let (recipe, tuning) =
        (Recipe::from(params), Tuning { grid, splits: Some(splits), ..Tuning::default() });
    let search = Resources::default()
        .train(f64::INFINITY, |context| recipe.search(dataset, &tuning, context))?;
    let (best, regression) = (&search.trials[search.best], search.metric == Metric::Rmse);
    let shown = |trial: &widemargin::tune::Trial| {
        let squares =
            trial.scores.iter().map(|score| score * score).sum::<f64>() / trial.scores.len() as f64;
        General(if regression { squares } else { 100.0 * trial.score() }, 6)
    };
    for trial in &search.trials {
        options.say(&match (regression, trial.params.c.log2()) {
            (true, cost) => format!(
                "log2c={cost:7.2}\tp={:7.2}\tMean squared error={}\n",
                trial.params.epsilon,
                shown(trial)
            ),
            (false, cost) => format!("log2c={cost:7.2}\trate={}\n", shown(trial)),
        })?;
    }
    let (cost, width) = (General(best.params.c, 6), General(best.params.epsilon, 6));
    let verdict = match regression {
        true => format!("Best C = {cost} Best p = {width}  CV MSE = {}\n", shown(best)),
        false => format!("Best C = {cost}  CV accuracy = {}%\n", shown(best)),
    };
    console::print(verdict.as_bytes())
}
