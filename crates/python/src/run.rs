//! Running work without the interpreter's lock, with Ctrl-C, progress and Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use widemargin_core::{Error, Execution, Monitor, Overflow, Progress, Result, parallel};
use widemargin_data::DataError;

/// How often the interpreter is asked for signals.
const SIGNAL_PERIOD: Duration = Duration::from_millis(20);
/// How often progress is shown.
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

pyo3::create_exception!(
    widemargin._native,
    NotFiniteError,
    PyValueError,
    "A feature is NaN or infinite."
);
pyo3::create_exception!(widemargin._native, TooLargeError, PyValueError, "A value overflowed f64.");

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Io { cause, .. } => std::io::Error::new(cause.kind(), message).into(),
        Error::Threads(_) => PyRuntimeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Parameter { name: "folds", value, cause } => {
            PyValueError::new_err(format!("cv = {value} {cause}"))
        }
        _ if matches!(error.cause(), Some(DataError::NotFinite(_))) => {
            NotFiniteError::new_err(message)
        }
        _ if error.cause::<Overflow>().is_some() => TooLargeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// One call's threads, its time limit in seconds, and a function that shows progress.
#[derive(FromPyObject, Default)]
pub struct Call(Option<usize>, Option<f64>, Option<Py<PyAny>>);

/// Watches one call. Python delivers signals only to the thread that made it.
pub struct Watcher {
    caller: ThreadId,
    show: Option<Py<PyAny>>,
    /// When signals were last checked, and when progress was last shown.
    last: Mutex<(Instant, Instant)>,
    progress: Mutex<Option<Progress>>,
    stopped: AtomicBool,
    raised: Mutex<Option<PyErr>>,
}

impl Watcher {
    /// Stops the call, which then raises `exception`.
    pub fn raise(&self, exception: PyErr) -> Error {
        parallel::lock(&self.raised).get_or_insert(exception);
        self.stopped.store(true, Relaxed);
        Error::Interrupted
    }

    fn poll(&self) -> PyResult<()> {
        let mut last = parallel::lock(&self.last);
        if last.0.elapsed() < SIGNAL_PERIOD {
            return Ok(());
        }
        let due = (*parallel::lock(&self.progress)).filter(|_| last.1.elapsed() >= PROGRESS_PERIOD);
        *last = (Instant::now(), if due.is_some() { Instant::now() } else { last.1 });
        drop(last);
        Python::attach(|py| {
            if let (Some(show), Some(at)) = (&self.show, due) {
                let seconds = at.elapsed.as_secs_f64();
                show.call1(py, (seconds, at.solved, at.problems, at.violation, at.tolerance))?;
            }
            py.check_signals()
        })
    }
}

impl Monitor for Watcher {
    fn progress(&self, progress: &Progress) {
        if self.show.is_some() {
            *parallel::lock(&self.progress) = Some(*progress);
        }
    }

    fn cancelled(&self) -> bool {
        if std::thread::current().id() == self.caller
            && let Err(exception) = self.poll()
        {
            self.raise(exception);
        }
        self.stopped.load(Relaxed)
    }
}

impl Call {
    /// Runs `job` with the interpreter released. A panic becomes a `RuntimeError`.
    pub fn run<R: Send>(
        self,
        py: Python<'_>,
        job: impl FnOnce(Execution, &Watcher) -> Result<R> + Send,
    ) -> PyResult<R> {
        let Self(threads, seconds, show) = self;
        let now = Instant::now();
        let watcher = Arc::new(Watcher {
            caller: std::thread::current().id(),
            show,
            last: Mutex::new((now, now)),
            progress: Mutex::new(None),
            stopped: AtomicBool::new(false),
            raised: Mutex::new(None),
        });
        let time_limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let execution = Execution { threads, time_limit, monitor: Some(watcher.clone()) };
        let work = || job(execution, &watcher);
        let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(work)).map_err(drop));
        match (parallel::lock(&watcher.raised).take(), outcome) {
            (Some(exception), _) => Err(exception),
            (None, Ok(result)) => result.map_err(to_python),
            (None, Err(())) => {
                Err(PyRuntimeError::new_err("widemargin met an internal error; please report it"))
            }
        }
    }
}
