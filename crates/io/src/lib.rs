#![doc = include_str!("../README.md")]

mod libsvm;
mod line;
mod source;
#[cfg(feature = "tables")]
mod table;

pub use libsvm::{LibsvmRows, RawLabels, read_libsvm, stream_libsvm};
pub use line::parse_entries;
pub use source::{Format, Source};
#[cfg(feature = "tables")]
pub use table::{TableOptions, stream_table};
