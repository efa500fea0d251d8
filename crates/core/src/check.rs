//! Range checks for parameters. NaN fails every one of them.

use std::fmt::Display;

use crate::{Error, RangeError, Result};

fn require(holds: bool, name: &'static str, value: impl Display, range: RangeError) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::parameter(name, value, range)) }
}

/// Requires a finite value.
pub fn finite(name: &'static str, value: f64) -> Result<()> {
    require(value.is_finite(), name, value, RangeError::Finite)
}

/// Requires a finite value above zero.
pub fn positive(name: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), name, value, RangeError::Positive)
}

/// Requires a finite value of zero or more.
pub fn non_negative(name: &'static str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, value, RangeError::NonNegative)
}

/// Requires a value in (0, 1].
pub fn fraction(name: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value <= 1.0, name, value, RangeError::Fraction)
}

/// Requires a count of `least` or more.
pub fn at_least(name: &'static str, value: usize, least: usize) -> Result<()> {
    require(value >= least, name, value, RangeError::AtLeast(least))
}

/// Requires a count from 1 to `most`.
pub fn up_to(name: &'static str, value: usize, most: usize) -> Result<()> {
    require((1..=most).contains(&value), name, value, RangeError::Between { least: 1, most })
}
