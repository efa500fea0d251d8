//! Every built-in kernel as `map(offset(x) + offset(y) + sum of term(x_k, y_k))`.
//!
//! Rows are centred and scaled once to get there. RBF is then one dot product and one `exp2`.

use widemargin_core::{Control, Error, Kernel, KernelKind, Result};
use widemargin_data::Matrix;
use widemargin_simd::finish::Map;
use widemargin_simd::tile::Term;

use crate::KernelError;

/// The offsets of two rows above this size cancel too much even in f64, so their distance is
/// computed directly. A row of twice this size is too far from any below it to matter.
pub(crate) const FAR_SIZE: f64 = 5e4;

/// A kernel value above this leaves no room for the sums that it enters.
pub(crate) const LARGEST_VALUE: f64 = 1e280;

/// Fails if the kernel is not defined for these features.
pub(crate) fn check_domain(kernel: &Kernel, matrix: &Matrix<'_>, control: &Control) -> Result<()> {
    if kernel.kind != KernelKind::ChiSquared {
        return Ok(());
    }
    let negative = matrix.first_refused(|value| value >= 0.0, control)?;
    negative.map_or(Ok(()), |entry| Err(Error::data(KernelError::Negative(entry))))
}

/// A kernel in the form that tiles compute.
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    /// What each coordinate adds.
    pub term: Term,
    /// What is applied to the sum.
    pub map: Map,
    pub scale: f64,
    pub centre: Vec<(u32, f64)>,
    pub coef0: f64,
    /// Minus the exponent of a distance kernel, for each unit of distance.
    rate: f64,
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
                return Err(Error::parameter("kernel", "precomputed", KernelError::NoFormula));
            }
        };
        let movable = matches!(kernel.kind, KernelKind::Rbf | KernelKind::Laplacian);
        let centre = if movable { matrix.medians(rows) } else { Vec::new() };
        let coef0 = if kernel.kind.has_coef0() { kernel.coef0 } else { 0.0 };
        Ok(Self { term, map, scale, centre, coef0, rate })
    }

    /// What one coordinate adds to a row's size: half of its term with itself.
    #[inline(always)]
    pub fn size(&self, value: f64) -> f64 {
        if self.term == Term::Product { value * value / 2.0 } else { value.abs() }
    }

    /// The offset of a row of this size.
    pub fn offset(&self, size: f64) -> f64 {
        if self.map == Map::Exp2 { -size } else { self.coef0 / 2.0 }
    }

    /// Whether rows of this size lose the distances of near pairs to cancellation.
    pub fn is_far(&self, size: f64) -> bool {
        self.map == Map::Exp2 && size > FAR_SIZE
    }

    /// The exponent of a distance kernel, from the differences of two rows' original non-zeros.
    pub fn direct_exponent(&self, left: &[(u32, f64)], right: &[(u32, f64)]) -> f64 {
        let distance = |x: f64, y: f64| match self.term {
            _ if x == y => 0.0,
            Term::Product => self.rate * (x - y) * (x - y),
            Term::Overlap => self.rate * (x - y).abs(),
            Term::Harmonic => self.rate * (x - y) * ((x - y) / (x + y)),
        };
        let mut total = 0.0;
        let mut rest = right.iter().peekable();
        for &(column, x) in left {
            while let Some(&(_, y)) = rest.next_if(|entry| entry.0 < column) {
                total += distance(0.0, y);
            }
            let shared = rest.next_if(|entry| entry.0 == column);
            total += distance(x, shared.map_or(0.0, |entry| entry.1));
        }
        -rest.fold(total, |total, entry| total + distance(0.0, entry.1))
    }
}
