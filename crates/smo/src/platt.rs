//! Platt's choice of pairs ("Fast Training of SVMs using SMO", 1998).
//!
//! Sweeps over all variables alternate with sweeps over the non-bound ones. A violator's partner
//! is the non-bound variable with the largest |E1 - E2|, then any non-bound one, then any at all.
//! The gradient is the error cache: `E = threshold + gradient`.

use widemargin_core::{Block, Result};

use crate::active::{Active, Member};
use crate::pair;
use crate::state::Solver;
use crate::update::Move;

/// Sweeps after which the second-order rule takes over, since this one has no bound on them.
const MOST_SWEEPS: usize = 10_000;
/// A prime that scatters where the search for a partner starts.
const SCATTER: usize = 7919;

impl Solver<'_> {
    pub(crate) fn sweep_as_platt(&mut self, active: &mut Active) -> Result<()> {
        let slack = self.tolerance() / 2.0;
        let mut thresholds = [0.0; 2];
        let mut sweep_all = true;
        for _ in 0..MOST_SWEEPS {
            let steps_before = self.steps;
            for first in active.members(self.problem) {
                let variable = self.variable(active, first);
                let threshold = &mut thresholds[self.group(active, first)];
                let error = *threshold + active.gradient(first, self.problem);
                let violates =
                    variable.in_up() && error < -slack || variable.in_low() && error > slack;
                if violates && (sweep_all || variable.is_free()) {
                    self.control.check()?;
                    if self.limit().is_some() {
                        return Ok(());
                    }
                    self.examine(active, first, threshold)?;
                }
            }
            match (sweep_all, self.steps > steps_before) {
                (true, false) => break,
                (_, changed) => sweep_all = !changed,
            }
        }
        Ok(())
    }

    fn examine(&mut self, active: &mut Active, first: Member, threshold: &mut f64) -> Result<()> {
        let problem = self.problem;
        let group = self.group(active, first);
        let mut others: Vec<Member> =
            active.members(problem).filter(|&other| self.group(active, other) == group).collect();
        // The paper starts each loop at a random place, so that no rows are favoured.
        let start = (self.steps as usize).wrapping_mul(SCATTER) % others.len();
        others.rotate_left(start);
        let is_free = |member: &Member| self.variable(active, *member).is_free();
        let free: Vec<Member> = others.iter().copied().filter(is_free).collect();
        let own = active.gradient(first, problem);
        let distance = |other: &Member| (active.gradient(*other, problem) - own).abs();
        let farthest = free.iter().copied().max_by(|a, b| distance(a).total_cmp(&distance(b)));
        for second in farthest.into_iter().chain(free).chain(others) {
            if self.take_step(active, first, second)? {
                let gradient = |member| active.gradient(member, problem);
                let inside =
                    [first, second].into_iter().find(|&at| self.variable(active, at).is_free());
                *threshold = -inside.map_or(gradient(first).midpoint(gradient(second)), gradient);
                break;
            }
        }
        Ok(())
    }

    fn take_step(&mut self, active: &mut Active, first: Member, second: Member) -> Result<bool> {
        let difference =
            active.gradient(second, self.problem) - active.gradient(first, self.problem);
        let ordered = if difference > 0.0 { [first, second] } else { [second, first] };
        let slope = difference.abs();
        let mut variables = ordered.map(|member| self.variable(active, member));
        if slope <= self.tolerance() / 4.0 || !variables[0].in_up() || !variables[1].in_low() {
            return Ok(false);
        }
        let rows = ordered.map(|at| active.rows[at.position as usize]);
        let mut block = [0.0; 4];
        self.kernel.block(&rows, &rows, Block::Double(&mut block), 2, self.control)?;
        let curvature = (block[0] + block[3] - 2.0 * block[1]).max(f64::MIN_POSITIVE);
        pair::step(&mut variables, (0, 1), slope, curvature);
        self.steps += 1;
        let moves = [0, 1].map(|at| Move { member: ordered[at], value: variables[at].value });
        self.update_gradient(active, &moves)?;
        Ok(true)
    }
}
