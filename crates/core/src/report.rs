//! How a fit ended.

use std::fmt;

/// How a solver stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// The optimality conditions hold to the tolerance.
    #[default]
    Converged,
    /// The time limit passed first.
    TimeLimit,
    /// The caller's iteration limit was reached first.
    IterationLimit,
    /// Further work would not have reached the tolerance.
    Stalled(Stall),
    /// We did not fit the model, so nothing is known.
    Unknown,
}

/// The likely cause of a stall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// The tolerance is finer than f64 can resolve at this problem's scale.
    Rounding,
    /// Steps are too small to finish.
    IllConditioned,
    /// The classes overlap so much that this nu leaves no margin. The model is a constant.
    NoMargin,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::TimeLimit => "the time limit passed; allow more time, or lower C",
            Self::IterationLimit => "the iteration limit was reached; raise max_iter",
            Self::Stalled(Stall::Rounding) => {
                "rounding in f64 is larger than the tolerance at this scale; \
                 scale the features, lower C or raise tol"
            }
            Self::Stalled(Stall::IllConditioned) => {
                "progress stalled on an ill-conditioned problem; scale the features or lower C"
            }
            Self::Stalled(Stall::NoMargin) => {
                "this nu leaves no margin that can be found, so the model is a constant; raise nu \
                 if the classes overlap, or scale the features"
            }
            Self::Unknown => "unknown, since the model was not fitted here",
        })
    }
}

/// What a fit achieved, for one problem or summed over a model's problems.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Report {
    /// How it stopped.
    pub status: Status,
    /// The dual objective of a kernel model, with LIBSVM's sign; the primal one of a linear model.
    pub objective: f64,
    /// The KKT violation of a kernel model; the relative duality gap of a linear model.
    pub violation: f64,
    /// Two-variable steps of a kernel model; passes over the data of a linear model.
    pub iterations: u64,
    /// Multipliers strictly between their bounds.
    pub free: usize,
    /// Multipliers at their upper bound.
    pub bound: usize,
}

impl Report {
    /// Whether the optimality conditions hold to the tolerance.
    pub fn converged(&self) -> bool {
        self.status == Status::Converged
    }

    /// The length of the gradient of a linear model with a smooth loss, whose duality gap is half
    /// its square.
    pub fn gradient_norm(&self) -> f64 {
        (2.0 * self.violation * self.objective).sqrt()
    }

    /// Sums the reports of several problems, keeping the worst violation and the first failure.
    pub fn total<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Report {
        reports.into_iter().fold(Report::default(), |sum, part| Report {
            status: if sum.converged() { part.status } else { sum.status },
            objective: sum.objective + part.objective,
            violation: sum.violation.max(part.violation),
            iterations: sum.iterations.saturating_add(part.iterations),
            free: sum.free.saturating_add(part.free),
            bound: sum.bound.saturating_add(part.bound),
        })
    }
}
