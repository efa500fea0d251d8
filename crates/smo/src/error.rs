//! What can be wrong with a problem.

/// Why a problem cannot be solved.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum ProblemError {
    #[error(
        "the problem needs a target and bounds for each row, a start for each variable, and a \
         warm start that is whole"
    )]
    Shape,
    #[error(
        "variable {0} starts outside its bounds, or its bound (C x weight) or target is \
         beyond 1e150"
    )]
    Variable(usize),
}
