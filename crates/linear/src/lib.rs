#![doc = include_str!("../README.md")]

mod coordinate;
mod crammer_singer;
mod curvature;
mod design;
mod error;
mod gram;
mod lasso;
mod loss;
mod map;
mod newton;
mod objective;
mod problem;
mod schedule;
mod stopping;
mod strategy;
mod sums;

pub use crammer_singer::crammer_singer;
pub use error::LinearError;
pub use map::FeatureMap;
pub use problem::{Loss, Problem, Settings, Solution};
pub use strategy::{solve, solve_mapped};
pub use widemargin_core::{Intercept, Penalty};
