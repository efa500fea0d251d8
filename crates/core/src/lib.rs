#![doc = include_str!("../README.md")]

pub mod check;
mod choices;
mod error;
mod execution;
mod kernel;
mod operator;
pub mod parallel;
mod report;

pub use choices::{Intercept, Penalty, Selection};
pub use error::{Cause, Error, Overflow, Place, RangeError, Result};
pub use execution::{Control, Execution, Monitor, Progress};
pub use kernel::{Gamma, Kernel, KernelKind};
pub use operator::{
    Block, Combination, KernelOperator, Precision, Profile, ROUNDOFF, Totals, WEIGHT_ROUNDINGS,
};
pub use report::{Report, Stall, Status};

/// The name of `value` in a table of names, such as [`KernelKind::NAMES`].
pub fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, named)| *named == value).map_or("", |(name, _)| name)
}

/// The value that has `name` in a table of names. The error lists the choices for `parameter`.
pub fn named<T: Copy>(
    parameter: &'static str,
    names: &[(&'static str, T)],
    name: &str,
) -> Result<T> {
    names.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or_else(|| {
        let choices = names.iter().map(|(name, _)| *name).collect();
        Error::parameter(parameter, name, RangeError::OneOf(choices))
    })
}
