//! The terminal: results, notes, the progress bar and Ctrl-C.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use widemargin_core::{Error, Execution, Monitor, Progress, Result, parallel};

/// The exit code after Ctrl-C.
pub const INTERRUPTED: u8 = 130;
/// A fit shows no bar until it has run this long.
const QUIET: Duration = Duration::from_millis(300);
/// An exact fit that has run this long says what else could be done.
const LONG: Duration = Duration::from_secs(20);
const REDRAW: Duration = Duration::from_millis(100);
const BAR_STEPS: f64 = 1000.0;
/// The first violation can be infinite, and the bar needs a start.
const MOST_VIOLATION: f64 = 1e6;

/// The temporary file of an output that is not finished.
pub static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Makes Ctrl-C remove any unfinished output and exit at once, whatever is running.
pub fn handle_interrupts() {
    let _ = ctrlc::set_handler(|| {
        let unfinished = parallel::lock(&UNFINISHED);
        unfinished.iter().for_each(|path| _ = std::fs::remove_file(path));
        note(if std::io::stderr().is_terminal() { "\ninterrupted" } else { "interrupted" });
        std::process::exit(INTERRUPTED.into());
    });
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    out.write_all(bytes)
        .and_then(|()| out.flush())
        .map_err(|cause| Error::io("cannot write to standard output", cause))
}

struct Watcher {
    bar: ProgressBar,
    /// What to say once, if the fit is long.
    advice: Mutex<Option<&'static str>>,
    drawn: Mutex<Drawn>,
}

#[derive(Default)]
struct Drawn {
    at: Duration,
    worst_violation: f64,
}

impl Monitor for Watcher {
    fn progress(&self, progress: &Progress) {
        let Progress { elapsed, solved, problems, violation, tolerance, .. } = *progress;
        let Ok(mut drawn) = self.drawn.try_lock() else { return };
        drawn.worst_violation = drawn.worst_violation.max(violation.min(MOST_VIOLATION));
        if elapsed < QUIET || elapsed.abs_diff(drawn.at) < REDRAW {
            return;
        }
        drawn.at = elapsed;
        // The violation falls roughly geometrically, so its logarithm measures the way to go.
        let fall = |to: f64| (drawn.worst_violation / to).ln();
        let own = (fall(violation) / fall(tolerance)).clamp(0.0, 1.0);
        let done = solved as f64 + if problems == 1 { own } else { 0.0 };
        self.bar.set_message(match problems {
            1 => format!("violation {violation:.1e}, stops at {tolerance:.0e}"),
            _ => format!("{solved} of {problems} fits"),
        });
        self.bar.set_position((BAR_STEPS * done / problems as f64) as u64);
        if let Some(advice) = parallel::lock(&self.advice).take_if(|_| elapsed > LONG) {
            self.bar.suspend(|| note(advice));
        }
    }
}

/// Runs a `job` with a progress bar on a terminal. `advice` is given if it is long.
pub fn with_progress<R>(
    execution: Execution,
    advice: Option<&'static str>,
    job: impl FnOnce(Execution) -> Result<R>,
) -> Result<R> {
    let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(BAR_STEPS as u64).with_style(style.progress_chars("=> "));
    let watcher = Watcher { bar: bar.clone(), advice: Mutex::new(advice), drawn: Mutex::default() };
    let outcome = job(Execution { monitor: Some(Arc::new(watcher)), ..execution });
    bar.finish_and_clear();
    outcome
}
