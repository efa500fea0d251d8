//! The outer loop: rounds on working sets with nested shrinking, and then the proof. `docs/smo.md`
//! describes it.

use widemargin_core::{Control, KernelOperator, Report, Result, Status, check};

use crate::active::{Active, Shrunken};
use crate::proof::Proof;
use crate::state::Solver;
use crate::stop::{CatchUp, Stop};
use crate::{Problem, Selection, Settings, Solution, WarmStart};

/// Solves `problem` over `kernel`. A `warm_start` saves the kernel rows that it already holds.
pub fn solve(
    kernel: &dyn KernelOperator,
    problem: &Problem,
    warm_start: Option<&WarmStart>,
    settings: &Settings,
    control: &Control,
) -> Result<Solution> {
    check::positive("tol", settings.tolerance)?;
    problem.check(kernel.rows(), warm_start)?;
    control.check()?;
    let mut solver = Solver::new(kernel, problem, settings, control);
    let mut active = solver.initial_gradient(warm_start)?;
    if settings.selection == Selection::Platt {
        solver.sweep_as_platt(&mut active)?;
    }
    loop {
        let stop = solver.descend(&mut active, CatchUp::never())?;
        let proof = solver.prove(&mut active, stop)?;
        if let Some(status) = solver.verdict(stop, proof) {
            return Ok(solver.finish(active, status, proof));
        }
        solver.tighten(stop, proof);
    }
}

impl Solver<'_> {
    /// Optimises over the `active` rows, a working set at a time.
    fn descend(&mut self, active: &mut Active, mut catch_up: CatchUp) -> Result<Stop> {
        let mut kept = Vec::new();
        loop {
            let optimality = self.optimality(active)?;
            if let Some(stop) = self.reason_to_stop(&optimality, &mut catch_up) {
                return Ok(stop);
            }
            if let Some(shrunken) = self.shrink(active, &optimality) {
                match self.descend_shrunken(active, &shrunken)? {
                    Stop::Done => kept.clear(),
                    stop => return Ok(stop),
                }
                continue;
            }
            let working_set = self.select_working_set(active, &optimality, &kept);
            let moves = self.solve_working_set(active, &working_set, &optimality)?;
            let decrease = self.update_gradient(active, &moves)?;
            if moves.is_empty() || self.watch.stalled(optimality.violation, decrease) {
                return Ok(Stop::Stalled);
            }
            kept = self.free_variables_to_keep(active, &working_set, &kept);
        }
    }

    /// Descends on the rows that are kept, then updates the gradients of the rest in one pass.
    fn descend_shrunken(&mut self, active: &mut Active, shrunken: &Shrunken) -> Result<Stop> {
        let mut subset = active.subset(&shrunken.kept);
        let before = self.coefficients(&subset.places);
        self.control.check()?;
        let steps_before = self.steps;
        let stop = self.descend(&mut subset, CatchUp::after_shrinking(self, shrunken))?;
        active.restore(&shrunken.kept, &subset);
        let changes = self.changes(subset.places.iter().copied(), |index| before[index]);
        self.apply_at(&changes, active, &shrunken.set_aside, self.precision)?;
        // The subset holds every violator, so taking no step there would repeat for ever.
        Ok(if stop == Stop::Done && self.steps == steps_before { Stop::Stalled } else { stop })
    }

    fn finish(self, active: Active, status: Status, proof: Proof) -> Solution {
        let Proof { violation, bound: violation_bound, .. } = proof;
        let mut report = Report { status, violation, iterations: self.steps, ..Report::default() };
        for member in active.members(self.problem) {
            let variable = self.variable(&active, member);
            let term = self.problem.linear_term(active.variable(member, self.problem));
            report.objective +=
                variable.value * (active.gradient(member, self.problem) - term) / 2.0;
            report.free += usize::from(variable.is_free());
            report.bound += usize::from(!variable.is_free() && variable.value != 0.0);
        }
        let thresholds = self.thresholds(&active);
        let rounding = self.rounding();
        let Active { places, products, errors, groups, .. } = active;
        // Freed first, so that the coefficients do not raise the peak of memory.
        drop(groups);
        let warm_start = WarmStart { coefficients: self.coefficients(&places), products, errors };
        Solution { values: self.values, warm_start, thresholds, rounding, violation_bound, report }
    }
}
