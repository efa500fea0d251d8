#![doc = include_str!("../README.md")]

mod error;
#[cfg(feature = "export")]
mod export;
mod foreign;
mod native;
mod open;
mod output;
mod printf;
mod ranges;

pub use error::{ExportError, FileError, RangeFileError, Unexportable};
#[cfg(feature = "export")]
pub use export::{Export, ExportFormat, export};
pub use foreign::liblinear::{solver_number, solver_params};
pub use foreign::libsvm::{KERNEL_TYPES, SVM_TYPES};
pub use native::{FORMAT_VERSION, to_bytes};
pub use open::{from_bytes, load};
pub use output::{OutputFile, write_file};
pub use printf::General;
pub use ranges::{Range, Ranges};
