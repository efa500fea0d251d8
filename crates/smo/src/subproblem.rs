//! SMO inside one working set, with second-order selection (Fan, Chen and Lin, 2005).

use std::ops::Range;

use widemargin_core::{Control, Result};
use widemargin_simd::prelude::*;
use widemargin_simd::slice::{load, splat};
use widemargin_simd::{Buffer, Level, Real, Vector, dispatch};

use crate::active::barrier;
use crate::newton;
use crate::pair::{self, Variable};

/// Steps for each variable before the outer loop takes over again.
const STEPS_PER_VARIABLE: usize = 24;
/// Steps for each variable between looks at whether a Newton step would be cheaper.
const NEWTON_PERIOD: usize = 2;

/// A working set's problem. Each group fills whole cache lines, padded with fixed variables.
#[derive(Debug, Default)]
pub(crate) struct Subproblem<T: Real> {
    pub variables: Vec<Variable>,
    /// Where group 1 starts.
    pub split: usize,
    /// The kernel among the variables, row by row.
    pub block: Buffer<T>,
    /// Minus each gradient, less its group's middle, in units of `unit`. That keeps f32 precise.
    pub pulls: Buffer<T>,
    pub unit: f64,
    /// Rise barriers, fall barriers, the diagonal and the tags, one after another.
    arrays: Buffer<T>,
}

struct Arrays<'a, T> {
    pulls: &'a mut [T],
    rises: &'a mut [T],
    falls: &'a mut [T],
    diagonal: &'a [T],
    tags: &'a [T],
    least_curvature: T,
}

impl<T: Real> Subproblem<T> {
    /// Takes at most `limit` steps, until the gap is `target` units. Returns their number.
    pub fn solve(
        &mut self,
        target: f64,
        limit: u64,
        level: Level,
        control: &Control,
    ) -> Result<u64> {
        let size = self.variables.len();
        let limit = limit.min((STEPS_PER_VARIABLE * size) as u64) as usize;
        let (mut steps, mut credit) = (0, 0.0);
        loop {
            let allowed = (NEWTON_PERIOD * size).min(limit - steps);
            let taken = dispatch!(level, simd => self.run(simd, T::round_from(target), allowed));
            steps += taken;
            if taken < allowed || steps == limit {
                return Ok(steps as u64);
            }
            credit += taken as f64 * step_cycles::<T>(size);
            credit -= newton::polish(self, credit, level, control)?;
        }
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, target: T, allowed: usize) -> usize {
        let (size, block) = (self.variables.len(), &self.block[..]);
        let (barriers, constants) = self.arrays.scratch(4 * size).split_at_mut(2 * size);
        let ((rises, falls), (diagonal, tags)) =
            (barriers.split_at_mut(size), constants.split_at_mut(size));
        let mut largest = 0.0f64;
        for (index, variable) in self.variables.iter().enumerate() {
            (rises[index], falls[index]) =
                (barrier(variable.can_rise()), barrier(variable.can_fall()));
            (diagonal[index], tags[index]) = (block[index * size + index], T::tag(index));
            largest = largest.max(diagonal[index].wide().abs());
        }
        let least_curvature = T::round_from((T::EPSILON * largest).max(T::TINY.wide() * 1e10));
        let pulls = &mut self.pulls[..size];
        let mut arrays = Arrays { pulls, rises, falls, diagonal, tags, least_curvature };
        let groups = [0..self.split, self.split..size];
        let row = |index: usize| &block[index * size..][..size];
        let (mut last, mut change) = ((0, 0), T::ZERO);
        for steps in 0..=allowed {
            let mut best: Option<(T, (usize, usize))> = None;
            for range in groups.iter().filter(|range| !range.is_empty()) {
                let top = arrays.update(simd, range.clone(), row(last.0), row(last.1), change);
                if top < -T::HUGE / T::from(2u8) {
                    continue;
                }
                let rising = top.tag_index();
                let (gain, gap) = arrays.partner(simd, range.clone(), rising, row(rising));
                if gap > target && best.is_none_or(|(most, _)| gain > most) {
                    best = Some((gain, (rising, gain.tag_index())));
                }
            }
            let Some((_, (rising, falling))) = best.filter(|_| steps < allowed) else {
                return steps;
            };
            let slope = (arrays.pulls[rising] - arrays.pulls[falling]).wide() * self.unit;
            if slope <= 0.0 {
                return steps;
            }
            let cross = row(rising)[falling].wide();
            let curvature = diagonal[rising].wide() + diagonal[falling].wide() - 2.0 * cross;
            last = (rising, falling);
            let amount =
                pair::step(&mut self.variables, last, slope, curvature.max(least_curvature.wide()));
            change = T::round_from(amount / self.unit);
            for index in [rising, falling] {
                arrays.rises[index] = barrier(self.variables[index].can_rise());
                arrays.falls[index] = barrier(self.variables[index].can_fall());
            }
        }
        allowed
    }
}

/// Roughly, the cycles of one step among `size` variables.
pub(crate) fn step_cycles<T: Real>(size: usize) -> f64 {
    150.0 + 8.0 * size as f64 / T::LINE as f64
}

impl<T: Real> Arrays<'_, T> {
    /// Applies the last step to the pulls in `range`. Returns the highest that can rise, tagged.
    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        range: Range<usize>,
        up: &[T],
        down: &[T],
        change: T,
    ) -> T {
        let lanes = Vector::<T, S>::LEN;
        let [up, down, rises, tags] =
            [up, down, self.rises, self.tags].map(|all| all[range.clone()].chunks_exact(lanes));
        let mut top = splat(simd, -T::HUGE);
        let pulls = self.pulls[range].chunks_exact_mut(lanes);
        for ((pulls, (up, down)), (rises, tags)) in pulls.zip(up.zip(down)).zip(rises.zip(tags)) {
            let difference = load(simd, down, 0) - load(simd, up, 0);
            let updated = difference.mul_add(change, load(simd, pulls, 0));
            updated.store_slice(pulls);
            top = top.max(T::with_tags::<S>(updated + load(simd, rises, 0), load(simd, tags, 0)));
        }
        top.reduce_max()
    }

    /// The largest second-order gain of a partner for `rising`, tagged, and the largest slope.
    #[inline(always)]
    fn partner<S: Simd>(&self, simd: S, range: Range<usize>, rising: usize, row: &[T]) -> (T, T) {
        let lanes = Vector::<T, S>::LEN;
        let [pulls, falls, row, diagonal, tags] =
            [&*self.pulls, self.falls, row, self.diagonal, self.tags]
                .map(|all| all[range.clone()].chunks_exact(lanes));
        let (pull, own) = (self.pulls[rising], self.diagonal[rising]);
        let (mut gain, mut gap) = (splat(simd, T::ZERO), splat(simd, T::ZERO));
        for (((pulls, falls), (row, diagonal)), tags) in
            pulls.zip(falls).zip(row.zip(diagonal)).zip(tags)
        {
            let slope = (load(simd, falls, 0) + pull - load(simd, pulls, 0)).max(T::ZERO);
            let curvature =
                load(simd, row, 0).mul_add(T::from(-2i8), load(simd, diagonal, 0) + own);
            let gains = (slope * slope / curvature.max(self.least_curvature)).min(T::HUGE);
            gain = gain.max(T::with_tags::<S>(gains, load(simd, tags, 0)));
            gap = gap.max(slope);
        }
        (gain.reduce_max(), gap.reduce_max())
    }
}
