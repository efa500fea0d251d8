//! Worst-case errors of kernel values and of their weighted sums. `docs/smo.md` has the argument.
//!
//! Each row has one number, its *error share*. The shares of two rows give the error of their
//! kernel value. The rules follow Higham, "Accuracy and Stability of Numerical Algorithms", 2002.

use widemargin_core::{ROUNDOFF, WEIGHT_ROUNDINGS};
use widemargin_simd::finish::{Map, SUM_ROUNDINGS, TOTAL_ROUNDINGS};
use widemargin_simd::prelude::*;
use widemargin_simd::slice::{load, splat};
use widemargin_simd::tile::{DENSE_RUN, Term};
use widemargin_simd::{Real, Simd, padded};

use crate::formula::Formula;

/// Errors are added as if none affected another. That holds to [`SECOND_ORDER`] while a row's
/// errors add up to less than this. Beyond it, the row's error share is infinite.
const FIRST_ORDER_LIMIT: f64 = 0.01;
/// Covers the products of errors below that limit, and the rounding of the bound itself.
const SECOND_ORDER: f64 = 1.03;
/// A distance kernel's values below 2 to this power may be taken for any other such value.
pub(crate) const NEGLIGIBLE_EXPONENT: f64 = -70.0;
/// Twice that power of 2: no relative bound covers an error this small.
const NEGLIGIBLE_ERROR: f64 = 1.7e-21;

/// The error share of a value that is exact but for its rounding to f32. Half of this covers
/// that rounding, and the rest is for its sum.
pub(crate) const ROUNDED_ERROR_SHARE: f32 = f32::EPSILON / 2.0;

/// The sizes of a centred and scaled row, from which its error share follows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    /// Half the sum of `term(x_k, x_k)`. Two rows' sizes bound the sum of their terms' magnitudes.
    pub size: f64,
    /// The sum, over the row's non-zeros, of its size up to there. An addition rounds in proportion
    /// to the partial sum, and not at all where either row is zero.
    pub partial_sizes: f64,
    /// The non-zeros.
    pub terms: f64,
}

/// The additions that each of `depth` dense coordinates goes through, padded to whole cache lines:
/// those of its own run from there on, and those that join the runs.
pub(crate) fn dense_additions(depth: usize) -> Vec<f64> {
    let runs = depth.div_ceil(DENSE_RUN);
    let additions = |at: usize| {
        let run = at / DENSE_RUN;
        (depth.min((run + 1) * DENSE_RUN) - at + runs - run.max(1)) as f64
    };
    padded((0..depth).map(additions))
}

impl Extent {
    /// Adds a coordinate of this size at the end.
    #[inline(always)]
    pub fn push(&mut self, size: f64) {
        self.size += size;
        self.partial_sizes += self.size;
        self.terms += 1.0;
    }

    /// The extent of a dense row, whose coordinates meet at most this many `additions` each.
    #[inline(always)]
    pub fn of_dense<S: Simd>(simd: S, row: &[f64], additions: &[f64], formula: &Formula) -> Self {
        let lanes = S::f64s::LEN;
        let [mut sizes, mut partial_sizes, mut terms] = [splat(simd, 0.0); 3];
        for (values, additions) in row.chunks_exact(lanes).zip(additions.chunks_exact(lanes)) {
            let values = load(simd, values, 0);
            let size =
                if formula.term == Term::Product { values * values * 0.5 } else { values.abs() };
            sizes += size;
            partial_sizes = size.mul_add(load(simd, additions, 0), partial_sizes);
            terms += values.simd_eq(0.0).select(splat(simd, 0.0), splat(simd, 1.0));
        }
        let (size, terms) = (sizes.reduce_sum(), terms.reduce_sum());
        // Each run that has a non-zero is added to the others, and the rest add exactly nothing.
        let most = terms + terms.min((row.len() / DENSE_RUN) as f64);
        Self { size, partial_sizes: partial_sizes.reduce_sum().min(most * size), terms }
    }

    /// The extent of a row whose two parts are summed apart.
    pub fn join(self, other: Self) -> Self {
        Self {
            size: self.size + other.size,
            partial_sizes: self.partial_sizes + other.partial_sizes,
            terms: self.terms + other.terms,
        }
    }

    /// The larger of each figure.
    pub fn max(self, other: Self) -> Self {
        Self {
            size: self.size.max(other.size),
            partial_sizes: self.partial_sizes.max(other.partial_sizes),
            terms: self.terms.max(other.terms),
        }
    }

    /// Whether each of the row's f64 values is negligible, or is computed from differences.
    pub fn is_direct(&self, formula: &Formula) -> bool {
        formula.is_far(self.size / 2.0)
    }
}

/// How the error shares of two rows give the error of their kernel value, and of its part in a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorLaw {
    /// The value's magnitude times the sum of the two shares.
    Relative,
    /// The product of the two shares.
    Absolute,
    /// The same, but that much is the error of a tanh's argument, which matters less the larger
    /// the argument is.
    Saturating,
}

/// The relative error that a term gets from its weight, which is rounded to `T`, and from its sum.
fn sum_error<T: Real>() -> f64 {
    T::ROUNDOFF * (1.0 + SUM_ROUNDINGS) + ROUNDOFF * (WEIGHT_ROUNDINGS + TOTAL_ROUNDINGS)
}

/// The error of a tanh of an exact argument, in a sum. It takes an exp2 and four more roundings.
fn tanh_error<T: Real>() -> f64 {
    T::ROUNDOFF * (T::EXP2_ROUNDOFFS / 2.0 + 4.0) + sum_error::<T>()
}

impl Formula {
    pub(crate) fn law(&self) -> ErrorLaw {
        match self.map {
            Map::Exp2 => ErrorLaw::Relative,
            Map::Power(_) => ErrorLaw::Absolute,
            Map::Tanh => ErrorLaw::Saturating,
        }
    }

    /// A row's error share for tiles of `T`. With `rare` columns, a sum is made in two parts.
    pub(crate) fn error_share<T: Real>(&self, extent: Extent, rare: bool) -> f64 {
        let Extent { size, partial_sizes, terms } = extent;
        // Both rows are rounded to `T`, and then the term is. Centring and scaling were in f64.
        let term_roundings = if self.term == Term::Product { 3.0 } else { 4.0 };
        let additions = if rare { 2.0 } else { 1.0 };
        let sum_error = sum_error::<T>();
        let within_limit = |error: f64, error_share: f64| match error + terms * T::ROUNDOFF {
            ..FIRST_ORDER_LIMIT => error_share,
            _ => f64::INFINITY,
        };
        if self.map == Map::Exp2 {
            let exponent_error = if T::IS_DOUBLE && extent.is_direct(self) {
                // Differences are in the columns that either row or the centre has.
                ROUNDOFF * (terms + self.centre.len() as f64 + 4.0) * -NEGLIGIBLE_EXPONENT
            } else {
                // The offset is rounded, and added to the other. An exponent is at most two sizes.
                let roundings = term_roundings + 2.0 + 2.0 * additions;
                T::ROUNDOFF * (partial_sizes + roundings * size) + ROUNDOFF * (terms + 8.0) * size
            };
            let shared = T::ROUNDOFF * T::EXP2_ROUNDOFFS + sum_error;
            let error = std::f64::consts::LN_2 * exponent_error + shared / 2.0;
            return within_limit(error, SECOND_ORDER * error);
        }
        // By Cauchy and Schwarz, a dot product and its error are at most the geometric means of
        // these figures over the two rows.
        let argument = 2.0 * size + self.coef0.abs();
        let argument_error = T::ROUNDOFF
            * (2.0 * partial_sizes + (term_roundings + additions) * argument)
            + 4.0 * ROUNDOFF * argument;
        let (growth, error) = match self.map {
            Map::Power(degree @ 1..) => {
                let degree = f64::from(degree);
                let power_error = (T::ROUNDOFF * (degree - 1.0) + sum_error) * argument;
                let error = argument.powf(degree - 1.0) * (degree * argument_error + power_error);
                (degree * (terms + 10.0) * T::ROUNDOFF, error)
            }
            Map::Power(_) => (0.0, sum_error),
            // The slope of tanh is at most 1.
            _ => (0.0, argument_error + tanh_error::<T>()),
        };
        within_limit(growth, (SECOND_ORDER * error + T::TINY.wide()).sqrt())
    }
}

impl ErrorLaw {
    /// The law for values whose arguments are not at hand.
    pub(crate) fn of_values(self) -> Self {
        if self == Self::Saturating { Self::Absolute } else { self }
    }

    /// The largest error of a value of this magnitude, between rows of at most this error share.
    pub(crate) fn largest(self, error_share: f64, magnitude: f64) -> f64 {
        match self {
            Self::Relative => 2.0 * error_share * magnitude + NEGLIGIBLE_ERROR,
            Self::Absolute | Self::Saturating => error_share * error_share,
        }
    }
}

/// How the errors of a sum's terms combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accrual {
    /// They add up, which gives a bound.
    Worst,
    /// Their squares add up, which gives an estimate. The masses are then squares too.
    Independent,
}

/// The sources of a weighted sum, as its error needs them.
///
/// Under the relative law, the caller sums `|value| * (constant + slope * factor)` over the sources
/// for each target. That is the *tally*. The saturating law has a tally too, which only tiles give.
#[derive(Debug)]
pub(crate) struct Masses<T> {
    law: ErrorLaw,
    accrual: Accrual,
    pub constants: Vec<T>,
    pub slopes: Vec<T>,
    /// What a target's factor is multiplied by under the absolute law.
    total: f64,
    /// What underflow and negligible values can add.
    floor: f64,
}

impl<T: Real> Masses<T> {
    /// `sources` gives each one's mass, which is the magnitude of its weight, and its error share.
    pub fn new(law: ErrorLaw, accrual: Accrual, sources: impl Iterator<Item = (f64, T)>) -> Self {
        let mut masses =
            Self { law, accrual, constants: vec![], slopes: vec![], total: 0.0, floor: 0.0 };
        for (mass, error_share) in sources {
            // A weight too small for `T` is lost whole.
            let mass = mass + T::TINY.wide();
            let constant = mass * masses.factor(error_share).wide();
            masses.total += constant;
            masses.floor += T::TINY.wide();
            let (constant, floor) = match (law, accrual) {
                (ErrorLaw::Absolute, _) => continue,
                (ErrorLaw::Relative, Accrual::Worst) => (constant, mass * NEGLIGIBLE_ERROR),
                (ErrorLaw::Relative, Accrual::Independent) => (constant, 0.0),
                (ErrorLaw::Saturating, _) => {
                    (error_share.wide(), mass * SECOND_ORDER * tanh_error::<T>())
                }
            };
            masses.constants.push(T::round_from(constant));
            masses.slopes.push(T::round_from(mass));
            masses.floor += floor;
        }
        let padded_len = masses.slopes.len().next_multiple_of(T::LINE);
        masses.constants.resize(padded_len, T::ZERO);
        masses.slopes.resize(padded_len, T::ZERO);
        masses
    }

    /// Whether the tally is over the values' magnitudes.
    pub fn is_relative(&self) -> bool {
        self.law == ErrorLaw::Relative
    }

    /// Whether [`error`](Self::error) needs a tally.
    pub fn is_tallied(&self) -> bool {
        self.law != ErrorLaw::Absolute
    }

    /// What stands for a row's error share in the sums.
    #[inline]
    pub fn factor(&self, error_share: T) -> T {
        match (self.accrual, self.law) {
            (Accrual::Worst, _) => error_share,
            // The square of a sum of two shares is at most twice the sum of their squares.
            (Accrual::Independent, ErrorLaw::Relative) => (error_share + error_share) * error_share,
            (Accrual::Independent, _) => error_share * error_share,
        }
    }

    /// The error of the sum at a target, or its square if errors are independent.
    #[inline]
    pub fn error(&self, error_share: T, tally: f64) -> f64 {
        let absolute = || self.total * self.factor(error_share).wide();
        self.floor + if self.is_tallied() { tally } else { absolute() }
    }
}
