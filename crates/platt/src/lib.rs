#![doc = include_str!("../README.md")]

mod coupling;
mod density;
mod laplace;
mod sigmoid;

pub use coupling::couple;
pub use density::DensityMarks;
pub use laplace::laplace_scale;
pub use sigmoid::{Sample, Sigmoid};
