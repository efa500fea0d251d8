//! A fitted model.

use widemargin_core::{Error, Report, Result, Status};
use widemargin_data::Matrix;

use crate::answer::first_highest;
use crate::{Calibration, Params, Scheme, Task, Weights};

/// Past this share of rows added by approximate updates, a full fit is due.
const REFIT_SHARE: f64 = 0.2;

/// How a model came to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// It solves its problem on all of its rows.
    #[default]
    Exact,
    /// It approximates the kernel through landmarks.
    Landmarks,
    /// It keeps some of another model's support vectors.
    Compressed,
    /// It was updated without its earlier rows.
    Updated,
    /// It was read from another program's file, which says nothing of its fit.
    Imported,
}

impl Origin {
    /// Every origin, with its name in summaries.
    pub const NAMES: [(&str, Self); 5] = [
        ("exact", Self::Exact),
        ("approximate (landmarks)", Self::Landmarks),
        ("approximate (compressed)", Self::Compressed),
        ("approximate (updated)", Self::Updated),
        ("imported", Self::Imported),
    ];
}

/// What a model has seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// How it came to be.
    pub origin: Origin,
    /// The rows of its last full fit.
    pub rows: u64,
    /// The rows that approximate updates have added since.
    pub added_rows: u64,
    /// The factor that each class's rows were weighted by.
    pub class_weights: Vec<f64>,
}

impl History {
    /// Whether approximate updates have added more than a fifth to the rows of the last full fit.
    pub fn refit_due(&self) -> bool {
        self.added_rows as f64 > REFIT_SHARE * self.rows as f64
    }
}

/// A linear classifier that answers the rows it is sure of, ahead of a kernel model.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// One output for two classes, otherwise one for each class.
    pub weights: Weights,
    /// The constant of each output.
    pub intercepts: Vec<f64>,
    /// For each class, the confidence above which the gate's answer stands.
    pub thresholds: Vec<f64>,
}

impl Gate {
    /// The gate's class for one row, and its lead over the next class.
    pub fn opinion_of(&self, rows: &Matrix<'_>, row: usize) -> Result<(usize, f64)> {
        let mut products = vec![0.0; self.intercepts.len()];
        self.weights
            .products(rows, row..row + 1, &mut products)
            .map(|()| self.opinion(&mut products))
    }

    fn opinion(&self, products: &mut [f64]) -> (usize, f64) {
        products
            .iter_mut()
            .zip(&self.intercepts)
            .for_each(|(product, constant)| *product += constant);
        if let [score] = products {
            return (usize::from(*score > 0.0), score.abs());
        }
        let class = first_highest(products);
        let top = std::mem::replace(&mut products[class], f64::MIN);
        (class, top - products[first_highest(products)])
    }

    /// The gate's class, if it is sure.
    pub(crate) fn answer(&self, products: &mut [f64]) -> Option<f64> {
        let (class, confidence) = self.opinion(products);
        (confidence > self.thresholds[class]).then_some(class as f64)
    }
}

/// A fitted model. Output `k` of a row is `intercepts[k]` plus its weights' or support's part.
#[derive(Clone, Debug)]
pub struct Model {
    /// What it was fitted with. Gamma is a number.
    pub params: Params,
    /// What it predicts.
    pub task: Task,
    /// The number of columns that it was fitted on.
    pub features: usize,
    /// The weights of a linear model or a linear kernel. They are used in preference to `support`.
    pub weights: Option<Weights>,
    /// The support vectors of a kernel model.
    #[cfg(feature = "kernel-predict")]
    pub support: Option<crate::Support>,
    /// The constant of each output.
    pub intercepts: Vec<f64>,
    /// What gives probabilities.
    pub calibration: Option<Calibration>,
    /// What a mistake on each class costs, if it has probabilities and the costs differ. It then
    /// predicts the class with the largest probability times cost.
    pub costs: Vec<f64>,
    /// The first stage of a cascade.
    pub gate: Option<Gate>,
    /// How the fit of each output went. Empty for a model that we did not fit.
    pub reports: Vec<Report>,
    /// What it has seen.
    pub history: History,
}

impl Model {
    /// A model with nothing but its constants, to be given weights or support vectors.
    pub fn new(params: Params, task: Task, features: usize, intercepts: Vec<f64>) -> Self {
        Self {
            params,
            task,
            features,
            weights: None,
            #[cfg(feature = "kernel-predict")]
            support: None,
            intercepts,
            calibration: None,
            costs: Vec::new(),
            gate: None,
            reports: Vec::new(),
            history: History::default(),
        }
    }

    /// How the fit went, over all outputs.
    pub fn report(&self) -> Report {
        if self.reports.is_empty()
            && (self.task.outputs() > 0 || self.history.origin == Origin::Imported)
        {
            let (objective, violation) = (f64::NAN, f64::NAN);
            return Report { status: Status::Unknown, objective, violation, ..Report::default() };
        }
        Report::total(&self.reports)
    }

    /// The number of stored support vectors, if it is a kernel model.
    pub fn support_count(&self) -> Option<usize> {
        #[cfg(feature = "kernel-predict")]
        return self.support.as_ref().map(crate::Support::count);
        #[cfg(not(feature = "kernel-predict"))]
        None
    }

    /// The training rows that count towards the model: its support vectors, stored or not.
    pub fn support_size(&self) -> usize {
        let counts = self.reports.iter().map(|report| report.free.saturating_add(report.bound));
        self.support_count().unwrap_or_else(|| counts.max().unwrap_or(0))
    }

    /// Checks that the parts fit together, so that prediction cannot go out of bounds.
    pub fn check(&self) -> Result<()> {
        let (outputs, classes) = (self.task.outputs(), self.task.classes().map(|all| all.count()));
        let finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        let algorithm = self.params.algorithm;
        let task = match &self.task {
            Task::Classification(all, Scheme::Binary) => {
                algorithm.is_classifier() && all.count() == 2
            }
            Task::Classification(all, _) => algorithm.is_classifier() && all.count() > 0,
            Task::Regression => algorithm.is_regressor(),
            Task::Novelty => !algorithm.is_classifier() && !algorithm.is_regressor(),
        };
        let calibration = match &self.calibration {
            Some(Calibration::Sigmoids(all)) => {
                classes.is_some()
                    && all.len() == outputs
                    && all.iter().all(|one| finite(&[one.a, one.b]))
            }
            Some(Calibration::Density(_)) => self.task == Task::Novelty,
            Some(Calibration::ErrorScale(_)) => self.task == Task::Regression,
            None => true,
        };
        let gate = |gate: &Gate| {
            let outputs = classes.map_or(0, |count| if count == 2 { 1 } else { count });
            outputs > 0
                && Some(gate.thresholds.len()) == classes
                && gate.intercepts.len() == outputs
                && gate.weights.is_sound(outputs, self.features)
        };
        #[cfg(feature = "kernel-predict")]
        let support =
            self.support.as_ref().map(|support| support.is_sound(outputs, self.features, classes));
        #[cfg(not(feature = "kernel-predict"))]
        let support = None;
        let weights = self.weights.as_ref().map(|weights| weights.is_sound(outputs, self.features));
        let parts = [
            ("classes", task && self.features <= u32::MAX as usize),
            ("intercepts", self.intercepts.len() == outputs && finite(&self.intercepts)),
            ("weights", weights.unwrap_or(!algorithm.is_linear() && support.is_some())),
            ("support vectors", support.is_none_or(|sound| sound && !algorithm.is_linear())),
            ("probabilities", calibration),
            (
                "costs",
                self.costs.is_empty()
                    || Some(self.costs.len()) == classes
                        && self.costs.iter().all(|cost| cost.is_finite() && *cost > 0.0),
            ),
            ("cascade", self.gate.as_ref().is_none_or(gate)),
        ];
        parts.iter().find(|(_, sound)| !sound).map_or(Ok(()), |(part, _)| {
            Err(Error::Data(format!(
                "the model's {part} are not finite, or do not fit the rest of it"
            )))
        })
    }
}
