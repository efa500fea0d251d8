//! The file's record of a fit: its parameters, history and reports, as keys and values.

use widemargin_core::{Report, Result};
use widemargin_models::{History, Params, Value};

use super::array::array;
use super::schema::{Entry, Label, Record, choice, code};

/// It describes the machine and not the fit, so one fit gives one file anywhere.
const UNSAVED: &str = "cache_mb";

pub(super) fn of_params(params: &Params) -> Record<'static> {
    let entry = |value| match value {
        Value::Flag(flag) => Entry::Flag(flag),
        Value::Count(count) => Entry::Count(count),
        Value::Number(number) => Entry::Number(number),
        Value::Text(text) => Entry::Text(text.into()),
        Value::ByLabel(all) => Entry::ByLabel(
            all.into_iter().map(|(label, number)| (Label(label.into()), number)).collect(),
        ),
    };
    let saved = params.entries().into_iter().filter(|&(key, _)| key != UNSAVED);
    saved.map(|(key, value)| (key, entry(value))).collect()
}

/// The reports go in columns, with an entry for each output.
pub(super) fn of_outcome(reports: &[Report], history: &History) -> Record<'static> {
    let counts =
        |of: fn(&Report) -> u64| Entry::Counts(array(&reports.iter().map(of).collect::<Vec<_>>()));
    let numbers =
        |of: fn(&Report) -> f64| Entry::Numbers(array(&reports.iter().map(of).collect::<Vec<_>>()));
    vec![
        ("history.origin", Entry::Count(code(history.origin).into())),
        ("history.rows", Entry::Count(history.rows)),
        ("history.added_rows", Entry::Count(history.added_rows)),
        ("history.class_weights", Entry::Numbers(array(&history.class_weights))),
        ("report.status", counts(|report| code(report.status).into())),
        ("report.objective", numbers(|report| report.objective)),
        ("report.violation", numbers(|report| report.violation)),
        ("report.iterations", counts(|report| report.iterations)),
        ("report.free", counts(|report| report.free as u64)),
        ("report.bound", counts(|report| report.bound as u64)),
    ]
}

/// Reads a record. An absent key has its default.
pub(super) struct Reader<'a>(pub Record<'a>);

impl Reader<'_> {
    fn find(&self, key: &str) -> Option<&Entry<'_>> {
        self.0.iter().find(|(own, _)| *own == key).map(|(_, entry)| entry)
    }

    fn count(&self, key: &str) -> u64 {
        if let Some(&Entry::Count(count)) = self.find(key) { count } else { 0 }
    }

    fn counts(&self, key: &str) -> Vec<u64> {
        if let Some(Entry::Counts(all)) = self.find(key) { all.values() } else { Vec::new() }
    }

    fn numbers(&self, key: &str) -> Vec<f64> {
        if let Some(Entry::Numbers(all)) = self.find(key) { all.values() } else { Vec::new() }
    }

    pub fn params(&self) -> Result<Params> {
        Params::from_entries(|key| {
            Some(match self.find(key)? {
                &Entry::Flag(flag) => Value::Flag(flag),
                &Entry::Count(count) => Value::Count(count),
                &Entry::Number(number) => Value::Number(number),
                Entry::Text(text) => Value::Text(text.to_string()),
                Entry::ByLabel(all) => Value::ByLabel(
                    all.iter().map(|(Label(label), number)| (label.to_string(), *number)).collect(),
                ),
                Entry::Counts(_) | Entry::Numbers(_) => return None,
            })
        })
    }

    pub fn history(&self) -> Result<History> {
        Ok(History {
            origin: choice(self.count("history.origin") as u8)?,
            rows: self.count("history.rows"),
            added_rows: self.count("history.added_rows"),
            class_weights: self.numbers("history.class_weights"),
        })
    }

    pub fn reports(&self) -> Result<Vec<Report>> {
        let numbers = ["report.objective", "report.violation"].map(|key| self.numbers(key));
        let counts =
            ["report.iterations", "report.free", "report.bound"].map(|key| self.counts(key));
        let report = |(output, status): (usize, u64)| {
            let [objective, violation] =
                numbers.each_ref().map(|all| *all.get(output).unwrap_or(&0.0));
            let [iterations, free, bound] =
                counts.each_ref().map(|all| *all.get(output).unwrap_or(&0));
            let status = choice(status as u8)?;
            Ok(Report {
                status,
                objective,
                violation,
                iterations,
                free: free as usize,
                bound: bound as usize,
            })
        };
        self.counts("report.status").into_iter().enumerate().map(report).collect()
    }
}
