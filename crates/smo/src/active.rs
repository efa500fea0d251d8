//! The variables still in play with their scores, and shrinking (Joachims, 1999).

use std::ops::Range;

use widemargin_simd::prelude::*;
use widemargin_simd::{Level, Real, dispatch, slice};

use crate::pair::Variable;

/// Shrinking is worth its later catching up when at most this share is left.
const WORTHWHILE_SHARE: f64 = 0.6;
/// A shrunken set keeps at least this share, the nearest to moving. A wrong guess is then found
/// by a small enclosing set, without a pass over every row.
const LEAST_SHARE: f64 = 0.25;
/// Variables sampled to plan a shrink.
const SAMPLE: usize = 128;

/// The highest score that can rise and the lowest that can fall, in one group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extremes {
    pub rising: f64,
    pub falling: f64,
}

impl Extremes {
    pub fn gap(&self) -> f64 {
        (self.rising - self.falling).max(0.0)
    }

    /// Halfway between the two, or the one that exists.
    pub fn middle(&self) -> Option<f64> {
        let exists = |score: f64| score.abs() < f64::HUGE / 2.0;
        match (exists(self.rising), exists(self.falling)) {
            (true, true) => Some(self.rising.midpoint(self.falling)),
            (rising, falling) => rising.then_some(self.rising).or(falling.then_some(self.falling)),
        }
    }
}

/// The KKT violation: the larger gap of the two groups.
pub(crate) fn violation(extremes: &[Extremes; 2]) -> f64 {
    extremes[0].gap().max(extremes[1].gap())
}

/// What is added to the score of a variable that cannot move that way, so that it is never chosen.
#[inline(always)]
pub(crate) fn barrier<T: Real>(can_move: bool) -> T {
    if can_move { T::ZERO } else { -T::HUGE }
}

/// Variables, group 0 first. Everything is indexed by position in this set.
#[derive(Debug, Default)]
pub(crate) struct Active {
    pub ids: Vec<u32>,
    pub scores: Vec<f64>,
    pub rise_barriers: Vec<f64>,
    pub fall_barriers: Vec<f64>,
    /// Where group 1 starts.
    pub split: usize,
}

impl Active {
    pub fn new(ids: Vec<u32>, scores: Vec<f64>, split: usize, variables: &[Variable]) -> Self {
        let barriers = |can_move: fn(&Variable) -> bool| {
            ids.iter().map(|&id| barrier(can_move(&variables[id as usize]))).collect()
        };
        let (rise_barriers, fall_barriers) =
            (barriers(Variable::can_rise), barriers(Variable::can_fall));
        Self { ids, scores, rise_barriers, fall_barriers, split }
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn range(&self, group: usize) -> Range<usize> {
        if group == 0 { 0..self.split } else { self.split..self.len() }
    }

    pub fn group(&self, position: usize) -> usize {
        usize::from(position >= self.split)
    }

    pub fn refresh(&mut self, position: usize, variable: &Variable) {
        self.rise_barriers[position] = barrier(variable.can_rise());
        self.fall_barriers[position] = barrier(variable.can_fall());
    }

    pub fn extremes(&self, level: Level) -> [Extremes; 2] {
        [0, 1].map(|group| dispatch!(level, simd => self.extremes_of(simd, self.range(group))))
    }

    #[inline(always)]
    fn extremes_of<S: Simd>(&self, simd: S, range: Range<usize>) -> Extremes {
        let lanes = S::f64s::LEN;
        let scores = &self.scores[range.clone()];
        let (rises, falls) = (&self.rise_barriers[range.clone()], &self.fall_barriers[range]);
        let mut most = [slice::splat(simd, -f64::HUGE); 2];
        let vectors = rises.chunks_exact(lanes).zip(falls.chunks_exact(lanes));
        for (scores, (rises, falls)) in scores.chunks_exact(lanes).zip(vectors) {
            let scores = slice::load(simd, scores, 0);
            most[0] = most[0].max(slice::load(simd, rises, 0) + scores);
            most[1] = most[1].max(slice::load(simd, falls, 0) - scores);
        }
        let mut most = [most[0].reduce_max(), most[1].reduce_max()];
        for at in scores.len() / lanes * lanes..scores.len() {
            most = [most[0].max(rises[at] + scores[at]), most[1].max(falls[at] - scores[at])];
        }
        Extremes { rising: most[0], falling: -most[1] }
    }

    /// How far a variable's score is from making it part of a violating pair.
    #[inline(always)]
    fn slack(&self, position: usize, extremes: &[Extremes; 2]) -> f64 {
        let (score, group) = (self.scores[position], extremes[self.group(position)]);
        let rising = self.rise_barriers[position] + score - group.falling;
        let falling = self.fall_barriers[position] - score + group.rising;
        -if rising > falling { rising } else { falling }
    }

    /// The positions to keep and those to set aside, if enough variables are settled.
    pub fn shrink(&self, extremes: &[Extremes; 2]) -> Option<(Vec<u32>, Vec<u32>)> {
        // The stride is odd, so that it does not fall into step with alternating classes.
        let sampled = (0..self.len()).step_by((self.len() / SAMPLE) | 1);
        let mut sample: Vec<f64> = sampled.map(|position| self.slack(position, extremes)).collect();
        let worthwhile = |kept: usize, all: usize| kept as f64 <= WORTHWHILE_SHARE * all as f64;
        if !worthwhile(sample.iter().filter(|&&slack| slack <= 0.0).count(), sample.len()) {
            return None;
        }
        let rank = (LEAST_SHARE * sample.len() as f64) as usize;
        let limit =
            sample.select_nth_unstable_by(rank, f64::total_cmp).1.clamp(0.0, f64::HUGE / 4.0);
        let (mut kept, mut rest) = (vec![0; self.len()], vec![0; self.len()]);
        let mut count = 0;
        for position in 0..self.len() {
            (kept[count], rest[position - count]) = (position as u32, position as u32);
            count += usize::from(self.slack(position, extremes) <= limit);
        }
        kept.truncate(count);
        rest.truncate(self.len() - count);
        (count as f64 <= (WORTHWHILE_SHARE + 0.1) * self.len() as f64).then_some((kept, rest))
    }

    /// The set of the variables at these positions, which increase.
    pub fn subset(&self, positions: &[u32]) -> Self {
        Self {
            ids: pick(&self.ids, positions),
            scores: pick(&self.scores, positions),
            rise_barriers: pick(&self.rise_barriers, positions),
            fall_barriers: pick(&self.fall_barriers, positions),
            split: positions.partition_point(|&position| (position as usize) < self.split),
        }
    }
}

pub(crate) fn pick<T: Copy>(values: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&position| values[position as usize]).collect()
}
