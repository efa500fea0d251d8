//! The cached rows of one strip, evicted by the clock rule.

use std::ops::Range;

use rustc_hash::FxHashMap;
use widemargin_core::Result;
use widemargin_simd::Buffer;

pub(crate) struct Store {
    capacity: usize,
    length: usize,
    values: Buffer<f32>,
    slots: FxHashMap<u32, usize>,
    /// Each slot's source, and the visit that last used it.
    owners: Vec<(u32, u64)>,
    /// Slots given back. Using them first keeps fresh memory untouched.
    vacant: Vec<usize>,
    visit: u64,
    hand: usize,
    /// The visit during which the hand last came round.
    lap: u64,
}

impl Store {
    /// Room for `capacity` rows of `length` values.
    pub fn new(capacity: usize, length: usize) -> Self {
        let (values, slots, owners, vacant) = Default::default();
        Self { capacity, length, values, slots, owners, vacant, visit: 0, hand: 0, lap: 0 }
    }

    /// Where the row of each source starts. `fill` must write the absent ones at their starts.
    ///
    /// There may be at most `capacity` different sources.
    pub fn fetch(
        &mut self,
        sources: &[u32],
        fill: impl FnOnce(&[u32], &[usize], &mut [f32]) -> Result<()>,
    ) -> Result<Vec<usize>> {
        self.visit += 1;
        let mut slots: Vec<_> =
            sources.iter().map(|source| self.slots.get(source).copied()).collect();
        slots.iter().flatten().for_each(|&slot| self.owners[slot].1 = self.visit);
        let mut absent = Vec::new();
        let mut starts = Vec::new();
        for (slot, &source) in slots.iter_mut().zip(sources).filter(|(slot, _)| slot.is_none()) {
            *slot = self.slots.get(&source).copied().or_else(|| {
                let claimed = self.claim(source);
                absent.push(source);
                starts.push(claimed * self.length);
                Some(claimed)
            });
        }
        if !absent.is_empty() {
            let filled = fill(&absent, &starts, self.values.scratch(self.capacity * self.length));
            filled.inspect_err(|_| self.forget(&(0..u32::MAX)))?;
        }
        Ok(slots.into_iter().flatten().map(|slot| slot * self.length).collect())
    }

    pub fn row(&self, start: usize) -> &[f32] {
        &self.values[start..start + self.length]
    }

    pub fn forget(&mut self, sources: &Range<u32>) {
        let forgotten = self.slots.extract_if(|source, _| sources.contains(source));
        self.vacant.extend(forgotten.map(|(_, slot)| slot));
    }

    /// A slot for `source`: an unused one, or that of a row which has not been used lately.
    fn claim(&mut self, source: u32) -> usize {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            if self.owners.len() < self.capacity {
                self.owners.push((source, 0));
                return self.owners.len() - 1;
            }
            while self.owners[self.hand].1 >= self.lap {
                self.hand = (self.hand + 1) % self.capacity;
                self.lap = if self.hand == 0 { self.visit } else { self.lap };
            }
            self.slots.remove(&self.owners[self.hand].0);
            self.hand
        });
        self.owners[slot] = (source, self.visit);
        self.slots.insert(source, slot);
        slot
    }
}
