//! One builder for each formulation. Parameters are checked when `fit` is called.

use std::sync::Arc;
use std::time::Duration;

use widemargin_core::{Monitor, Result};
use widemargin_data::{Features, Label, Labels};
use widemargin_models::train::Context;
use widemargin_models::{Algorithm, ClassWeight, Multiclass, Params};
use widemargin_prep::Scaling;
use widemargin_tune::Search;

use crate::{Dataset, Model, Pipeline, Recipe, Resources, Tuning};

/// What every builder holds.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub recipe: Recipe,
    pub resources: Resources,
    pub weights: Option<Vec<f64>>,
    start: Option<Arc<Pipeline>>,
}

impl Setup {
    fn fit<Output: Label<Owned = Output>>(&self, dataset: Dataset<'_>) -> Result<Model<Output>> {
        let (dataset, start) = (
            Dataset { weights: self.weights.clone(), ..dataset },
            self.start.as_ref().map(|start| &start.model),
        );
        let fit = |context: Context<'_>| self.recipe.fit(&dataset, Context { start, ..context });
        Model::new(self.resources.train(self.recipe.cycles(&dataset), fit)?, self.resources.clone())
    }

    fn tune<Output: Label<Owned = Output>>(
        &self,
        dataset: Dataset<'_>,
        tuning: &Tuning,
    ) -> Result<(Model<Output>, Search)> {
        let dataset = Dataset { weights: self.weights.clone(), ..dataset };
        let (pipeline, search) = self
            .resources
            .train(f64::INFINITY, |context| self.recipe.tune(&dataset, tuning, context))?;
        Ok((Model::new(pipeline, self.resources.clone())?, search))
    }
}

macro_rules! setters {
    ($($(#[$meta:meta])* $name:ident($value:ident: $kind:ty) => $($field:ident).+ = $stored:expr;)*) => {$(
        $(#[$meta])*
        #[must_use]
        pub fn $name(mut self, $value: $kind) -> Self {
            self.0.$($field).+ = $stored;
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
            tolerance(value: f64) => recipe.params.tolerance = Some(value);
            /// The most solver iterations. There is no limit by default.
            max_iterations(value: u64) => recipe.params.max_iterations = Some(value);
            /// Whether to fit probabilities, or a regression's error scale.
            probability(value: bool) => recipe.params.probability = value;
            /// Chooses folds, landmarks and the order of coordinate descent. The default is 0.
            seed(value: u64) => recipe.params.seed = value;
            /// How many times each row counts. Zero leaves it out.
            sample_weights(value: &[f64]) => weights = Some(value.to_vec());
            /// Scales the features, and keeps that step in the model. The default is none.
            scale(value: Scaling) => recipe.scaling = value;
            /// Projects onto this many principal components, and keeps that step in the model.
            pca(value: usize) => recipe.pca = Some(value);
            /// Starts from an earlier model. The optimum is the same, and it may be reached sooner.
            warm_start(value: &Pipeline) => start = Some(Arc::new(value.clone()));
            /// The number of threads. The default is every core.
            threads(value: usize) => resources.execution.threads = Some(value);
            /// Stops after this long, with a model whose report says that it did not converge.
            time_limit(value: Duration) => resources.execution.time_limit = Some(value);
            /// Receives progress, and may cancel.
            monitor(value: Arc<dyn Monitor>) => resources.execution.monitor = Some(value);
        }
    };
    (kernel) => {
        setters! {
            /// The kernel. The default is RBF, with gamma taken from the data's variance.
            kernel(value: widemargin_core::Kernel) => recipe.params.kernel = value;
            /// The kernel cache's budget. The default is a quarter of the memory, 4 GB at most.
            cache_mb(value: usize) => recipe.params.cache_bytes = Some(value.saturating_mul(1_000_000));
            /// Picks pairs by Platt's original rule, which is far slower.
            platt_pairs(value: bool) => recipe.params.platt_pairs = value;
        }
    };
    (landmarks) => {
        setters! {
            /// Approximates the kernel through this many rows. It needs the `linear` feature.
            landmarks(value: usize) => recipe.params.landmarks = Some(value);
        }
    };
    (linear) => {
        setters! {
            /// The loss. The default is squared for a classifier, and plain for a regression.
            loss(value: widemargin_models::LinearLoss) => recipe.params.loss = Some(value);
            /// The regulariser. The default is L2.
            penalty(value: widemargin_core::Penalty) => recipe.params.penalty = value;
            /// The constant term. The default is not penalised.
            intercept(value: widemargin_core::Intercept) => recipe.params.intercept = value;
        }
    };
    (c) => {
        setters! {
            /// The cost of an error. The default is 1.
            c(value: f64) => recipe.params.c = value;
        }
    };
    (nu) => {
        setters! {
            /// At most this share of rows are errors, and at least this share support vectors. The
            /// default is 0.5.
            nu(value: f64) => recipe.params.nu = value;
        }
    };
    (epsilon) => {
        setters! {
            /// The half-width of the tube. The default is 0.1, or 0 for a linear model.
            epsilon(value: f64) => recipe.params.epsilon = value;
        }
    };
    (classes) => {
        setters! {
            /// A factor on the weight of each class's rows.
            class_weight(value: ClassWeight) => recipe.params.class_weight = value;
            /// The scheme for more than two classes. The default is one-vs-one, or one-vs-rest if
            /// linear.
            multiclass(value: Multiclass) => recipe.params.multiclass = Some(value);
        }

        /// Fits the rows of `x` to the labels `y`.
        pub fn fit<L: Label>(&self, x: &(impl Features + ?Sized), y: &[L]) -> Result<Model<L::Owned>> {
            self.0.fit(Dataset { labels: Some(Labels::new(y)?), ..Dataset::new(x.matrix()?) })
        }

        /// Searches for parameters by cross-validation, and fits all rows with those chosen.
        pub fn tune<L: Label>(
            &self,
            x: &(impl Features + ?Sized),
            y: &[L],
            tuning: &Tuning,
        ) -> Result<(Model<L::Owned>, Search)> {
            self.0.tune(Dataset { labels: Some(Labels::new(y)?), ..Dataset::new(x.matrix()?) }, tuning)
        }
    };
    (values) => {
        /// Fits the rows of `x` to the targets `y`.
        pub fn fit<T: Copy + Into<f64>>(&self, x: &(impl Features + ?Sized), y: &[T]) -> Result<Model<f64>> {
            self.0.fit(Dataset { values: Some(y.iter().map(|&value| value.into()).collect()), ..Dataset::new(x.matrix()?) })
        }

        /// Searches for parameters by cross-validation, and fits all rows with those chosen.
        pub fn tune(&self, x: &(impl Features + ?Sized), y: &[f64], tuning: &Tuning) -> Result<(Model<f64>, Search)> {
            self.0.tune(Dataset { values: Some(y.to_vec()), ..Dataset::new(x.matrix()?) }, tuning)
        }
    };
    (unlabelled) => {
        /// Learns where the rows of `x` lie. The model predicts +1 there and -1 elsewhere.
        pub fn fit(&self, x: &(impl Features + ?Sized)) -> Result<Model<i32>> {
            self.0.fit(Dataset::new(x.matrix()?))
        }
    };
}

macro_rules! estimators {
    ($($(#[$meta:meta])* $name:ident, $feature:literal = $algorithm:ident: $($group:ident)+;)*) => {$(
        $(#[$meta])*
        #[cfg(feature = $feature)]
        #[derive(Clone, Debug)]
        pub struct $name(pub(crate) Setup);

        #[cfg(feature = $feature)]
        impl Default for $name {
            fn default() -> Self {
                let recipe = Params::new(Algorithm::$algorithm).into();
                Self(Setup { recipe, resources: Resources::default(), weights: None, start: None })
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
