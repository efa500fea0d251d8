//! The terminal: results, notes, the progress bar and Ctrl-C.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use widemargin::core::parallel::lock;
use widemargin::models::train::Context;
use widemargin::{Error, Monitor, Progress, Resources, Result};

/// The exit code after Ctrl-C.
pub const INTERRUPTED: u8 = 130;
/// A fit shows no bar until it has run this long.
const QUIET: Duration = Duration::from_millis(300);
/// An exact fit that has run this long says what else could be done.
const LONG: Duration = Duration::from_secs(20);
const REDRAW: Duration = Duration::from_millis(100);

/// The temporary file of an output that is not finished.
pub static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Makes Ctrl-C remove any unfinished output and exit at once, whatever is running.
pub fn handle_interrupts() {
    let _ = ctrlc::set_handler(|| {
        let unfinished = lock(&UNFINISHED);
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
    /// When it was last drawn, and the largest violation seen.
    drawn: Mutex<(Duration, f64)>,
}

impl Monitor for Watcher {
    fn progress(&self, progress: &Progress) {
        let Ok(mut drawn) = self.drawn.try_lock() else { return };
        drawn.1 = drawn.1.max(progress.violation.min(1e6));
        if progress.elapsed < QUIET || progress.elapsed.abs_diff(drawn.0) < REDRAW {
            return;
        }
        drawn.0 = progress.elapsed;
        // The violation falls roughly geometrically, so its logarithm measures the way to go.
        let own = ((drawn.1 / progress.violation).ln() / (drawn.1 / progress.tolerance).ln())
            .clamp(0.0, 1.0);
        let (done, problems) = (
            progress.solved as f64 + if progress.problems == 1 { own } else { 0.0 },
            progress.problems,
        );
        self.bar.set_message(match problems {
            1 => {
                format!("violation {:.1e}, stops at {:.0e}", progress.violation, progress.tolerance)
            }
            _ => format!("{} of {problems} fits", progress.solved),
        });
        self.bar.set_position((1000.0 * done / problems as f64) as u64);
        if let Some(advice) = lock(&self.advice).take_if(|_| progress.elapsed > LONG) {
            self.bar.suspend(|| note(advice));
        }
    }
}

/// Runs a training job with a progress bar on a terminal. `advice` is given if it takes long.
pub fn with_progress<R: Send>(
    resources: &Resources,
    cycles: f64,
    advice: Option<&'static str>,
    job: impl FnOnce(Context<'_>) -> Result<R> + Send,
) -> Result<R> {
    let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(1000).with_style(style.progress_chars("=> "));
    let mut resources = resources.clone();
    resources.execution.monitor = Some(Arc::new(Watcher {
        bar: bar.clone(),
        advice: Mutex::new(advice),
        drawn: Mutex::default(),
    }));
    let outcome = resources.train(cycles, job);
    bar.finish_and_clear();
    outcome
}
