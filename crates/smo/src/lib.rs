#![doc = include_str!("../README.md")]

mod active;
mod error;
mod newton;
mod pair;
mod platt;
mod problem;
mod proof;
mod select;
mod solver;
mod stall;
mod state;
mod stop;
mod subproblem;
mod update;
mod working_set;

pub use error::ProblemError;
pub use problem::{Constraint, Problem, Settings, Solution, WarmStart};
pub use proof::PROVED_TOLERANCES;
pub use solver::solve;
pub use widemargin_core::Selection;
