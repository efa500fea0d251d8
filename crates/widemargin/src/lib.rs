#![doc = include_str!("../README.md")]

#[cfg(feature = "kernel")]
mod custom;
#[cfg(feature = "train")]
mod dataset;
#[cfg(feature = "train")]
mod estimators;
mod model;
mod pipeline;
#[cfg(feature = "train")]
mod recipe;
#[cfg(feature = "deploy")]
mod remedies;
mod stream;

#[cfg(feature = "kernel")]
pub use custom::CustomModel;
#[cfg(feature = "train")]
pub use dataset::{Dataset, Samples};
#[cfg(feature = "train")]
pub use estimators::*;
pub use model::{Model, Resources, RowModel};
pub use pipeline::Pipeline;
#[cfg(feature = "train")]
pub use recipe::{Recipe, Tuning};
pub use stream::{Chunk, Labelled, ReadOptions, Reading};
pub use widemargin_core::{
    Control, Error, Execution, Gamma, Intercept, Kernel, KernelKind, Monitor, Penalty, Progress,
    Report, Result, Stall, Status,
};
pub use widemargin_data::{Features, Label, Matrix};
#[cfg(feature = "deploy")]
pub use widemargin_deploy as deploy;
#[cfg(feature = "deploy")]
pub use widemargin_deploy::Budget;
#[cfg(feature = "kernel-predict")]
pub use widemargin_kernel as kernel;
#[cfg(feature = "linear")]
pub use widemargin_linear as linear;
pub use widemargin_models::{Algorithm, ClassWeight, LinearLoss, Multiclass, Params};
pub use widemargin_prep::Scaling;
#[cfg(feature = "kernel")]
pub use widemargin_smo as smo;
#[cfg(feature = "train")]
pub use widemargin_tune as tune;
pub use {
    widemargin_core as core, widemargin_data as data, widemargin_format as format,
    widemargin_io as io, widemargin_models as models, widemargin_platt as platt,
    widemargin_prep as prep,
};
