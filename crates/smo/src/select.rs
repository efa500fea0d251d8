//! Choosing a working set: the worst violators each way, and the last round's free variables.

use widemargin_simd::prelude::*;
use widemargin_simd::{Level, Real, dispatch, slice};

use crate::Constraint;
use crate::active::{Active, Member, Shrunken};
use crate::state::{Optimality, Solver};

/// A working set has this many variables for the square root of those in play. Larger ones need
/// fewer passes over the rows, and more serial work.
const WORKING_SET_GROWTH: f64 = 8.0;
/// Its least size for a cheap kernel, below which a round's fixed costs show.
const LEAST_WORKING_SET: f64 = 448.0;
/// A kernel that costs more cycles than this gets a smaller least size ...
const CHEAP_CYCLES: f64 = 1.5;
/// ... by this factor at most, since its block then outweighs those costs.
const MOST_REDUCTION: f64 = 3.0;
/// Sizes are multiples of this, which fills whole cache lines.
const SIZE_STEP: usize = 32;
/// Its greatest size, past which its block leaves the cache.
const MOST_WORKING_SET: f64 = 1536.0;
/// Sampled rates above the cut-off for candidates. More make a second scan rarer.
const SAMPLE_RANK: usize = 12;

/// The way in which a variable is to move.
#[derive(Clone, Copy, PartialEq)]
enum Set {
    Up,
    Low,
}

impl Solver<'_> {
    pub(crate) fn working_set_size(&self, active: &Active) -> usize {
        let least = LEAST_WORKING_SET
            / (self.profile.cycles / CHEAP_CYCLES).max(1.0).sqrt().min(MOST_REDUCTION);
        let usual =
            (WORKING_SET_GROWTH * (active.len() as f64).sqrt()).clamp(least, MOST_WORKING_SET);
        // Every variable needs a tag, the padding of both groups included.
        let most = f32::TAGS - 2 * SIZE_STEP;
        let size = self.profile.working_set.unwrap_or(usual as usize).clamp(SIZE_STEP, most);
        size / SIZE_STEP * SIZE_STEP
    }

    /// Whether one working set takes all of `active`.
    pub(crate) fn fits_working_set(&self, active: &Active) -> bool {
        active.len() * self.problem.sides() <= self.working_set_size(active)
    }

    /// Sets aside the settled rows, unless one working set takes them all anyway.
    pub(crate) fn shrink(&self, active: &Active, optimality: &Optimality) -> Option<Shrunken> {
        if self.fits_working_set(active) { None } else { active.shrink(&optimality.extremes) }
    }

    /// `kept` and enough violators to fill a working set, in order.
    pub(crate) fn select_working_set(
        &self,
        active: &Active,
        &Optimality { extremes, target, .. }: &Optimality,
        kept: &[Member],
    ) -> Vec<Member> {
        if self.fits_working_set(active) {
            return active.members(self.problem).collect();
        }
        let size = self.working_set_size(active);
        let mut chosen = kept.to_vec();
        // A bit for each of a row's variables.
        let mut taken = vec![0u8; active.len()];
        kept.iter().for_each(|member| taken[member.position as usize] |= 1 << member.side);
        let groups = (0..2).filter(|&group| extremes[group].gap() > target);
        let directions: Vec<_> =
            groups.flat_map(|group| [(group, Set::Up), (group, Set::Low)]).collect();
        for (index, &(group, set)) in directions.iter().enumerate() {
            let side = |position: usize| self.side_to_move(active.places[position], group, set);
            let own = &active.groups[group];
            let (sign, terms) = if set == Set::Up { (-1.0, &own.up) } else { (1.0, &own.low) };
            let is_taken = |position: usize| {
                taken[position] != 0 && taken[position] >> side(position) & 1 == 1
            };
            let ranking = Ranking { sign, products: &active.products, terms, is_taken };
            let quota = (size - chosen.len()) / (directions.len() - index);
            for position in ranking.best(quota, self.settings.level) {
                taken[position] |= 1 << side(position);
                chosen.push(Member { position: position as u32, side: side(position) });
            }
        }
        chosen.sort_unstable();
        chosen
    }

    /// Which of a row's variables stands for it in a group's I_up, or in its I_low.
    fn side_to_move(&self, place: u32, group: usize, set: Set) -> u8 {
        let place = place as usize;
        let rows = self.problem.rows.len();
        // The variable that moves towards zero goes first, since that spares the tube's cost.
        u8::from(match self.problem.constraint {
            _ if self.problem.tube.is_none() => false,
            Constraint::PerSign => group == 1,
            Constraint::Total if set == Set::Up => self.values[place + rows] < 0.0,
            Constraint::Total => self.values[place] <= 0.0,
        })
    }

    /// The free variables of `chosen` that go on to the next round, newcomers first.
    pub(crate) fn free_variables_to_keep(
        &self,
        active: &Active,
        chosen: &[Member],
        kept: &[Member],
    ) -> Vec<Member> {
        let free = chosen.iter().filter(|&&member| self.variable(active, member).is_free());
        let (old, mut next): (Vec<Member>, Vec<Member>) =
            free.partition(|member| kept.binary_search(member).is_ok());
        next.extend(old);
        next.truncate(self.working_set_size(active) / 2);
        next.sort_unstable();
        next
    }
}

/// The rows of one group's I_up or I_low, ranked by their descent rate.
struct Ranking<'a, F> {
    sign: f64,
    products: &'a [f64],
    terms: &'a [f64],
    is_taken: F,
}

impl<F: Fn(usize) -> bool> Ranking<'_, F> {
    #[inline(always)]
    fn rate(&self, place: usize) -> f64 {
        self.sign * self.products[place] + self.terms[place]
    }

    /// The `quota` best that are not taken, or all that can move if those are fewer.
    fn best(&self, quota: usize, level: Level) -> Vec<usize> {
        let movable = -f64::HUGE / 2.0;
        // One in `stride` is sampled, so about 1.6 quotas should lie above the cut-off.
        let stride = (8 * quota / (5 * SAMPLE_RANK)) | 1;
        let sampled =
            (0..self.products.len()).step_by(stride).filter(|&place| !(self.is_taken)(place));
        let mut sample: Vec<f64> = sampled.map(|place| -self.rate(place)).collect();
        let mut rank = SAMPLE_RANK;
        let mut candidates = Vec::with_capacity(4 * quota);
        loop {
            let cutoff = match rank < sample.len() {
                true => movable.max(-*sample.select_nth_unstable_by(rank, f64::total_cmp).1),
                false => movable,
            };
            candidates.clear();
            dispatch!(level, simd => self.collect(simd, cutoff, quota, &mut candidates));
            if candidates.len() >= quota || cutoff == movable {
                break;
            }
            rank *= 3;
        }
        if candidates.len() > quota {
            candidates.select_nth_unstable(quota);
            candidates.truncate(quota);
        }
        candidates.into_iter().map(|rank| (rank as u32).wrapping_mul(UNSCRAMBLE) as usize).collect()
    }

    #[inline(always)]
    fn collect<S: Simd>(&self, simd: S, cutoff: f64, quota: usize, candidates: &mut Vec<u128>) {
        let lanes = S::f64s::LEN;
        // In the first round all rows tie at the cut-off, and only their ranks can thin them out.
        let mut worst = u128::MAX;
        let mut consider = |place: usize| {
            let rank = rank(self.rate(place), place);
            if rank < worst && !(self.is_taken)(place) {
                candidates.push(rank);
                if candidates.len() > 16 * quota {
                    worst = *candidates.select_nth_unstable(quota).1;
                    candidates.truncate(quota);
                }
            }
        };
        let vectors = self.products.chunks_exact(lanes).zip(self.terms.chunks_exact(lanes));
        for (index, (products, terms)) in vectors.enumerate() {
            let rates =
                slice::load(simd, products, 0).mul_add(self.sign, slice::load(simd, terms, 0));
            let mut hits = rates.simd_ge(cutoff).to_bitmask();
            while hits != 0 {
                consider(index * lanes + hits.trailing_zeros() as usize);
                hits &= hits - 1;
            }
        }
        let tail = self.products.len() / lanes * lanes..self.products.len();
        tail.filter(|&place| self.rate(place) >= cutoff).for_each(consider);
    }
}

/// An odd multiplier and its inverse. Ties are broken in this scrambled order, so that the first
/// round, where all rates tie, takes rows from all over sorted data.
const SCRAMBLE: u32 = 0x9e37_79b9;
const UNSCRAMBLE: u32 = 0x144c_bc89;

/// An integer that is smaller for a higher key, with the place in its low bits.
#[inline(always)]
fn rank(key: f64, place: usize) -> u128 {
    let bits = key.to_bits();
    let descending = if key.is_sign_negative() { bits } else { !bits & (u64::MAX >> 1) };
    u128::from(descending) << 64 | u128::from((place as u32).wrapping_mul(SCRAMBLE))
}
