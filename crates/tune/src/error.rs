//! Why settings cannot be compared.

use std::sync::Arc;

use widemargin_core::Error;

/// Why there can be no search.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum TuneError {
    #[error("there are {rows} rows but {groups} groups")]
    GroupCount { rows: usize, groups: usize },
    #[error("each of one or more splits needs rows of the data to train on and to test on")]
    Splits,
    #[error("a one-class model has no labels to be tuned on")]
    Unlabelled,
    #[error("is for a regression")]
    RegressionMetric,
    #[error("is for a classifier")]
    ClassifierMetric,
    #[error("is an empty grid; give one or more values, or leave it out")]
    EmptyGrid,
    #[error("takes the grid past the limit of {0} points")]
    HugeGrid(usize),
    #[error("no point of the grid could be scored: {0}")]
    AllSkipped(#[source] Skip),
    #[error("no point of the grid could be scored: the metric is undefined on every fold")]
    Undefined,
}

/// Why a setting has no full result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Skip {
    /// It cannot be fitted, as with an infeasible nu.
    #[error("{0}")]
    Refused(#[source] Arc<Error>),
    /// The search ran out of time.
    #[error("the time limit passed")]
    OutOfTime,
    /// It was far behind after this many folds.
    #[error("dropped after {0} folds")]
    Dropped(usize),
}
