//! What multiclass schemes, calibration and tuning need of a solver.

use std::sync::Arc;

use widemargin_core::{Control, Report, Result};

use super::{Data, Plan};
use crate::{Decision, Params, Svm};

/// What a [`Solver`] is made for.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    /// The training data.
    pub data: Data<'a>,
    /// Its plan.
    pub plan: &'a Plan,
    /// A weight for each plan row. Rows at zero may be held out, and must not shape the solver.
    pub weights: &'a [f64],
    /// The estimator's parameters, with gamma as a number.
    pub params: &'a Params,
    /// Watches all that the solver does without a control of its own.
    pub control: &'a Control,
}

/// Problems to solve together.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The problems.
    pub problems: &'a [BinaryProblem],
    /// An earlier solution for each to start from. It may be empty.
    pub starts: &'a [Solution],
    /// Their parameters. The kernel stays the binding's.
    pub params: &'a Params,
    /// Progress, the time limit and cancellation.
    pub control: &'a Control,
}

/// Solves binary problems over the rows of one [`Plan`], and keeps what they can share, such as
/// kernel values.
pub trait Solver: Sync {
    /// A solution for each of the batch's problems.
    fn solve(&self, batch: Batch<'_>) -> Result<Vec<Solution>>;

    /// The scores of these plan rows under one solution.
    fn scores(&self, solution: &Solution, rows: &[u32], control: &Control) -> Result<Vec<f64>>;

    /// Joins the functions of a model's outputs. It may correct their intercepts and reports.
    fn assemble(&self, outputs: &mut Outputs) -> Result<Decision>;

    /// How many problems over the same rows it likes to solve together.
    fn batch_size(&self) -> usize {
        1
    }

    /// The start that an output of an earlier model gives for a problem.
    fn resume(&self, _model: &Svm, _output: usize, _problem: &BinaryProblem) -> Result<Solution> {
        Ok(Solution::default())
    }

    /// Advice that a problem will not be solved again.
    fn release(&self, _problem: &BinaryProblem) {}
}

/// The problem of one output: two sides to tell apart, or a regression, or one class.
#[derive(Clone, Debug)]
pub struct BinaryProblem {
    /// Its plan rows, in increasing order.
    pub rows: Arc<[u32]>,
    /// +1 or -1 for a classifier, the value for a regression, zero for one class.
    pub targets: Arc<[f64]>,
    /// Sample weight times class weight. A row of weight zero is scored but not fitted.
    pub weights: Arc<[f64]>,
    /// Names its positive and negative side, for messages.
    pub sides: [String; 2],
}

impl BinaryProblem {
    /// The total weight on the positive and on the negative side.
    pub fn side_weights(&self) -> [f64; 2] {
        let add = |[positive, negative]: [f64; 2], (&target, &weight): (&f64, &f64)| {
            if target < 0.0 { [positive, negative + weight] } else { [positive + weight, negative] }
        };
        self.targets.iter().zip(&*self.weights).fold([0.0; 2], add)
    }

    /// The constant that solves it, if it is a classification with weight on one side only.
    pub fn one_sided_solution(&self, params: &Params) -> Option<Solution> {
        let [positive, negative] = self.side_weights();
        let intercept = if positive > 0.0 { 1.0 } else { -1.0 };
        let one_sided = params.formulation.is_classifier() && positive.min(negative) == 0.0;
        one_sided.then(|| Solution { intercept, ..Solution::default() })
    }
}

/// One solved [`BinaryProblem`].
#[derive(Clone, Debug, Default)]
pub struct Solution {
    /// What a row's score is, before the intercept.
    pub function: Function,
    /// The constant.
    pub intercept: f64,
    /// How it went.
    pub report: Report,
    /// What lets a related problem start from this one.
    pub warm_start: WarmStart,
}

impl Solution {
    /// The score of each of its problem's rows by place, if the solver kept those.
    pub(super) fn kept_scores(&self) -> Option<(usize, impl Fn(usize) -> f64)> {
        let WarmStart::Products { products, scale, .. } = &self.warm_start else { return None };
        Some((products.len(), move |place: usize| scale * products[place] + self.intercept))
    }
}

/// A function of a row.
#[derive(Clone, Debug, Default)]
pub enum Function {
    /// Zero everywhere.
    #[default]
    Zero,
    /// Its dot product with these weights.
    Linear(Vec<f64>),
    /// A weighted sum of its kernel values.
    Kernel(KernelSum),
}

impl Function {
    /// The terms of a kernel function. Any other has none.
    pub fn terms(&self) -> &[Term] {
        if let Self::Kernel(sum) = self { &sum.terms } else { &[] }
    }
}

/// A weighted sum of kernel values.
#[derive(Clone, Debug)]
pub struct KernelSum {
    /// The rows whose coefficients are not zero.
    pub terms: Box<[Term]>,
    /// The magnitude that a coefficient cannot pass, for each unit of its row's weight.
    pub cap: f64,
    /// The largest error that prediction may add to a score.
    pub resolution: f64,
}

/// A plan row and its coefficient. A model of many classes holds millions, so it has no padding.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub struct Term {
    /// The plan row.
    pub row: u32,
    /// Its coefficient.
    pub coefficient: f64,
}

/// A solver's state. Multipliers are signed, and there is one for each of a problem's rows.
#[derive(Clone, Debug, Default)]
pub enum WarmStart {
    /// Nothing beyond the function itself.
    #[default]
    Cold,
    /// The dual variables.
    Multipliers(Vec<f64>),
    /// Those, with their products with the kernel.
    Products {
        /// The dual variables, as SMO scales them.
        multipliers: Vec<f64>,
        /// The kernel times the multipliers.
        products: Vec<f64>,
        /// A bound on each product's error.
        errors: Vec<f64>,
        /// What the products are multiplied by in a score.
        scale: f64,
    },
    /// Those, with the weights on a map of features.
    Mapped {
        /// The dual variables.
        multipliers: Vec<f64>,
        /// The weights.
        weights: Vec<f64>,
    },
}

impl WarmStart {
    /// The dual variables, which a cold start has none of.
    pub fn multipliers(&self) -> &[f64] {
        match self {
            Self::Cold => &[],
            Self::Multipliers(multipliers)
            | Self::Products { multipliers, .. }
            | Self::Mapped { multipliers, .. } => multipliers,
        }
    }
}

/// The solutions of all of a model's outputs.
#[derive(Debug, Default)]
pub struct Outputs {
    /// Each one's function.
    pub functions: Vec<Function>,
    /// Each one's constant.
    pub intercepts: Vec<f64>,
    /// How each went.
    pub reports: Vec<Report>,
    /// The factor that each class's rows were weighted by.
    pub class_weights: Vec<f64>,
}

impl Outputs {
    /// The resolution that serves every output that has terms.
    pub fn resolution(&self) -> f64 {
        let of = |function: &Function| match function {
            Function::Kernel(sum) if !sum.terms.is_empty() => sum.resolution,
            _ => f64::MAX,
        };
        self.functions.iter().map(of).fold(f64::MAX, f64::min)
    }
}
