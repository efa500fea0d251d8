//! f32 and f64 behind one trait, with the vector functions that differ between them.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

use bytemuck::Pod;
use fearless_simd::{SimdFloatElement, prelude::*};

/// The widest vector of `T` at instruction set `S`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// f32 or f64.
pub trait Real:
    SimdFloatElement
    + Pod
    + Send
    + Sync
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
{
    /// Zero.
    const ZERO: Self;
    /// Finite, but beyond any value in use, and safe to add to itself.
    const HUGE: Self;
    /// The reciprocal of [`HUGE`](Self::HUGE).
    const TINY: Self;
    /// The gap between 1 and the next value.
    const EPSILON: f64;
    /// The largest relative error of one operation.
    const ROUNDOFF: f64 = Self::EPSILON / 2.0;
    /// Whether this is f64.
    const IS_DOUBLE: bool = Self::EPSILON == f64::EPSILON;
    /// The largest relative error of [`exp2`](Self::exp2), in roundoffs.
    const EXP2_ROUNDOFFS: f64;
    /// How many fill a cache line, which is a whole number of vectors at every instruction set.
    const LINE: usize = 64 / size_of::<Self>();
    /// How many different tags there are.
    const TAGS: usize = 1 << 12;

    /// The nearest value.
    fn round_from(value: f64) -> Self;

    /// The same value as an f64.
    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    /// 2 to the power of each lane.
    ///
    /// Very negative lanes give a tiny normal number, since subnormals are slow on some processors.
    /// It takes several vectors through each step together, which hides the steps' latency.
    fn exp2<S: Simd, const N: usize>(exponents: [Vector<Self, S>; N]) -> [Vector<Self, S>; N];

    /// An f64 vector with the same sum of lanes.
    fn fold_wide<S: Simd>(values: Vector<Self, S>) -> S::f64s;

    /// The bit pattern that [`with_tags`](Self::with_tags) turns into `index`.
    fn tag(index: usize) -> Self;

    /// Replaces the lowest bits of each lane, so that a plain maximum also finds its position.
    fn with_tags<S: Simd>(values: Vector<Self, S>, tags: Vector<Self, S>) -> Vector<Self, S>;

    /// The index in the lowest bits.
    fn tag_index(self) -> usize;
}

/// A minimax fit of 2^x on [-1/2, 1/2], exact at zero, with a relative error of 9e-8.
#[expect(clippy::approx_constant, reason = "the fit moves it off ln 2")]
const SINGLE_SERIES: [f32; 6] =
    [1.0, 0.693_147, 0.240_222_42, 0.055_507_336, 0.009_671_513, 0.001_326_473_1];

/// The Taylor series of 2^x, with a relative error of 2.4e-16 on [-1/2, 1/2].
const DOUBLE_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut power = 1;
    while power < series.len() {
        series[power] = series[power - 1] * std::f64::consts::LN_2 / power as f64;
        power += 1;
    }
    series
};

macro_rules! real {
    ($float:ty, $bits:ty, $vector:ident,
     $huge:expr, $least:expr, $series:expr, $error:expr, $fold:expr) => {
        impl Real for $float {
            const ZERO: Self = 0.0;
            const HUGE: Self = $huge;
            const TINY: Self = 1.0 / $huge;
            const EPSILON: f64 = <$float>::EPSILON as f64;
            const EXP2_ROUNDOFFS: f64 = $error;

            #[inline(always)]
            fn round_from(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn exp2<S: Simd, const N: usize>(exponents: [S::$vector; N]) -> [S::$vector; N] {
                const MANTISSA: u32 = <$float>::MANTISSA_DIGITS - 1;
                // Adding this rounds to an integer, and leaves it in the lowest bits.
                const ROUNDER: $float = (3u64 << (MANTISSA - 1)) as $float;
                let (mut shifted, mut fractions) = (exponents, exponents);
                for at in 0..N {
                    fractions[at] = exponents[at].max($least);
                    shifted[at] = fractions[at] + ROUNDER;
                }
                for at in 0..N {
                    fractions[at] -= shifted[at] - ROUNDER;
                }
                let last = S::$vector::splat(exponents[0].token(), $series[$series.len() - 1]);
                let mut powers = [last; N];
                for index in (0..$series.len() - 1).rev() {
                    for at in 0..N {
                        powers[at] = powers[at].mul_add(fractions[at], $series[index]);
                    }
                }
                for at in 0..N {
                    let scale = shifted[at].to_bits() << MANTISSA;
                    powers[at] = S::$vector::from_bits(powers[at].to_bits() + scale);
                }
                powers
            }

            #[inline(always)]
            fn fold_wide<S: Simd>(values: S::$vector) -> S::f64s {
                $fold(values)
            }

            #[inline(always)]
            fn tag(index: usize) -> Self {
                Self::from_bits(index as $bits)
            }

            #[inline(always)]
            fn with_tags<S: Simd>(values: S::$vector, tags: S::$vector) -> S::$vector {
                let kept = !(Self::TAGS as $bits - 1);
                S::$vector::from_bits((values.to_bits() & kept) | tags.to_bits())
            }

            #[inline(always)]
            fn tag_index(self) -> usize {
                self.to_bits() as usize % Self::TAGS
            }
        }
    };
}

#[inline(always)]
fn add_halves<S: Simd>(values: S::f32s) -> S::f64s {
    let (low, high) = values.widen();
    low + high
}

// The errors of the series and their coefficients are 1.6 and 3 roundoffs. Horner's rule adds at
// most 2.6, since each earlier step is multiplied by a fraction of at most 1/2.
real!(f32, u32, f32s, 1e30, -80.0, SINGLE_SERIES, 4.2, add_halves::<S>);
real!(f64, u64, f64s, 1e300, -900.0, DOUBLE_SERIES, 5.6, std::convert::identity);
