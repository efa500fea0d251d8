//! What can be wrong with parameters, training data and models.

/// Why a parameter cannot have its value.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum ParamError {
    #[error("must be {0}")]
    Form(&'static str),
    #[error("is not a parameter of this model")]
    NotInModel,
    #[error("needs svc, svr or one-class, and a built-in kernel")]
    Landmarks,
    #[error("has no linear form")]
    NoLinearForm,
    #[error("needs a kernel model: a linear model has no kernel")]
    NeedsKernelModel,
    #[error("needs a linear model")]
    NeedsLinearModel,
    #[error("needs linear-svc with the l2 penalty")]
    CrammerSinger,
    #[error("needs a classifier")]
    NeedsClassifier,
    #[error("needs a regression")]
    NeedsRegression,
    #[error("names no class of the data")]
    UnknownClass,
    #[error("is infeasible: {side} has {rows} of {total} rows, so nu can be at most {most}")]
    InfeasibleNu { side: String, rows: f64, total: f64, most: f64 },
}

/// Why there can be no fit.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum TrainError {
    #[error("there are no rows to train on")]
    NoRows,
    #[error("the rows have no features")]
    NoFeatures,
    #[error("there are {rows} rows but {labels} labels")]
    LabelCount { rows: usize, labels: usize },
    #[error("the target of row {row} is {target}: it must be finite")]
    Target { row: usize, target: f64 },
    #[error("every weight is zero, which leaves no rows to train on")]
    NoWeight,
    #[error("a row's class number is not among the classes")]
    ClassNumber,
    #[error("a classifier needs class labels")]
    NeedsLabels,
    #[error("a regression needs numeric targets")]
    NeedsValues,
    #[error("the data has only one class with any weight, {0:?}; a classifier needs two or more")]
    OneClass(String),
    #[error(
        "the data has {count} classes, past the limit of {limit}; if the labels are quantities, \
             use a regression model"
    )]
    TooManyClasses { count: usize, limit: usize },
    #[error("{} and {} are not separable with this kernel, so a hard margin does not exist; use a \
             finite C", .0[0], .0[1])]
    NotSeparable([String; 2]),
    #[error("no function of this kernel keeps every row within epsilon; use a finite C")]
    NoHardTube,
    #[error("the kernel is too far from positive definite for landmarks")]
    Indefinite,
}

/// Why a model cannot do what is asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum ModelError {
    #[error("the model's {0} are not finite, or do not fit the rest of it")]
    Inconsistent(&'static str),
    #[error(
        "the rows have {given} columns, but the model needs {needed} kernel values, one for each \
             training row"
    )]
    KernelWidth { given: usize, needed: usize },
    #[error(
        "this model has no probabilities; fit a classifier or one-class model with probability on"
    )]
    NoProbabilities,
    #[error("this build lacks the Cargo feature {0:?}, which this model needs")]
    NotBuilt(&'static str),
}
