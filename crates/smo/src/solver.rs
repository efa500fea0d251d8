//! The outer loop: rounds on working sets, nested shrinking, and a verdict checked in f64.

use widemargin_core::{
    Block, Control, KernelOperator, Precision, Profile, Report, Result, Stall, Status,
};
use widemargin_simd::Real;

use crate::active::{Active, Extremes, pick, violation};
use crate::pair::Variable;
use crate::scores::Targets;
use crate::stall::StallWatch;
use crate::subproblem::{Subproblem, step_cycles};
use crate::verify::Uncertainty;
use crate::{Known, Problem, Selection, Settings, Solution, select};

/// A working set has this many variables for the square root of those in play. Larger ones need
/// fewer passes over the rows, and more serial work.
const WORKING_SET_GROWTH: f64 = 8.0;
/// Its least size for a cheap kernel, below which a round's fixed costs show.
const LEAST_WORKING_SET: f64 = 448.0;
/// Its greatest size, past which its block leaves the cache.
const MOST_WORKING_SET: f64 = 1536.0;
/// A working set is solved until its violation falls to this share. Going on would be undone.
const INNER_SHARE: f64 = 0.1;
/// A shrunken set hands back once it has cost this many updates of the variables left out ...
const CATCH_UP_RATIO: f64 = 4.0;
/// ... and its violation has fallen to this share, so that no wrong guess is polished for long.
const CATCH_UP_PROGRESS: f64 = 0.3;
/// Kernels with at most this many rows are solved in f64 throughout.
const SMALL_KERNEL: usize = 512;
/// With at most this many, a round goes far past the tolerance, which costs microseconds.
const TINY_KERNEL: usize = 200;
/// f32 is not tried if one multiplier's rounding is this many tolerances.
const HOPELESS_ROUNDING: f64 = 100.0;
/// Checks that f32 may fail before the rest is done in f64.
const SINGLE_ATTEMPTS: usize = 3;
/// Steps for each variable after which a problem counts as ill-conditioned.
const MOST_STEPS_PER_VARIABLE: u64 = 20_000;

/// Solves `problem` over `kernel`, with whatever is `known` of its products.
pub fn solve(
    kernel: &dyn KernelOperator,
    problem: &Problem,
    known: Option<&Known>,
    settings: &Settings,
    control: &Control,
) -> Result<Solution> {
    settings.check()?;
    problem.check(kernel.rows())?;
    let mut solver = Solver::new(kernel, problem, settings, control);
    let mut active = solver.start(known)?;
    if settings.selection == Selection::Platt {
        solver.sweep_as_platt(&mut active)?;
    }
    for attempt in 1.. {
        let stop = solver.descend(&mut active, None)?;
        let doubt = solver.verify(&mut active)?;
        let violation = violation(&active.extremes(settings.level));
        let (tolerance, single) = (solver.tolerance(), solver.precision == Precision::Single);
        let status = match stop {
            _ if violation + doubt <= 1.5 * tolerance && solver.rounding() <= tolerance => {
                Status::Converged
            }
            Stop::Limit(status) => status,
            Stop::Stalled if !single => Status::Stalled(Stall::IllConditioned),
            _ if !single && (solver.rounding() > tolerance || attempt > 3 * SINGLE_ATTEMPTS) => {
                Status::Stalled(Stall::Rounding)
            }
            _ => {
                if stop == Stop::Stalled
                    || attempt >= SINGLE_ATTEMPTS
                    || violation > 300.0 * tolerance
                {
                    (solver.precision, solver.watch) = (Precision::Double, StallWatch::new());
                }
                continue;
            }
        };
        return Ok(solver.finish(&active, status, violation));
    }
    unreachable!("the attempts do not run out")
}

/// Why a descent ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// The set meets its target, or the set that it was cut from is due an update.
    Done,
    Stalled,
    Limit(Status),
}

pub(crate) struct Solver<'a> {
    pub kernel: &'a dyn KernelOperator,
    pub problem: &'a Problem,
    pub settings: &'a Settings,
    pub control: &'a Control,
    pub profile: Profile,
    pub precision: Precision,
    pub variables: Vec<Variable>,
    pub uncertainty: Uncertainty,
    pub steps: u64,
    /// Estimated cycles spent so far.
    pub work: f64,
    /// The sum of the squared variables.
    squares: f64,
    largest_linear: f64,
    /// The latest estimate of a nu problem's margin.
    margin: f64,
    watch: StallWatch,
    singles: Subproblem<f32>,
    doubles: Subproblem<f64>,
}

impl<'a> Solver<'a> {
    fn new(
        kernel: &'a dyn KernelOperator,
        problem: &'a Problem,
        settings: &'a Settings,
        control: &'a Control,
    ) -> Self {
        let bounds = problem.lower.iter().zip(&problem.upper);
        let variables: Vec<Variable> = bounds
            .zip(&problem.start)
            .map(|((&lower, &upper), &value)| Variable { value, lower, upper })
            .collect();
        let profile = kernel.profile();
        let widest = variables.iter().map(|at| at.upper - at.lower).fold(0.0, f64::max);
        let single = kernel.rows() > SMALL_KERNEL
            && (1e-15..1e15).contains(&widest)
            && profile.single_error * widest <= HOPELESS_ROUNDING * settings.tolerance;
        Self {
            kernel,
            problem,
            settings,
            control,
            profile,
            precision: if single { Precision::Single } else { Precision::Double },
            variables,
            uncertainty: Uncertainty::default(),
            steps: 0,
            work: 0.0,
            squares: problem.start.iter().map(|value| value * value).sum(),
            largest_linear: problem.linear.iter().fold(0.0, |most, value| value.abs().max(most)),
            margin: 1.0,
            watch: StallWatch::new(),
            singles: Subproblem::default(),
            doubles: Subproblem::default(),
        }
    }

    /// Every variable, with its score at the starting point.
    fn start(&mut self, known: Option<&Known>) -> Result<Active> {
        let Problem { rows, linear, start, .. } = self.problem;
        let (mut ids, second): (Vec<u32>, Vec<u32>) =
            (0..linear.len() as u32).partition(|&id| self.problem.group(id as usize) == 0);
        let split = ids.len();
        ids.extend(second);
        let mut changes = self.problem.coefficients(start);
        let mut scores = pick(linear, &ids);
        let fits = |known: &&Known| {
            [&known.coefficients, &known.products].iter().all(|part| part.len() == rows.len())
        };
        if let Some(known) = known.filter(fits) {
            changes.iter_mut().zip(&known.coefficients).for_each(|(change, old)| *change -= old);
            let products = ids.iter().map(|&id| known.products[self.slot(id)]);
            scores.iter_mut().zip(products).for_each(|(score, product)| *score -= product);
            self.uncertainty.inherit(known.error);
        }
        let changes: Vec<(u32, f64)> = (0..).zip(changes).collect();
        self.uncertainty.record(&changes, self.profile.error(self.precision));
        self.subtract(changes, &self.targets(&ids), &mut scores, self.precision)?;
        Ok(Active::new(ids, scores, split, &self.variables))
    }

    /// The violation that counts as converged.
    pub fn tolerance(&self) -> f64 {
        self.settings.tolerance * self.margin.clamp(0.0, 1.0)
    }

    /// The smallest violation that f64 can tell from zero.
    fn rounding(&self) -> f64 {
        4.0 * (self.profile.double_error * self.squares.max(0.0).sqrt()
            + f64::EPSILON * self.largest_linear)
    }

    /// The violation at which a descent ends: the tolerance, if this precision can reach it.
    fn target(&mut self, extremes: &[Extremes; 2]) -> f64 {
        if let (true, Some(positive), Some(negative)) =
            (self.settings.relative_to_margin, extremes[0].middle(), extremes[1].middle())
        {
            self.margin = (negative - positive) / 2.0;
        }
        let noise = 1e-3 * self.profile.error(self.precision) * self.squares.max(0.0).sqrt();
        self.tolerance().max(self.rounding()).max(noise)
    }

    pub fn limit(&self) -> Option<Stop> {
        let crawling = MOST_STEPS_PER_VARIABLE * (self.variables.len() as u64 + 1000);
        match self.settings.max_iterations {
            Some(most) if self.steps >= most => Some(Stop::Limit(Status::IterationLimit)),
            None if self.steps >= crawling => {
                Some(Stop::Limit(Status::Stalled(Stall::IllConditioned)))
            }
            _ => self.control.out_of_time().then_some(Stop::Limit(Status::TimeLimit)),
        }
    }

    /// Optimises over `active`. If it was cut from a larger set, `waiting` variables were left.
    fn descend(&mut self, active: &mut Active, waiting: Option<usize>) -> Result<Stop> {
        let targets = self.targets(&active.ids);
        let (mut kept, work_before, mut first_violation) = (Vec::new(), self.work, None);
        loop {
            let extremes = active.extremes(self.settings.level);
            let (violation, target) = (violation(&extremes), self.target(&extremes));
            self.control.report(violation, target)?;
            let catching_up =
                (waiting.unwrap_or(usize::MAX) as f64) * active.len() as f64 * self.profile.cycles;
            let overdue = self.work - work_before > CATCH_UP_RATIO * catching_up
                && violation < CATCH_UP_PROGRESS * *first_violation.get_or_insert(violation);
            first_violation.get_or_insert(violation);
            if violation <= target || overdue {
                return Ok(Stop::Done);
            }
            if let Some(stop) = self.limit() {
                return Ok(stop);
            }
            let size = self.working_set_size(active.len());
            if active.len() > size
                && let Some((inside, outside)) = active.shrink(&extremes)
            {
                match self.descend_shrunken(active, &inside, &outside)? {
                    Stop::Done => kept.clear(),
                    stop => return Ok(stop),
                }
                continue;
            }
            let chosen =
                select::working_set(active, &extremes, target, &kept, size, self.settings.level);
            let moves = self.solve_working_set(active, &chosen, &extremes, target)?;
            let decrease = self.commit(active, &targets, &moves)?;
            if moves.is_empty() || self.watch.stalled(violation, decrease) {
                return Ok(Stop::Stalled);
            }
            kept = self.retain(active, &chosen, &kept, size);
        }
    }

    /// Descends on the variables `inside`, then brings those `outside` up to date in one pass.
    fn descend_shrunken(
        &mut self,
        active: &mut Active,
        inside: &[u32],
        outside: &[u32],
    ) -> Result<Stop> {
        let mut shrunken = active.subset(inside);
        let before = pick(&self.variables, &shrunken.ids);
        let steps_before = self.steps;
        let stop = self.descend(&mut shrunken, Some(outside.len()))?;
        // Two variables of one row share their change of score, so one inside serves both.
        let mut shared = vec![f64::NAN; self.variables.len() - self.problem.rows.len()];
        let mut changes = Vec::new();
        for (index, &position) in inside.iter().enumerate() {
            let (id, position) = (shrunken.ids[index], position as usize);
            let variable = self.variables[id as usize];
            if let Some(shared) = shared.get_mut(self.slot(id)) {
                *shared = shrunken.scores[index] - active.scores[position];
            }
            active.scores[position] = shrunken.scores[index];
            active.refresh(position, &variable);
            changes.push((id, variable.value - before[index].value));
        }
        let mut rest = Vec::with_capacity(outside.len());
        for &position in outside {
            match shared.get(self.slot(active.ids[position as usize])) {
                Some(change) if !change.is_nan() => active.scores[position as usize] += change,
                _ => rest.push(position),
            }
        }
        let (targets, mut scores) =
            (self.targets(&pick(&active.ids, &rest)), pick(&active.scores, &rest));
        self.subtract(changes, &targets, &mut scores, self.precision)?;
        rest.iter()
            .zip(scores)
            .for_each(|(&position, score)| active.scores[position as usize] = score);
        // The subset holds every violator, so taking no step there would repeat for ever.
        Ok(if stop == Stop::Done && self.steps == steps_before { Stop::Stalled } else { stop })
    }

    fn working_set_size(&self, active: usize) -> usize {
        let least = LEAST_WORKING_SET / (self.profile.cycles / 1.5).max(1.0).sqrt().min(3.0);
        let usual =
            (WORKING_SET_GROWTH * (active as f64).sqrt()).clamp(least, MOST_WORKING_SET) as usize;
        self.profile.working_set.unwrap_or(usual).clamp(32, f32::TAGS - 64) / 32 * 32
    }

    /// The free variables of `chosen` that go on to the next round, newcomers first.
    fn retain(&self, active: &Active, chosen: &[u32], kept: &[u32], size: usize) -> Vec<u32> {
        let free =
            chosen.iter().filter(|&&at| self.variables[active.ids[at as usize] as usize].is_free());
        let (old, mut next): (Vec<u32>, Vec<u32>) =
            free.partition(|at| kept.binary_search(at).is_ok());
        next.extend(old);
        next.truncate(size / 2);
        next.sort_unstable();
        next
    }

    /// The new value of each chosen variable that moves, under its position.
    fn solve_working_set(
        &mut self,
        active: &Active,
        chosen: &[u32],
        extremes: &[Extremes; 2],
        target: f64,
    ) -> Result<Vec<(u32, f64)>> {
        let unit = violation(extremes);
        let share = match (chosen.len() == active.len(), self.precision) {
            (false, _) => INNER_SHARE,
            (true, Precision::Single) => 5e-3,
            (true, Precision::Double) => 1e-10,
        };
        let polish = chosen.len() == active.len() && self.kernel.rows() <= TINY_KERNEL;
        let target = share.max(0.8 * if polish { self.rounding() } else { target } / unit);
        if self.precision == Precision::Single {
            let mut subproblem = std::mem::take(&mut self.singles);
            let moves = self.solve_in(
                &mut subproblem,
                |out| Block::Single(out),
                active,
                chosen,
                extremes,
                target,
            );
            self.singles = subproblem;
            return moves;
        }
        let mut subproblem = std::mem::take(&mut self.doubles);
        let moves = self.solve_in(
            &mut subproblem,
            |out| Block::Double(out),
            active,
            chosen,
            extremes,
            target,
        );
        self.doubles = subproblem;
        moves
    }

    fn solve_in<T: Real>(
        &mut self,
        subproblem: &mut Subproblem<T>,
        as_block: fn(&mut [T]) -> Block<'_>,
        active: &Active,
        chosen: &[u32],
        extremes: &[Extremes; 2],
        target: f64,
    ) -> Result<Vec<(u32, f64)>> {
        let mut positions = Vec::new();
        subproblem.variables.clear();
        let (first, second) =
            chosen.split_at(chosen.partition_point(|&at| active.group(at as usize) == 0));
        for group in [first, second].into_iter().filter(|group| !group.is_empty()) {
            subproblem.split = positions.len();
            positions.extend_from_slice(group);
            subproblem.variables.extend(pick(&self.variables, &pick(&active.ids, group)));
            positions.resize(positions.len().next_multiple_of(T::LINE), group[0]);
            subproblem.variables.resize(positions.len(), Variable::default());
        }
        let size = positions.len();
        subproblem.unit = violation(extremes);
        let middles = extremes.map(|group| group.middle().unwrap_or(0.0));
        for (score, &at) in subproblem.scores.scratch(size).iter_mut().zip(&positions) {
            let centred = active.scores[at as usize] - middles[active.group(at as usize)];
            *score = T::round_from((centred / subproblem.unit).clamp(-1e15, 1e15));
        }
        let rows: Vec<u32> =
            positions.iter().map(|&at| self.row(active.ids[at as usize])).collect();
        let block = as_block(subproblem.block.scratch(size * size));
        self.kernel.block(&rows, &rows, block, size, self.control)?;

        let before = subproblem.variables.clone();
        let allowed = self.settings.max_iterations.map_or(u64::MAX, |most| most - self.steps);
        let steps = subproblem.solve(target, allowed, self.settings.level);
        self.steps += steps;
        self.work +=
            (size * size) as f64 * self.profile.cycles + steps as f64 * step_cycles::<T>(size);
        let moved = (0..size).filter(|&at| subproblem.variables[at].value != before[at].value);
        Ok(moved.map(|at| (positions[at], subproblem.variables[at].value)).collect())
    }

    /// Gives variables their new values and updates every score. Returns the objective's decrease.
    pub fn commit(
        &mut self,
        active: &mut Active,
        targets: &Targets,
        moves: &[(u32, f64)],
    ) -> Result<f64> {
        let mut changes = Vec::with_capacity(moves.len());
        for &(position, value) in moves {
            let id = active.ids[position as usize];
            let variable = &mut self.variables[id as usize];
            self.squares += value * value - variable.value * variable.value;
            changes.push((id, value - variable.value));
            variable.value = value;
            active.refresh(position as usize, variable);
        }
        let slope = |scores: &[f64]| -> f64 {
            moves
                .iter()
                .zip(&changes)
                .map(|(&(at, _), (_, change))| change * scores[at as usize])
                .sum()
        };
        let before = slope(&active.scores);
        self.uncertainty.record(&changes, self.profile.error(self.precision));
        self.subtract(changes.clone(), targets, &mut active.scores, self.precision)?;
        Ok((before + slope(&active.scores)) / 2.0)
    }

    fn finish(&self, active: &Active, status: Status, violation: f64) -> Solution {
        let mut report = Report { status, violation, iterations: self.steps, ..Report::default() };
        let mut products = vec![0.0; self.problem.rows.len()];
        let mut free = [(0.0, 0.0); 2];
        for (position, (&id, &score)) in active.ids.iter().zip(&active.scores).enumerate() {
            let (variable, linear) =
                (self.variables[id as usize], self.problem.linear[id as usize]);
            products[self.slot(id)] = linear - score;
            report.objective -= variable.value * (linear + score) / 2.0;
            if variable.is_free() {
                let (sum, count) = &mut free[active.group(position)];
                (*sum, *count, report.free) = (*sum + score, *count + 1.0, report.free + 1);
            } else if variable.value != 0.0 {
                report.bound += 1;
            }
        }
        let extremes = active.extremes(self.settings.level);
        let thresholds = [0, 1].map(|group| match free[group] {
            (_, 0.0) => extremes[group].middle().unwrap_or(0.0),
            (sum, count) => sum / count,
        });
        let values: Vec<f64> = self.variables.iter().map(|variable| variable.value).collect();
        let coefficients = self.problem.coefficients(&values);
        let known = Known { coefficients, products, error: self.uncertainty.bound() };
        Solution { values, known, thresholds, rounding: self.rounding(), report }
    }
}
