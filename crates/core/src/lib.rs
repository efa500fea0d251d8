#![doc = include_str!("../README.md")]

pub mod check;
mod choices;
mod error;
mod execution;
mod kernel;
mod operator;
pub mod parallel;
mod report;

pub use choices::{Intercept, Penalty, Selection, name_of, named};
pub use error::{Cause, Error, Overflow, Place, RangeError, Result};
pub use execution::{Control, Execution, Monitor, Progress};
pub use kernel::{Gamma, Kernel, KernelKind};
pub use operator::{
    Block, Combination, KernelOperator, Precision, Profile, ROUNDOFF, Totals, WEIGHT_ROUNDINGS,
};
pub use report::{Report, Stall, Status};
