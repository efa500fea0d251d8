//! The one error type of every widemargin crate.
//!
//! [`Error`] says what kind of failure it was, and where. Its cause is a value of the crate that
//! found it, with the data of the case. A program gets that from [`Error::cause`], and never needs
//! to read a message. No message names a flag or an argument of one door: each adds its own advice.

use std::error::Error as StdError;
use std::fmt::{self, Display};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The typed cause of an [`Error`], which is also its `source()`.
pub type Cause = Box<dyn StdError + Send + Sync>;

/// Why a call failed. Each message gives the thing, its value and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range, or does not suit the data.
    #[error("{name} = {value} {cause}")]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// Its value.
        value: String,
        /// What is wrong with it. Its message is the rest of a sentence.
        #[source]
        cause: Cause,
    },
    /// The features, labels or weights cannot be used.
    #[error("{0}")]
    Data(#[source] Cause),
    /// The problem has no solution, or the request cannot be met for this model.
    #[error("{0}")]
    Impossible(#[source] Cause),
    /// Input is malformed at a known place.
    #[error("{place}: {cause}")]
    Input {
        /// Where.
        place: Place,
        /// What is wrong there.
        #[source]
        cause: Cause,
    },
    /// The operating system refused to read or write.
    #[error("{place}: {cause}")]
    Io {
        /// What was being read or written.
        place: String,
        /// The system's error.
        #[source]
        cause: std::io::Error,
    },
    /// The threads could not be started.
    #[error("cannot start threads: {0}")]
    Threads(#[source] Cause),
    /// The [`Monitor`](crate::Monitor) cancelled the call.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// An [`Error::Parameter`].
    pub fn parameter(
        name: &'static str,
        value: impl Display,
        cause: impl StdError + Send + Sync + 'static,
    ) -> Self {
        Self::Parameter { name, value: value.to_string(), cause: Box::new(cause) }
    }

    /// An [`Error::Data`].
    pub fn data(cause: impl StdError + Send + Sync + 'static) -> Self {
        Self::Data(Box::new(cause))
    }

    /// An [`Error::Impossible`].
    pub fn impossible(cause: impl StdError + Send + Sync + 'static) -> Self {
        Self::Impossible(Box::new(cause))
    }

    /// An [`Error::Io`].
    pub fn io(place: impl Display, cause: std::io::Error) -> Self {
        Self::Io { place: place.to_string(), cause }
    }

    /// The first cause of type `T` in the chain of sources.
    pub fn cause<T: StdError + 'static>(&self) -> Option<&T> {
        let mut chain = std::iter::successors(self.source(), |&cause| cause.source());
        chain.find_map(|cause| cause.downcast_ref())
    }
}

/// A place in some input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file's name, or what stands for one.
    pub source: String,
    /// The line, counted from 1.
    pub line: Option<u64>,
    /// The name of a table's column.
    pub column: Option<String>,
}

impl Place {
    /// The whole of a source.
    pub fn new(source: impl Display) -> Self {
        Self { source: source.to_string(), ..Self::default() }
    }

    /// One of its lines.
    #[must_use]
    pub fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// An [`Error::Input`] here.
    pub fn error(self, cause: impl StdError + Send + Sync + 'static) -> Error {
        Error::Input { place: self, cause: Box::new(cause) }
    }
}

impl Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.source)?;
        self.line.iter().try_for_each(|line| write!(formatter, ", line {line}"))?;
        self.column.iter().try_for_each(|column| write!(formatter, ", column {column:?}"))
    }
}

/// What values a parameter may have, when it has another.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum RangeError {
    #[error("is out of range: it must be a finite number")]
    Finite,
    #[error("is out of range: it must be a finite number above 0")]
    Positive,
    #[error("is out of range: it must be a finite number, 0 or more")]
    NonNegative,
    #[error("is out of range: it must be above 0 and at most 1")]
    Fraction,
    #[error("is out of range: it must be {0} or more")]
    AtLeast(usize),
    #[error("is out of range: it must be {least} to {most}")]
    Between { least: usize, most: usize },
    #[error("is not one of {}", .0.join(", "))]
    OneOf(Vec<&'static str>),
    #[error("must be a number here")]
    Number,
}

/// What grew past the range of f64.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Overflow {
    #[error(
        "the kernel overflows on these features; scale the features, or lower gamma or the degree"
    )]
    Kernel,
    #[error("the kernel overflows on row {row}, which is far beyond the training data")]
    KernelOfRow { row: u32 },
    #[error("the kernel of rows {left} and {right} is {value:e}; it must not overflow")]
    KernelOfPair { left: u32, right: u32, value: f64 },
    #[error("the square of row {row} overflows; scale the features")]
    RowLength { row: u32 },
    #[error("the features' variance overflows or underflows f64; scale them")]
    Variance,
    #[error("the fit overflowed; scale the features or lower C")]
    Fit,
    #[error("the score of row {row} overflows")]
    Score { row: usize },
}
