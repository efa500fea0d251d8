//! Choosing a working set: the worst violators each way, and the last round's free variables.

use widemargin_simd::prelude::*;
use widemargin_simd::{Level, Real, dispatch, slice};

use crate::active::{Active, Extremes};

/// Sampled scores above the cut-off for candidates. More make a second scan rarer.
const SAMPLE_RANK: usize = 12;

/// The positions, in increasing order, of `kept` and of enough violators to make `size`.
pub(crate) fn working_set(
    active: &Active,
    extremes: &[Extremes; 2],
    tolerance: f64,
    kept: &[u32],
    size: usize,
    level: Level,
) -> Vec<u32> {
    if active.len() <= size {
        return (0..active.len() as u32).collect();
    }
    let mut chosen = kept.to_vec();
    let mut taken = vec![false; active.len()];
    kept.iter().for_each(|&position| taken[position as usize] = true);
    let groups = (0..2).filter(|&group| extremes[group].gap() > tolerance);
    let sides: Vec<_> = groups.flat_map(|group| [(group, 1.0), (group, -1.0)]).collect();
    for (index, &(group, sign)) in sides.iter().enumerate() {
        let range = active.range(group);
        let barriers = if sign > 0.0 { &active.rise_barriers } else { &active.fall_barriers };
        let side = Side {
            sign,
            scores: &active.scores[range.clone()],
            barriers: &barriers[range.clone()],
        };
        let quota = (size - chosen.len()) / (sides.len() - index);
        for place in side.best(quota, &taken[range.clone()], level) {
            taken[range.start + place] = true;
            chosen.push((range.start + place) as u32);
        }
    }
    chosen.sort_unstable();
    chosen
}

/// The variables of one group, ranked for moving in the direction of `sign`.
struct Side<'a> {
    sign: f64,
    scores: &'a [f64],
    barriers: &'a [f64],
}

impl Side<'_> {
    #[inline(always)]
    fn key(&self, place: usize) -> f64 {
        self.sign * self.scores[place] + self.barriers[place]
    }

    /// The `quota` best that are not taken, or all that can move if those are fewer.
    fn best(&self, quota: usize, taken: &[bool], level: Level) -> Vec<usize> {
        let movable = -f64::HUGE / 2.0;
        // One in `stride` is sampled, so about 1.6 quotas should lie above the cut-off.
        let stride = (8 * quota / (5 * SAMPLE_RANK)) | 1;
        let sampled = (0..self.scores.len()).step_by(stride).filter(|&place| !taken[place]);
        let mut sample: Vec<f64> = sampled.map(|place| -self.key(place)).collect();
        let (mut rank, mut candidates) = (SAMPLE_RANK, Vec::with_capacity(4 * quota));
        loop {
            let cutoff = match rank < sample.len() {
                true => movable.max(-*sample.select_nth_unstable_by(rank, f64::total_cmp).1),
                false => movable,
            };
            candidates.clear();
            dispatch!(level, simd => self.collect(simd, cutoff, taken, &mut candidates));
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
    fn collect<S: Simd>(&self, simd: S, cutoff: f64, taken: &[bool], candidates: &mut Vec<u128>) {
        let lanes = S::f64s::LEN;
        let mut consider = |place: usize| {
            if !taken[place] {
                candidates.push(rank(self.key(place), place));
            }
        };
        let vectors = self.scores.chunks_exact(lanes).zip(self.barriers.chunks_exact(lanes));
        for (index, (scores, barriers)) in vectors.enumerate() {
            let keys =
                slice::load(simd, scores, 0).mul_add(self.sign, slice::load(simd, barriers, 0));
            let mut hits = keys.simd_ge(cutoff).to_bitmask();
            while hits != 0 {
                consider(index * lanes + hits.trailing_zeros() as usize);
                hits &= hits - 1;
            }
        }
        let tail = self.scores.len() / lanes * lanes..self.scores.len();
        tail.filter(|&place| self.key(place) >= cutoff).for_each(consider);
    }
}

/// An odd multiplier and its inverse. Ties are broken in this scrambled order, so that the first
/// round, where all scores tie, takes rows from all over sorted data.
const SCRAMBLE: u32 = 0x9e37_79b9;
const UNSCRAMBLE: u32 = 0x144c_bc89;

/// An integer that is smaller for a higher key, with the place in its low bits.
#[inline(always)]
fn rank(key: f64, place: usize) -> u128 {
    let bits = key.to_bits();
    let descending = if key.is_sign_negative() { bits } else { !bits & (u64::MAX >> 1) };
    u128::from(descending) << 64 | u128::from((place as u32).wrapping_mul(SCRAMBLE))
}
