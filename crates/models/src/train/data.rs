//! Training data.

use widemargin_core::{Error, Result};
use widemargin_data::{Labels, Matrix, check_weights};

use crate::TrainError;

/// What to learn to predict.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// A class for each row.
    Classes(&'a Labels),
    /// A value for each row.
    Values(&'a [f64]),
    /// Nothing: the model learns where the rows lie.
    None,
}

fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

impl<'a> Target<'a> {
    /// A classifier's labels.
    pub fn labels(self) -> Option<&'a Labels> {
        if let Self::Classes(labels) = self { Some(labels) } else { None }
    }

    /// A copy of it for these rows.
    pub fn select(self, rows: &[u32]) -> Targets {
        match self {
            Self::Classes(Labels { classes, codes }) => {
                Targets::Classes(Labels { classes: classes.clone(), codes: pick(codes, rows) })
            }
            Self::Values(all) => Targets::Values(pick(all, rows)),
            Self::None => Targets::None,
        }
    }

    /// A row's class number or value. Without labels, every row is an inlier: +1.
    pub fn truth(self, row: usize) -> f64 {
        match self {
            Self::Classes(labels) => labels.codes[row].into(),
            Self::Values(values) => values[row],
            Self::None => 1.0,
        }
    }
}

/// Training data, as everything that fits takes it. The rows are a matrix once they are prepared.
#[derive(Debug)]
pub struct Data<'a, Rows = Matrix<'a>> {
    /// The rows.
    pub features: &'a Rows,
    /// What to predict.
    pub target: Target<'a>,
    /// How many times each row counts. Zero leaves it out.
    pub weights: Option<&'a [f64]>,
}

impl<Rows> Clone for Data<'_, Rows> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Rows> Copy for Data<'_, Rows> {}

impl<'a, Rows> Data<'a, Rows> {
    /// The same labels and weights beside other features.
    pub fn with_features<Other>(self, features: &'a Other) -> Data<'a, Other> {
        Data { features, target: self.target, weights: self.weights }
    }

    /// A row's weight.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Checks that there is a usable target and weight for each of `rows` rows.
    pub fn check(&self, rows: usize) -> Result<()> {
        let (labels, values) = match self.target {
            Target::Classes(labels) => (labels.codes.len(), &[][..]),
            Target::Values(values) => (values.len(), values),
            Target::None => (rows, &[][..]),
        };
        let is_stray = |labels: &Labels| {
            labels.codes.iter().any(|&code| code as usize >= labels.classes.count())
        };
        let cause = if labels != rows {
            TrainError::LabelCount { rows, labels }
        } else if rows == 0 {
            TrainError::NoRows
        } else if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            TrainError::Target { row, target: values[row] }
        } else if self.target.labels().is_some_and(is_stray) {
            TrainError::ClassNumber
        } else {
            return check_weights(rows, self.weights);
        };
        Err(Error::data(cause))
    }
}

/// A [`Target`] that owns its values.
#[derive(Clone, Debug)]
pub enum Targets {
    /// A class for each row.
    Classes(Labels),
    /// A value for each row.
    Values(Vec<f64>),
    /// Nothing.
    None,
}

impl Targets {
    /// The same, borrowed.
    pub fn view(&self) -> Target<'_> {
        match self {
            Self::Classes(labels) => Target::Classes(labels),
            Self::Values(values) => Target::Values(values),
            Self::None => Target::None,
        }
    }
}

/// The owner of some [`Data`], as a `PathBuf` is of a `Path`.
#[derive(Clone, Debug)]
pub struct Dataset<Rows = Matrix<'static>> {
    /// The rows.
    pub features: Rows,
    /// What to predict.
    pub targets: Targets,
    /// How many times each row counts.
    pub weights: Option<Vec<f64>>,
}

impl<Rows> Dataset<Rows> {
    /// The data.
    pub fn data(&self) -> Data<'_, Rows> {
        let Self { features, targets, weights } = self;
        Data { features, target: targets.view(), weights: weights.as_deref() }
    }
}

impl Data<'_> {
    /// Each row's weight.
    pub fn row_weights(&self) -> impl Iterator<Item = f64> {
        (0..self.features.rows()).map(|row| self.weight(row))
    }

    /// A copy of these rows.
    pub fn select(&self, rows: &[u32]) -> Dataset {
        let weights = self.weights.map(|all| pick(all, rows));
        Dataset { features: self.features.select(rows), targets: self.target.select(rows), weights }
    }
}
