#![doc = include_str!("../README.md")]

mod buffer;
pub mod finish;
mod real;
pub mod slice;
pub mod tile;

pub use buffer::{Buffer, padded};
pub use fearless_simd::{Level, Simd, dispatch, prelude};
pub use real::{Real, Vector};

/// Every instruction set that this machine can run, the widest first.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let levels = [
        best.as_avx512().map(Level::Avx512),
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let levels = [Some(best)];
    levels.into_iter().flatten().collect()
}
