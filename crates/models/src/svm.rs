//! A fitted support vector machine.

use widemargin_core::{Error, Report, Result, Status};
use widemargin_data::Classes;
use widemargin_platt::{DensityMarks, Sigmoid};

use crate::{Decision, Gate, ModelError, Params, Scheme, Support, Task, Weights};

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

    /// Whether the model only approximates the optimum of its problem.
    pub fn is_approximate(self) -> bool {
        !matches!(self, Self::Exact | Self::Imported)
    }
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

/// What turns a model's scores into probabilities.
#[derive(Clone, Debug, PartialEq)]
pub enum Calibration {
    /// A classifier's sigmoid for each output.
    Sigmoids(Vec<Sigmoid>),
    /// The scale of a regression's errors, taken as Laplace-distributed.
    ErrorScale(f64),
    /// A novelty detector's marks.
    Density(DensityMarks),
}

/// A fitted model. Output `k` of a row is intercept `k` plus what its [`Decision`] gives.
///
/// Its private parts always fit together: whatever replaces one checks it.
#[derive(Clone, Debug)]
pub struct Svm {
    /// The number of columns that it was fitted on. Nothing checks a change to it.
    pub features: usize,
    pub(crate) params: Params,
    pub(crate) task: Task,
    pub(crate) decision: Decision,
    pub(crate) intercepts: Vec<f64>,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) costs: Vec<f64>,
    pub(crate) gate: Option<Gate>,
    pub(crate) reports: Vec<Report>,
    pub(crate) history: History,
}

fn require(sound: bool, part: &'static str) -> Result<()> {
    if sound { Ok(()) } else { Err(Error::data(ModelError::Inconsistent(part))) }
}

impl Svm {
    /// A model with no probabilities, that says nothing of its fit. Gamma must be a number.
    pub fn new(
        params: Params,
        task: Task,
        features: usize,
        decision: Decision,
        intercepts: Vec<f64>,
    ) -> Result<Self> {
        let finite = intercepts.iter().all(|intercept| intercept.is_finite());
        require(intercepts.len() == task.outputs() && finite, "intercepts")?;
        require(features <= u32::MAX as usize, "features")?;
        let sound = |weights: &Weights| weights.is_sound(task.outputs(), features);
        require(decision.weights().is_none_or(sound), "weights")?;
        let suits = |support: &Support| support.suits(&task, features);
        require(decision.support().is_none_or(suits), "support vectors")?;
        if !cfg!(feature = "kernel-predict") && matches!(decision, Decision::Kernel(_)) {
            return Err(Error::impossible(ModelError::NotBuilt("kernel-predict")));
        }
        Self {
            features,
            params,
            task,
            decision,
            intercepts,
            calibration: None,
            costs: Vec::new(),
            gate: None,
            reports: Vec::new(),
            history: History::default(),
        }
        .checked()
    }

    /// The same with these probabilities and [`costs`](Self::costs).
    pub fn with_calibration(
        self,
        calibration: Option<Calibration>,
        costs: Vec<f64>,
    ) -> Result<Self> {
        let classes = self.task.classes().map(Classes::count);
        let suits = |calibration: &Calibration| match calibration {
            Calibration::Sigmoids(all) => {
                let finite = all.iter().all(|one| one.a.is_finite() && one.b.is_finite());
                classes.is_some() && all.len() == self.intercepts.len() && finite
            }
            Calibration::Density(_) => self.task == Task::Novelty,
            Calibration::ErrorScale(_) => self.task == Task::Regression,
        };
        require(calibration.as_ref().is_none_or(suits), "probabilities")?;
        let positive = costs.iter().all(|cost| cost.is_finite() && *cost > 0.0);
        require(costs.is_empty() || Some(costs.len()) == classes && positive, "costs")?;
        Ok(Self { calibration, costs, ..self })
    }

    /// The same behind this first stage.
    pub fn with_gate(self, gate: Gate) -> Result<Self> {
        let sound = |classes: &Classes| gate.is_sound(classes.count(), self.features);
        require(self.task.classes().is_some_and(sound), "first stage's weights")?;
        Ok(Self { gate: Some(gate), ..self })
    }

    /// The same, with another account of how it came to be. `reports` may be empty.
    pub fn with_record(
        self,
        params: Params,
        reports: Vec<Report>,
        history: History,
    ) -> Result<Self> {
        require(reports.is_empty() || reports.len() == self.intercepts.len(), "reports")?;
        Self { params, reports, history, ..self }.checked()
    }

    /// The same, marked as fitted by another program.
    #[must_use]
    pub fn imported(self) -> Self {
        Self { history: History { origin: Origin::Imported, ..self.history }, ..self }
    }

    /// The same linear model with other weights, of whose fit nothing is known.
    pub fn with_weights(self, weights: Weights, intercepts: Vec<f64>) -> Result<Self> {
        let decision = Decision::Linear { weights, support: None };
        let Self { params, task, features, calibration, costs, history, .. } = self;
        let model = Self::new(params, task, features, decision, intercepts)?;
        Ok(Self { calibration, costs, history, ..model })
    }

    /// Checks the parameters against the task and the decision.
    fn checked(self) -> Result<Self> {
        let Params { formulation, kernel, .. } = self.params;
        let suits_task = match &self.task {
            Task::Classification(all, scheme) => {
                let count = all.count();
                formulation.is_classifier()
                    && count > 0
                    && (count == 2 || *scheme != Scheme::Binary)
            }
            Task::Regression => formulation.is_regressor(),
            Task::Novelty => !formulation.is_supervised(),
        };
        require(suits_task, "classes")?;
        let precomputed = matches!(self.decision, Decision::Precomputed(_));
        require(precomputed == self.params.is_precomputed(), "support vectors")?;
        let suits = |support: &Support| *support.kernel() == kernel && !self.params.is_linear();
        require(self.support().is_none_or(suits), "support vectors")?;
        Ok(self)
    }

    /// What it was fitted with.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// What it predicts.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// How it computes its scores.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// The weights of a linear model or a linear kernel.
    pub fn weights(&self) -> Option<&Weights> {
        self.decision.weights()
    }

    /// The support vectors of a kernel model.
    pub fn support(&self) -> Option<&Support> {
        self.decision.support()
    }

    /// The constant of each output.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// What gives probabilities.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.calibration.as_ref()
    }

    /// What a mistake on each class costs, if it has probabilities and the costs differ. It then
    /// predicts the class with the largest probability times cost.
    pub fn costs(&self) -> &[f64] {
        &self.costs
    }

    /// The first stage of a cascade.
    pub fn gate(&self) -> Option<&Gate> {
        self.gate.as_ref()
    }

    /// How the fit of each output went. Empty for a model that we did not fit.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// What it has seen.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// How the fit went, over all outputs.
    pub fn report(&self) -> Report {
        let expected = self.task.outputs() > 0 || self.history.origin == Origin::Imported;
        if expected && self.reports.is_empty() {
            let unknown = Report { status: Status::Unknown, ..Report::default() };
            return Report { objective: f64::NAN, violation: f64::NAN, ..unknown };
        }
        Report::total(&self.reports)
    }

    /// The training rows that count towards the model: its support vectors, stored or not.
    pub fn support_size(&self) -> usize {
        let counts = self.reports.iter().map(|report| report.free.saturating_add(report.bound));
        self.support().map(Support::count).unwrap_or_else(|| counts.max().unwrap_or(0))
    }

    /// Parameters to fit like data with. Where C is unknown or infinite, the coefficients give it.
    pub fn params_for_refit(&self) -> Params {
        let mut params = self.params.clone();
        params.solver.selection = Default::default();
        let unknown = self.history.origin == Origin::Imported
            || params.formulation.c() == Some(f64::INFINITY);
        if let Some(support) = self.support().filter(|_| unknown) {
            params.formulation = params.formulation.with_c(support.largest_coefficient());
        }
        params
    }
}
