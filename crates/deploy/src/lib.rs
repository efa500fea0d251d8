#![doc = include_str!("../README.md")]

mod cascade;
mod compress;
mod curvature;
mod error;
mod greedy;
mod quality;
mod update;

pub use cascade::{Cascaded, cascade};
pub use compress::{Budget, Compressed, compress};
pub use error::DeployError;
pub use quality::quality;
pub use update::update;
