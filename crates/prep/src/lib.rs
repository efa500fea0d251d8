#![doc = include_str!("../README.md")]

mod cells;
mod column;
mod encoder;
mod frame;
mod matching;
mod pca;
#[cfg(feature = "pca-fit")]
mod pca_fit;
mod preparation;
mod row;
mod scaling;

pub use cells::{Conventions, DateOrder, respelled};
pub use column::{Column, Kind};
pub use encoder::{Encoder, Encoding, Field};
pub use frame::{Frame, Roles, Skipped};
pub use matching::{Matched, Tally};
pub use pca::Pca;
pub use preparation::{Input, Preparation};
pub use row::RowSteps;
pub use scaling::{Affine, Scaler, Scaling};
