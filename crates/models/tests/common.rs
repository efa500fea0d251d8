//! Fitting and scoring generated data.

use widemargin_core::{Control, Execution, Kernel, Result};
use widemargin_data::Labels;
use widemargin_models::train::{self, Context, Data, Target};
use widemargin_models::{Algorithm, Params, Svm, Value};
use widemargin_referee::{Blobs, Case, kernel_value, matrix};

pub const FORMULATIONS: &[Algorithm] =
    &[Algorithm::Svc, Algorithm::Svr, Algorithm::NuSvc, Algorithm::NuSvr, Algorithm::OneClass];

/// Rows with a class number or a value, and a weight.
#[derive(Clone)]
pub struct Sample {
    pub rows: Vec<Vec<f64>>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Sample {
    /// The case's data for `algorithm`, in `classes` classes of one size, and the kernel for it.
    pub fn generated(
        case: &Case,
        kernel: Kernel,
        algorithm: Algorithm,
        classes: usize,
    ) -> (Self, Kernel) {
        let (rows, kernel) = case.features(kernel);
        let mut targets = case.targets(&rows);
        if algorithm.formulation().is_classifier() {
            let mut order: Vec<usize> = (0..rows.len()).collect();
            order.sort_by(|&left, &right| targets[left].total_cmp(&targets[right]));
            order
                .iter()
                .enumerate()
                .for_each(|(rank, &row)| targets[row] = (rank * classes / rows.len()) as f64);
        }
        (Self { rows, targets, weights: case.weights() }, kernel)
    }

    pub fn unweighted(rows: Vec<Vec<f64>>, targets: Vec<f64>) -> Self {
        Self { weights: vec![1.0; rows.len()], rows, targets }
    }

    pub fn fit_under(&self, params: &Params, control: &Control) -> Result<Svm> {
        let (features, labels) = (matrix(&self.rows, false), Labels::new(&self.targets)?);
        let target = match params.formulation.is_classifier() {
            true => Target::Classes(&labels),
            false => Target::Values(&self.targets),
        };
        train::fit(
            Data { features: &features, target, weights: Some(&self.weights) },
            params,
            Context::new(control),
        )
    }

    pub fn fit(&self, params: &Params) -> Svm {
        self.fit_under(params, &Control::default()).unwrap()
    }

    /// One output's coefficient for each row.
    pub fn coefficients(&self, model: &Svm, output: usize) -> Vec<f64> {
        let (support, mut all) = (model.support().unwrap(), vec![0.0; self.rows.len()]);
        for (vector, &row) in support.training().rows.iter().enumerate() {
            all[row as usize] = support.coefficients().get(vector, output);
        }
        all
    }

    /// The sum of `coefficients` times the kernel with `query`, and what its own rounding can be.
    pub fn expand(&self, kernel: &Kernel, coefficients: &[f64], query: &[f64]) -> (f64, f64) {
        let used =
            coefficients.iter().zip(&self.rows).filter(|(coefficient, _)| **coefficient != 0.0);
        let terms = used.map(|(coefficient, row)| coefficient * kernel_value(kernel, row, query));
        let (sum, size) =
            terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
        (sum, 16.0 * f64::EPSILON * size)
    }
}

pub fn scores(model: &Svm, rows: &[Vec<f64>]) -> Vec<f64> {
    model.predictor(&Control::default()).scores(&matrix(rows, false)).unwrap()
}

pub fn predictions(model: &Svm, rows: &[Vec<f64>]) -> Vec<f64> {
    model.predictor(&Control::default()).predict(&matrix(rows, false)).unwrap()
}

pub fn probabilities(model: &Svm, rows: &[Vec<f64>]) -> Vec<f64> {
    model.predictor(&Control::default()).probabilities(&matrix(rows, false)).unwrap()
}

/// Rows of standard normal values.
pub fn normal_rows(seed: u64, rows: usize, columns: usize) -> Vec<Vec<f64>> {
    let random = &mut fastrand::Rng::with_seed(seed);
    (0..rows).map(|_| (0..columns).map(|_| widemargin_referee::normal(random)).collect()).collect()
}

/// Normal rows whose class is the sign of their first value plus `noise`.
pub fn noisy_classes(seed: u64, rows: usize, columns: usize, noise: f64) -> Sample {
    let mut rows = normal_rows(seed, rows, columns + 1);
    let class = |row: &mut Vec<f64>| f64::from(row[0] + noise * row.pop().unwrap() > 0.0);
    let targets = rows.iter_mut().map(class).collect();
    Sample::unweighted(rows, targets)
}

/// Setting parameters, for tests that try many kinds of model.
pub trait Set {
    /// The same with this value, if the model has that parameter.
    fn set(self, key: &'static str, value: impl Into<Value>) -> Params;
}

impl Set for Params {
    fn set(self, key: &'static str, value: impl Into<Value>) -> Params {
        if self.has(key) { self.with(key, value).unwrap() } else { self }
    }
}

/// Fitting and scoring [`Blobs`], on threads.
pub trait Fit {
    fn try_fit(&self, params: &Params, sparse: bool, threads: usize) -> Result<Svm>;
    fn scores(&self, model: &Svm) -> Vec<f64>;

    fn fit(&self, params: &Params) -> Svm {
        self.try_fit(params, false, 2).unwrap()
    }
}

impl Fit for Blobs {
    fn try_fit(&self, params: &Params, sparse: bool, threads: usize) -> Result<Svm> {
        let labels = self.labels();
        let target = if params.formulation.is_classifier() {
            Target::Classes(&labels)
        } else {
            Target::Values(&self.values)
        };
        let data = Data { features: &self.matrix(sparse), target, weights: Some(&self.weights) };
        let execution = Execution { threads: Some(threads), ..Execution::default() };
        execution.run_threaded(|control| train::fit(data, params, Context::new(control)))
    }

    fn scores(&self, model: &Svm) -> Vec<f64> {
        scores(model, &self.x)
    }
}
