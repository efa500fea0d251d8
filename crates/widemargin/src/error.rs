//! Uses of a typed model or a builder that its types cannot rule out.

/// Why a builder or a model cannot do what is asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum UsageError {
    #[error("this model's predictions do not fit {asked}; ask for {fitting}")]
    OutputType { asked: &'static str, fitting: &'static str },
    #[error("this model is not a regression")]
    NotRegression,
    #[error("scaling and PCA need features, so they cannot go with a kernel over items")]
    StepsOnItems,
    #[error(
        "as an `Estimator` a builder takes its data as it is given, so it cannot have scaling, \
         PCA or sample weights; use its own `fit` or `tune`"
    )]
    StepsOnEstimator,
}
