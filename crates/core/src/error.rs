//! The one error type of every widemargin crate.

use std::fmt::Display;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message gives the thing, its value and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range, or does not suit the data.
    #[error("{name} = {value} {problem}")]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// Its value.
        value: String,
        /// What is wrong with it, as the rest of a sentence.
        problem: String,
    },
    /// The features, labels or weights cannot be used.
    #[error("{0}")]
    Data(String),
    /// The problem has no solution, or the request cannot be met for this model.
    #[error("{0}")]
    Impossible(String),
    /// Input is malformed at a known place.
    #[error("{place}: {cause}")]
    Input {
        /// The source, with a line and column where there is one.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// The operating system refused to read or write.
    #[error("{place}: {cause}")]
    Io {
        /// What was being read or written.
        place: String,
        /// The system's error.
        cause: std::io::Error,
    },
    /// A cluster or the thread pool failed.
    #[error("{0}")]
    Backend(String),
    /// The [`Monitor`](crate::Monitor) cancelled the call.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// An [`Error::Parameter`].
    pub fn parameter(name: &'static str, value: impl Display, problem: impl Display) -> Self {
        Self::Parameter { name, value: value.to_string(), problem: problem.to_string() }
    }

    /// An [`Error::Input`].
    pub fn input(place: impl Display, cause: impl Display) -> Self {
        Self::Input { place: place.to_string(), cause: cause.to_string() }
    }

    /// An [`Error::Io`].
    pub fn io(place: impl Display, cause: std::io::Error) -> Self {
        Self::Io { place: place.to_string(), cause }
    }
}
