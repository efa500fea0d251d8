//! The native half of the Python package. It converts arguments and releases the interpreter.

mod arrays;
mod cluster;
mod fitting;
mod model;
mod run;
mod settings;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::arrays::{Prepared, read_libsvm};
    #[pymodule_export]
    use super::cluster::{Partition, fit_remote, moments};
    #[pymodule_export]
    use super::fitting::{check_folds, fit, leader, search};
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::run::{NotFiniteError, TooLargeError};
    #[pymodule_export]
    use super::settings::parameter_keys;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const SEARCH_SHARE: f64 = widemargin_pipeline::SEARCH_SHARE;
}
