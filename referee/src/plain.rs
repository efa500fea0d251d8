//! Kernels and the KKT conditions in plain f64.

use widemargin_core::{Kernel, KernelKind};

/// K(`left`, `right`). A precomputed kernel is taken to be the linear one.
pub fn kernel_value(kernel: &Kernel, left: &[f64], right: &[f64]) -> f64 {
    let gamma = kernel.gamma_value().expect("gamma is a number");
    let sum =
        |term: fn(f64, f64) -> f64| left.iter().zip(right).map(|(&a, &b)| term(a, b)).sum::<f64>();
    match kernel.kind {
        KernelKind::Linear | KernelKind::Precomputed => sum(|a, b| a * b),
        KernelKind::Polynomial => {
            (gamma * sum(|a, b| a * b) + kernel.coef0).powi(kernel.degree as i32)
        }
        KernelKind::Sigmoid => (gamma * sum(|a, b| a * b) + kernel.coef0).tanh(),
        KernelKind::Rbf => (-gamma * sum(|a, b| (a - b) * (a - b))).exp(),
        KernelKind::Laplacian => (-gamma * sum(|a, b| (a - b).abs())).exp(),
        KernelKind::ChiSquared => {
            (-gamma * sum(|a, b| if a == b { 0.0 } else { (a - b) * (a - b) / (a + b) })).exp()
        }
    }
}

/// One variable of a dual problem.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The objective's derivative.
    pub gradient: f64,
    /// Its value.
    pub value: f64,
    /// One end of its range, whose other end is zero.
    pub bound: f64,
}

/// Asserts that each variable is in its range, and returns the KKT violation among them.
pub fn violation(variables: impl IntoIterator<Item = Variable>) -> f64 {
    let (mut least_up, mut most_low) = (f64::MAX, f64::MIN);
    for Variable { gradient, value, bound } in variables {
        // A light copy of a heavy merged row misses its bound by the heavy one's rounding.
        let rounding = 1e-7 * bound.abs();
        let (lower, upper) = (bound.min(0.0), bound.max(0.0));
        assert!(
            lower - rounding <= value && value <= upper + rounding,
            "{value} is not in {lower}..{upper}"
        );
        let at_bound = (value - bound).abs() <= rounding;
        let can_grow = !at_bound;
        let can_shrink = value != 0.0;
        let (can_rise, can_fall) =
            if bound > 0.0 { (can_grow, can_shrink) } else { (can_shrink, can_grow) };
        least_up = if can_rise { least_up.min(gradient) } else { least_up };
        most_low = if can_fall { most_low.max(gradient) } else { most_low };
    }
    (most_low - least_up).max(0.0)
}
