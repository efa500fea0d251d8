//! Platt's choice of pairs ("Fast Training of SVMs using SMO", 1998).
//!
//! Sweeps over all variables alternate with sweeps over the non-bound ones. A violator's partner
//! is the non-bound variable with the largest |E1 - E2|, then any non-bound one, then any at all.
//! The scores are the error cache: `E = threshold - score`.

use widemargin_core::{Block, Result};

use crate::active::Active;
use crate::pair;
use crate::scores::Targets;
use crate::solver::Solver;

/// Sweeps after which the second-order rule takes over, since this one has no bound on them.
const MOST_SWEEPS: usize = 10_000;

impl Solver<'_> {
    pub(crate) fn sweep_as_platt(&mut self, active: &mut Active) -> Result<()> {
        let (targets, slack) = (self.targets(&active.ids), self.tolerance() / 2.0);
        let (mut thresholds, mut sweep_all) = ([0.0; 2], true);
        for _ in 0..MOST_SWEEPS {
            let steps_before = self.steps;
            for first in 0..active.len() {
                let variable = self.variables[active.ids[first] as usize];
                let threshold = &mut thresholds[active.group(first)];
                let error = *threshold - active.scores[first];
                let violates =
                    variable.can_rise() && error < -slack || variable.can_fall() && error > slack;
                if violates && (sweep_all || variable.is_free()) {
                    if self.limit().is_some() {
                        return Ok(());
                    }
                    self.examine(active, &targets, first, threshold)?;
                }
            }
            match (sweep_all, self.steps > steps_before) {
                (true, false) => break,
                (_, changed) => sweep_all = !changed,
            }
        }
        Ok(())
    }

    fn examine(
        &mut self,
        active: &mut Active,
        targets: &Targets,
        first: usize,
        threshold: &mut f64,
    ) -> Result<()> {
        let is_free = |solver: &Self, active: &Active, at: usize| {
            solver.variables[active.ids[at] as usize].is_free()
        };
        let mut others: Vec<usize> = active.range(active.group(first)).collect();
        // The paper starts each loop at a random place, so that no rows are favoured.
        let start = (self.steps as usize).wrapping_mul(7919) % others.len();
        others.rotate_left(start);
        let free: Vec<usize> =
            others.iter().copied().filter(|&at| is_free(self, active, at)).collect();
        let distance = |at: &usize| (active.scores[*at] - active.scores[first]).abs();
        let farthest = free.iter().copied().max_by(|a, b| distance(a).total_cmp(&distance(b)));
        for second in farthest.into_iter().chain(free).chain(others) {
            if self.take_step(active, targets, first, second)? {
                let inside = [first, second].into_iter().find(|&at| is_free(self, active, at));
                let middle = active.scores[first].midpoint(active.scores[second]);
                *threshold = inside.map_or(middle, |at| active.scores[at]);
                break;
            }
        }
        Ok(())
    }

    fn take_step(
        &mut self,
        active: &mut Active,
        targets: &Targets,
        first: usize,
        second: usize,
    ) -> Result<bool> {
        let ordered = if active.scores[first] > active.scores[second] {
            [first, second]
        } else {
            [second, first]
        };
        let slope = active.scores[ordered[0]] - active.scores[ordered[1]];
        let mut variables = ordered.map(|at| self.variables[active.ids[at] as usize]);
        if slope <= self.tolerance() / 4.0 || !variables[0].can_rise() || !variables[1].can_fall() {
            return Ok(false);
        }
        let (rows, mut block) = (ordered.map(|at| self.row(active.ids[at])), [0.0; 4]);
        self.kernel.block(&rows, &rows, Block::Double(&mut block), 2, self.control)?;
        let curvature = (block[0] + block[3] - 2.0 * block[1]).max(f64::MIN_POSITIVE);
        pair::step(&mut variables, (0, 1), slope, curvature);
        self.steps += 1;
        self.commit(active, targets, &[0, 1].map(|at| (ordered[at] as u32, variables[at].value)))?;
        Ok(true)
    }
}
