//! What the tests judge the other crates by: awkward data, and kernels and optimality conditions
//! computed from their definitions. It shares no arithmetic with them.

mod assert;
mod blobs;
pub mod exact;
mod generate;
mod plain;

pub use assert::{assert_close, assert_error};
pub use blobs::Blobs;
pub use generate::{Case, Shape, Weighting, any_kernel, log_uniform, matrix, normal};
pub use plain::{Variable, kernel_value, violation};
use proptest::test_runner::{Config, RngSeed};

/// Property tests are seeded, so that a failure repeats, and they shrink it.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}
