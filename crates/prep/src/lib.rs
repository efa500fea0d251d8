#![doc = include_str!("../README.md")]

mod cells;
mod column;
mod encoder;
mod error;
mod frame;
mod matching;
mod pca;
#[cfg(feature = "pca-fit")]
mod pca_fit;
mod preparation;
mod row;
mod scaling;

pub use cells::{Conventions, DateOrder, Kind, respelled};
pub use column::Column;
pub use encoder::{Encoder, Encoding, Field};
pub use error::PrepError;
pub use frame::{Frame, Roles, Skipped};
pub use matching::{Matched, UnseenCategories};
pub use pca::Pca;
pub use preparation::{Input, Preparation};
pub use row::RowSteps;
pub use scaling::{Affine, Scaler, Scaling};
