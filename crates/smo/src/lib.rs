#![doc = include_str!("../README.md")]

mod active;
mod newton;
mod pair;
mod platt;
mod problem;
mod scores;
mod select;
mod solver;
mod stall;
mod subproblem;
mod verify;

pub use problem::{Constraint, Known, Problem, Selection, Settings, Solution};
pub use solver::solve;
