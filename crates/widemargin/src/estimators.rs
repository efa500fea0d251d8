//! One builder for each formulation. Parameters are checked when `fit` is called.

use std::sync::Arc;
use std::time::Duration;

use widemargin_core::{Error, Monitor, Result};
use widemargin_data::{Features, Label, Labels};
use widemargin_models::train::{Binding, Data, Estimator, Solver, Target};
use widemargin_models::{Algorithm, ClassWeight, Multiclass, Params};
use widemargin_pipeline::{Pipeline, Recipe, Tuning};
use widemargin_prep::Scaling;
use widemargin_tune::Search;

use crate::{Model, Regression, UsageError};

fn fit<Output: Label<Owned = Output>, Kind>(
    recipe: &Recipe,
    x: &(impl Features + ?Sized),
    target: Target<'_>,
    weights: Option<&[f64]>,
) -> Result<Model<Output, Kind>> {
    let pipeline = recipe.fit(Data { features: &x.matrix()?.into(), target, weights })?;
    Model::new(pipeline, recipe.execution.clone())
}

fn tune<Output: Label<Owned = Output>, Kind>(
    recipe: &Recipe,
    x: &(impl Features + ?Sized),
    target: Target<'_>,
    weights: Option<&[f64]>,
    tuning: &Tuning,
) -> Result<(Model<Output, Kind>, Search)> {
    let (pipeline, search) =
        recipe.tune(Data { features: &x.matrix()?.into(), target, weights }, tuning)?;
    Ok((Model::new(pipeline, recipe.execution.clone())?, search))
}

macro_rules! setters {
    ($($(#[$meta:meta])* $name:ident($value:ident: $kind:ty)
        => $($field:ident).+ = $stored:expr;)*) => {$(
        $(#[$meta])*
        #[must_use]
        pub fn $name(mut self, $value: $kind) -> Self {
            self.$($field).+ = $stored;
            self
        }
    )*};
}

/// Setters of parameters that lie inside an enum.
macro_rules! changers {
    ($($(#[$meta:meta])* $name:ident($value:ident: $kind:ty)
        => |$params:ident| $change:expr;)*) => {$(
        $(#[$meta])*
        #[must_use]
        pub fn $name(mut self, $value: $kind) -> Self {
            let $params = &mut self.recipe.params;
            $change;
            self
        }
    )*};
}

/// The methods of one group of parameters, or of one kind of target.
macro_rules! methods {
    (common) => {
        setters! {
            /// The stopping tolerance: a KKT violation of 1e-3, or a linear model's relative gap of
            /// 1e-4.
            tolerance(value: f64) => recipe.params.solver.tolerance = value;
            /// The most solver iterations. There is no limit by default.
            max_iterations(value: u64) => recipe.params.solver.max_iterations = Some(value);
            /// Whether to fit probabilities, or a regression's error scale.
            probability(value: bool) => recipe.params.probability = value;
            /// Chooses folds, landmarks and the order of coordinate descent. The default is 0.
            seed(value: u64) => recipe.params.solver.seed = value;
            /// How many times each row counts. Zero leaves it out.
            sample_weights(value: &[f64]) => weights = Some(value.to_vec());
            /// Scales the features, and keeps that step in the model. The default is none.
            scale(value: Scaling) => recipe.scaling = value;
            /// Projects onto this many principal components, and keeps that step in the model.
            pca(value: usize) => recipe.pca = Some(value);
            /// Starts from an earlier model's [`pipeline`](Model::pipeline).
            /// The optimum is the same, and it may be reached sooner.
            warm_start(value: &Pipeline) => recipe.start = Some(value.model.clone());
            /// The number of threads. The default is every core.
            threads(value: usize) => recipe.execution.threads = Some(value);
            /// Stops after this long, with a model whose report says that it did not converge.
            time_limit(value: Duration) => recipe.execution.time_limit = Some(value);
            /// Receives progress, and may cancel.
            monitor(value: Arc<dyn Monitor>) => recipe.execution.monitor = Some(value);
        }
    };
    (kernel) => {
        setters! {
            /// The kernel. The default is RBF, with gamma taken from the data's variance.
            kernel(value: widemargin_core::Kernel) => recipe.params.kernel = value;
            /// The kernel cache's budget. The default is a quarter of the memory, 4 GB at most.
            cache_mb(value: usize) => recipe.params.solver.cache_mb = Some(value as f64);
            /// How SMO picks pairs. Platt's original rule is far slower than the default.
            selection(value: widemargin_core::Selection) => recipe.params.solver.selection = value;
        }
    };
    (landmarks) => {
        setters! {
            /// Approximates the kernel through this many rows. It needs the `linear` feature.
            landmarks(value: usize) => recipe.params.method =
                widemargin_models::Method::Landmarks(value, Default::default());
        }
    };
    (linear) => {
        changers! {
            /// The loss. The default is the squared hinge, or epsilon-insensitive.
            loss(value: widemargin_models::LinearLoss) => |params|
                if let Some(primal) = params.method.primal_mut() { primal.loss = Some(value) };
            /// The regulariser. The default is L2.
            penalty(value: widemargin_core::Penalty) => |params|
                if let Some(primal) = params.method.primal_mut() { primal.penalty = value };
            /// The constant term. The default is not penalised.
            intercept(value: widemargin_core::Intercept) => |params|
                if let Some(primal) = params.method.primal_mut() { primal.intercept = value };
        }
    };
    (c) => {
        changers! {
            /// The cost of an error. The default is 1.
            c(value: f64) => |params| params.formulation = params.formulation.with_c(value);
        }
    };
    (nu) => {
        changers! {
            /// At most this share of rows are errors, and at least this share support vectors. The
            /// default is 0.5.
            nu(value: f64) => |params| params.formulation = params.formulation.with_nu(value);
        }
    };
    (epsilon) => {
        changers! {
            /// The half-width of the tube. The default is 0.1, or 0 for a linear model.
            epsilon(value: f64) => |params|
                params.formulation = params.formulation.with_epsilon(value);
        }
    };
    (classes) => {
        setters! {
            /// What a mistake on each class costs.
            class_weight(value: ClassWeight) => recipe.params.class_weight = value;
            /// The scheme for more than two classes. The default is one-vs-one, or one-vs-rest if
            /// linear.
            multiclass(value: Multiclass) => recipe.params.multiclass = Some(value);
        }

        /// Fits the rows of `x` to the labels `y`.
        pub fn fit<L: Label>(
            &self,
            x: &(impl Features + ?Sized),
            y: &[L],
        ) -> Result<Model<L::Owned>> {
            fit(&self.recipe, x, Target::Classes(&Labels::new(y)?), self.weights.as_deref())
        }

        /// Searches for parameters by cross-validation, and fits all rows with those chosen.
        pub fn tune<L: Label>(
            &self,
            x: &(impl Features + ?Sized),
            y: &[L],
            tuning: &Tuning,
        ) -> Result<(Model<L::Owned>, Search)> {
            let labels = Labels::new(y)?;
            tune(&self.recipe, x, Target::Classes(&labels), self.weights.as_deref(), tuning)
        }
    };
    (values) => {
        /// Fits the rows of `x` to the targets `y`.
        pub fn fit<T: Copy + Into<f64>>(
            &self,
            x: &(impl Features + ?Sized),
            y: &[T],
        ) -> Result<Model<f64, Regression>> {
            let values: Vec<f64> = y.iter().map(|&value| value.into()).collect();
            fit(&self.recipe, x, Target::Values(&values), self.weights.as_deref())
        }

        /// Searches for parameters by cross-validation, and fits all rows with those chosen.
        pub fn tune(
            &self,
            x: &(impl Features + ?Sized),
            y: &[f64],
            tuning: &Tuning,
        ) -> Result<(Model<f64, Regression>, Search)> {
            tune(&self.recipe, x, Target::Values(y), self.weights.as_deref(), tuning)
        }
    };
    (unlabelled) => {
        /// Learns where the rows of `x` lie. The model predicts +1 there and -1 elsewhere.
        pub fn fit(&self, x: &(impl Features + ?Sized)) -> Result<Model<i32>> {
            fit(&self.recipe, x, Target::None, self.weights.as_deref())
        }
    };
}

macro_rules! estimators {
    ($($(#[$meta:meta])* $name:ident, $feature:literal
        = $algorithm:ident: $($group:ident)+;)*) => {$(
        $(#[$meta])*
        #[cfg(feature = $feature)]
        #[derive(Clone, Debug)]
        pub struct $name {
            pub(crate) recipe: Recipe,
            pub(crate) weights: Option<Vec<f64>>,
        }

        #[cfg(feature = $feature)]
        impl Default for $name {
            fn default() -> Self {
                Self { recipe: Params::new(Algorithm::$algorithm).into(), weights: None }
            }
        }

        #[cfg(feature = $feature)]
        impl $name {
            /// The default parameters.
            pub fn new() -> Self {
                Self::default()
            }

            $(methods!($group);)+
            methods!(common);
        }

        #[cfg(feature = $feature)]
        impl Estimator for $name {
            fn params(&self) -> &Params {
                &self.recipe.params
            }

            fn bind<'a>(&'a self, binding: Binding<'a>) -> Result<Box<dyn Solver + 'a>> {
                if self.recipe.has_steps() || self.weights.is_some() {
                    return Err(Error::impossible(UsageError::StepsOnEstimator));
                }
                self.recipe.params.bind(binding)
            }
        }
    )*};
}

estimators! {
    /// Kernel classification. An infinite C gives a hard margin.
    Svc, "kernel" = Svc: classes c kernel landmarks;
    /// Kernel classification, with nu in the place of C.
    NuSvc, "kernel" = NuSvc: classes nu kernel;
    /// Kernel regression.
    Svr, "kernel" = Svr: values c epsilon kernel landmarks;
    /// Kernel regression, with nu in the place of epsilon.
    NuSvr, "kernel" = NuSvr: values c nu kernel;
    /// Kernel novelty detection.
    OneClassSvm, "kernel" = OneClass: unlabelled nu kernel landmarks;
    /// Linear classification, logistic regression included.
    LinearSvc, "linear" = LinearSvc: classes c linear;
    /// Linear regression.
    LinearSvr, "linear" = LinearSvr: values c epsilon linear;
    /// Linear novelty detection.
    LinearOneClass, "linear" = LinearOneClass: unlabelled nu;
}
