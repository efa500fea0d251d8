//! Posing a working set's subproblem, and reading its solution back.

use widemargin_core::{Block, Precision, Result};
use widemargin_simd::Real;

use crate::active::{Active, Member};
use crate::newton;
use crate::pair::Variable;
use crate::state::{Optimality, Solver};
use crate::subproblem::{Subproblem, Subproblems, step_cycles};
use crate::update::Move;

/// A working set is solved until its violation falls to this share. Going on would be undone.
const INNER_SHARE: f64 = 0.1;
/// One that holds every active variable goes as far as its precision allows: in f32 ...
const SINGLE_SHARE: f64 = 5e-3;
/// ... and in f64.
const DOUBLE_SHARE: f64 = 1e-10;
/// It aims a little below the target, so that rounding does not cost another round.
const AIM: f64 = 0.8;
/// With a kernel of at most this many rows, it goes far past the target, which costs microseconds.
const TINY_KERNEL: usize = 200;
/// Steps for each variable before the outer loop takes over again.
const STEPS_PER_VARIABLE: usize = 24;
/// Steps for each variable between looks at whether a Newton step would be cheaper.
const NEWTON_PERIOD: usize = 2;
/// A descent rate is cut to this many violations, so that its square fits f32.
const MOST_RATE: f64 = 1e15;

/// A float type in which a subproblem can be posed.
trait Posed: Real {
    fn block(values: &mut [Self]) -> Block<'_>;
}

impl Posed for f32 {
    fn block(values: &mut [f32]) -> Block<'_> {
        Block::Single(values)
    }
}

impl Posed for f64 {
    fn block(values: &mut [f64]) -> Block<'_> {
        Block::Double(values)
    }
}

impl Solver<'_> {
    /// Optimises over the `chosen` variables, and returns those that move.
    pub(crate) fn solve_working_set(
        &mut self,
        active: &Active,
        chosen: &[Member],
        optimality: &Optimality,
    ) -> Result<Vec<Move>> {
        let whole = self.fits_working_set(active);
        let share = match (whole, self.precision) {
            (false, _) => INNER_SHARE,
            (true, Precision::Single) => SINGLE_SHARE,
            (true, Precision::Double) => DOUBLE_SHARE,
        };
        let tiny = whole && self.kernel.rows() <= TINY_KERNEL;
        let target = if tiny { self.rounding() } else { optimality.target };
        let share = share.max(AIM * target / optimality.violation);
        let Subproblems { mut single, mut double } = std::mem::take(&mut self.subproblems);
        let moves = match self.precision {
            Precision::Single => self.solve_in(&mut single, active, chosen, optimality, share),
            Precision::Double => self.solve_in(&mut double, active, chosen, optimality, share),
        };
        self.subproblems = Subproblems { single, double };
        moves
    }

    /// Solves until the violation has fallen to `share`.
    fn solve_in<T: Posed>(
        &mut self,
        subproblem: &mut Subproblem<T>,
        active: &Active,
        chosen: &[Member],
        optimality: &Optimality,
        share: f64,
    ) -> Result<Vec<Move>> {
        let members = self.pose(subproblem, active, chosen, optimality)?;
        let before = subproblem.variables.clone();
        let steps = self.optimise(subproblem, share)? as u64;
        let size = members.len();
        self.steps += steps;
        self.work +=
            (size * size) as f64 * self.profile.cycles + steps as f64 * step_cycles::<T>(size);
        let moves = members.into_iter().zip(&subproblem.variables).zip(before);
        let moves = moves.filter(|((_, after), before)| after.value != before.value);
        Ok(moves.map(|((member, after), _)| Move { member, value: after.value }).collect())
    }

    /// Takes SMO steps until the gap is `target`, with Newton steps as far as those have paid for.
    fn optimise<T: Real>(&self, subproblem: &mut Subproblem<T>, target: f64) -> Result<usize> {
        let size = subproblem.variables.len();
        let left = self.settings.max_iterations.map_or(u64::MAX, |most| most - self.steps);
        let limit = left.min((STEPS_PER_VARIABLE * size) as u64) as usize;
        let mut steps = 0;
        let mut credit = 0.0;
        loop {
            let allowed = (NEWTON_PERIOD * size).min(limit - steps);
            let taken = subproblem.take_steps(target, allowed, self.settings.level);
            steps += taken;
            if taken < allowed || steps == limit {
                return Ok(steps);
            }
            credit += taken as f64 * step_cycles::<T>(size);
            credit -= newton::polish(subproblem, credit, self.settings.level, self.control)?;
        }
    }

    /// Fills in a subproblem. Returns the member behind each of its variables, padding included.
    fn pose<T: Posed>(
        &self,
        subproblem: &mut Subproblem<T>,
        active: &Active,
        chosen: &[Member],
        optimality: &Optimality,
    ) -> Result<Vec<Member>> {
        let group_of = |member: Member| self.group(active, member);
        let (first, second): (Vec<Member>, Vec<Member>) =
            chosen.iter().partition(|&&member| group_of(member) == 0);
        let mut members = Vec::new();
        subproblem.variables.clear();
        for group in [first, second].into_iter().filter(|group| !group.is_empty()) {
            subproblem.split = members.len();
            members.extend_from_slice(&group);
            subproblem.variables.extend(group.iter().map(|&member| self.variable(active, member)));
            members.resize(members.len().next_multiple_of(T::LINE), group[0]);
            subproblem.variables.resize(members.len(), Variable::default());
        }
        let size = members.len();
        subproblem.unit = optimality.violation;
        let middles = optimality.extremes.map(|group| group.middle().unwrap_or(0.0));
        for (rate, &member) in subproblem.rates.scratch(size).iter_mut().zip(&members) {
            let centred = -active.gradient(member, self.problem) - middles[group_of(member)];
            *rate = T::round_from((centred / subproblem.unit).clamp(-MOST_RATE, MOST_RATE));
        }
        let rows: Vec<u32> =
            members.iter().map(|member| active.rows[member.position as usize]).collect();
        let block = T::block(subproblem.block.scratch(size * size));
        self.kernel.block(&rows, &rows, block, size, self.control).map(|()| members)
    }
}
