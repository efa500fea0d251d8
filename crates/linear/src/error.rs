//! What can be wrong with a linear problem.

/// Why a linear problem cannot be solved.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum LinearError {
    #[error("a linear fit needs one or more rows of the matrix")]
    Rows,
    #[error("there are {rows} rows, but {targets} targets and {costs} costs")]
    Lengths { rows: usize, targets: usize, costs: usize },
    #[error("the cost (C x weight) of row {row} is {cost:e}: it must be above 0 and below 1e150")]
    Cost { row: usize, cost: f64 },
    #[error("the target of row {row} is {target:e}: it must be below 1e150")]
    Target { row: usize, target: f64 },
    #[error("the target of row {row} is {target}: this loss needs +1 or -1")]
    Sign { row: usize, target: f64 },
    #[error("the target of row {row} is {target}: the one-class loss needs 0")]
    NotZero { row: usize, target: f64 },
    #[error("a one-class model needs a free intercept")]
    OneClassIntercept,
    #[error("needs a squared or the logistic loss")]
    L1Loss,
    #[error("needs stored features, and a loss for each output")]
    L1Unsupported,
}
