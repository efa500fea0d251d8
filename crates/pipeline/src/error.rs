//! What can be wrong between data and a pipeline.

use widemargin_data::first_names;

/// Why data does not suit a recipe or a pipeline.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum PipelineError {
    #[error(
        "this is LIBSVM-format data, which has no named columns; leave out the options for tables"
    )]
    NoNamedColumns,
    #[error("this is LIBSVM-format data, but the model was trained on a table")]
    NeedsTable,
    #[error("this is a table, so it needs a column to predict: one of {}", first_names(.0))]
    NeedsLabel(Vec<String>),
    #[error("the label column is blank in every row")]
    BlankLabels,
    #[error("the table has {given} columns and the model needs {needed} numbers")]
    TableWidth { given: usize, needed: usize },
    #[error("a precomputed kernel must be in LIBSVM format, with 0:serial first on each line")]
    KernelInTable,
    #[error("a precomputed kernel must list every value of each row, zeros included")]
    SparseKernel,
    #[error(
        "row {row} of a precomputed kernel must begin with 0:serial, a number from 1 to {count} \
             that no other row has"
    )]
    Serial { row: usize, count: usize },
    #[error("a precomputed kernel cannot be scaled or projected")]
    PreparedKernel,
}
