//! Times the Rust door on one job of `cargo xtask bench`, by the protocol of `race/measure.py`.
//!
//! Arguments: the job's folder, the model file to write, and optionally a tolerance.

mod job;

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use widemargin::data::{Labels, Split};
use widemargin::tune::Grid;
use widemargin::{Dataset, Execution, Recipe, Resources, Tuning};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const REPEAT_SECONDS: f64 = 1.5;
const MOST_REPEATS: usize = 200;

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, output, rest @ ..] = &arguments[..] else {
        return Err("give a job's folder and a model file".into());
    };
    let folder = Path::new(folder);
    let workload: Value = serde_json::from_slice(&std::fs::read(folder.join("job.json"))?)?;
    let mut recipe = Recipe::from(job::params(&workload)?);
    recipe.params.tolerance = rest.first().map(|tolerance| tolerance.parse()).transpose()?;
    let y: Vec<f64> = job::array(folder, "y")?;
    let (x, weights) =
        (job::matrix(folder, "x", y.len())?, job::array::<f64>(folder, "weights").ok());
    let x_test = job::matrix(folder, "x_test", job::array::<f64>(folder, "y_test")?.len())?;
    let threads = workload["threads"].as_u64().map(|threads| threads as usize);
    let resources = Resources { execution: Execution { threads, ..Execution::default() } };
    let tuning = tuning(&workload["grid"], folder)?;

    let (mut fit, mut predict, start) = (f64::MAX, f64::MAX, Instant::now());
    for repeat in 1.. {
        let clock = Instant::now();
        let labels =
            recipe.params.algorithm.is_classifier().then(|| Labels::new(&y)).transpose()?;
        let dataset = Dataset {
            values: labels.is_none().then(|| y.clone()),
            labels,
            weights: weights.clone(),
            ..Dataset::new(x.view())
        };
        let pipeline = match &tuning {
            Some(tuning) => {
                resources.train(f64::INFINITY, |context| recipe.tune(&dataset, tuning, context))?.0
            }
            None => {
                resources.train(recipe.cycles(&dataset), |context| recipe.fit(&dataset, context))?
            }
        };
        fit = fit.min(clock.elapsed().as_secs_f64());
        let clock = Instant::now();
        std::hint::black_box(
            resources.predict(&pipeline, &x_test, |model, rows| model.predict(rows))?,
        );
        predict = predict.min(clock.elapsed().as_secs_f64());
        if start.elapsed().as_secs_f64() > REPEAT_SECONDS || repeat == MOST_REPEATS {
            let status = std::fs::read_to_string("/proc/self/status")?;
            let peak = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok()
            });
            println!("{}", json!([fit, predict, peak.map(|kilobytes| kilobytes / 1024.0)]));
            return Ok(pipeline.save(output)?);
        }
    }
    Ok(())
}

/// The search of a workload with a grid, on the same folds as the peers'.
fn tuning(grid: &Value, folder: &Path) -> Outcome<Option<Tuning>> {
    if grid.is_null() {
        return Ok(None);
    }
    let axis = |name: &str| {
        grid[name].as_array().map(|values| values.iter().filter_map(Value::as_f64).collect())
    };
    let folds: Vec<u32> = job::array(folder, "folds")?;
    let split = |fold| {
        let (test, train) = (0..folds.len() as u32).partition(|&row| folds[row as usize] == fold);
        Split { train, test }
    };
    let grid = Some(Grid { c: axis("C"), gamma: axis("gamma"), ..Grid::default() });
    Ok(Some(Tuning { grid, splits: Some((0..5).map(split).collect()), ..Tuning::default() }))
}
