//! When a descent ends.

use widemargin_core::{Stall, Status};

use crate::active::Shrunken;
use crate::state::{Optimality, Solver};

/// A shrunken set hands back once it has cost this many updates of the rows left out ...
const CATCH_UP_RATIO: f64 = 4.0;
/// ... and its violation has fallen to this share, so that no wrong guess is polished for long.
const CATCH_UP_PROGRESS: f64 = 0.3;
/// Steps after which a problem counts as ill-conditioned: these, and more for each variable.
const MOST_STEPS: [u64; 2] = [20_000_000, 20_000];
/// Steps after which a margin that has not shown itself is given up. The first, a third of a
/// second, lets a small problem find even one of 1e-10. Large real ones took 25 for each variable.
const MARGIN_STEPS: [u64; 2] = [1_000_000, 100];
/// It must also be below this share of the gradients' natural size.
const NEGLIGIBLE_MARGIN: f64 = 1e-5;

/// Why a descent ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// The set meets its target, or the set that it was cut from is due an update.
    Done,
    Stalled,
    NoMargin,
    Limit(Status),
}

/// Tells when the rows that shrinking set aside are due an update.
#[derive(Debug)]
pub(crate) struct CatchUp {
    /// The solver's work at which they are. `None` if no rows are set aside.
    due_at: Option<f64>,
    first_violation: Option<f64>,
}

impl CatchUp {
    pub fn never() -> Self {
        Self { due_at: None, first_violation: None }
    }

    pub fn after_shrinking(solver: &Solver<'_>, shrunken: &Shrunken) -> Self {
        let values = shrunken.set_aside.len() as f64 * shrunken.kept.len() as f64;
        let update_cycles = values * solver.profile.cycles;
        Self { due_at: Some(solver.work + CATCH_UP_RATIO * update_cycles), first_violation: None }
    }

    fn is_due(&mut self, violation: f64, work: f64) -> bool {
        let first_violation = *self.first_violation.get_or_insert(violation);
        violation < CATCH_UP_PROGRESS * first_violation && self.due_at.is_some_and(|due| work > due)
    }
}

impl Solver<'_> {
    pub(crate) fn reason_to_stop(
        &self,
        &Optimality { violation, target, .. }: &Optimality,
        catch_up: &mut CatchUp,
    ) -> Option<Stop> {
        if violation <= target || catch_up.is_due(violation, self.work) {
            return Some(Stop::Done);
        }
        if self.lacks_margin(violation) {
            // Only the whole set can tell.
            return Some(if catch_up.due_at.is_some() { Stop::Done } else { Stop::NoMargin });
        }
        self.limit()
    }

    /// Whether a nu problem has long had a margin that is negligible, and within the violation.
    fn lacks_margin(&self, violation: f64) -> bool {
        self.settings.relative_to_margin
            && self.has_taken(MARGIN_STEPS)
            && self.margin < violation
            && violation <= NEGLIGIBLE_MARGIN * self.profile.magnitude * self.length()
    }

    fn has_taken(&self, [steps, per_variable]: [u64; 2]) -> bool {
        self.steps >= steps + per_variable * self.values.len() as u64
    }

    pub(crate) fn limit(&self) -> Option<Stop> {
        match self.settings.max_iterations {
            Some(most) if self.steps >= most => Some(Stop::Limit(Status::IterationLimit)),
            None if self.has_taken(MOST_STEPS) => {
                Some(Stop::Limit(Status::Stalled(Stall::IllConditioned)))
            }
            _ => self.control.out_of_time().then_some(Stop::Limit(Status::TimeLimit)),
        }
    }
}
