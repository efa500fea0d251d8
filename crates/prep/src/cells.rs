//! What one cell can mean.
//!
//! `1,234` and `01/02/2024` each have two readings. A cell gives both, and the rest of its table
//! decides between them.

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use unicode_normalization::UnicodeNormalization;
use widemargin_data::Decimal;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Quantities.
    Number,
    /// Dates, which become days since 1970.
    Date,
    /// Text.
    Category,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Number => "number",
            Self::Date => "date",
            Self::Category => "category",
        })
    }
}

/// Which comes first in a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// January 2.
    MonthFirst,
}

/// How a table writes numbers and dates. `None` leaves it to the cells to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conventions {
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of day and month.
    pub dates: Option<DateOrder>,
}

/// A cell's value under each of two conventions: a decimal point or comma, day or month first.
pub(crate) type Readings = [Option<f64>; 2];

/// A cell, cut to a length that suits a message.
pub(crate) fn excerpt(cell: &str) -> String {
    cell.chars().take(60).collect()
}

/// Whether a cell says that it has no value, in a column of any kind.
pub(crate) fn is_blank(cell: &str) -> bool {
    const MARKS: [&str; 8] = ["NA", "N/A", "NaN", "null", "?", "#N/A", "<NA>", "NaT"];
    cell.is_empty() || MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// Whether a cell is blank among numbers or dates. These marks could be real categories.
pub(crate) fn is_blank_numeric(cell: &str) -> bool {
    const MARKS: [&str; 7] = ["-", "--", "\u{2013}", "\u{2014}", ".", "none", "missing"];
    is_blank(cell) || MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// What the spellings of one category share: all but letter case, spacing, a final full stop and
/// Unicode composition. Codes of one or two characters, such as `a` and `A`, stay as they are.
pub(crate) fn category_key(cell: &str) -> String {
    if cell.chars().nth(2).is_none() || !cell.contains(char::is_alphabetic) {
        return cell.into();
    }
    let composed: String = if cell.is_ascii() { cell.into() } else { cell.nfkc().collect() };
    composed.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// `names`, with each that is another spelling of a `known` one replaced by it.
pub fn respelled(names: Vec<String>, known: &[String]) -> Vec<String> {
    let keys: rustc_hash::FxHashMap<String, &String> =
        known.iter().map(|name| (category_key(name), name)).collect();
    let respell = |name: String| match keys.get(&category_key(&name)) {
        Some(&spelling) if !known.contains(&name) => spelling.clone(),
        _ => name,
    };
    names.into_iter().map(respell).collect()
}

/// A cell as a number, with a decimal point and with a decimal comma.
#[inline]
pub(crate) fn number(cell: &str) -> Readings {
    match fast_float2::parse::<f64, _>(cell) {
        Ok(value) if !value.is_finite() => [None; 2],
        Ok(value) if !cell.as_bytes().contains(&b'.') => [Some(value); 2],
        // Only a point before exactly three digits could also be a thousands mark.
        Ok(value) if cell.len() < 5 || cell.as_bytes()[cell.len() - 4] != b'.' => {
            [Some(value), None]
        }
        _ if cell.starts_with(|letter: char| letter.is_ascii_alphabetic()) => [None; 2],
        _ => dressed_number(cell),
    }
}

/// A number with thousands marks, a currency sign, a percent sign or an accountant's brackets.
fn dressed_number(cell: &str) -> Readings {
    let padding = |letter: char| letter.is_whitespace() || "$\u{20ac}\u{a3}\u{a5}".contains(letter);
    let mut text = cell.trim_matches(padding);
    let mut sign = "";
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    if let Some(rest) = bracketed.or_else(|| text.strip_prefix(['-', '\u{2212}'])) {
        text = rest;
        sign = "-";
    }
    let divisor = if text.ends_with('%') { 100.0 } else { 1.0 };
    let text = text.strip_suffix('%').unwrap_or(text).trim_matches(padding);
    let text = text.strip_prefix('+').unwrap_or(text);
    [('.', ','), (',', '.')].map(|(decimal, thousands)| {
        let (whole, fraction) = text.split_at(text.find([decimal, 'e', 'E']).unwrap_or(text.len()));
        let mut groups = whole.split([thousands, ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}']);
        let first = groups.next()?;
        let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let grouped =
            digits(first) && groups.clone().all(|group| leads && group.len() == 3 && digits(group));
        if !grouped || fraction.contains(thousands) {
            return None;
        }
        let rest: String = groups.collect();
        let plain = format!("{sign}{first}{rest}{}", fraction.replacen(decimal, ".", 1));
        let value: f64 = fast_float2::parse(&plain).ok()?;
        Some(value / divisor).filter(|value| value.is_finite())
    })
}

/// A cell as days since 1970, with the day first and with the month first.
pub(crate) fn date(cell: &str) -> Readings {
    if !(6..48).contains(&cell.len()) || !cell.contains(|letter: char| letter.is_ascii_digit()) {
        return [None; 2];
    }
    let read = |formats: &[&str]| formats.iter().find_map(|format| days(cell, format));
    if cell.as_bytes()[..4].iter().all(u8::is_ascii_digit) {
        return [read(&["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]); 2];
    }
    // A two-digit year is tried first, since `%Y` would take it for the first century.
    let named =
        ["%d %B %y", "%d-%B-%y", "%d %B %Y", "%d-%B-%Y", "%d. %B %Y", "%B %d, %Y", "%B %d %Y"];
    match read(&["%d.%m.%y", "%d.%m.%Y"]).or_else(|| read(&named)) {
        Some(days) => [Some(days); 2],
        None => [
            read(&["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"]),
            read(&["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"]),
        ],
    }
}

fn days(cell: &str, format: &str) -> Option<f64> {
    const DAYS_BEFORE_1970: i32 = 719_163;
    let (date, rest) = NaiveDate::parse_and_remainder(cell, format).ok()?;
    let mut seconds = 0.0;
    if !rest.is_empty() {
        let rest = rest.strip_prefix([' ', 'T', ','])?.trim_start();
        let formats = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
        let (time, zone) =
            formats.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok())?;
        let offset = match zone.trim() {
            "" | "Z" | "UTC" => 0,
            zone => zone.parse::<chrono::FixedOffset>().ok()?.local_minus_utc(),
        };
        seconds = f64::from(time.num_seconds_from_midnight()) - f64::from(offset);
    }
    Some(f64::from(date.num_days_from_ce() - DAYS_BEFORE_1970) + seconds / 86_400.0)
}
