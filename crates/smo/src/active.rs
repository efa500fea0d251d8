//! The rows still in play with their gradients, and shrinking (Joachims, 1999).

use widemargin_core::{Control, Result, Totals};
use widemargin_simd::prelude::*;
use widemargin_simd::{Level, Real, dispatch, slice};

use crate::Problem;

/// Shrinking is worth its later catching up when at most this share is left.
const WORTHWHILE_SHARE: f64 = 0.6;
/// A shrunken set keeps at least this share, the nearest to moving. A wrong guess is then found
/// by a small enclosing set, without a pass over every row.
const LEAST_SHARE: f64 = 0.25;
/// The sample may flatter, so a set that turns out this much larger is still taken.
const SAMPLING_ALLOWANCE: f64 = 0.1;
/// Rows sampled to plan a shrink.
const SAMPLE: usize = 128;

/// Minus the gradient, at its highest over one group's I_up and at its lowest over its I_low.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extremes {
    pub up: f64,
    pub low: f64,
}

impl Extremes {
    /// Those of a group with no variables.
    pub const NONE: Self = Self { up: -f64::HUGE, low: f64::HUGE };

    pub fn gap(&self) -> f64 {
        (self.up - self.low).max(0.0)
    }

    /// Halfway between the two, or the one that exists.
    pub fn middle(&self) -> Option<f64> {
        match (exists(self.up), exists(self.low)) {
            (true, true) => Some(self.up.midpoint(self.low)),
            (up, low) => up.then_some(self.up).or(low.then_some(self.low)),
        }
    }
}

/// Whether a value belongs to a variable, and is no [`barrier`].
#[inline(always)]
pub(crate) fn exists(value: f64) -> bool {
    value.abs() < f64::HUGE / 2.0
}

/// The KKT violation: the larger gap of the two groups.
pub(crate) fn violation(extremes: &[Extremes; 2]) -> f64 {
    extremes[0].gap().max(extremes[1].gap())
}

/// Added to the descent rate of a variable that cannot move that way, so that it is never chosen.
#[inline(always)]
pub(crate) fn barrier<T: Real>(can_move: bool) -> T {
    if can_move { T::ZERO } else { -T::HUGE }
}

/// One group's I_up and I_low. A row's *descent rate* is how fast moving it that way lowers the
/// objective: minus its gradient in I_up, which is `up - product`, and its gradient in I_low, which
/// is `low + product`.
#[derive(Debug, Default)]
pub(crate) struct Group {
    /// The linear term of the row's best variable in I_up, or a [`barrier`] if it has none there.
    pub up: Vec<f64>,
    /// Minus that of its best in I_low, or a barrier.
    pub low: Vec<f64>,
}

/// One variable of an active row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub position: u32,
    /// 1 for a regression's negative variable, otherwise 0.
    pub side: u8,
}

/// The positions of an active set, after shrinking.
#[derive(Debug)]
pub(crate) struct Shrunken {
    pub kept: Vec<u32>,
    pub set_aside: Vec<u32>,
}

/// Some of a problem's rows, in its order. Everything is indexed by position in this set.
#[derive(Debug, Default)]
pub(crate) struct Active {
    /// Each row's place in the problem.
    pub places: Vec<u32>,
    /// Each row's number in the kernel.
    pub rows: Vec<u32>,
    /// `K b`. A variable's gradient is this less its linear term.
    pub products: Vec<f64>,
    /// A worst-case bound on the error of each product.
    pub errors: Vec<f64>,
    pub groups: Vec<Group>,
}

impl Active {
    /// Every row, with products of zero.
    pub fn new(problem: &Problem, values: &[f64], control: &Control) -> Result<Self> {
        let count = problem.rows.len();
        let group = |_| Group { up: vec![0.0; count], low: vec![0.0; count] };
        let mut active = Self {
            places: (0..count as u32).collect(),
            rows: problem.rows.clone(),
            products: vec![0.0; count],
            errors: vec![0.0; count],
            groups: (0..problem.groups()).map(group).collect(),
        };
        for position in 0..count {
            control.check_seldom(position)?;
            active.refresh(position, problem, values);
        }
        Ok(active)
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// A member's number among the problem's variables.
    #[inline]
    pub fn variable(&self, member: Member, problem: &Problem) -> usize {
        self.places[member.position as usize] as usize
            + usize::from(member.side) * problem.rows.len()
    }

    /// Every variable, in order.
    pub fn members(&self, problem: &Problem) -> impl Iterator<Item = Member> + use<> {
        let sides = problem.sides() as u8;
        (0..self.len() as u32)
            .flat_map(move |position| (0..sides).map(move |side| Member { position, side }))
    }

    #[inline]
    pub fn gradient(&self, member: Member, problem: &Problem) -> f64 {
        self.products[member.position as usize]
            - problem.linear_term(self.variable(member, problem))
    }

    /// Brings a row's place in I_up and I_low up to date with its variables' `values`.
    #[inline]
    pub fn refresh(&mut self, position: usize, problem: &Problem, values: &[f64]) {
        for group in &mut self.groups {
            (group.up[position], group.low[position]) = (-f64::HUGE, -f64::HUGE);
        }
        for side in 0..problem.sides() {
            let id = self.places[position] as usize + side * problem.rows.len();
            let variable = problem.variable(id, values);
            let term = problem.linear_term(id);
            let Group { up, low } = &mut self.groups[problem.group(id)];
            up[position] = up[position].max(term + barrier::<f64>(variable.in_up()));
            low[position] = low[position].max(barrier::<f64>(variable.in_low()) - term);
        }
    }

    /// The rows with their products, for a kernel to add to.
    pub fn targets(&mut self) -> (&[u32], Totals<'_>) {
        (&self.rows, Totals::bounded(&mut self.products, &mut self.errors))
    }

    pub fn extremes(&self, level: Level) -> [Extremes; 2] {
        let of = |group| dispatch!(level, simd => self.extremes_of(simd, group));
        [0, 1].map(|group| self.groups.get(group).map_or(Extremes::NONE, of))
    }

    #[inline(always)]
    fn extremes_of<S: Simd>(&self, simd: S, Group { up, low }: &Group) -> Extremes {
        let lanes = S::f64s::LEN;
        let products = &self.products;
        let mut most = [slice::splat(simd, -f64::HUGE); 2];
        let vectors = up.chunks_exact(lanes).zip(low.chunks_exact(lanes));
        for (products, (up, low)) in products.chunks_exact(lanes).zip(vectors) {
            let products = slice::load(simd, products, 0);
            most[0] = most[0].max(slice::load(simd, up, 0) - products);
            most[1] = most[1].max(slice::load(simd, low, 0) + products);
        }
        let mut most = [most[0].reduce_max(), most[1].reduce_max()];
        for at in products.len() / lanes * lanes..products.len() {
            most = [most[0].max(up[at] - products[at]), most[1].max(low[at] + products[at])];
        }
        Extremes { up: most[0], low: -most[1] }
    }

    /// How far a row's gradient is from making it part of a violating pair.
    #[inline(always)]
    fn distance(&self, position: usize, extremes: &[Extremes; 2]) -> f64 {
        let product = self.products[position];
        let mut nearest = -f64::MAX;
        for (group, extremes) in self.groups.iter().zip(extremes) {
            let in_up = group.up[position] - product - extremes.low;
            let in_low = group.low[position] + product + extremes.up;
            let nearer = if in_up > in_low { in_up } else { in_low };
            nearest = if nearer > nearest { nearer } else { nearest };
        }
        -nearest
    }

    /// Sets aside the rows that are settled, if there are enough.
    pub fn shrink(&self, extremes: &[Extremes; 2]) -> Option<Shrunken> {
        // The stride is odd, so that it does not fall into step with alternating classes.
        let sampled = (0..self.len()).step_by((self.len() / SAMPLE) | 1);
        let mut sample: Vec<f64> =
            sampled.map(|position| self.distance(position, extremes)).collect();
        let unsettled = sample.iter().filter(|&&distance| distance <= 0.0).count();
        if unsettled as f64 > WORTHWHILE_SHARE * sample.len() as f64 {
            return None;
        }
        let rank = (LEAST_SHARE * sample.len() as f64) as usize;
        let limit =
            sample.select_nth_unstable_by(rank, f64::total_cmp).1.clamp(0.0, f64::HUGE / 4.0);
        let mut kept = vec![0; self.len()];
        let mut set_aside = vec![0; self.len()];
        let mut count = 0;
        for position in 0..self.len() {
            (kept[count], set_aside[position - count]) = (position as u32, position as u32);
            count += usize::from(self.distance(position, extremes) <= limit);
        }
        kept.truncate(count);
        set_aside.truncate(self.len() - count);
        let most = (WORTHWHILE_SHARE + SAMPLING_ALLOWANCE) * self.len() as f64;
        (count as f64 <= most).then_some(Shrunken { kept, set_aside })
    }

    /// The set of the rows at these positions, which increase.
    pub fn subset(&self, positions: &[u32]) -> Self {
        let group =
            |own: &Group| Group { up: pick(&own.up, positions), low: pick(&own.low, positions) };
        Self {
            places: pick(&self.places, positions),
            rows: pick(&self.rows, positions),
            products: pick(&self.products, positions),
            errors: pick(&self.errors, positions),
            groups: self.groups.iter().map(group).collect(),
        }
    }

    /// Takes back the [`subset`](Self::subset) of these positions.
    pub fn restore(&mut self, positions: &[u32], subset: &Self) {
        place(&mut self.products, positions, &subset.products);
        place(&mut self.errors, positions, &subset.errors);
        for (group, part) in self.groups.iter_mut().zip(&subset.groups) {
            place(&mut group.up, positions, &part.up);
            place(&mut group.low, positions, &part.low);
        }
    }
}

pub(crate) fn pick<T: Copy>(values: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&position| values[position as usize]).collect()
}

/// The inverse of [`pick`].
pub(crate) fn place(values: &mut [f64], positions: &[u32], picked: &[f64]) {
    positions.iter().zip(picked).for_each(|(&position, &value)| values[position as usize] = value);
}
