#![doc = include_str!("../README.md")]

#[cfg(feature = "deploy")]
mod deploy;
mod error;
#[cfg(feature = "train")]
mod labelled;
mod options;
mod pipeline;
#[cfg(feature = "train")]
mod recipe;
#[cfg(feature = "train")]
mod samples;
mod stream;
#[cfg(feature = "train")]
mod validation;

pub use error::PipelineError;
pub use options::ReadOptions;
pub use pipeline::Pipeline;
#[cfg(feature = "train")]
pub use recipe::Recipe;
#[cfg(feature = "train")]
pub use samples::{Samples, libsvm_dataset, read_dataset};
pub use stream::{Chunk, Reading, Supply};
#[cfg(feature = "train")]
pub use validation::{CrossValidation, SEARCH_SHARE, Tuning};
