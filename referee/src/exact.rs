//! Kernels in 106-bit arithmetic, against which the errors of f64 can be measured.

pub use qd::Quad;
use widemargin_core::{Kernel, KernelKind};

/// The same number with twice the digits.
pub fn wide(value: f64) -> Quad {
    Quad::from_f64(value)
}

/// How far a computed value is from an exact one.
pub fn distance(computed: f64, exact: Quad) -> f64 {
    wide(computed).sub_accurate(exact).0.abs()
}

/// The sum of `weight * value`.
pub fn weighted_sum(weights: &[f64], values: &[Quad]) -> Quad {
    weights
        .iter()
        .zip(values)
        .fold(Quad::ZERO, |sum, (&weight, &value)| sum.add_accurate(wide(weight) * value))
}

/// K(`left`, `right`).
pub fn kernel_value(kernel: &Kernel, left: &[f64], right: &[f64]) -> Quad {
    let gamma = wide(kernel.gamma_value().expect("gamma is a number"));
    let sum = |term: fn(Quad, Quad) -> Quad| {
        let used = left.iter().zip(right).filter(|(a, b)| **a != 0.0 || **b != 0.0);
        used.fold(Quad::ZERO, |sum, (&a, &b)| sum.add_accurate(term(wide(a), wide(b))))
    };
    let argument = || (gamma * sum(|a, b| a * b)).add_accurate(wide(kernel.coef0));
    match kernel.kind {
        KernelKind::Linear | KernelKind::Precomputed => sum(|a, b| a * b),
        KernelKind::Polynomial => std::iter::repeat_n(argument(), kernel.degree as usize)
            .fold(Quad::ONE, |power, base| power * base),
        KernelKind::Sigmoid => {
            let (argument, decay) = (argument(), decay(wide(2.0) * argument().abs()));
            wide(argument.0.signum()) * Quad::ONE.sub_accurate(decay) / (Quad::ONE + decay)
        }
        KernelKind::Rbf => decay(gamma * sum(|a, b| a.sub_accurate(b) * a.sub_accurate(b))),
        KernelKind::Laplacian => decay(gamma * sum(|a, b| a.sub_accurate(b).abs())),
        KernelKind::ChiSquared => {
            decay(gamma * sum(|a, b| a.sub_accurate(b) * a.sub_accurate(b) / (a + b)))
        }
    }
}

/// exp(-`distance`), which is zero for one that overflowed.
fn decay(distance: Quad) -> Quad {
    if distance.0 < 600.0 { (-distance).exp() } else { Quad::ZERO }
}
