//! The outer loop: rounds on working sets, nested shrinking, and the verdict.

use widemargin_core::{Control, KernelOperator, Precision, Profile, Report, Result, Stall, Status};

use crate::active::{Active, Extremes, Member, violation};
use crate::pair::Variable;
use crate::proof::{PROVED_TOLERANCES, Proof};
use crate::stall::StallWatch;
use crate::working_set::Subproblems;
use crate::{Known, Problem, Selection, Settings, Solution};

/// A shrunken set hands back once it has cost this many updates of the rows left out ...
const CATCH_UP_RATIO: f64 = 4.0;
/// ... and its violation has fallen to this share, so that no wrong guess is polished for long.
const CATCH_UP_PROGRESS: f64 = 0.3;
/// Kernels with at most this many rows are solved in f64 throughout.
const SMALL_KERNEL: usize = 512;
/// f32 is not tried if the worst error of one multiplier's term is this many tolerances.
const HOPELESS_ROUNDING: f64 = 1000.0;
/// A descent ends where the violation is this share of the terms' worst errors, taken as
/// independent. Below that it would only follow the rounding.
const NOISE_SHARE: f64 = 1e-4;
/// Proofs that may fail in f32 before the rest is done in f64 ...
const SINGLE_ATTEMPTS: usize = 3;
/// ... unless f32 turns out to be this many tolerances off.
const HOPELESS_DRIFT: f64 = 300.0;
/// Proofs that may fail in all.
const MOST_ATTEMPTS: usize = 10;
/// Steps after which a problem counts as ill-conditioned: these, and more for each variable.
const MOST_STEPS: [u64; 2] = [20_000_000, 20_000];
/// Steps after which a margin that has not shown itself is given up. The first, a third of a
/// second, lets a small problem find even one of 1e-10. Large real ones took 25 for each variable.
const MARGIN_STEPS: [u64; 2] = [1_000_000, 100];
/// It must also be below this share of the gradients' natural size.
const NEGLIGIBLE_MARGIN: f64 = 1e-5;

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
    control.check()?;
    let mut solver = Solver::new(kernel, problem, settings, control);
    let mut active = solver.start(known)?;
    if settings.selection == Selection::Platt {
        solver.sweep_as_platt(&mut active)?;
    }
    for attempt in 1.. {
        let stop = solver.descend(&mut active, None)?;
        let proof = match stop {
            Stop::Limit(_) | Stop::NoMargin => solver.assess(&active),
            _ => solver.prove(&mut active)?,
        };
        if let Some(status) = solver.verdict(stop, proof, attempt) {
            return Ok(solver.finish(active, status, proof));
        }
    }
    unreachable!("the attempts do not run out")
}

/// Why a descent ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// The set meets its target, or the set that it was cut from is due an update.
    Done,
    Stalled,
    NoMargin,
    Limit(Status),
}

pub(crate) struct Solver<'a> {
    pub kernel: &'a dyn KernelOperator,
    pub problem: &'a Problem,
    pub settings: &'a Settings,
    pub control: &'a Control,
    pub profile: Profile,
    pub precision: Precision,
    /// The value of each variable.
    pub values: Vec<f64>,
    pub steps: u64,
    /// Estimated cycles spent so far.
    pub work: f64,
    /// The sum of the squared variables.
    pub squares: f64,
    pub largest_linear: f64,
    /// The latest estimate of a nu problem's margin; otherwise 1.
    pub margin: f64,
    /// The share of the tolerance that a descent aims at. It falls when errors leave too little.
    aim: f64,
    /// The least error that a proof has shown in the deciding gradients. See [`Self::rounding`].
    least_doubt: f64,
    watch: StallWatch,
    pub subproblems: Subproblems,
}

impl<'a> Solver<'a> {
    fn new(
        kernel: &'a dyn KernelOperator,
        problem: &'a Problem,
        settings: &'a Settings,
        control: &'a Control,
    ) -> Self {
        let profile = kernel.profile();
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
        let widest = largest(&problem.lower).max(largest(&problem.upper));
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
            values: problem.start.clone(),
            steps: 0,
            work: 0.0,
            squares: problem.start.iter().map(|value| value * value).sum(),
            largest_linear: largest(&problem.linear) + problem.tube.unwrap_or(0.0),
            margin: 1.0,
            aim: 1.0,
            least_doubt: f64::INFINITY,
            watch: StallWatch::new(),
            subproblems: Subproblems::default(),
        }
    }

    /// Every row, with its product at the starting point.
    fn start(&mut self, known: Option<&Known>) -> Result<Active> {
        let mut active = Active::new(self.problem, &self.values, self.control)?;
        let count = active.len();
        let known = known.filter(|Known { coefficients, products, errors }| {
            [coefficients, products, errors].iter().all(|part| part.len() == count)
        });
        if let Some(known) = known {
            // The point may have been scaled, which rounds each coefficient once.
            let mass: f64 = known.coefficients.iter().map(|value| value.abs()).sum();
            let scaling = mass * self.profile.double_error;
            active.products.copy_from_slice(&known.products);
            active
                .errors
                .iter_mut()
                .zip(&known.errors)
                .for_each(|(own, error)| *own = error + scaling);
        }
        let changes =
            self.changes(0..count as u32, |at| known.map_or(0.0, |known| known.coefficients[at]));
        let (targets, totals) = active.targets();
        self.apply(&changes, targets, totals, self.precision)?;
        Ok(active)
    }

    pub fn variable(&self, active: &Active, member: Member) -> Variable {
        self.problem.variable(active.variable(member, self.problem), &self.values)
    }

    pub fn group(&self, active: &Active, member: Member) -> usize {
        self.problem.group(active.variable(member, self.problem))
    }

    /// The sum of the variables of the row at a place.
    #[inline]
    pub fn coefficient(&self, place: u32) -> f64 {
        self.problem.coefficient(place as usize, &self.values)
    }

    /// The violation to stop at.
    pub fn tolerance(&self) -> f64 {
        self.settings.tolerance * self.margin.clamp(0.0, 1.0)
    }

    /// Roughly, the smallest violation that f64 can tell from zero.
    ///
    /// At first it goes by the largest row, which an outlier spoils. A failed proof corrects that.
    pub fn rounding(&self) -> f64 {
        let usual =
            4.0 * f64::EPSILON * (self.profile.magnitude * self.length() + self.largest_linear);
        usual.min(self.least_doubt / 4.0)
    }

    /// The Euclidean length of the variables.
    fn length(&self) -> f64 {
        self.squares.max(0.0).sqrt()
    }

    /// The violation at which a descent ends: the tolerance, if this precision can reach it.
    fn target(&mut self, extremes: &[Extremes; 2]) -> f64 {
        if let (true, Some(positive), Some(negative)) =
            (self.settings.relative_to_margin, extremes[0].middle(), extremes[1].middle())
        {
            self.margin = (negative - positive) / 2.0;
        }
        let noise = NOISE_SHARE * self.profile.error(self.precision) * self.length();
        let noise = if self.precision == Precision::Single {
            noise
        } else {
            noise.min(self.least_doubt / 4.0)
        };
        (self.aim * self.tolerance()).max(self.rounding()).max(noise)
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

    pub fn limit(&self) -> Option<Stop> {
        match self.settings.max_iterations {
            Some(most) if self.steps >= most => Some(Stop::Limit(Status::IterationLimit)),
            None if self.has_taken(MOST_STEPS) => {
                Some(Stop::Limit(Status::Stalled(Stall::IllConditioned)))
            }
            _ => self.control.out_of_time().then_some(Stop::Limit(Status::TimeLimit)),
        }
    }

    /// Optimises over `active`. If it was cut from a larger set, `waiting` rows were left.
    fn descend(&mut self, active: &mut Active, waiting: Option<usize>) -> Result<Stop> {
        let catch_up_cycles = waiting.map_or(f64::INFINITY, |rows| rows as f64)
            * active.len() as f64
            * self.profile.cycles;
        let overdue_work = self.work + CATCH_UP_RATIO * catch_up_cycles;
        let mut first_violation = None;
        let mut kept = Vec::new();
        loop {
            let extremes = active.extremes(self.settings.level);
            let (violation, target) = (violation(&extremes), self.target(&extremes));
            self.control.report(violation, target)?;
            let progressed =
                violation < CATCH_UP_PROGRESS * *first_violation.get_or_insert(violation);
            if violation <= target || progressed && self.work > overdue_work {
                return Ok(Stop::Done);
            }
            if self.lacks_margin(violation) {
                // Only the whole set can tell.
                return Ok(if waiting.is_some() { Stop::Done } else { Stop::NoMargin });
            }
            if let Some(stop) = self.limit() {
                return Ok(stop);
            }
            if !self.fits_working_set(active)
                && let Some((inside, outside)) = active.shrink(&extremes)
            {
                match self.descend_shrunken(active, &inside, &outside)? {
                    Stop::Done => kept.clear(),
                    stop => return Ok(stop),
                }
                continue;
            }
            let working_set = self.select_working_set(active, &extremes, target, &kept);
            let moves = self.solve_working_set(active, &working_set, &extremes, target)?;
            let decrease = self.commit(active, &moves)?;
            if moves.is_empty() || self.watch.stalled(violation, decrease) {
                return Ok(Stop::Stalled);
            }
            kept = self.retain(active, &working_set, &kept);
        }
    }

    /// Descends on the rows `inside`, then brings those `outside` up to date in one pass.
    fn descend_shrunken(
        &mut self,
        active: &mut Active,
        inside: &[u32],
        outside: &[u32],
    ) -> Result<Stop> {
        let mut shrunken = active.subset(inside);
        let before: Vec<f64> = shrunken.places.iter().map(|&at| self.coefficient(at)).collect();
        self.control.check()?;
        let steps_before = self.steps;
        let stop = self.descend(&mut shrunken, Some(outside.len()))?;
        active.restore(inside, &shrunken);
        let changes = self.changes(shrunken.places.iter().copied(), |index| before[index]);
        self.apply_at(&changes, active, outside, self.precision)?;
        // The subset holds every violator, so taking no step there would repeat for ever.
        Ok(if stop == Stop::Done && self.steps == steps_before { Stop::Stalled } else { stop })
    }

    /// How the fit ends, or `None` after preparing for another descent.
    fn verdict(&mut self, stop: Stop, proof: Proof, attempt: usize) -> Option<Status> {
        let (tolerance, single) = (self.tolerance(), self.precision == Precision::Single);
        // This much of the bound is error, which no further step removes.
        let doubt = proof.bound - proof.violation;
        let spare = PROVED_TOLERANCES * tolerance - doubt;
        let at_rounding = spare <= 0.0 && proof.violation <= doubt || !doubt.is_finite();
        match stop {
            _ if proof.holds => return Some(Status::Converged),
            Stop::Limit(status) => return Some(status),
            Stop::NoMargin => return Some(Status::Stalled(Stall::NoMargin)),
            _ if !single && (at_rounding || attempt >= MOST_ATTEMPTS) => {
                return Some(Status::Stalled(Stall::Rounding));
            }
            Stop::Stalled if !single => return Some(Status::Stalled(Stall::IllConditioned)),
            _ => {}
        }
        if !single {
            self.least_doubt = self.least_doubt.min(doubt);
        }
        if spare > 0.0 {
            self.aim = self.aim.min(0.75 * spare / tolerance);
        }
        let hopeless = spare <= 0.0 || proof.violation > HOPELESS_DRIFT * tolerance;
        if stop == Stop::Stalled || attempt >= SINGLE_ATTEMPTS || hopeless {
            self.precision = Precision::Double;
            self.watch = StallWatch::new();
        }
        None
    }

    /// Minus the mean gradient of each group's free variables, or else the middle of its extremes.
    pub fn thresholds(&self, active: &Active) -> [f64; 2] {
        let (mut sums, mut counts) = ([0.0; 2], [0.0; 2]);
        for member in active.members(self.problem) {
            if self.variable(active, member).is_free() {
                let group = self.group(active, member);
                sums[group] -= active.gradient(member, self.problem);
                counts[group] += 1.0;
            }
        }
        let extremes = active.extremes(self.settings.level);
        [0, 1].map(|group| match counts[group] {
            0.0 => extremes[group].middle().unwrap_or(0.0),
            count => sums[group] / count,
        })
    }

    fn finish(self, active: Active, status: Status, proof: Proof) -> Solution {
        let mut report = Report {
            status,
            violation: proof.violation,
            iterations: self.steps,
            ..Report::default()
        };
        for member in active.members(self.problem) {
            let variable = self.variable(&active, member);
            let term = self.problem.linear_term(active.variable(member, self.problem));
            report.objective +=
                variable.value * (active.gradient(member, self.problem) - term) / 2.0;
            report.free += usize::from(variable.is_free());
            report.bound += usize::from(!variable.is_free() && variable.value != 0.0);
        }
        let (thresholds, rounding) = (self.thresholds(&active), self.rounding());
        let Active { places, products, errors, groups, .. } = active;
        drop(groups);
        let coefficients = places.iter().map(|&place| self.coefficient(place)).collect();
        let known = Known { coefficients, products, errors };
        Solution {
            values: self.values,
            known,
            thresholds,
            rounding,
            violation_bound: proof.bound,
            report,
        }
    }
}
