//! A command's result, as aligned lines for people or as one JSON object.

use std::fmt::{Display, Write};

use serde_json::{Map, Value};
use widemargin::Result;
use widemargin::format::General;

use crate::console;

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

    pub fn line(&mut self, heading: &str, text: impl Display) {
        self.lines.push((heading.into(), plain(&text.to_string())));
    }

    /// Rows of cells under one heading. The first `left` columns are aligned left.
    pub fn table(&mut self, heading: &str, rows: &[Vec<String>], left: usize) {
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60)
        };
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        for (place, row) in rows.iter().enumerate() {
            let cells = row.iter().zip(&widths).enumerate();
            let padded: Vec<String> =
                cells
                    .map(|(at, (cell, &width))| {
                        if at < left { format!("{cell:width$}") } else { format!("{cell:>width$}") }
                    })
                    .collect();
            self.line(if place == 0 { heading } else { "" }, padded.join("  ").trim_end());
        }
    }

    pub fn print(mut self, json: bool) -> Result<()> {
        let (width, mut text) =
            (self.lines.iter().map(|line| line.0.len()).max().unwrap_or(0), String::new());
        if json {
            self.value("notes", self.notes.clone());
            _ = writeln!(text, "{}", Value::Object(self.json));
        } else {
            self.lines
                .iter()
                .for_each(|(heading, line)| _ = writeln!(text, "{heading:width$}  {line}"));
        }
        console::print(text.as_bytes())?;
        self.notes.iter().for_each(|note| console::note(format_args!("note: {}", plain(note))));
        Ok(())
    }
}
