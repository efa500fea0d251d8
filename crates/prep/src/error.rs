//! What can be wrong with a table's columns, or with a preparation.

use crate::cells::Kind;

/// Why data cannot be prepared. A cell is cut to a length that suits a message.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum PrepError {
    #[error(
        "{cell:?} is not a {kind}, unlike the rest of the column; correct it or leave it blank"
    )]
    Unreadable { cell: String, kind: Kind, training: bool },
    #[error("{cell:?} is a {kind} written in another way than the others; write them all alike")]
    MixedConventions { cell: String, kind: Kind },
    #[error("{cell:?} is an ambiguous {kind}")]
    Ambiguous { cell: String, kind: Kind },
    #[error("{0:?} is not a weight: it must be a number, and not negative")]
    Weight(String),
    #[error("the table has no rows")]
    NoRows,
    #[error("column {0:?} is the label, so it can have no other role")]
    LabelRole(String),
    #[error("no column is left as a feature")]
    NoFeatures,
    #[error("column {column:?} has {count} categories, past the limit of {limit}")]
    TooManyCategories { column: String, count: usize, limit: usize },
    #[error(
        "columns are matched by position when a table has no header, but this one has {given} \
             and the training table had {trained}"
    )]
    ColumnCount { given: usize, trained: usize },
    #[error("column {0:?} is missing, and the model needs it")]
    MissingColumn(String),
    #[error("the label column{} is missing",
        .0.as_ref().map_or(String::new(), |name| format!(" {name:?}")))]
    MissingLabel(Option<String>),
    #[error("this model needs a table with the columns {}", .0.join(", "))]
    NeedsTable(Vec<String>),
    #[error("the model's preparation does not fit the rest of it")]
    Inconsistent,
}
