//! Everything that a fit can be asked for.

use widemargin_core::{Error, Intercept, Kernel, KernelKind, Penalty, Result, check};

/// The most landmarks. A fit holds several square matrices of this size.
pub const MOST_LANDMARKS: usize = 10_000;

/// A formulation.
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
    /// Every algorithm, with its name in the command.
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

    /// Whether it predicts classes.
    pub fn is_classifier(self) -> bool {
        matches!(self, Self::Svc | Self::NuSvc | Self::LinearSvc)
    }

    /// Whether it predicts numbers.
    pub fn is_regressor(self) -> bool {
        matches!(self, Self::Svr | Self::NuSvr | Self::LinearSvr)
    }

    /// Whether it has a C.
    pub fn has_c(self) -> bool {
        self != Self::NuSvc && (self.is_classifier() || self.is_regressor())
    }

    /// Whether it has a nu.
    pub fn has_nu(self) -> bool {
        matches!(self, Self::NuSvc | Self::NuSvr | Self::OneClass | Self::LinearOneClass)
    }

    /// Whether it has an epsilon.
    pub fn has_epsilon(self) -> bool {
        matches!(self, Self::Svr | Self::LinearSvr)
    }
}

/// The loss of a linear or landmark model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinearLoss {
    /// The hinge, or the epsilon-insensitive loss.
    Plain,
    /// The square of either.
    Squared,
    /// Logistic regression.
    Logistic,
}

impl LinearLoss {
    /// Every loss, with its names in the command.
    pub const NAMES: [(&str, Self); 5] = [
        ("hinge", Self::Plain),
        ("squared-hinge", Self::Squared),
        ("logistic", Self::Logistic),
        ("epsilon-insensitive", Self::Plain),
        ("squared-epsilon-insensitive", Self::Squared),
    ];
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
    /// Every scheme, with its name in the command.
    pub const NAMES: [(&str, Self); 3] = [
        ("ovo", Self::OneVsOne),
        ("ovr", Self::OneVsRest),
        ("crammer-singer", Self::CrammerSinger),
    ];
}

/// A factor on the weight of each class's rows.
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
pub enum Rules {
    /// Ours.
    #[default]
    Own,
    /// LIBSVM's and LIBLINEAR's: tied votes go to the earliest class, probabilities do not change
    /// the predicted class, a one-class boundary has no allowance, one class is enough to train,
    /// and a class weight scales only the positive side of one-vs-rest.
    Original,
}

/// The parameters of a fit. Each algorithm ignores those that it does not have.
#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    /// The formulation.
    pub algorithm: Algorithm,
    /// The kernel.
    pub kernel: Kernel,
    /// The cost of an error. Infinity gives [`Algorithm::Svc`] a hard margin, and
    /// [`Algorithm::Svr`] a hard tube.
    pub c: f64,
    /// The bound on the share of errors.
    pub nu: f64,
    /// The half-width of the regression tube.
    pub epsilon: f64,
    /// When to stop. See [`tolerance`](Self::tolerance).
    pub tolerance: Option<f64>,
    /// The most solver iterations for each problem.
    pub max_iterations: Option<u64>,
    /// The classes' weights.
    pub class_weight: ClassWeight,
    /// The scheme for more than two classes. See [`multiclass`](Self::multiclass).
    pub multiclass: Option<Multiclass>,
    /// Whether to fit probabilities too.
    pub probability: bool,
    /// Chooses folds, landmarks and the order of coordinate descent.
    pub seed: u64,
    /// The kernel cache's budget. `None` is a quarter of the memory, and 4 GB at most.
    pub cache_bytes: Option<usize>,
    /// Whether SMO picks pairs by Platt's original rule.
    pub platt_pairs: bool,
    /// The loss of a linear or landmark model. See [`loss`](Self::loss).
    pub loss: Option<LinearLoss>,
    /// The regulariser of a linear model.
    pub penalty: Penalty,
    /// The constant term of a linear model.
    pub intercept: Intercept,
    /// Approximates the kernel through this many rows.
    pub landmarks: Option<usize>,
    /// Whose conventions to follow.
    pub rules: Rules,
}

impl Params {
    /// The defaults for an algorithm.
    pub fn new(algorithm: Algorithm) -> Self {
        Self {
            algorithm,
            kernel: if algorithm.is_linear() { Kernel::linear() } else { Kernel::default() },
            c: 1.0,
            nu: 0.5,
            epsilon: if algorithm == Algorithm::LinearSvr { 0.0 } else { 0.1 },
            tolerance: None,
            max_iterations: None,
            class_weight: ClassWeight::Uniform,
            multiclass: None,
            probability: false,
            seed: 0,
            cache_bytes: None,
            platt_pairs: false,
            loss: None,
            penalty: Penalty::L2,
            intercept: Intercept::Free,
            landmarks: None,
            rules: Rules::Own,
        }
    }

    /// The tolerance: by default a KKT violation of 1e-3, or a duality gap of 1e-4 if linear.
    pub fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(if self.algorithm.is_linear() { 1e-4 } else { 1e-3 })
    }

    /// The multiclass scheme: by default one-vs-one, or one-vs-rest for a linear solver.
    pub fn multiclass(&self) -> Multiclass {
        self.multiclass.unwrap_or(if self.is_primal() {
            Multiclass::OneVsRest
        } else {
            Multiclass::OneVsOne
        })
    }

    /// The loss: by default the plain one, but squared for a classifier on a linear solver.
    pub fn loss(&self) -> LinearLoss {
        let squared = self.is_primal() && self.algorithm.is_classifier();
        self.loss.unwrap_or(if squared { LinearLoss::Squared } else { LinearLoss::Plain })
    }

    /// Whether a linear solver does the fit.
    pub fn is_primal(&self) -> bool {
        self.algorithm.is_linear() || self.landmarks.is_some()
    }

    /// Whether the rows are kernel values and not features.
    pub fn is_precomputed(&self) -> bool {
        !self.algorithm.is_linear() && self.kernel.kind == KernelKind::Precomputed
    }

    /// Checks each range, and that the choices go together.
    pub fn check(&self) -> Result<()> {
        let hard_margin = matches!(self.algorithm, Algorithm::Svc | Algorithm::Svr)
            && !self.is_primal()
            && self.c == f64::INFINITY;
        if self.algorithm.has_c() && !hard_margin {
            check::positive("C", self.c)?;
        }
        if self.algorithm.has_nu() {
            check::fraction("nu", self.nu)?;
        }
        check::non_negative("epsilon", self.epsilon)?;
        check::positive("tol", self.tolerance())?;
        self.kernel.check()?;
        if let ClassWeight::Given(weights) = &self.class_weight {
            weights
                .iter()
                .try_for_each(|(_, weight)| check::non_negative("a class weight", *weight))?;
        }
        let refuse = |name, value: &str, problem: &str| Err(Error::parameter(name, value, problem));
        if let Some(count) = self.landmarks {
            if !(1..=MOST_LANDMARKS).contains(&count) {
                return refuse(
                    "landmarks",
                    &count.to_string(),
                    "is out of range: it must be 1 to 10000",
                );
            }
            if !matches!(self.algorithm, Algorithm::Svc | Algorithm::Svr | Algorithm::OneClass)
                || self.is_precomputed()
            {
                return refuse(
                    "landmarks",
                    &count.to_string(),
                    "needs svc, svr or one-class, and a built-in kernel",
                );
            }
        }
        let joint = self.multiclass == Some(Multiclass::CrammerSinger);
        match self.loss() {
            _ if joint
                && (self.algorithm != Algorithm::LinearSvc || self.penalty == Penalty::L1) =>
            {
                refuse("multiclass", "crammer-singer", "needs linear-svc with the l2 penalty")
            }
            LinearLoss::Logistic if !self.algorithm.is_classifier() => {
                refuse("loss", "logistic", "needs a classifier")
            }
            LinearLoss::Logistic | LinearLoss::Squared
                if !self.is_primal() || !self.algorithm.has_c() =>
            {
                refuse("loss", "squared or logistic", "needs linear-svc, linear-svr or landmarks")
            }
            _ if self.penalty == Penalty::L1 && !self.algorithm.is_linear() => {
                refuse("penalty", "l1", "needs a linear model")
            }
            _ => Ok(()),
        }
    }
}
