//! Why a model cannot be compressed, cascaded or updated.

/// Why one model cannot be made from another.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum DeployError {
    #[error("a linear model predicts with one dot product, so {0} cannot speed it up")]
    AlreadyLinear(&'static str),
    #[error("{0} needs a model with support vectors and a built-in kernel")]
    NoVectors(&'static str),
    #[error("the labels are not of the model's kind")]
    LabelKind,
    #[error("compression needs a classifier or a regressor, and labels of its kind")]
    Unsupervised,
    #[error("the data has classes that the model does not; compress with its training data")]
    ExtraClasses,
    #[error("the data lacks some of the model's classes; compress with its training data")]
    MissingClasses,
    #[error("keeping {count} vectors is past the limit of {limit}; keep a smaller share")]
    TooManyVectors { count: usize, limit: usize },
    #[error("a cascade needs a classifier")]
    NeedsClassifier,
    #[error("a cascade needs rows on which the model gives two or more answers")]
    OneAnswer,
    #[error("a model with a precomputed kernel cannot be updated; train it again")]
    Precomputed,
    #[error("this imported model does not say what it was trained with; train it again")]
    Imported,
    #[error(
        "a linear, landmark or compressed model does not keep its support vectors; give the \
         earlier data too"
    )]
    NoTrainingRows,
    #[error("a fit that found no margin keeps nothing of its rows; give the earlier data too")]
    NoMargin,
}
