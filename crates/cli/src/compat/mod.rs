//! Stand-ins for the LIBSVM and LIBLINEAR commands. They translate arguments and print the
//! originals' result lines; the one engine does the work.

mod liblinear_train;
mod options;
mod predict;
mod scale;
mod svm_train;
mod training;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use widemargin_core::{Error, Place, Result};
use widemargin_models::ParamError;

use self::options::{Misuse, Options};
use crate::console;

/// A stand-in's name, its usage text, and its work.
type Tool = (&'static str, &'static str, fn(&Options) -> Result<()>);

const TOOLS: [Tool; 5] = [
    ("svm-train", svm_train::USAGE, svm_train::run),
    ("svm-predict", predict::USAGE, |options| predict::run(options, false)),
    ("svm-scale", scale::USAGE, scale::run),
    ("liblinear-train", liblinear_train::USAGE, liblinear_train::run),
    ("liblinear-predict", predict::USAGE, |options| predict::run(options, true)),
];

/// Runs a stand-in, if the program's own name or its first argument names one.
pub fn run(arguments: &[OsString]) -> Option<ExitCode> {
    let tool = |name: Option<&OsStr>| TOOLS.iter().find(|tool| name == Some(tool.0.as_ref()));
    let ((name, usage, work), rest) = match tool(Path::new(arguments.first()?).file_stem()) {
        Some(tool) => (tool, &arguments[1..]),
        None => (tool(Some(arguments.get(1)?))?, &arguments[2..]),
    };
    let Err(error) = Options::parse(rest, usage).and_then(|options| work(&options)) else {
        return Some(ExitCode::SUCCESS);
    };
    if let Some(Misuse(problem)) = error.cause() {
        (!problem.is_empty()).then(|| console::note(problem));
        _ = console::print(format!("Usage: {name} {usage}").as_bytes());
        return Some(ExitCode::FAILURE);
    }
    // Scripts look for the originals' words.
    if let Error::Input { place: Place { line: Some(line), .. }, .. } = error {
        console::note(format_args!("Wrong input format at line {line}"));
    }
    let infeasible = matches!(error.cause(), Some(ParamError::InfeasibleNu { .. }));
    let known = if infeasible { "specified nu is infeasible: " } else { "" };
    console::note(format_args!("ERROR: {known}{error}"));
    Some(ExitCode::FAILURE)
}
