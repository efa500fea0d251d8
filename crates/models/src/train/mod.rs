//! Training. A [`Plan`] turns [`Data`] into binary problems, an [`Estimator`]'s [`Solver`] solves
//! them, and [`fit`] calibrates them and assembles the model.

#[cfg(feature = "kernel")]
mod assembly;
mod budget;
mod calibrate;
mod data;
#[cfg(feature = "kernel")]
mod dual;
mod estimator;
mod fit;
#[cfg(all(feature = "kernel", feature = "linear"))]
mod landmarks;
mod multiclass;
#[cfg(all(feature = "kernel", feature = "linear"))]
mod nystrom;
#[cfg(feature = "kernel")]
mod operator;
mod plan;
#[cfg(feature = "linear")]
mod primal;
#[cfg(feature = "kernel")]
mod reduction;
mod repeats;
mod solver;
#[cfg(feature = "kernel")]
mod start;

pub use budget::Budget;
pub use data::{Data, Dataset, Target, Targets};
pub use estimator::Estimator;
#[cfg(all(feature = "kernel", feature = "linear"))]
pub use estimator::OnLandmarks;
pub use fit::{Context, fit, fit_cycles};
#[cfg(all(feature = "kernel", feature = "linear"))]
pub use landmarks::Landmark;
#[cfg(feature = "kernel")]
pub use operator::{fit_on_cluster, fit_operator};
pub use plan::Plan;
pub use solver::{
    Batch, BinaryProblem, Binding, Function, KernelSum, Outputs, Solution, Solver, Term, WarmStart,
};
