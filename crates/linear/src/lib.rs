#![doc = include_str!("../README.md")]

mod certificate;
mod coordinate;
mod crammer_singer;
mod curvature;
mod design;
mod lasso;
mod loss;
mod newton;
mod problem;
mod strategy;

pub use crammer_singer::crammer_singer;
pub use problem::{Loss, Problem, Settings, Solution};
pub use strategy::solve;
pub use widemargin_core::{Intercept, Penalty};
