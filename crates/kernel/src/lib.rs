#![doc = include_str!("../README.md")]

mod cache;
#[cfg(feature = "definiteness")]
mod definiteness;
mod expansion;
mod formula;
mod lanes;
mod linear;
mod pairwise;
mod points;
mod postings;
mod space;
mod spectrum;
mod store;
mod tiled;

pub use cache::{Cacheable, Cached, default_cache_bytes};
#[cfg(feature = "definiteness")]
pub use definiteness::check_definite;
pub use expansion::{Expansion, Workspace};
use formula::{Formula, check_domain};
pub use linear::LinearKernel;
pub use pairwise::{Pairwise, Similarity, custom, precomputed};
pub use spectrum::Spectrum;
pub use tiled::TiledKernel;
pub use widemargin_core::{Gamma, Kernel, KernelKind, KernelOperator};
