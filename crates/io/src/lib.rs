#![doc = include_str!("../README.md")]

mod error;
mod libsvm;
mod line;
mod source;
#[cfg(feature = "tables")]
mod table;

pub use error::{LibsvmError, TableError};
pub use libsvm::{LibsvmRows, RawLabels, read_libsvm, stream_libsvm};
pub use line::parse_entries;
pub use source::{Format, Source, reading_cycles};
#[cfg(feature = "tables")]
pub use table::{TableOptions, stream_table};
