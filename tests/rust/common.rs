//! Data and helpers that the tests share.

use widemargin::data::Labels;
use widemargin::models::Model;
use widemargin::models::train::{self, Data, Target};
use widemargin::{Execution, Matrix, Params, Resources, Result};
pub use widemargin_referee::seeded;

/// The rows of a CSV file of numbers in `tests/data`.
pub fn table(text: &str) -> Vec<Vec<f64>> {
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect()
}

pub fn column(rows: &[Vec<f64>], column: usize) -> Vec<f64> {
    rows.iter().map(|row| row[column]).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance,
            "entry {at} is {found}, not {expected} +- {tolerance}"
        );
    }
}

#[track_caller]
pub fn assert_error<T>(outcome: Result<T>, part: &str) {
    let message = outcome.err().expect("an error").to_string();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

/// Overlapping classes, and a smooth target with noise.
#[derive(Clone, Debug)]
pub struct Sample {
    pub x: Vec<Vec<f64>>,
    pub classes: Vec<u32>,
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Sample {
    /// A share `density` of the features are not zero, and none is negative.
    pub fn new(seed: u64, rows: usize, columns: usize, classes: u32, density: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut sample = Self {
            x: Vec::new(),
            classes: Vec::new(),
            values: Vec::new(),
            weights: vec![1.0; rows],
        };
        let scale = 2.0 / (density * columns as f64).max(1.0).sqrt();
        for row in 0..rows {
            let class = row as u32 % classes;
            let feature = |column: usize| {
                let shift = if column as u32 % classes == class { 0.45 } else { 0.0 };
                if random.f64() < density { scale * (random.f64() + shift) } else { 0.0 }
            };
            let x: Vec<f64> = (0..columns).map(feature).collect();
            sample.values.push(
                (2.0 * x[0]).sin() + x.iter().step_by(2).sum::<f64>() * scale + 0.3 * random.f64(),
            );
            sample.x.push(x);
            sample.classes.push(class);
        }
        sample
    }

    /// The same rows with whole weights from 0 to 3.
    pub fn weighted(mut self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        self.weights.iter_mut().skip(12).for_each(|weight| *weight = f64::from(random.u8(0..4)));
        self
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        fn pick<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| values[row].clone()).collect()
        }
        Self {
            x: pick(&self.x, &rows),
            classes: pick(&self.classes, &rows),
            values: pick(&self.values, &rows),
            weights: pick(&self.weights, &rows),
        }
    }

    pub fn matrix(&self, sparse: bool) -> Matrix<'static> {
        widemargin_referee::matrix(&self.x, sparse)
    }

    pub fn try_fit(&self, params: &Params, sparse: bool, threads: usize) -> Result<Model> {
        let (features, labels) = (self.matrix(sparse), Labels::new(&self.classes)?);
        let target = if params.algorithm.is_classifier() {
            Target::Classes(&labels)
        } else {
            Target::Values(&self.values)
        };
        let data = Data { features: &features, target, weights: Some(&self.weights) };
        resources(threads).train(f64::INFINITY, |context| train::fit(data, params, context))
    }

    pub fn fit(&self, params: &Params) -> Model {
        self.try_fit(params, false, 2).unwrap()
    }

    pub fn scores(&self, model: &Model) -> Vec<f64> {
        resources(2)
            .predict(&model.clone().into(), &self.matrix(false), |model, rows| model.scores(rows))
            .unwrap()
    }
}

fn resources(threads: usize) -> Resources {
    Resources { execution: Execution { threads: Some(threads), ..Execution::default() } }
}
