//! The formulations, and the other choices that a fit offers.

/// A kind of model: a [`Formulation`], with a kernel or without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// Kernel classification with a cost C.
    #[default]
    Svc,
    /// Kernel classification with at most a share nu of margin errors.
    NuSvc,
    /// Kernel regression with a tube of half-width epsilon.
    Svr,
    /// Kernel regression with at most a share nu of rows outside the tube.
    NuSvr,
    /// Kernel novelty detection.
    OneClass,
    /// Linear classification, logistic regression included.
    LinearSvc,
    /// Linear regression.
    LinearSvr,
    /// Linear novelty detection.
    LinearOneClass,
}

impl Algorithm {
    /// Every algorithm, with its name.
    pub const NAMES: [(&str, Self); 8] = [
        ("svc", Self::Svc),
        ("nu-svc", Self::NuSvc),
        ("svr", Self::Svr),
        ("nu-svr", Self::NuSvr),
        ("one-class", Self::OneClass),
        ("linear-svc", Self::LinearSvc),
        ("linear-svr", Self::LinearSvr),
        ("linear-one-class", Self::LinearOneClass),
    ];

    /// Whether it fits weights directly, with no kernel.
    pub fn is_linear(self) -> bool {
        matches!(self, Self::LinearSvc | Self::LinearSvr | Self::LinearOneClass)
    }

    /// Its formulation, with the default numbers.
    pub fn formulation(self) -> Formulation {
        match self {
            Self::Svc | Self::LinearSvc => Formulation::Svc { c: 1.0 },
            Self::NuSvc => Formulation::NuSvc { nu: 0.5 },
            Self::Svr => Formulation::Svr { c: 1.0, epsilon: 0.1 },
            Self::LinearSvr => Formulation::Svr { c: 1.0, epsilon: 0.0 },
            Self::NuSvr => Formulation::NuSvr { c: 1.0, nu: 0.5 },
            Self::OneClass | Self::LinearOneClass => Formulation::OneClass { nu: 0.5 },
        }
    }
}

/// The problem to solve, with its numbers.
///
/// `c` is the cost of an error. Infinity gives an exact `Svc` a hard margin, and an exact `Svr` a
/// hard tube. `nu` bounds the share of errors, and `epsilon` is the half-width of the tube.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Formulation {
    Svc { c: f64 },
    NuSvc { nu: f64 },
    Svr { c: f64, epsilon: f64 },
    NuSvr { c: f64, nu: f64 },
    OneClass { nu: f64 },
}

macro_rules! numbers {
    ($($name:ident, $with:ident, $place:ident: $($variant:ident)|+;)*) => {$(
        #[doc = concat!("Its `", stringify!($name), "`, if it has one.")]
        pub fn $name(mut self) -> Option<f64> {
            self.$place().copied()
        }

        #[doc = concat!("The same with this `", stringify!($name), "`, if it has one.")]
        #[must_use]
        pub fn $with(mut self, value: f64) -> Self {
            self.$place().into_iter().for_each(|own| *own = value);
            self
        }

        pub(crate) fn $place(&mut self) -> Option<&mut f64> {
            match self {
                $(Self::$variant { $name, .. })|+ => Some($name),
                _ => None,
            }
        }
    )*};
}

impl Formulation {
    numbers! {
        c, with_c, c_mut: Svc | Svr | NuSvr;
        nu, with_nu, nu_mut: NuSvc | NuSvr | OneClass;
        epsilon, with_epsilon, epsilon_mut: Svr;
    }

    /// Whether it predicts classes.
    pub fn is_classifier(self) -> bool {
        matches!(self, Self::Svc { .. } | Self::NuSvc { .. })
    }

    /// Whether it predicts numbers.
    pub fn is_regressor(self) -> bool {
        matches!(self, Self::Svr { .. } | Self::NuSvr { .. })
    }

    /// Whether it learns from labels or targets.
    pub fn is_supervised(self) -> bool {
        !matches!(self, Self::OneClass { .. })
    }
}

/// The loss of a linear or landmark model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinearLoss {
    /// A classifier's hinge.
    Hinge,
    /// Its square.
    SquaredHinge,
    /// Logistic regression.
    Logistic,
    /// A regression's distance from the tube.
    EpsilonInsensitive,
    /// Its square.
    SquaredEpsilonInsensitive,
}

impl LinearLoss {
    /// Every loss, with its name.
    pub const NAMES: [(&str, Self); 5] = [
        ("hinge", Self::Hinge),
        ("squared-hinge", Self::SquaredHinge),
        ("logistic", Self::Logistic),
        ("epsilon-insensitive", Self::EpsilonInsensitive),
        ("squared-epsilon-insensitive", Self::SquaredEpsilonInsensitive),
    ];

    /// Whether it is a regression's.
    pub fn is_for_regression(self) -> bool {
        matches!(self, Self::EpsilonInsensitive | Self::SquaredEpsilonInsensitive)
    }
}

/// How more than two classes are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multiclass {
    /// A problem for each pair of classes, and a vote.
    OneVsOne,
    /// A problem for each class against all others.
    OneVsRest,
    /// Crammer and Singer's joint problem, for linear models.
    CrammerSinger,
}

impl Multiclass {
    /// Every scheme, with its name.
    pub const NAMES: [(&str, Self); 3] = [
        ("ovo", Self::OneVsOne),
        ("ovr", Self::OneVsRest),
        ("crammer-singer", Self::CrammerSinger),
    ];
}

/// What a mistake on each class costs.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ClassWeight {
    /// 1 for every class.
    #[default]
    Uniform,
    /// Whatever gives every class the same total weight.
    Balanced,
    /// These, by label. Other classes get 1.
    Given(Vec<(String, f64)>),
}

/// Whose conventions a model follows where they differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compatibility {
    /// Ours.
    #[default]
    Native,
    /// LIBSVM's and LIBLINEAR's: tied votes go to the earliest class, probabilities do not change
    /// the predicted class, a one-class boundary has no allowance, one class is enough to train,
    /// and a class weight scales only the positive side of one-vs-rest.
    Libsvm,
}

impl Compatibility {
    /// Each, with its name.
    pub const NAMES: [(&str, Self); 2] = [("native", Self::Native), ("libsvm", Self::Libsvm)];
}
