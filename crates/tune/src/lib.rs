#![doc = include_str!("../README.md")]

mod automatic;
mod metrics;
mod search;
mod study;

pub use metrics::{Confusion, Metric, Outcomes, roc_curve};
pub use search::{Grid, Search, Trial};
pub use study::{Prepared, Study, splits};
