//! The range files of LIBSVM's `svm-scale`.

use std::fmt;

use widemargin_core::{Error, Result};

use crate::General;

/// The least and the greatest of some values.
pub type Range = (f64, f64);

/// What `svm-scale -s` saves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges {
    /// If targets are scaled: their new range, and their original one.
    pub targets: Option<(Range, Range)>,
    /// The new range of the features.
    pub limits: Range,
    /// The index and original range of each feature that is not constant, by index.
    pub features: Vec<(u32, Range)>,
}

impl Ranges {
    /// Reads a range file. `name` is for messages.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let mut lines = lines.filter(|(_, line)| !line.trim().is_empty()).peekable();
        let short = || Error::input(name, "the range file is cut short");
        let fail = |(number, line): (usize, &str), wanted: &str| {
            let shown: String = line.chars().take(60).collect();
            Error::input(format!("{name}, line {number}"), format!("{shown:?} should be {wanted}"))
        };
        let range = |words: &[&str]| match words
            .iter()
            .map(|word| word.parse().ok())
            .collect::<Option<Vec<f64>>>()?[..]
        {
            [least, most] if least <= most && (most - least).is_finite() => Some((least, most)),
            _ => None,
        };
        let whole = |line: Option<(usize, &str)>| {
            let line = line.ok_or_else(short)?;
            range(&line.1.split_whitespace().collect::<Vec<_>>())
                .ok_or_else(|| fail(line, "two numbers, the smaller first"))
        };
        let mut ranges = Self::default();
        if lines.next_if(|(_, line)| line.trim() == "y").is_some() {
            ranges.targets = Some((whole(lines.next())?, whole(lines.next())?));
        }
        let marker = lines.next().ok_or_else(short)?;
        if marker.1.trim() != "x" {
            return Err(fail(marker, "\"x\""));
        }
        ranges.limits = whole(lines.next())?;
        for line in lines {
            let words: Vec<&str> = line.1.split_whitespace().collect();
            let rising = |index: &u32| ranges.features.last().is_none_or(|last| last.0 < *index);
            let feature = words[0].parse().ok().filter(rising).zip(range(&words[1..]));
            ranges.features.push(feature.ok_or_else(|| {
                fail(line, "a higher index than the last, a minimum and a maximum")
            })?);
        }
        if text.ends_with('\n') { Ok(ranges) } else { Err(short()) }
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |(least, most): Range| format!("{} {}", General(least, 17), General(most, 17));
        if let Some((limits, original)) = self.targets {
            writeln!(formatter, "y\n{}\n{}", pair(limits), pair(original))?;
        }
        writeln!(formatter, "x\n{}", pair(self.limits))?;
        self.features
            .iter()
            .try_for_each(|&(index, range)| writeln!(formatter, "{index} {}", pair(range)))
    }
}
