//! Everything that a fit can be asked for: as typed fields, and as keys with values.
//!
//! [`PARAMETERS`] joins the two. Python's arguments, the command's flags, the summaries and the
//! model file all go through it.

use widemargin_core::{
    Error, Intercept, Kernel, KernelKind, Penalty, RangeError, Result, Selection, check, name_of,
};

use crate::value::{Convert, Form, Value};
use crate::{
    Algorithm, ClassWeight, Compatibility, Formulation, LinearLoss, Multiclass, ParamError,
};

/// The most landmarks. A fit holds several square matrices of this size.
pub const MOST_LANDMARKS: usize = 10_000;

/// The parameters of a fit.
#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    /// The problem, with its numbers.
    pub formulation: Formulation,
    /// The kernel. A linear model's is the linear one.
    pub kernel: Kernel,
    /// The space in which the problem is solved.
    pub method: Method,
    /// What a classifier's mistakes cost.
    pub class_weight: ClassWeight,
    /// A classifier's scheme for more than two classes. See [`multiclass`](Self::multiclass).
    pub multiclass: Option<Multiclass>,
    /// Whether to fit probabilities too.
    pub probability: bool,
    /// Whose conventions to follow.
    pub compatibility: Compatibility,
    /// How the optimum is reached.
    pub solver: SolverOptions,
}

/// The space in which a formulation is solved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The kernel's own, by SMO on the dual.
    Exact,
    /// The span of this many rows, by a linear solver.
    Landmarks(usize, Primal),
    /// The features', by a linear solver.
    Linear(Primal),
}

/// The choices of a problem that a linear solver takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Primal {
    /// The loss. See [`Params::loss`].
    pub loss: Option<LinearLoss>,
    /// The regulariser.
    pub penalty: Penalty,
    /// The constant term.
    pub intercept: Intercept,
}

/// How a solver works and when it stops. None of it changes the optimum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SolverOptions {
    /// The KKT violation to stop at, or a linear solver's relative duality gap.
    pub tolerance: f64,
    /// The most iterations for each problem.
    pub max_iterations: Option<u64>,
    /// How SMO picks pairs.
    pub selection: Selection,
    /// The kernel cache's budget in megabytes. `None` is a quarter of the memory, 4 GB at most.
    pub cache_mb: Option<f64>,
    /// Chooses folds, landmarks and the order of coordinate descent.
    pub seed: u64,
}

/// Every parameter but the model's name, in the order in which they must be set.
#[rustfmt::skip]
pub const PARAMETERS: &[Parameter] = &[
    Parameter::new("kernel", Group::Model, "The kernel [default: rbf]",
        |params| field(&mut params.kernel.kind)),
    Parameter::new("landmarks", Group::Model, "Approximate the kernel through this many rows, for \
        very large data",
        |params| (!params.is_linear()).then_some(&mut params.method)),
    Parameter::new("loss", Group::Model, "The loss of a linear or landmark model \
        [default: squared-hinge, or epsilon-insensitive]",
        |Params { method, formulation, .. }|
            formulation.is_supervised().then_some(&mut method.primal_mut()?.loss)),
    Parameter::new("penalty", Group::Model, "The regulariser of a linear model [default: l2]",
        |params| field(&mut params.method.primal_mut()?.penalty)),
    Parameter::new("intercept", Group::Model, "A linear model's constant: free, none, or a number \
        for LIBLINEAR's penalised bias [default: free]",
        |params| field(&mut params.method.primal_mut()?.intercept)),
    Parameter::new("C", Group::Model, "The cost of an error; inf is a hard margin [default: 1]",
        |params| field(params.formulation.c_mut()?)),
    Parameter::new("gamma", Group::Model, "The kernel's scale: a number, scale or auto \
        (1/features) [default: scale]",
        |params| params.kernel.kind.has_gamma().then_some(&mut params.kernel.gamma)),
    Parameter::new("degree", Group::Model, "The polynomial kernel's power [default: 3]",
        |Params { kernel, .. }|
            (kernel.kind == KernelKind::Polynomial).then_some(&mut kernel.degree)),
    Parameter::new("coef0", Group::Model, "The constant of the polynomial and sigmoid kernels \
        [default: 0]",
        |params| params.kernel.kind.has_coef0().then_some(&mut params.kernel.coef0)),
    Parameter::new("nu", Group::Model, "The bound on the share of errors of nu and one-class \
        models [default: 0.5]",
        |params| field(params.formulation.nu_mut()?)),
    Parameter::new("epsilon", Group::Model, "The half-width of the regression tube \
        [default: 0.1, or 0 for linear-svr]",
        |params| field(params.formulation.epsilon_mut()?)),
    Parameter::new("class_weight", Group::Model, "\"balanced\", or costs such as fraud=10,ok=1",
        |params| params.formulation.is_classifier().then_some(&mut params.class_weight)),
    Parameter::new("multiclass", Group::Model, "The scheme for several classes \
        [default: ovo, or ovr for linear and landmark models]",
        |params| params.formulation.is_classifier().then_some(&mut params.multiclass)),
    Parameter::new("probability", Group::Model, "Fit probabilities too",
        |params| field(&mut params.probability)),
    Parameter::new("compatibility", Group::Internal, "Whose conventions to follow",
        |params| field(&mut params.compatibility)),
    Parameter::new("tol", Group::Solver, "The stopping tolerance \
        [default: 0.001, or a gap of 0.0001 for linear models]",
        |params| field(&mut params.solver.tolerance)),
    Parameter::new("max_iter", Group::Solver, "The most solver iterations",
        |params| field(&mut params.solver.max_iterations)),
    Parameter::new("selection", Group::Solver, "How SMO picks pairs; platt is the original rule, \
        for study [default: second-order]",
        |params| field(&mut params.solver.selection)),
    Parameter::new("cache_mb", Group::Solver, "The kernel cache's budget \
        [default: a quarter of the memory, 4000 at most]",
        |params| field(&mut params.solver.cache_mb)),
    Parameter::new("seed", Group::Solver, "Chooses folds, landmarks and the order of coordinate \
        descent [default: 0]",
        |params| field(&mut params.solver.seed)),
];

impl Params {
    /// The defaults for a kind of model.
    pub fn new(algorithm: Algorithm) -> Self {
        let linear = algorithm.is_linear();
        Self {
            formulation: algorithm.formulation(),
            kernel: if linear { Kernel::linear() } else { Kernel::default() },
            method: if linear { Method::Linear(Primal::default()) } else { Method::Exact },
            class_weight: ClassWeight::Uniform,
            multiclass: None,
            probability: false,
            compatibility: Compatibility::Native,
            solver: SolverOptions {
                tolerance: if linear { 1e-4 } else { 1e-3 },
                max_iterations: None,
                selection: Selection::SecondOrder,
                cache_mb: None,
                seed: 0,
            },
        }
    }

    /// The parameters that `value_of` gives for each key, `model` included. It is asked only for
    /// those that the model has, and the others keep their defaults.
    pub fn from_entries(mut value_of: impl FnMut(&'static str) -> Option<Value>) -> Result<Self> {
        let mut algorithm = Algorithm::default();
        value_of("model").map_or(Ok(()), |name| assign(&mut algorithm, "model", &name))?;
        let mut params = Self::new(algorithm);
        for Parameter { key, field, .. } in PARAMETERS {
            if let Some(field) = field(&mut params)
                && let Some(value) = value_of(key)
            {
                assign(field, key, &value)?;
            }
        }
        Ok(params)
    }

    /// The key and value of `model`, and of each parameter that it has and that is set.
    pub fn entries(&self) -> Vec<(&'static str, Value)> {
        let mut params = self.clone();
        params.method.primal_mut().into_iter().for_each(|primal| primal.loss = Some(self.loss()));
        let entry =
            |Parameter { key, field, .. }: &Parameter| Some((*key, field(&mut params)?.value()?));
        let model = ("model", name_of(&Algorithm::NAMES, self.algorithm()).into());
        [model].into_iter().chain(PARAMETERS.iter().filter_map(entry)).collect()
    }

    /// The same with one parameter changed. Fails if the model lacks it.
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Result<Self> {
        let value = value.into();
        let field = Parameter::find(key).and_then(|parameter| (parameter.field)(&mut self));
        let field = field.ok_or_else(|| Error::parameter(key, &value, ParamError::NotInModel))?;
        assign(field, key, &value)?;
        Ok(self)
    }

    /// Whether the model has this parameter.
    pub fn has(&self, key: &str) -> bool {
        Parameter::find(key).is_some_and(|parameter| (parameter.field)(&mut self.clone()).is_some())
    }

    /// For a parameter that the model lacks: fails if `value` asks for another problem.
    pub fn check_unused(&self, key: &'static str, value: &Value) -> Result<()> {
        let harmless = match key {
            "landmarks" => false,
            "loss" => LinearLoss::from_value(value) == Some(self.loss()),
            "penalty" => Penalty::from_value(value) == Some(Penalty::L2),
            "multiclass" => Multiclass::from_value(value) != Some(Multiclass::CrammerSinger),
            _ => true,
        };
        if harmless { Ok(()) } else { Err(Error::parameter(key, value, ParamError::NotInModel)) }
    }

    /// The kind of model.
    pub fn algorithm(&self) -> Algorithm {
        match (self.formulation, self.is_linear()) {
            (Formulation::Svc { .. }, false) => Algorithm::Svc,
            (Formulation::Svc { .. }, true) => Algorithm::LinearSvc,
            (Formulation::Svr { .. }, false) => Algorithm::Svr,
            (Formulation::Svr { .. }, true) => Algorithm::LinearSvr,
            (Formulation::OneClass { .. }, false) => Algorithm::OneClass,
            (Formulation::OneClass { .. }, true) => Algorithm::LinearOneClass,
            (Formulation::NuSvc { .. }, _) => Algorithm::NuSvc,
            (Formulation::NuSvr { .. }, _) => Algorithm::NuSvr,
        }
    }

    /// The multiclass scheme: by default one-vs-one, or one-vs-rest for a linear solver.
    pub fn multiclass(&self) -> Multiclass {
        let exact = self.method == Method::Exact;
        self.multiclass.unwrap_or(if exact { Multiclass::OneVsOne } else { Multiclass::OneVsRest })
    }

    /// The loss: by default the formulation's own, squared for a classifier on a linear solver.
    pub fn loss(&self) -> LinearLoss {
        self.method.primal().loss.unwrap_or(match self.formulation {
            Formulation::Svc { .. } if self.method != Method::Exact => LinearLoss::SquaredHinge,
            formulation if formulation.is_regressor() => LinearLoss::EpsilonInsensitive,
            _ => LinearLoss::Hinge,
        })
    }

    /// Whether the model is weights on the features.
    pub fn is_linear(&self) -> bool {
        matches!(self.method, Method::Linear(_))
    }

    /// Whether the rows are kernel values and not features.
    pub fn is_precomputed(&self) -> bool {
        self.kernel.kind == KernelKind::Precomputed
    }

    /// Checks each range, and that the choices go together.
    pub fn check(&self) -> Result<()> {
        let formulation = self.formulation;
        let has_nu_and_labels =
            matches!(formulation, Formulation::NuSvc { .. } | Formulation::NuSvr { .. });
        let may_be_hard = self.method == Method::Exact && !has_nu_and_labels;
        let soft_c = formulation.c().filter(|&c| !(may_be_hard && c == f64::INFINITY));
        soft_c.map_or(Ok(()), |c| check::positive("C", c))?;
        formulation.nu().map_or(Ok(()), |nu| check::fraction("nu", nu))?;
        formulation.epsilon().map_or(Ok(()), |epsilon| check::non_negative("epsilon", epsilon))?;
        check::positive("tol", self.solver.tolerance)?;
        if let Some(size) = self.solver.cache_mb.filter(|&size| size.is_nan() || size < 0.0) {
            return Err(Error::parameter("cache_mb", size, RangeError::AtLeast(0)));
        }
        self.kernel.check()?;
        if let ClassWeight::Given(weights) = &self.class_weight {
            for &(_, weight) in weights {
                check::non_negative("a class weight", weight)?;
            }
        }
        if let Method::Landmarks(count, _) = self.method {
            check::up_to("landmarks", count, MOST_LANDMARKS)?;
        }
        let l1 = self.method.primal().penalty == Penalty::L1;
        let joint = self.multiclass == Some(Multiclass::CrammerSinger);
        let regression_loss = self.loss().is_for_regression();
        let (key, cause) = match self.method {
            Method::Landmarks(..) if has_nu_and_labels || self.is_precomputed() => {
                ("landmarks", ParamError::Landmarks)
            }
            Method::Landmarks(..) if l1 => ("penalty", ParamError::NeedsLinearModel),
            Method::Linear(_) if has_nu_and_labels => ("model", ParamError::NoLinearForm),
            Method::Linear(_) if self.kernel.kind != KernelKind::Linear => {
                ("kernel", ParamError::NeedsKernelModel)
            }
            _ if joint && formulation.is_classifier() && (l1 || !self.is_linear()) => {
                ("multiclass", ParamError::CrammerSinger)
            }
            _ if formulation.is_classifier() && regression_loss => {
                ("loss", ParamError::NeedsRegression)
            }
            _ if formulation.is_regressor() && !regression_loss => {
                ("loss", ParamError::NeedsClassifier)
            }
            _ => return Ok(()),
        };
        let value = self.entries().into_iter().find(|entry| entry.0 == key);
        Err(Error::parameter(key, value.map_or(String::new(), |entry| entry.1.to_string()), cause))
    }
}

impl Method {
    /// The linear solver's choices. An exact fit's problem is that of the defaults.
    pub fn primal(mut self) -> Primal {
        self.primal_mut().copied().unwrap_or_default()
    }

    /// Those choices, unless it is exact.
    pub fn primal_mut(&mut self) -> Option<&mut Primal> {
        match self {
            Self::Exact => None,
            Self::Landmarks(_, primal) | Self::Linear(primal) => Some(primal),
        }
    }
}

impl SolverOptions {
    /// The cache's budget in bytes, if one is set.
    pub fn cache_bytes(&self) -> Option<usize> {
        self.cache_mb.map(|megabytes| (megabytes * 1e6).round() as usize)
    }
}

/// One entry of [`PARAMETERS`].
#[derive(Debug)]
pub struct Parameter {
    /// Its name in Python and in the model file. The command's flag has dashes for underscores.
    pub key: &'static str,
    /// Who is shown it.
    pub group: Group,
    /// One line for its user.
    pub help: &'static str,
    /// Its field, if the model has it.
    field: Locate,
}

/// The part of a fit that a parameter belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// It decides what the optimum is.
    Model,
    /// It decides how the optimum is reached.
    Solver,
    /// Users do not set it.
    Internal,
}

type Locate = fn(&mut Params) -> Option<&mut dyn Field>;

impl Parameter {
    const fn new(key: &'static str, group: Group, help: &'static str, field: Locate) -> Self {
        Self { key, group, help, field }
    }

    /// The parameter that has this key.
    pub fn find(key: &str) -> Option<&'static Self> {
        PARAMETERS.iter().find(|parameter| parameter.key == key)
    }

    /// The values that it takes.
    pub fn form(&self) -> Form {
        self.in_some_model(|field| field.form()).unwrap_or(Form::Flag)
    }

    /// Whether `value` has its form. [`Params::check`] sees to the range.
    pub fn accepts(&self, value: &Value) -> bool {
        self.in_some_model(|field| field.assign(value)) == Some(Some(()))
    }

    /// Visits its field in the first model that has it, with the choices on that bring more.
    fn in_some_model<R>(&self, visit: impl Fn(&mut dyn Field) -> R) -> Option<R> {
        Algorithm::NAMES.iter().find_map(|&(_, algorithm)| {
            let mut params = Params { probability: true, ..Params::new(algorithm) };
            params.kernel.kind = KernelKind::Polynomial;
            (self.field)(&mut params).map(&visit)
        })
    }
}

/// A field of [`Params`], whatever its type.
trait Field {
    fn form(&self) -> Form;
    fn value(&self) -> Option<Value>;
    fn assign(&mut self, value: &Value) -> Option<()>;
}

impl<T: Convert> Field for T {
    fn form(&self) -> Form {
        T::form()
    }

    fn value(&self) -> Option<Value> {
        self.to_value()
    }

    fn assign(&mut self, value: &Value) -> Option<()> {
        T::from_value(value).map(|converted| *self = converted)
    }
}

/// A kernel model's method is set through its number of landmarks.
impl Field for Method {
    fn form(&self) -> Form {
        <usize as Convert>::form()
    }

    fn value(&self) -> Option<Value> {
        if let Self::Landmarks(count, _) = self { count.to_value() } else { None }
    }

    fn assign(&mut self, value: &Value) -> Option<()> {
        usize::from_value(value).map(|count| *self = Self::Landmarks(count, self.primal()))
    }
}

fn field(place: &mut impl Field) -> Option<&mut dyn Field> {
    Some(place)
}

fn assign(field: &mut dyn Field, key: &'static str, value: &Value) -> Result<()> {
    field.assign(value).ok_or_else(|| match field.form() {
        Form::Choice(names) => Error::parameter(key, value, RangeError::OneOf(names)),
        Form::Flag => Error::parameter(key, value, ParamError::Form("true or false")),
        Form::Described(form) => Error::parameter(key, value, ParamError::Form(form)),
    })
}
