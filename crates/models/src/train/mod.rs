//! Training. A [`Plan`] turns the data into binary problems, an engine behind [`Fit`] and
//! [`Decision`] solves them, and a [`Trainer`] calibrates them and assembles the model.

#[cfg(feature = "kernel")]
mod assembly;
mod budget;
mod calibrate;
#[cfg(feature = "kernel")]
mod dual;
#[cfg(all(feature = "kernel", feature = "linear"))]
mod landmarks;
#[cfg(all(feature = "kernel", feature = "linear"))]
mod nystrom;
mod plan;
#[cfg(feature = "linear")]
mod primal;
#[cfg(feature = "kernel")]
mod reduction;
mod repeats;
#[cfg(feature = "kernel")]
mod start;
mod trainer;

pub use budget::Budget;
#[cfg(feature = "kernel")]
pub use dual::fit_operator;
pub use plan::{Part, Plan};
pub use trainer::{Trainer, fit, resolve_gamma};
use widemargin_core::{Control, Report, Result};
use widemargin_data::{Labels, Matrix};

use crate::{Model, Params};

/// What to learn to predict.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// A class for each row.
    Classes(&'a Labels),
    /// A value for each row.
    Values(&'a [f64]),
    /// Nothing: the model learns where the rows lie.
    None,
}

/// Training data.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    /// The rows.
    pub features: &'a Matrix<'a>,
    /// What to predict.
    pub target: Target<'a>,
    /// How many times each row counts. Zero leaves it out.
    pub weights: Option<&'a [f64]>,
}

impl Data<'_> {
    /// Roughly, the cycles that a fit takes at the least.
    pub fn cycles(&self, params: &Params) -> f64 {
        let (rows, length) = (self.features.rows() as f64, self.features.row_length());
        let repeats = if params.probability { 4.0 } else { 1.0 };
        repeats
            * rows
            * if params.algorithm.is_linear() {
                12.0 * (length + 8.0)
            } else {
                rows * (3.0 + length / 24.0)
            }
    }
}

/// What watches a fit, and what it may build on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Progress, the time limit and cancellation.
    pub control: &'a Control,
    /// An earlier model to start from. The optimum is the same with or without it.
    pub start: Option<&'a Model>,
}

impl<'a> Context<'a> {
    /// A cold start.
    pub fn new(control: &'a Control) -> Self {
        Self { control, start: None }
    }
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

/// What a model needs of a [`Fitted`], beside its constant and its report.
#[derive(Debug)]
// Kernel models and linear models each read their own fields.
#[cfg_attr(not(all(feature = "kernel", feature = "linear")), allow(dead_code))]
pub struct Output {
    terms: Box<[Term]>,
    cap: f64,
    weights: Box<[f64]>,
    resolution: f64,
}

#[cfg(feature = "kernel")]
impl Output {
    /// The resolution that serves every output that has terms.
    fn least_resolution(outputs: &[Self]) -> f64 {
        let used = outputs.iter().filter(|output| !output.terms.is_empty());
        used.map(|output| output.resolution).fold(f64::MAX, f64::min)
    }
}

/// One solved [`Part`].
#[derive(Clone, Debug, Default)]
pub struct Fitted {
    /// A kernel fit's plan rows with their coefficients, where those are not zero.
    pub terms: Vec<Term>,
    /// The magnitude that a coefficient cannot pass, for each unit of its row's weight.
    pub cap: f64,
    /// A linear fit's weights.
    pub weights: Vec<f64>,
    /// The constant.
    pub intercept: f64,
    /// The largest error that prediction may add to a score.
    pub resolution: f64,
    /// How it went.
    pub report: Report,
    /// What lets a related fit start from this one.
    pub warm: Warm,
}

/// A solver's state, with an entry for each of a part's rows. Any of it may be empty.
#[derive(Clone, Debug, Default)]
pub struct Warm {
    /// The signed multipliers, as the solver scales them.
    pub multipliers: Vec<f64>,
    /// The kernel times the multipliers.
    pub products: Vec<f64>,
    /// A bound on each product's error.
    pub errors: Vec<f64>,
    /// What the products are multiplied by in a score.
    pub scale: f64,
}

/// An engine that solves parts.
pub trait Fit: Sync {
    /// How many parts over the same rows it likes to solve together.
    fn batch(&self) -> usize {
        1
    }

    /// Solves `parts`, each from the earlier fit that `starts` has at its place, if any.
    fn fit(
        &self,
        parts: &[Part],
        starts: &[Fitted],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Fitted>>;

    /// Advice that a part will not be solved again.
    fn release(&self, _part: &Part) {}

    /// The starting point that an earlier model's output gives for a part.
    fn resume(
        &self,
        model: &Model,
        output: usize,
        part: &Part,
        plan: &Plan,
        control: &Control,
    ) -> Result<Fitted>;

    /// Gives `model` the weights or support vectors of its outputs' fits.
    fn assemble(
        &self,
        model: &mut Model,
        outputs: Vec<Output>,
        plan: &Plan,
        control: &Control,
    ) -> Result<()>;
}

/// An engine that scores its own rows.
pub trait Decision: Sync {
    /// The scores of these plan rows under one fit.
    fn decide(&self, fitted: &Fitted, rows: &[u32], control: &Control) -> Result<Vec<f64>>;
}

trait Engine: Fit + Decision {}

impl<T: Fit + Decision> Engine for T {}
