#![doc = include_str!("../README.md")]

mod coupling;
mod density;
mod error;
mod laplace;
mod sigmoid;

pub use coupling::couple;
pub use density::DensityMarks;
pub use error::CalibrationError;
pub use laplace::laplace_scale;
pub use sigmoid::{Sample, Sigmoid};
