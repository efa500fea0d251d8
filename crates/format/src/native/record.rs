//! The file's record of a fit: its parameters, history and reports, as keys and values.

use widemargin_core::{Report, Result};
use widemargin_models::{History, Params, Value};

use super::array::array;
use super::schema::{Entry, Record, choice, code};

/// It describes the machine and not the fit, so one fit gives one file anywhere.
const UNSAVED: &str = "cache_mb";

pub(super) fn of_params<'a>(entries: &'a [(&str, Value)]) -> Record<'a> {
    let entry = |value: &'a Value| match value {
        Value::Flag(flag) => Entry::Flag(*flag),
        Value::Count(count) => Entry::Count(*count),
        Value::Number(number) => Entry::Number(*number),
        Value::Text(text) => Entry::Text(text),
        Value::ByLabel(all) => Entry::ByLabel(all.iter().map(|one| (&*one.0, one.1)).collect()),
    };
    let saved = entries.iter().filter(|(key, _)| *key != UNSAVED);
    saved.map(|(key, value)| (*key, entry(value))).collect()
}

/// The reports go in columns, with an entry for each output.
pub(super) fn of_outcome(reports: &[Report], history: &History) -> Record<'static> {
    let counts = |of: fn(&Report) -> u64| Entry::Counts(reports.iter().map(of).collect());
    let numbers = |of: fn(&Report) -> f64| Entry::Numbers(reports.iter().map(of).collect());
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
        let owned = |&(label, number): &(&str, f64)| (label.into(), number);
        Params::from_entries(|key| {
            Some(match self.find(key)? {
                &Entry::Flag(flag) => Value::Flag(flag),
                &Entry::Count(count) => Value::Count(count),
                &Entry::Number(number) => Value::Number(number),
                Entry::Text(text) => Value::Text(text.to_string()),
                Entry::ByLabel(all) => Value::ByLabel(all.iter().map(owned).collect()),
                Entry::Counts(_) | Entry::Numbers(_) => return None,
            })
        })
    }

    pub fn history(&self) -> Result<History> {
        Ok(History {
            origin: choice(self.count("history.origin"))?,
            rows: self.count("history.rows"),
            added_rows: self.count("history.added_rows"),
            class_weights: self.numbers("history.class_weights"),
        })
    }

    pub fn reports(&self) -> Result<Vec<Report>> {
        let outputs = self.counts("report.status").into_iter().enumerate();
        let numbers = ["report.objective", "report.violation"].map(|key| self.numbers(key));
        let counts =
            ["report.iterations", "report.free", "report.bound"].map(|key| self.counts(key));
        let one = |(output, status): (usize, u64)| {
            let [objective, violation] = numbers.each_ref().map(|all| nth(all, output));
            let [iterations, free, bound] = counts.each_ref().map(|all| nth(all, output));
            report((status, objective, violation, iterations, free, bound))
        };
        outputs.map(one).collect()
    }
}

fn nth<T: Copy + Default>(column: &[T], output: usize) -> T {
    column.get(output).copied().unwrap_or_default()
}

/// The status code, objective, violation, iterations, and free and bound multipliers.
pub(super) type StoredReport<Code> = (Code, f64, f64, u64, u64, u64);

pub(super) fn report(stored: StoredReport<impl TryInto<usize>>) -> Result<Report> {
    let (status, objective, violation, iterations, free, bound) = stored;
    let [free, bound] = [free, bound].map(|count| count as usize);
    Ok(Report { status: choice(status)?, objective, violation, iterations, free, bound })
}
