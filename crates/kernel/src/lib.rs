#![doc = include_str!("../README.md")]

mod cache;
#[cfg(feature = "definiteness")]
mod definiteness;
mod error;
mod estimate;
mod expansion;
mod formula;
mod lanes;
mod linear;
mod memory;
mod pairwise;
mod points;
mod postings;
mod remote;
mod rounding;
mod space;
mod spectrum;
mod store;
mod tiled;
mod vectors;

pub use cache::{Cacheable, Cached};
#[cfg(feature = "definiteness")]
pub use definiteness::check_definite;
pub use error::KernelError;
pub use expansion::{Expansion, Outputs, Workspace};
pub use linear::LinearKernel;
pub use memory::default_cache_bytes;
pub use pairwise::{Pairwise, Similarity, custom, precomputed};
pub use remote::{Cluster, Remote};
pub use rounding::ErrorLaw;
pub use spectrum::Spectrum;
pub use tiled::TiledKernel;
pub use widemargin_core::{Gamma, Kernel, KernelKind, KernelOperator};
