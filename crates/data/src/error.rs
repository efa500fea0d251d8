//! What can be wrong with features, labels and folds.

use std::fmt;

/// One value of a matrix, with its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// Its row, from 0.
    pub row: usize,
    /// Its column, from 0.
    pub column: usize,
    /// The value.
    pub value: f64,
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { row, column, value } = self;
        let value = if value.is_infinite() { "infinity".into() } else { value.to_string() };
        write!(formatter, "row {row}, column {column} is {value}")
    }
}

/// Why data cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum DataError {
    #[error("{rows} x {columns} is past the limit of 4294967295 each way")]
    TooLarge { rows: usize, columns: usize },
    #[error("{values} values do not make {rows} rows of {columns}")]
    Shape { values: usize, rows: usize, columns: usize },
    #[error("row {row} has {length} values, but row 0 has {first}")]
    Ragged { row: usize, length: usize, first: usize },
    #[error("sparse offsets must start at 0, with one index a value")]
    Offsets,
    #[error("the sparse matrix is malformed: {0}")]
    Pattern(#[source] sprs::errors::StructureError),
    #[error("{0}: features must be finite; fill or drop that value")]
    NotFinite(Entry),
    #[error("the rows have {given} columns, but the model needs {needed} features")]
    Width { given: usize, needed: usize },
    #[error("there are {rows} rows but {weights} weights")]
    WeightCount { rows: usize, weights: usize },
    #[error("the weight of row {row} is {weight}: it must be finite, and not negative")]
    Weight { row: usize, weight: f64 },
    #[error("a label is beyond 2^63")]
    HugeLabel,
    #[error("a label is {0}: labels must be finite")]
    LabelNotFinite(f64),
    #[error("there is no column {name:?}; the columns are {}", first_names(.columns))]
    NoSuchColumn { name: String, columns: Vec<String> },
}

/// Why there cannot be so many folds.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum FoldError {
    #[error("is more than the {0} rows; use fewer folds")]
    Rows(usize),
    #[error("is more than the {0} groups; use fewer folds")]
    Groups(usize),
    #[error("is more than the {rows} rows of class {class:?}; use at most {rows} folds")]
    SmallClass { class: String, rows: usize },
    #[error("is more than the 1 row of class {class:?}; drop or merge that class")]
    LoneRow { class: String },
}

/// Names for a message, which lists only so many.
pub fn first_names(names: &[String]) -> String {
    const MOST_LISTED: usize = 30;
    let more = if names.len() > MOST_LISTED { ", ..." } else { "" };
    names[..names.len().min(MOST_LISTED)].join(", ") + more
}
