//! The originals' command lines: one-letter options, then file names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use widemargin_core::{Error, Result};
use widemargin_models::Params;

use crate::failure::refuse;

/// A mistake that calls for the usage text. Its message may be empty.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

pub fn misuse(problem: impl Into<String>) -> Error {
    Error::data(Misuse(problem.into()))
}

pub struct Options {
    /// Each option without its dash, with its values.
    pub given: Vec<(String, Vec<String>)>,
    files: Vec<PathBuf>,
}

impl Options {
    /// The usage text is the grammar: its line `-x a b : ...` says that `-x` takes two values.
    pub fn parse(mut arguments: &[OsString], usage: &str) -> Result<Self> {
        let mut given = Vec::new();
        while let Some(name) = arguments.first().and_then(|word| word.to_str()?.strip_prefix('-'))
            && let Some(letter) = name.chars().next()
        {
            let Some(line) = usage.lines().find(|line| line.starts_with(&format!("-{letter}")))
            else {
                let asks_for_help = ["h", "-help"].contains(&name);
                let problem = format!("Unknown option: -{name}");
                return Err(misuse(if asks_for_help { "" } else { &problem }));
            };
            let count = line.split_whitespace().skip(1).take_while(|&word| word != ":").count();
            let missing = || misuse(format!("-{name} needs {count} value(s)"));
            let values = arguments.get(1..=count).ok_or_else(missing)?;
            let texts = values.iter().map(|value| value.to_string_lossy().into_owned());
            given.push((name.into(), texts.collect()));
            arguments = &arguments[count + 1..];
        }
        Ok(Self { given, files: arguments.iter().map(PathBuf::from).collect() })
    }

    /// The values of the last `-letter`.
    pub fn values<T: FromStr>(&self, letter: char) -> Result<Option<Vec<T>>> {
        let parse = |value: &String| {
            value.parse().map_err(|_| refuse(format!("-{letter} cannot be {value:?}")))
        };
        let last = self.given.iter().rfind(|(name, _)| name.starts_with(letter));
        last.map(|(_, values)| values.iter().map(parse).collect()).transpose()
    }

    pub fn value<T: FromStr>(&self, letter: char) -> Result<Option<T>> {
        Ok(self.values(letter)?.and_then(|mut values| values.pop()))
    }

    /// `params`, checked, with each number that the model has and that its letter gives.
    pub fn with_numbers(
        &self,
        mut params: Params,
        keys: &[(char, &'static str)],
    ) -> Result<Params> {
        for &(letter, key) in keys {
            if let Some(number) = self.value::<f64>(letter)?.filter(|_| params.has(key)) {
                params = params.with(key, number)?;
            }
        }
        params.check().map(|()| params)
    }

    pub fn has(&self, letter: char) -> bool {
        self.given.iter().any(|(name, _)| name.starts_with(letter))
    }

    /// An option that is 0 or 1.
    pub fn switch(&self, letter: char) -> Result<bool> {
        match self.value::<i64>(letter)? {
            None | Some(0) => Ok(false),
            Some(1) => Ok(true),
            Some(other) => Err(refuse(format!("-{letter} must be 0 or 1, not {other}"))),
        }
    }

    pub fn file(&self, place: usize) -> Result<&Path> {
        self.files.get(place).map(PathBuf::as_path).ok_or_else(|| misuse(""))
    }

    /// Prints result lines unless `-q` was given.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.has('q') { Ok(()) } else { crate::console::print(text.as_bytes()) }
    }
}
