//! Threads, time limits, progress and cancellation for one call.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::{Error, Result, check, parallel};

/// Below this many estimated processor cycles, starting threads costs more than it saves.
const THREADED_CYCLES: f64 = 2e6;
/// How often the waiting caller asks the monitor whether to cancel.
const POLL: Duration = Duration::from_millis(25);
/// More threads than this are a typing mistake, and starting them can take minutes.
const MOST_THREADS: usize = 4096;
/// This many items take a few milliseconds to sort.
const SORTED_AT_ONCE: usize = 1 << 17;
/// A check costs tens of nanoseconds, and this many turns on wide rows take milliseconds.
const TURNS_PER_CHECK: usize = 1024;

/// Watches a running call. Both methods may be called often, from any thread.
pub trait Monitor: Send + Sync {
    /// Receives the state of the work.
    fn progress(&self, _progress: &Progress) {}

    /// Whether to give up with [`Error::Interrupted`].
    ///
    /// The thread that made the call also asks, at least every 25 ms.
    fn cancelled(&self) -> bool {
        false
    }
}

/// The state of a running fit.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Problems solved so far: class pairs, folds, grid points.
    pub solved: usize,
    /// Problems known so far.
    pub problems: usize,
    /// The reporting solver's distance from the optimum.
    pub violation: f64,
    /// The distance at which that solver stops.
    pub tolerance: f64,
    /// Time since the call began.
    pub elapsed: Duration,
}

/// The resources that a call may use. The default is every core, with no limit.
#[derive(Clone, Default)]
pub struct Execution {
    /// The number of threads. `None` means the caller's rayon pool, or else every core.
    pub threads: Option<usize>,
    /// When this has passed, solvers return what they have.
    pub time_limit: Option<Duration>,
    /// Receives progress, and may cancel.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl fmt::Debug for Execution {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Execution");
        fields.field("threads", &self.threads).field("time_limit", &self.time_limit);
        fields.finish_non_exhaustive()
    }
}

impl Execution {
    /// Runs `job`, on a pool of its own if its estimated `cycles` are worth one.
    pub fn run<R: Send>(
        &self,
        cycles: f64,
        job: impl FnOnce(&Control) -> Result<R> + Send,
    ) -> Result<R> {
        let control = Control::new(self.monitor.clone(), self.time_limit);
        let Some(pool) = self.pool(cycles)? else { return job(&control) };
        let (sender, receiver) = mpsc::channel();
        let outcome = pool.in_place_scope(|scope| {
            let control = &control;
            scope.spawn(move |_| drop(sender.send(job(control))));
            loop {
                match receiver.recv_timeout(POLL) {
                    // Python delivers signals only to the thread that made the call.
                    Err(mpsc::RecvTimeoutError::Timeout) => drop(control.check()),
                    outcome => return outcome,
                }
            }
        });
        outcome.map_err(|cause| Error::Threads(cause.into()))?
    }

    /// Runs a `job` that is long, or whose length cannot be known beforehand, on all its threads.
    pub fn run_threaded<R: Send>(
        &self,
        job: impl FnOnce(&Control) -> Result<R> + Send,
    ) -> Result<R> {
        self.run(f64::INFINITY, job)
    }

    fn pool(&self, cycles: f64) -> Result<Option<rayon::ThreadPool>> {
        if let Some(threads) = self.threads {
            check::up_to("threads", threads, MOST_THREADS)?;
        }
        let needed = match rayon::current_thread_index() {
            Some(_) => self.threads.is_some_and(|n| n != rayon::current_num_threads()),
            None => cycles >= THREADED_CYCLES && self.threads != Some(1),
        };
        let builder = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        let pool = needed.then(|| builder.build()).transpose();
        pool.map_err(|cause| Error::Threads(cause.into()))
    }
}

/// What running code consults to learn whether to go on. The default never stops it.
pub struct Control {
    monitor: Option<Arc<dyn Monitor>>,
    start: Instant,
    limit: Option<Duration>,
    problems: AtomicUsize,
    solved: AtomicUsize,
}

impl Default for Control {
    fn default() -> Self {
        Self::new(None, None)
    }
}

impl Control {
    fn new(monitor: Option<Arc<dyn Monitor>>, limit: Option<Duration>) -> Self {
        Self { monitor, start: Instant::now(), limit, problems: 0.into(), solved: 0.into() }
    }

    /// Fails with [`Error::Interrupted`] once the monitor has cancelled.
    pub fn check(&self) -> Result<()> {
        match &self.monitor {
            Some(monitor) if monitor.cancelled() => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }

    /// Like [`parallel::try_map`], with a [`check`](Self::check) before each item.
    pub fn try_map<I: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        parallel::try_map(items, |item| self.check().and_then(|()| work(item)))
    }

    /// Sorts `items`, in parts that are short enough to be cancelled between.
    pub fn sort<T: Ord + Send>(&self, items: &mut [T]) -> Result<()> {
        if items.len() <= SORTED_AT_ONCE {
            items.sort_unstable();
            return Ok(());
        }
        let (before, _, after) = items.select_nth_unstable(items.len() / 2);
        self.try_map([before, after], |half| self.sort(half)).map(drop)
    }

    /// Does a [`check`](Self::check) at one `turn` in many, for a loop whose turns are short.
    #[inline]
    pub fn check_seldom(&self, turn: usize) -> Result<()> {
        self.check_every(TURNS_PER_CHECK, turn)
    }

    /// Does a [`check`](Self::check) at one `turn` in `period`.
    #[inline]
    pub fn check_every(&self, period: usize, turn: usize) -> Result<()> {
        if turn.is_multiple_of(period) { self.check() } else { Ok(()) }
    }

    /// Whether the time limit has passed.
    pub fn out_of_time(&self) -> bool {
        self.limit.is_some_and(|limit| self.start.elapsed() >= limit)
    }

    /// A control with the same monitor and `share` of the time that is left.
    pub fn portion(&self, share: f64) -> Control {
        let left = self.limit.map(|limit| limit.saturating_sub(self.start.elapsed()));
        Control::new(self.monitor.clone(), left.map(|left| left.mul_f64(share)))
    }

    /// Announces `count` more problems to solve.
    pub fn expect(&self, count: usize) {
        self.problems.fetch_add(count, Relaxed);
    }

    /// Counts `count` problems as solved.
    pub fn solved(&self, count: usize) {
        self.solved.fetch_add(count, Relaxed);
    }

    /// Passes a solver's state to the monitor, then does [`check`](Self::check).
    pub fn report(&self, violation: f64, tolerance: f64) -> Result<()> {
        if let Some(monitor) = &self.monitor {
            monitor.progress(&Progress {
                solved: self.solved.load(Relaxed),
                problems: self.problems.load(Relaxed).max(1),
                violation,
                tolerance,
                elapsed: self.start.elapsed(),
            });
        }
        self.check()
    }
}
