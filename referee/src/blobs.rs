//! Data with no flaws.

use widemargin_data::{Labels, Matrix};

/// Overlapping classes, and a smooth target with noise.
#[derive(Clone, Debug)]
pub struct Blobs {
    /// The rows.
    pub x: Vec<Vec<f64>>,
    /// Each row's class.
    pub classes: Vec<u32>,
    /// Each row's target for a regression.
    pub values: Vec<f64>,
    /// Each row's weight.
    pub weights: Vec<f64>,
}

impl Blobs {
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

    /// A copy of these rows.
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

    /// The rows as a matrix.
    pub fn matrix(&self, sparse: bool) -> Matrix<'static> {
        crate::matrix(&self.x, sparse)
    }

    /// The classes as labels.
    pub fn labels(&self) -> Labels {
        Labels::new(&self.classes).expect("they are whole numbers")
    }
}
