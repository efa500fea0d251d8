//! Finding a table's title and header among its first records.

use std::collections::HashSet;

use csv::StringRecord;
use widemargin_core::{Place, Result};
use widemargin_data::{Header, column_key};

use crate::TableError;

/// What the caller knows of a table.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// Whether the first row names the columns. `None` decides from the cells.
    pub header: Option<bool>,
    /// The separator of a text table. `None` detects it.
    pub separator: Option<u8>,
    /// Names that the header probably has. A first row with one of them is the header.
    pub expected: Vec<String>,
}

/// Whether a cell is written like a number, a date or a time.
fn is_numeric(cell: &str) -> bool {
    let mut letters = cell.chars().filter(|letter| letter.is_alphabetic());
    cell.contains(|letter: char| letter.is_ascii_digit())
        && !cell.starts_with(char::is_alphabetic)
        && letters.all(|letter| "eETZ".contains(letter))
}

/// Whether a cell has too little in it to say what its column holds.
fn is_vague(cell: &str) -> bool {
    !cell.contains(char::is_alphanumeric)
        || ["na", "n/a", "nan", "null", "#n/a"].contains(&&*cell.to_lowercase())
}

/// The number of cells up to the last that has text.
fn used_width(record: &StringRecord) -> usize {
    (0..record.len()).rfind(|&at| !record[at].trim().is_empty()).map_or(0, |last| last + 1)
}

/// Fills in `header`, and returns the place of the first record of data.
pub(super) fn decide(
    records: &[(u64, StringRecord)],
    options: &TableOptions,
    header: &mut Header,
) -> Result<usize> {
    let mut widths: Vec<usize> = records.iter().map(|(_, record)| used_width(record)).collect();
    let widest = widths.iter().copied().max().unwrap_or(0);
    let usual = *widths.select_nth_unstable(3 * records.len() / 4).1;
    let expected: HashSet<String> = options.expected.iter().map(|name| column_key(name)).collect();
    let names_expected = |record: &StringRecord| {
        record.iter().any(|cell| !is_numeric(cell) && expected.contains(&column_key(cell)))
    };
    let is_title = |record: &StringRecord| {
        let mut cells = record.iter().map(str::trim).filter(|cell| !cell.is_empty());
        let count = cells.clone().count();
        let first = cells.next().unwrap_or("");
        first.starts_with("# ") && count < usual
            || first.starts_with("sep=")
            || usual > 1
                && count <= (usual / 2).clamp(1, 2)
                && !is_numeric(first)
                && !names_expected(record)
    };
    let mut top = records.iter().position(|(_, record)| !is_title(record)).unwrap_or(0);
    let (line, first) = &records[top];
    let named = options.header.or(names_expected(first).then_some(true));
    let named = named.or_else(|| looks_like_header(first, &records[top + 1..]));
    let refuse = |line, cause| Place::new(&header.source).at_line(line).error(cause);
    let named = named.ok_or_else(|| refuse(*line, TableError::AmbiguousHeader))?;
    if !named {
        // With no header below it, a mostly blank row of full width is data.
        let full =
            |record: &StringRecord| record.len() >= usual && !record[0].contains([' ', '#', '=']);
        top = records[..top].iter().position(|(_, record)| full(record)).unwrap_or(top);
    }
    let (line, first) = &records[top];
    // A workbook does not store the blank cells at the end of a row.
    let width = if header.separator.is_some() { widest.min(first.len()) } else { widest };
    let name = |at: usize| match first.get(at).map_or("", str::trim) {
        _ if !named => (at + 1).to_string(),
        "" => format!("unnamed {}", at + 1),
        name => name.into(),
    };
    header.names = (0..width).map(name).collect();
    header.named = named;
    header.title_lines = top;
    let mut seen = HashSet::new();
    match header.names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(refuse(*line, TableError::RepeatedName(name.clone()))),
        None => Ok(top + usize::from(named)),
    }
}

/// Whether `first` names the columns of `body`. `None` if the signs conflict.
fn looks_like_header(first: &StringRecord, body: &[(u64, StringRecord)]) -> Option<bool> {
    let mut words_over_numbers = 0;
    let mut like_the_rest = 0;
    let mut unlike_the_rest = 0;
    for (column, top) in first.iter().map(str::trim).enumerate().filter(|(_, top)| !is_vague(top)) {
        let cells = body.iter().filter_map(|(_, record)| record.get(column)).map(str::trim);
        let cells: Vec<&str> = cells.filter(|cell| !is_vague(cell)).collect();
        let numeric = 2 * cells.iter().filter(|cell| is_numeric(cell)).count() > cells.len();
        match (is_numeric(top), numeric) {
            (false, true) => words_over_numbers += 1,
            (true, _) => like_the_rest += 1,
            (false, false) if cells.contains(&top) => like_the_rest += 1,
            (false, false) if 4 * cells.iter().collect::<HashSet<_>>().len() <= cells.len() => {
                unlike_the_rest += 1
            }
            (false, false) => {}
        }
    }
    let cells = || first.iter().map(str::trim).filter(|cell| !cell.is_empty());
    // Data frames without names number their columns from 0.
    let numbered =
        cells().count() > 3 && cells().enumerate().all(|(at, cell)| cell == at.to_string());
    match (words_over_numbers, like_the_rest) {
        _ if numbered => None,
        (_, 0) => Some(true),
        (0, _) => Some(false).filter(|_| unlike_the_rest == 0 || body.len() < 50),
        (words, like) => Some(true).filter(|_| words + unlike_the_rest > like.min(1)),
    }
}
