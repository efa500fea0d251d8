//! What can be wrong with a model file, a range file or an export.

use widemargin_core::Cause;

/// Why a model file cannot be opened.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum FileError {
    #[error("this is not a model file, or its start is damaged")]
    Unrecognised,
    #[error("the model file is cut short: it has {found} of {needed} {unit}")]
    CutShort { found: usize, needed: usize, unit: &'static str },
    #[error("the model file is cut short: it ends within its header or a line")]
    Unfinished,
    #[error(
        "the model file has format version {found}, and this build reads 1 to {newest}; upgrade \
             widemargin, unless the file is damaged"
    )]
    Version { found: u32, newest: u32 },
    #[error("the model file is damaged: its checksum does not match")]
    Checksum,
    #[error("the model file is damaged: it is not text")]
    NotText,
    #[error("the model file cannot be used: {0}")]
    Unusable(#[source] Cause),
    #[error("it is longer than its version allows")]
    TrailingBytes,
    #[error("this {0} is not known")]
    Unknown(&'static str),
    #[error("the model file has no {0:?} line")]
    MissingKeyword(&'static str),
    #[error("{0:?} is an unknown or repeated keyword")]
    Keyword(String),
    #[error("{0:?} is not a number that fits here")]
    NotANumber(String),
    #[error("the line has {found} {what}, but the header calls for {needed}")]
    Count { what: &'static str, found: usize, needed: usize },
    #[error("the header calls for only {count} {what}")]
    ExtraRows { what: &'static str, count: usize },
    #[error("the labels must be one or more different numbers")]
    Labels,
    #[error("nr_sv does not add up to total_sv")]
    ClassSizes,
    #[error("each precomputed support vector must be 0:serial, counted from 1")]
    Serials,
}

/// Why a range file cannot be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum RangeFileError {
    #[error("the range file is cut short")]
    CutShort,
    #[error("{line:?} should be {wanted}")]
    Line { line: String, wanted: &'static str },
}

/// The part of a model that an export's format cannot hold.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Unexportable {
    #[error("this model's table encoding: column {0:?} is not plain numbers")]
    Column(String),
    #[error("a table's encoding: its column names, fills, scales and categories")]
    Table,
    #[error("the scaling step; export to onnx or json, or train on data that is already scaled")]
    Scaling,
    #[error("the PCA step; export to onnx or json")]
    Pca,
    #[error("a model this wide: it would need a dense array of {rows} x {columns}")]
    TooWide { rows: usize, columns: usize },
    #[error("the {0} kernel")]
    Kernel(&'static str),
    #[error("the label {0:?}: its labels are 32-bit whole numbers")]
    Label(String),
    #[error("a model with no support vectors; export to liblinear")]
    LinearModel,
    #[error("a kernel model; export to libsvm")]
    KernelModel,
    #[error("one-vs-rest, or vectors that serve pairs of other classes")]
    OneVsRest,
    #[error("one-vs-one")]
    OneVsOne,
    #[error("features numbered from 0")]
    IndexZero,
    #[error("solver {0}, which LIBLINEAR does not have")]
    Solver(u32),
}

/// An export that would lose something.
#[derive(Debug, thiserror::Error)]
#[error("the {format} format cannot hold {part}")]
pub struct ExportError {
    /// The format's name.
    pub format: &'static str,
    /// What would be lost.
    #[source]
    pub part: Unexportable,
}
