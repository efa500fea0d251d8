//! Times the Rust door on one job of `cargo xtask bench`, by the protocol of `race/measure.py`.
//!
//! Arguments: the job's folder, the model file to write, and optionally a tolerance.

mod job;

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use widemargin_core::Result;
use widemargin_data::{Labels, Split};
use widemargin_models::train::{Data, Target};
use widemargin_pipeline::{Recipe, Samples, Tuning};
use widemargin_tune::Grid;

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
    if let [tolerance] = rest {
        recipe.params.solver.tolerance = tolerance.parse()?;
    }
    let y: Vec<f64> = job::array(folder, "y")?;
    let x = job::matrix(folder, "x", y.len())?;
    let weights = job::array::<f64>(folder, "weights").ok();
    let x_test = job::matrix(folder, "x_test", job::array::<f64>(folder, "y_test")?.len())?;
    recipe.execution.threads = workload["threads"].as_u64().map(|threads| threads as usize);

    let tuning = tuning(&workload["grid"], folder)?;

    let mut fit = f64::MAX;
    let mut predict = f64::MAX;
    let start = Instant::now();
    for repeat in 1.. {
        let clock = Instant::now();
        let labels =
            recipe.params.formulation.is_classifier().then(|| Labels::new(&y)).transpose()?;
        let target = labels.as_ref().map_or(Target::Values(&y), Target::Classes);
        let data = Data { features: &Samples::from(x.view()), target, weights: weights.as_deref() };
        let pipeline = match &tuning {
            Some(tuning) => recipe.tune(data, tuning)?.0,
            None => recipe.fit(data)?,
        };
        fit = fit.min(clock.elapsed().as_secs_f64());
        let clock = Instant::now();
        std::hint::black_box(
            pipeline.ask(&x_test, &recipe.execution, |model, rows| model.predict(rows))?,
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
