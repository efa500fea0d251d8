//! What every step of the solver shares, and the accuracy that it can aim at.

use widemargin_core::{Control, KernelOperator, Precision, Profile, Result};

use crate::active::{Active, Extremes, Member, violation};
use crate::pair::Variable;
use crate::stall::StallWatch;
use crate::subproblem::Subproblems;
use crate::{Problem, Settings};

/// Kernels with at most this many rows are solved in f64 throughout.
const SMALL_KERNEL: usize = 512;
/// f32 is not tried if the worst error of one multiplier's term is this many tolerances.
const HOPELESS_ROUNDING: f64 = 1000.0;
/// A descent ends where the violation is this share of the terms' worst errors, taken as
/// independent. Below that it would only follow the rounding.
const NOISE_SHARE: f64 = 1e-4;
/// Multipliers outside this range would overflow or underflow in f32 products.
const SINGLE_RANGE: std::ops::Range<f64> = 1e-15..1e15;

/// How far some rows are from the KKT conditions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Optimality {
    pub extremes: [Extremes; 2],
    pub violation: f64,
    /// The violation at which the descent ends.
    pub target: f64,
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
    pub aim: f64,
    /// The least error that a proof has shown in the deciding gradients. See [`Self::rounding`].
    pub least_error: f64,
    pub failed_proofs: usize,
    pub watch: StallWatch,
    pub subproblems: Subproblems,
}

impl<'a> Solver<'a> {
    pub fn new(
        kernel: &'a dyn KernelOperator,
        problem: &'a Problem,
        settings: &'a Settings,
        control: &'a Control,
    ) -> Self {
        let profile = kernel.profile();
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
        let widest = largest(&problem.lower).max(largest(&problem.upper));
        let single = kernel.rows() > SMALL_KERNEL
            && SINGLE_RANGE.contains(&widest)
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
            least_error: f64::INFINITY,
            failed_proofs: 0,
            watch: StallWatch::new(),
            subproblems: Subproblems::default(),
        }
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

    pub fn coefficients(&self, places: &[u32]) -> Vec<f64> {
        places.iter().map(|&place| self.coefficient(place)).collect()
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
        usual.min(self.least_error / 4.0)
    }

    /// The Euclidean length of the variables.
    pub fn length(&self) -> f64 {
        self.squares.max(0.0).sqrt()
    }

    /// The violation at which a descent ends: the tolerance, if this precision can reach it.
    fn target(&mut self, extremes: &[Extremes; 2]) -> f64 {
        if self.settings.relative_to_margin
            && let [Some(positive), Some(negative)] = extremes.map(|group| group.middle())
        {
            self.margin = (negative - positive) / 2.0;
        }
        let mut noise = NOISE_SHARE * self.profile.error(self.precision) * self.length();
        if self.precision == Precision::Double {
            noise = noise.min(self.least_error / 4.0);
        }
        (self.aim * self.tolerance()).max(self.rounding()).max(noise)
    }

    /// Measures the violation among the `active` rows, and reports it.
    pub fn optimality(&mut self, active: &Active) -> Result<Optimality> {
        let extremes = active.extremes(self.settings.level);
        let violation = violation(&extremes);
        let target = self.target(&extremes);
        self.control.report(violation, target)?;
        Ok(Optimality { extremes, violation, target })
    }

    /// Minus the mean gradient of each group's free variables, or else the middle of its extremes.
    pub fn thresholds(&self, active: &Active) -> [f64; 2] {
        let mut sums = [0.0; 2];
        let mut counts = [0.0; 2];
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
}
