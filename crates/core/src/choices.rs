//! Choices that the solvers and the models share, and their names.

use crate::{Error, RangeError, Result};

/// The regulariser of a linear model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Penalty {
    /// Half the squared length of the weights.
    #[default]
    L2,
    /// The sum of their magnitudes, which sets many to zero.
    L1,
}

impl Penalty {
    /// Every penalty, with its name in the command and in Python.
    pub const NAMES: [(&str, Self); 2] = [("l2", Self::L2), ("l1", Self::L1)];
}

/// The constant term of a linear model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Intercept {
    /// Not penalised, so shifting the features or the target does not change the fit.
    #[default]
    Free,
    /// LIBLINEAR's: the penalised weight of an extra feature that has this constant value.
    Penalised(f64),
    /// Fixed at zero.
    None,
}

/// How SMO chooses pairs of variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// Working sets of the worst violators, with second-order pairs inside them.
    #[default]
    SecondOrder,
    /// Platt's heuristics of 1998. They are far slower, and are here for study.
    Platt,
}

impl Selection {
    /// Every rule, with its name.
    pub const NAMES: [(&str, Self); 2] =
        [("second-order", Self::SecondOrder), ("platt", Self::Platt)];
}

/// The name of `value` in a table of names, such as [`Penalty::NAMES`].
pub fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, named)| *named == value).map_or("", |(name, _)| name)
}

/// The value that has `name` in a table of names. The error lists the choices for `parameter`.
pub fn named<T: Copy>(
    parameter: &'static str,
    names: &[(&'static str, T)],
    name: &str,
) -> Result<T> {
    names.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or_else(|| {
        let choices = names.iter().map(|(name, _)| *name).collect();
        Error::parameter(parameter, name, RangeError::OneOf(choices))
    })
}
