#![doc = include_str!("../README.md")]

mod by_row;
#[cfg(feature = "kernel")]
mod custom;
#[cfg(feature = "deploy")]
mod deploy;
mod error;
#[cfg(feature = "train")]
mod estimators;
mod model;
mod row;

/// Kernels of your own, for `fit_items`.
#[cfg(feature = "kernel")]
pub mod kernel {
    pub use widemargin_kernel::{Similarity, Spectrum, check_definite, custom};
}

pub use by_row::ByRow;
#[cfg(feature = "kernel")]
pub use custom::CustomModel;
pub use error::UsageError;
#[cfg(feature = "train")]
pub use estimators::*;
pub use model::{AnyTask, Model, Regression};
pub use row::RowModel;
pub use widemargin_core::{
    Error, Execution, Gamma, Intercept, Kernel, KernelKind, Monitor, Penalty, Progress, Report,
    Result, Selection, Stall, Status,
};
pub use widemargin_data::{Features, Label, Matrix};
#[cfg(feature = "deploy")]
pub use widemargin_deploy::{Budget, Cascaded, Compressed};
#[cfg(feature = "export")]
pub use widemargin_format::{Export, ExportFormat};
pub use widemargin_models::{ClassWeight, LinearLoss, Multiclass, Params};
pub use widemargin_pipeline::{Pipeline, Reading};
pub use widemargin_prep::Scaling;
#[cfg(feature = "train")]
pub use {
    widemargin_data::Split,
    widemargin_models::train::Estimator,
    widemargin_pipeline::Tuning,
    widemargin_tune::{Grid, Metric, Search, Trial},
};
