//! SMO inside one working set, with second-order selection (Fan, Chen and Lin, 2005).

use std::ops::Range;

use widemargin_simd::prelude::*;
use widemargin_simd::slice::{load, splat};
use widemargin_simd::{Buffer, Level, Real, Vector, dispatch};

use crate::active::barrier;
use crate::pair::{self, Variable};

/// Far above the least normal number, so that dividing by a curvature cannot overflow.
const LEAST_CURVATURE_FACTOR: f64 = 1e10;

/// The memory of subproblems, kept from round to round.
#[derive(Debug, Default)]
pub(crate) struct Subproblems {
    pub single: Subproblem<f32>,
    pub double: Subproblem<f64>,
}

/// A working set's problem. Each group fills whole cache lines, padded with fixed variables.
#[derive(Debug, Default)]
pub(crate) struct Subproblem<T: Real> {
    pub variables: Vec<Variable>,
    /// Where group 1 starts.
    pub split: usize,
    /// The kernel among the variables, row by row.
    pub block: Buffer<T>,
    /// Minus each gradient, less its group's middle, in units of `unit`. That keeps f32 precise.
    pub rates: Buffer<T>,
    pub unit: f64,
    /// The barriers of I_up and of I_low, the diagonal and the tags, one after another.
    arrays: Buffer<T>,
}

struct Arrays<'a, T> {
    rates: &'a mut [T],
    up_barriers: &'a mut [T],
    low_barriers: &'a mut [T],
    diagonal: &'a [T],
    tags: &'a [T],
    least_curvature: T,
}

impl<T: Real> Subproblem<T> {
    /// Takes at most `allowed` steps, until the gap is `target` units. Returns their number.
    pub fn take_steps(&mut self, target: f64, allowed: usize, level: Level) -> usize {
        dispatch!(level, simd => self.run(simd, T::round_from(target), allowed))
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, target: T, allowed: usize) -> usize {
        let size = self.variables.len();
        let block = &self.block[..];
        let (barriers, constants) = self.arrays.scratch(4 * size).split_at_mut(2 * size);
        let (up_barriers, low_barriers) = barriers.split_at_mut(size);
        let (diagonal, tags) = constants.split_at_mut(size);
        let mut largest = 0.0f64;
        for (index, variable) in self.variables.iter().enumerate() {
            up_barriers[index] = barrier(variable.in_up());
            low_barriers[index] = barrier(variable.in_low());
            diagonal[index] = block[index * size + index];
            tags[index] = T::tag(index);
            largest = largest.max(diagonal[index].wide().abs());
        }
        let least_curvature =
            T::round_from((T::EPSILON * largest).max(T::TINY.wide() * LEAST_CURVATURE_FACTOR));
        let rates = &mut self.rates[..size];
        let mut arrays =
            Arrays { rates, up_barriers, low_barriers, diagonal, tags, least_curvature };
        let groups = [0..self.split, self.split..size];
        let row = |index: usize| &block[index * size..][..size];
        let mut last = (0, 0);
        let mut change = T::ZERO;
        for steps in 0..=allowed {
            let mut best: Option<(T, (usize, usize))> = None;
            for range in groups.iter().filter(|range| !range.is_empty()) {
                let top = arrays.update(simd, range.clone(), row(last.0), row(last.1), change);
                if top < -T::HUGE / T::from(2u8) {
                    continue;
                }
                let up = top.tag_index();
                let (gain, gap) = arrays.partner(simd, range.clone(), up, row(up));
                if gap > target && best.is_none_or(|(most, _)| gain > most) {
                    best = Some((gain, (up, gain.tag_index())));
                }
            }
            let Some((_, (up, low))) = best.filter(|_| steps < allowed) else {
                return steps;
            };
            let slope = (arrays.rates[up] - arrays.rates[low]).wide() * self.unit;
            if slope <= 0.0 {
                return steps;
            }
            let cross = row(up)[low].wide();
            let curvature = diagonal[up].wide() + diagonal[low].wide() - 2.0 * cross;
            last = (up, low);
            let amount =
                pair::step(&mut self.variables, last, slope, curvature.max(least_curvature.wide()));
            change = T::round_from(amount / self.unit);
            for index in [up, low] {
                arrays.up_barriers[index] = barrier(self.variables[index].in_up());
                arrays.low_barriers[index] = barrier(self.variables[index].in_low());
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
    /// Applies the last step to the rates in `range`. Returns the highest in I_up, tagged.
    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        range: Range<usize>,
        up: &[T],
        low: &[T],
        change: T,
    ) -> T {
        let lanes = Vector::<T, S>::LEN;
        let [up, low, up_barriers, tags] = [up, low, self.up_barriers, self.tags]
            .map(|all| all[range.clone()].chunks_exact(lanes));
        let mut top = splat(simd, -T::HUGE);
        let rates = self.rates[range].chunks_exact_mut(lanes);
        for ((rates, (up, low)), (up_barriers, tags)) in
            rates.zip(up.zip(low)).zip(up_barriers.zip(tags))
        {
            let difference = load(simd, low, 0) - load(simd, up, 0);
            let updated = difference.mul_add(change, load(simd, rates, 0));
            updated.store_slice(rates);
            top = top
                .max(T::with_tags::<S>(updated + load(simd, up_barriers, 0), load(simd, tags, 0)));
        }
        top.reduce_max()
    }

    /// The largest second-order gain of a partner for `up`, tagged, and the largest slope.
    #[inline(always)]
    fn partner<S: Simd>(&self, simd: S, range: Range<usize>, up: usize, row: &[T]) -> (T, T) {
        let lanes = Vector::<T, S>::LEN;
        let [rates, low_barriers, row, diagonal, tags] =
            [&*self.rates, self.low_barriers, row, self.diagonal, self.tags]
                .map(|all| all[range.clone()].chunks_exact(lanes));
        let (rate, own) = (self.rates[up], self.diagonal[up]);
        let (mut gain, mut gap) = (splat(simd, T::ZERO), splat(simd, T::ZERO));
        for (((rates, low_barriers), (row, diagonal)), tags) in
            rates.zip(low_barriers).zip(row.zip(diagonal)).zip(tags)
        {
            let slope = (load(simd, low_barriers, 0) + rate - load(simd, rates, 0)).max(T::ZERO);
            let curvature =
                load(simd, row, 0).mul_add(T::from(-2i8), load(simd, diagonal, 0) + own);
            let gains = (slope * slope / curvature.max(self.least_curvature)).min(T::HUGE);
            gain = gain.max(T::with_tags::<S>(gains, load(simd, tags, 0)));
            gap = gap.max(slope);
        }
        (gain.reduce_max(), gap.reduce_max())
    }
}
