//! Every built-in kernel as `map(offset(x) + offset(y) + sum of term(x_k, y_k))`.
//!
//! Rows are centred and scaled once to get there. For RBF that leaves one dot product and one `exp2`.

use widemargin_core::{Error, Kernel, KernelKind, Profile, Result};
use widemargin_data::Matrix;
use widemargin_simd::tile::{Map, Term};

/// Offsets above this size cancel too much even in f64, and near pairs are computed directly.
const CANCELLING_SIZE: f64 = 1e5;

/// Fails if the kernel is not defined for these features.
pub fn check_domain(kernel: &Kernel, matrix: &Matrix<'_>) -> Result<()> {
    match kernel.kind {
        KernelKind::ChiSquared => {
            matrix.check_values(|value| value >= 0.0, "the chi2 kernel needs values of 0 or more")
        }
        _ => Ok(()),
    }
}

/// A kernel in the form that tiles compute.
#[derive(Clone, Debug)]
pub struct Formula {
    /// What each coordinate adds.
    pub term: Term,
    /// What is applied to the sum.
    pub map: Map,
    pub(crate) scale: f64,
    pub(crate) centre: Vec<(u32, f64)>,
    coef0: f64,
}

impl Formula {
    /// The form that suits `rows` of `matrix`.
    pub fn new(kernel: &Kernel, matrix: &Matrix<'_>, rows: &[u32]) -> Result<Self> {
        let gamma = kernel.gamma_value()?;
        let rate = gamma * std::f64::consts::LOG2_E;
        let (term, map, scale) = match kernel.kind {
            KernelKind::Linear => (Term::Product, Map::Power(1), 1.0),
            KernelKind::Polynomial => (Term::Product, Map::Power(kernel.degree), gamma.sqrt()),
            KernelKind::Sigmoid => (Term::Product, Map::Tanh, gamma.sqrt()),
            KernelKind::Rbf => (Term::Product, Map::Exp2, (2.0 * rate).sqrt()),
            KernelKind::Laplacian => (Term::Overlap, Map::Exp2, rate),
            KernelKind::ChiSquared => (Term::Harmonic, Map::Exp2, rate),
            KernelKind::Precomputed => {
                return Err(Error::parameter(
                    "kernel",
                    "precomputed",
                    "has no formula to evaluate",
                ));
            }
        };
        let movable = matches!(kernel.kind, KernelKind::Rbf | KernelKind::Laplacian);
        let centre = if movable { matrix.medians(rows) } else { Vec::new() };
        Ok(Self {
            term,
            map,
            scale,
            centre,
            coef0: if kernel.kind.has_coef0() { kernel.coef0 } else { 0.0 },
        })
    }

    /// Replaces `entries` by a row's centred and scaled non-zeros. Returns its size, which is half
    /// the sum of `term(x_k, x_k)`.
    pub fn prepare(&self, matrix: &Matrix<'_>, row: usize, entries: &mut Vec<(u32, f64)>) -> f64 {
        matrix.centred_entries(row, &self.centre, entries);
        entries.iter_mut().for_each(|entry| entry.1 *= self.scale);
        entries.iter().map(|entry| self.term.of(entry.1, entry.1)).sum::<f64>() / 2.0
    }

    /// The offset of a row of this size.
    pub fn offset(&self, size: f64) -> f64 {
        if self.map == Map::Exp2 { -size } else { self.coef0 / 2.0 }
    }

    /// Whether rows of this size lose the distances of near pairs to cancellation.
    pub fn cancels(&self, size: f64) -> bool {
        self.map == Map::Exp2 && size > CANCELLING_SIZE
    }

    /// Costs and errors for rows of at most this size. Fails if the kernel overflows.
    pub fn profile(&self, size: f64, cycles: f64) -> Result<Profile> {
        let argument = 2.0 * size + self.coef0.abs();
        let (magnitude, growth) = match self.map {
            Map::Exp2 => (1.0, 1.0 + size.min(CANCELLING_SIZE)),
            Map::Tanh => (1.0, 1.0 + argument.min(CANCELLING_SIZE)),
            Map::Power(degree) => (argument.powf(degree.into()), f64::from(degree.max(1))),
        };
        if magnitude > 1e280 || (self.map != Map::Exp2 && !argument.is_finite()) {
            let advice = "scale the features, or lower gamma or the degree";
            return Err(Error::Data(format!("the kernel overflows on these features; {advice}")));
        }
        let exact = Profile::exact(cycles, magnitude);
        Ok(Profile {
            single_error: exact.single_error * if growth < 1e4 { growth } else { f64::INFINITY },
            double_error: exact.double_error * growth,
            ..exact
        })
    }
}
