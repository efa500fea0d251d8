//! What can be wrong with a file of data.

use widemargin_core::Cause;

/// Why LIBSVM-format data cannot be read. A token is cut to a length that suits a message.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum LibsvmError {
    #[error("the file is empty: it has no rows of data")]
    Empty,
    #[error("the line is past the limit of 64 MB")]
    LongLine,
    #[error("the line has no label")]
    NoLabel,
    #[error("labels are text from here on, but row {row} has none")]
    NoTextLabel { row: usize },
    #[error("the label {0:?} is not a number")]
    TextLabel(String),
    #[error("the label {0:?} is NaN or infinite")]
    LabelNotFinite(String),
    #[error("{0:?} is not one label; this does not look like LIBSVM-format data")]
    NotALabel(String),
    #[error("{0:?} is not of the form index:value")]
    NotAPair(String),
    #[error("{0:?} needs a whole number of 0 or more as its index")]
    Index(String),
    #[error("{0:?} has an index past the limit of 4294967294")]
    HugeIndex(String),
    #[error("\"{index}:{value}\" repeats index {index}; a duplicate index has no one value")]
    RepeatedIndex { index: u32, value: f64 },
    #[error("index 0 appears, but these features are numbered from 1")]
    IndexZero,
    #[error("{0:?} is NaN or infinite; features must be finite")]
    NotFinite(String),
    #[error("{0:?} has a comma; use a decimal point, and spaces between features")]
    Comma(String),
    #[error("{0:?} has a value that is not a number")]
    NotANumber(String),
}

/// Why a table cannot be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum TableError {
    #[error("this is not a text table, a workbook, Parquet or LIBSVM-format data")]
    UnknownFormat,
    #[error("the table is empty: it has no rows of data")]
    Empty,
    #[error("{columns} columns are past the limit of {limit}")]
    TooWide { columns: usize, limit: usize },
    #[error(
        "the row has {cells} cells but the table has {columns} columns: it ends before column \
         {next:?}"
    )]
    ShortRow { cells: usize, columns: usize, next: String },
    #[error(
        "the row has {cells} cells but the table has {columns} columns: extra cells follow the \
         last column"
    )]
    LongRow { cells: usize, columns: usize },
    #[error("the row is past the limit of 16 MB; is a quote left open?")]
    HugeRow,
    #[error("a quote opens here and runs on through the next rows; close or double it")]
    OpenQuote,
    #[error("the text is not UTF-8, unlike the file's start; save it as UTF-8")]
    Encoding,
    #[error("this line could be the header or a row of data")]
    AmbiguousHeader,
    #[error("two columns are named {0:?}; rename one")]
    RepeatedName(String),
    #[error("this is not a readable xlsx workbook ({0}); save it as xlsx or CSV")]
    Workbook(#[source] Cause),
    #[error("this is not a readable Parquet file ({0})")]
    Parquet(#[source] Cause),
    #[error("the Parquet file is damaged, or has a column type that cannot be read")]
    DamagedParquet,
    #[error("column {0:?} is nested; flatten or drop it")]
    Nested(String),
    #[error("this is a table, and this build lacks the Cargo feature \"tables\"")]
    NotBuilt,
}
