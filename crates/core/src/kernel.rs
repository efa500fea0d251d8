//! The choice of a kernel and its parameters.

use crate::{Error, Overflow, RangeError, Result, check};

/// A family of kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelKind {
    /// `x . y`
    Linear,
    /// `(gamma x . y + coef0) ^ degree`
    Polynomial,
    /// `exp(-gamma |x - y|^2)`
    #[default]
    Rbf,
    /// `tanh(gamma x . y + coef0)`
    Sigmoid,
    /// `exp(-gamma sum |x - y|)`
    Laplacian,
    /// `exp(-gamma sum (x - y)^2 / (x + y))`, for features that are not negative.
    ChiSquared,
    /// Each row holds its kernel values against the training rows.
    Precomputed,
}

impl KernelKind {
    /// Every kind, with its name in the command and in Python.
    pub const NAMES: [(&str, Self); 7] = [
        ("linear", Self::Linear),
        ("poly", Self::Polynomial),
        ("rbf", Self::Rbf),
        ("sigmoid", Self::Sigmoid),
        ("laplacian", Self::Laplacian),
        ("chi2", Self::ChiSquared),
        ("precomputed", Self::Precomputed),
    ];

    /// Whether the kernel has a gamma.
    pub fn has_gamma(self) -> bool {
        !matches!(self, Self::Linear | Self::Precomputed)
    }

    /// Whether the kernel has a coef0.
    pub fn has_coef0(self) -> bool {
        matches!(self, Self::Polynomial | Self::Sigmoid)
    }
}

/// A kernel's gamma, or the rule that takes it from the training data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Gamma {
    /// 1 / (features x the weighted variance of all values).
    #[default]
    Scale,
    /// 1 / features.
    Auto,
    /// This value.
    Value(f64),
}

impl Gamma {
    /// The rules, with their names.
    pub const NAMES: [(&str, Self); 2] = [("scale", Self::Scale), ("auto", Self::Auto)];
}

impl From<f64> for Gamma {
    fn from(value: f64) -> Self {
        Self::Value(value)
    }
}

/// A kernel. The default is RBF with [`Gamma::Scale`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    /// The family.
    pub kind: KernelKind,
    /// The scale of its argument.
    pub gamma: Gamma,
    /// The polynomial kernel's power.
    pub degree: u32,
    /// The constant of the polynomial and sigmoid kernels.
    pub coef0: f64,
}

impl Default for Kernel {
    fn default() -> Self {
        Self::rbf(Gamma::Scale)
    }
}

impl Kernel {
    /// A kernel of degree 3 with no constant.
    pub fn new(kind: KernelKind, gamma: impl Into<Gamma>) -> Self {
        Self { kind, gamma: gamma.into(), degree: 3, coef0: 0.0 }
    }

    /// See [`KernelKind::Linear`].
    pub fn linear() -> Self {
        Self::new(KernelKind::Linear, 1.0)
    }

    /// See [`KernelKind::Polynomial`].
    pub fn polynomial(degree: u32, gamma: impl Into<Gamma>, coef0: f64) -> Self {
        Self { degree, coef0, ..Self::new(KernelKind::Polynomial, gamma) }
    }

    /// See [`KernelKind::Rbf`].
    pub fn rbf(gamma: impl Into<Gamma>) -> Self {
        Self::new(KernelKind::Rbf, gamma)
    }

    /// See [`KernelKind::Sigmoid`].
    pub fn sigmoid(gamma: impl Into<Gamma>, coef0: f64) -> Self {
        Self { coef0, ..Self::new(KernelKind::Sigmoid, gamma) }
    }

    /// See [`KernelKind::Laplacian`].
    pub fn laplacian(gamma: impl Into<Gamma>) -> Self {
        Self::new(KernelKind::Laplacian, gamma)
    }

    /// See [`KernelKind::ChiSquared`].
    pub fn chi_squared(gamma: impl Into<Gamma>) -> Self {
        Self::new(KernelKind::ChiSquared, gamma)
    }

    /// See [`KernelKind::Precomputed`].
    pub fn precomputed() -> Self {
        Self::new(KernelKind::Precomputed, 1.0)
    }

    /// The same with gamma as a number, for data of this many `features`. Only [`Gamma::Scale`]
    /// asks for their `variance`.
    pub fn resolved(self, features: usize, variance: impl FnOnce() -> Result<f64>) -> Result<Self> {
        let gamma = match self.gamma {
            Gamma::Value(gamma) => gamma,
            _ if !self.kind.has_gamma() => 1.0,
            Gamma::Auto => 1.0 / features as f64,
            Gamma::Scale => match features as f64 * variance()? {
                0.0 => 1.0,
                spread if spread.is_normal() => 1.0 / spread,
                _ => return Err(Error::data(Overflow::Variance)),
            },
        };
        Ok(Self { gamma: gamma.into(), ..self })
    }

    /// Checks the parameters' ranges.
    pub fn check(&self) -> Result<()> {
        if let Gamma::Value(gamma) = self.gamma {
            check::non_negative("gamma", gamma)?;
        }
        check::finite("coef0", self.coef0)
    }

    /// The value of gamma, which is 1 for a kernel without one. Fails while it is still a rule.
    pub fn gamma_value(&self) -> Result<f64> {
        self.check()?;
        match self.gamma {
            _ if !self.kind.has_gamma() => Ok(1.0),
            Gamma::Value(gamma) => Ok(gamma),
            rule => Err(Error::parameter("gamma", format!("{rule:?}"), RangeError::Number)),
        }
    }
}
