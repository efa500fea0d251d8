//! Range checks for parameters. NaN fails every one of them.

use crate::{Error, Result};

fn require(holds: bool, name: &'static str, value: f64, range: &str) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(Error::parameter(name, value, format!("is out of range: it must be {range}"))),
    }
}

/// Requires a finite value.
pub fn finite(name: &'static str, value: f64) -> Result<()> {
    require(value.is_finite(), name, value, "a finite number")
}

/// Requires a finite value above zero.
pub fn positive(name: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), name, value, "a finite number above 0")
}

/// Requires a finite value of zero or more.
pub fn non_negative(name: &'static str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, value, "a finite number, 0 or more")
}

/// Requires a value in (0, 1].
pub fn fraction(name: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value <= 1.0, name, value, "above 0 and at most 1")
}

/// Requires a count of `least` or more.
pub fn at_least(name: &'static str, value: usize, least: usize) -> Result<()> {
    require(value >= least, name, value as f64, &format!("{least} or more"))
}
