//! Loops that use the current rayon pool if there is one, and the calling thread otherwise.
//!
//! They never start rayon's global pool, which deadlocks after a fork. Results come in input
//! order, so nothing depends on the number of threads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use crate::{Error, Result};

/// How many threads the loops of this module would use here.
pub fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Applies `work` to each item.
pub fn map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    if threads() == 1 {
        return items.into_iter().map(work).collect();
    }
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let results: Vec<_> = items.iter().map(|_| Mutex::new(None)).collect();
    run_indexed(items.len(), &|index| {
        let result = lock(&items[index]).take().map(&work);
        *lock(&results[index]) = result;
    });
    results.iter().filter_map(|result| lock(result).take()).collect()
}

/// Not generic, so that rayon's machinery is compiled once and not at every call site.
fn run_indexed(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_max_len(1).for_each(work);
}

/// Applies `work` to each item, and returns the first error in input order.
pub fn try_map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if threads() == 1 {
        return items.into_iter().map(work).collect();
    }
    map(items, work).into_iter().collect()
}

/// Like [`try_map`], with at most `width` items in hand at once, for items that take much memory.
///
/// They start in order, so work that a time limit ends has done the first ones. The number of
/// threads is no such limit: one that waits inside an item takes up another.
pub fn try_map_at_most<I: Send, R: Send>(
    width: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    try_map_in_runs(width, 1, items, work)
}

/// Like [`try_map_at_most`], for items whose neighbours would wait for the same locks. Each worker
/// starts on a run of its own.
pub fn try_map_apart<I: Send, R: Send>(
    width: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    try_map_in_runs(width, width, items, work)
}

fn try_map_in_runs<I: Send, R: Send>(
    width: usize,
    most_runs: usize,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if width.min(threads()) <= 1 {
        return items.into_iter().map(work).collect();
    }
    let mut items = items.into_iter().enumerate().collect::<Vec<_>>().into_iter();
    let len = items.len();
    let workers = width.min(threads()).min(len);
    let count = most_runs.min(workers);
    let run =
        |index| items.by_ref().take((index + 1) * len / count - index * len / count).collect();
    let runs: Mutex<Vec<VecDeque<_>>> = Mutex::new((0..count).map(run).collect());
    let next = |worker: usize| {
        let mut runs = lock(&runs);
        let own = runs[worker % count].pop_front();
        own.or_else(|| runs.iter_mut().max_by_key(|run| run.len())?.pop_back())
    };
    let shares = map(0..workers, |worker| {
        let mut results = Vec::new();
        while let Some((index, item)) = next(worker) {
            let result = work(item);
            if let Err(error) = &result {
                // Only an earlier item can have the first error, and an interrupt needs no other.
                let end = if let Error::Interrupted = error { 0 } else { index };
                lock(&runs).iter_mut().for_each(|run| run.retain(|(other, _)| *other < end));
            }
            results.push((index, result));
        }
        results
    });
    let mut results: Vec<_> = shares.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Cuts `0..len` into ranges of at most `most` items, whose lengths differ by one at most.
pub fn ranges(len: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let count = len.div_ceil(most.max(1));
    (0..count).map(move |index| index * len / count..(index + 1) * len / count)
}

/// Locks a mutex. Poison is ignored, since the panic that caused it is on its way up anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
