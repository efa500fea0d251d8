//! Grids of settings.

use widemargin_core::{Error, Result};
use widemargin_data::Matrix;
use widemargin_models::train::{Data, Target};
use widemargin_models::{LinearLoss, Params};

use crate::TuneError;

/// The most points in a grid.
const MOST_POINTS: usize = 100_000;
/// Values of a list that a message shows.
const MOST_SHOWN: usize = 9;
/// LIBLINEAR's search ends at these values of C, and tries this many widths of the tube.
const LAST_CLASSIFIER_COST: f64 = 1024.0;
const LAST_REGRESSION_COST: f64 = 1_048_576.0;
const TUBES: u32 = 20;

/// Values to try. `None` keeps the base parameters' value.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    /// Values of C.
    pub c: Option<Vec<f64>>,
    /// Values of gamma.
    pub gamma: Option<Vec<f64>>,
    /// Values of nu.
    pub nu: Option<Vec<f64>>,
    /// Values of epsilon.
    pub epsilon: Option<Vec<f64>>,
}

impl Grid {
    /// The parameters that a grid can vary, from the one that changes slowest.
    pub const KEYS: [&str; 4] = ["C", "epsilon", "gamma", "nu"];

    /// The grid with the values that `values_of` gives for each of the [`KEYS`](Self::KEYS).
    pub fn from_entries(values_of: impl FnMut(&'static str) -> Option<Vec<f64>>) -> Self {
        let [c, epsilon, gamma, nu] = Self::KEYS.map(values_of);
        Self { c, gamma, nu, epsilon }
    }

    /// Every combination.
    pub fn points(&self, base: &Params) -> Result<Vec<Params>> {
        let mut points = vec![base.clone()];
        let lists = [&self.c, &self.epsilon, &self.gamma, &self.nu];
        for (key, values) in Self::KEYS.into_iter().zip(lists) {
            let Some(values) = values else { continue };
            let shown = &values[..values.len().min(MOST_SHOWN)];
            let refuse = |cause| Error::parameter(key, format!("{shown:?}"), cause);
            if values.is_empty() {
                return Err(refuse(TuneError::EmptyGrid));
            }
            if values.len() * points.len() > MOST_POINTS {
                return Err(refuse(TuneError::HugeGrid(MOST_POINTS)));
            }
            let all = points
                .iter()
                .flat_map(|point| values.iter().map(|&value| point.clone().with(key, value)));
            points = all.collect::<Result<_>>()?;
        }
        points.iter().try_for_each(Params::check)?;
        Ok(points)
    }

    /// LIBLINEAR's search, which doubles C (Chu, Ho, Tsai, Lin and Lin, 2015). Unless a `first` C
    /// is given, it starts where every row is still inside the margin.
    pub fn doubling(data: Data<'_>, params: &Params, first: Option<f64>) -> Self {
        let first = first.unwrap_or_else(|| least_cost(data.features, params.loss()));
        let (last, epsilon) = match data.target {
            Target::Values(values) => {
                let largest = values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
                let widths =
                    (0..TUBES).rev().map(|step| f64::from(step) * largest / f64::from(TUBES));
                (LAST_REGRESSION_COST, Some(widths.collect()))
            }
            _ => (LAST_CLASSIFIER_COST, None),
        };
        // A C of 0 or less would never reach the last. It stays alone, for `points` to refuse.
        let double = |&cost: &f64| (cost > 0.0 && 2.0 * cost <= last).then_some(2.0 * cost);
        let costs = std::iter::successors(Some(first), double);
        Self { c: Some(costs.collect()), epsilon, ..Self::default() }
    }
}

fn least_cost(features: &Matrix<'_>, loss: LinearLoss) -> f64 {
    let mut longest = f64::MIN_POSITIVE;
    for row in 0..features.rows() {
        let mut square = 0.0;
        features.for_each(row, |_, value| square += value * value);
        longest = longest.max(square);
    }
    let slope = if loss == LinearLoss::Logistic { 1.0 } else { 2.0 };
    let cost = 1.0 / (slope * features.rows() as f64 * longest);
    // Rows of huge values would otherwise make a path of a thousand steps.
    cost.log2().floor().max(-200.0).exp2().min(LAST_CLASSIFIER_COST)
}
