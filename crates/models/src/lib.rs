#![doc = include_str!("../README.md")]

mod answer;
mod certainty;
mod model;
mod params;
mod predict;
#[cfg(feature = "kernel-predict")]
mod support;
#[cfg(feature = "train")]
pub mod train;
mod weights;

pub use answer::{Calibration, Scheme, Task, pair_output, pairs};
pub use model::{Gate, History, Model, Origin};
pub use params::{Algorithm, ClassWeight, LinearLoss, MOST_LANDMARKS, Multiclass, Params, Rules};
pub use predict::{Predictor, RowPredictor};
#[cfg(feature = "kernel-predict")]
pub use support::Support;
pub use weights::Weights;
