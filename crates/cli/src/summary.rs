//! A command's result, as aligned lines for people or as one JSON object.

use std::fmt::Display;
use std::path::Path;

use serde_json::{Map, Value};
use widemargin_core::Result;
use widemargin_format::General;
use widemargin_models::Svm;

use crate::console;

/// A longer cell is left to stick out of its column.
const WIDEST_COLUMN: usize = 60;

/// How a command that did its work ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Done = 0,
    NotConverged = 3,
}

#[derive(Default)]
pub struct Summary {
    pub json: Map<String, Value>,
    /// Each line's heading and text.
    pub lines: Vec<(String, String)>,
    /// Advice, which goes to standard error.
    pub notes: Vec<String>,
}

/// A number to four significant digits, or to the unit if it is larger.
pub fn short(value: f64) -> String {
    if (1e3..1e9).contains(&value.abs()) {
        format!("{value:.0}")
    } else {
        General(value, 4).to_string()
    }
}

pub fn percent(share: f64) -> String {
    if share.is_nan() { "-".into() } else { format!("{:.2}%", 100.0 * share) }
}

/// The user's text on one line, with nothing that a terminal would act on.
pub fn plain(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

impl Summary {
    pub fn value(&mut self, key: &str, value: impl Into<Value>) {
        self.json.insert(key.into(), value.into());
    }

    /// Adds each entry of a JSON object.
    pub fn values(&mut self, object: Value) {
        if let Value::Object(entries) = object {
            self.json.extend(entries);
        }
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    pub fn line(&mut self, heading: &str, text: impl Display) {
        self.lines.push((heading.into(), plain(&text.to_string())));
    }

    /// Rows of cells under one heading. The first `left` columns are aligned left.
    pub fn table(&mut self, heading: &str, rows: &[Vec<String>], left: usize) {
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        for (place, row) in rows.iter().enumerate() {
            let pad = |(at, cell): (usize, &String)| {
                let width = widths[at];
                if at < left { format!("{cell:width$}") } else { format!("{cell:>width$}") }
            };
            let padded: Vec<String> = row.iter().enumerate().map(pad).collect();
            self.line(if place == 0 { heading } else { "" }, padded.join("  ").trim_end());
        }
    }

    pub fn append(&mut self, other: Summary) {
        self.json.extend(other.json);
        self.lines.extend(other.lines);
        self.notes.extend(other.notes);
    }

    /// Prints the summary of a fit, unless the model went to standard output.
    pub fn finish(
        mut self,
        model: &Svm,
        seconds: f64,
        path: Option<&Path>,
        json: bool,
    ) -> Result<Ending> {
        let name = path.map(|path| path.display().to_string());
        self.value("seconds", seconds);
        self.line("time", format!("{} s", short(seconds)));
        self.line("saved", name.as_deref().unwrap_or("nothing; give -o MODEL to keep this model"));
        self.value("output", name);
        if path != Some(Path::new("-")) {
            self.print(json)?;
        }
        Ok(if model.report().converged() { Ending::Done } else { Ending::NotConverged })
    }

    pub fn print(mut self, json: bool) -> Result<()> {
        let width = self.lines.iter().map(|line| line.0.len()).max().unwrap_or(0);
        let text = if json {
            self.value("notes", self.notes.clone());
            format!("{}\n", Value::Object(self.json))
        } else {
            self.lines.iter().map(|(heading, line)| format!("{heading:width$}  {line}\n")).collect()
        };
        console::print(text.as_bytes())?;
        self.notes.iter().for_each(|note| console::note(format_args!("note: {}", plain(note))));
        Ok(())
    }
}
