//! Updating the gradient: changes of variables go through the kernel to the rows' products.

use widemargin_core::{Combination, Precision, Result, Totals};

use crate::WarmStart;
use crate::active::{Active, Member, pick, place};
use crate::state::Solver;

/// Rows that are copied out of a set at once, to be brought up to date.
const BATCH_ROWS: usize = 1 << 17;

/// Kernel rows, each with the change of its coefficient.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    rows: Vec<u32>,
    weights: Vec<f64>,
}

/// A variable and its new value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub member: Member,
    pub value: f64,
}

impl Solver<'_> {
    /// Every row, with its gradient at the starting point.
    pub(crate) fn initial_gradient(&mut self, warm_start: Option<&WarmStart>) -> Result<Active> {
        let mut active = Active::new(self.problem, &self.values, self.control)?;
        if let Some(start) = warm_start {
            // The point may have been scaled, which rounds each coefficient once.
            let mass: f64 = start.coefficients.iter().map(|value| value.abs()).sum();
            let scaling = mass * self.profile.double_error;
            active.products.copy_from_slice(&start.products);
            active.errors = start.errors.iter().map(|error| error + scaling).collect();
        }
        let before = |at: usize| warm_start.map_or(0.0, |start| start.coefficients[at]);
        let changes = self.changes(0..active.len() as u32, before);
        let (targets, totals) = active.targets();
        self.apply(&changes, targets, totals, self.precision)?;
        Ok(active)
    }

    /// How the coefficients at these places differ from `before`, which gets an index of `places`.
    pub(crate) fn changes(
        &self,
        places: impl Iterator<Item = u32>,
        before: impl Fn(usize) -> f64,
    ) -> Changes {
        let mut changes = Changes::default();
        for (index, place) in places.enumerate() {
            let change = self.coefficient(place) - before(index);
            if change != 0.0 {
                changes.rows.push(self.problem.rows[place as usize]);
                changes.weights.push(change);
            }
        }
        changes
    }

    /// Gives variables their new values and updates the gradient. Returns the objective's decrease.
    pub(crate) fn update_gradient(&mut self, active: &mut Active, moves: &[Move]) -> Result<f64> {
        let mut positions: Vec<u32> = moves.iter().map(|moved| moved.member.position).collect();
        positions.sort_unstable();
        positions.dedup();
        let places = pick(&active.places, &positions);
        let before = self.coefficients(&places);
        let mut steps = Vec::with_capacity(moves.len());
        for &Move { member, value } in moves {
            let variable = active.variable(member, self.problem);
            let old = std::mem::replace(&mut self.values[variable], value);
            self.squares += value * value - old * old;
            steps.push(value - old);
            active.refresh(member.position as usize, self.problem, &self.values);
        }
        let problem = self.problem;
        let slope = |active: &Active| -> f64 {
            let gradients = moves.iter().map(|moved| active.gradient(moved.member, problem));
            steps.iter().zip(gradients).map(|(step, gradient)| step * gradient).sum()
        };
        let first_slope = slope(active);
        let changes = self.changes(places.into_iter(), |index| before[index]);
        let (targets, totals) = active.targets();
        self.apply(&changes, targets, totals, self.precision)?;
        Ok(-first_slope.midpoint(slope(active)))
    }

    /// Carries `changes` to the products at some positions of `active`.
    pub(crate) fn apply_at(
        &mut self,
        changes: &Changes,
        active: &mut Active,
        positions: &[u32],
        precision: Precision,
    ) -> Result<()> {
        for positions in positions.chunks(BATCH_ROWS) {
            let mut products = pick(&active.products, positions);
            let mut errors = pick(&active.errors, positions);
            let totals = Totals::bounded(&mut products, &mut errors);
            self.apply(changes, &pick(&active.rows, positions), totals, precision)?;
            place(&mut active.products, positions, &products);
            place(&mut active.errors, positions, &errors);
        }
        Ok(())
    }

    fn apply(
        &mut self,
        Changes { rows, weights }: &Changes,
        targets: &[u32],
        totals: Totals<'_>,
        precision: Precision,
    ) -> Result<()> {
        if rows.is_empty() || targets.is_empty() {
            return Ok(());
        }
        self.work += (rows.len() * targets.len()) as f64 * self.profile.cycles;
        self.kernel.apply(Combination { rows, weights }, targets, totals, precision, self.control)
    }
}
