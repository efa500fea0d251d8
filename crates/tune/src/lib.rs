#![doc = include_str!("../README.md")]

mod automatic;
mod error;
mod grid;
mod metrics;
mod path;
mod search;
mod study;
mod trial;

pub use error::{Skip, TuneError};
pub use grid::Grid;
pub use metrics::{Confusion, Metric, Outcomes};
pub use search::Search;
pub use study::{Prepared, Study, check_splits, lenient_splits, splits};
pub use trial::{Standing, Trial};
