//! The kernels' error bounds take the accuracy of `exp2` on trust, so it is checked here.

use qd::Quad;
use widemargin_simd::prelude::*;
use widemargin_simd::{Real, dispatch, levels, slice};

/// The largest relative error, in roundoffs, over exponents that sweep a period many times.
fn worst_error<T: Real>(count: u32) -> f64 {
    let mut worst = 0.0f64;
    for step in 0..count {
        let fraction = f64::from(step) / f64::from(count) - 0.5;
        let exponent = T::round_from(fraction - f64::from(step % 2 * (step % 70)));
        let exact = (Quad::from_f64(exponent.wide()) * Quad::LN_2).exp();
        for level in levels() {
            let power = dispatch!(level, simd => T::exp2::<_, 1>([slice::splat(simd, exponent)])[0].as_slice()[0]);
            worst = worst.max((Quad::from_f64(power.wide()).sub_accurate(exact).0 / exact.0).abs());
        }
    }
    worst / T::ROUNDOFF
}

#[test]
fn exp2_is_as_accurate_as_it_declares_at_each_instruction_set() {
    let (single, double) = (worst_error::<f32>(200_000), worst_error::<f64>(200_000));
    assert!((1.0..=f32::EXP2_ROUNDOFFS).contains(&single), "{single}");
    assert!((1.0..=f64::EXP2_ROUNDOFFS).contains(&double), "{double}");
}
