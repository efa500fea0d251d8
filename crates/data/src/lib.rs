#![doc = include_str!("../README.md")]

mod builder;
mod centring;
mod columns;
mod convert;
mod duplicates;
mod error;
mod folds;
mod labels;
mod matrix;
mod rows;
mod statistics;
mod table;

pub use builder::MatrixBuilder;
pub use centring::Conditioning;
pub use columns::ColumnIndex;
pub use convert::Features;
pub use duplicates::row_hashes;
pub use error::{DataError, Entry, FoldError, first_names};
pub use folds::{Folds, Split};
pub use labels::{Classes, Label, Labels};
pub use matrix::{Element, Matrix, Pattern, Values};
pub use rows::{Dense, Rows, Sparse};
pub use statistics::{ColumnSummary, Moments, check_weights, spaced_sample};
pub use table::{Batch, Decimal, Header, column_key};
