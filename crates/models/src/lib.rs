#![doc = include_str!("../README.md")]

mod answer;
mod certainty;
mod choices;
mod decision;
mod equivalents;
mod error;
mod gate;
mod params;
mod predict;
mod row;
mod support;
mod svm;
mod task;
#[cfg(feature = "train")]
pub mod train;
mod value;
mod weights;

pub use choices::{Algorithm, ClassWeight, Compatibility, Formulation, LinearLoss, Multiclass};
pub use decision::Decision;
pub use equivalents::Equivalent;
pub use error::{ModelError, ParamError, TrainError};
pub use gate::Gate;
pub use params::{
    Group, MOST_LANDMARKS, Method, PARAMETERS, Parameter, Params, Primal, SolverOptions,
};
pub use predict::Predictor;
pub use row::RowPredictor;
pub use support::{Support, TrainingRows};
pub use svm::{Calibration, History, Origin, Svm};
pub use task::{Scheme, Task, pair_output, pairs};
pub use value::{Form, Value};
pub use weights::Weights;
