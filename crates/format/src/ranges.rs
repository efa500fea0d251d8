//! The range files of LIBSVM's `svm-scale`, and the scaling that they stand for. Its arithmetic is
//! done in the original's order, so the digits match.

use std::fmt;

use widemargin_core::{Place, Result};
use widemargin_data::{ColumnIndex, Matrix};

use crate::{General, RangeFileError};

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

fn scaled(value: f64, (least, most): Range, (lower, upper): Range) -> f64 {
    match value {
        _ if value == least => lower,
        _ if value == most => upper,
        _ => lower + (upper - lower) * (value - least) / (most - least),
    }
}

/// Exactly two numbers, the smaller first.
fn range<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Range> {
    let least: f64 = words.next()?.parse().ok()?;
    let most: f64 = words.next()?.parse().ok()?;
    (words.next().is_none() && least <= most && (most - least).is_finite()).then_some((least, most))
}

impl Ranges {
    /// The ranges of some data, which is to be scaled to these limits.
    pub fn measure(
        matrix: &Matrix<'_>,
        targets: &[f64],
        limits: Range,
        target_limits: Option<Range>,
    ) -> Self {
        let columns = ColumnIndex::covering(matrix);
        let ranges = matrix.summarise(&columns, None).into_iter().map(|own| (own.least, own.most));
        let features = columns.columns().iter().copied().zip(ranges);
        let features = features.filter(|(_, (least, most))| least < most).collect();
        let widen = |(least, most): Range, &value: &f64| (least.min(value), most.max(value));
        let own = targets.iter().fold((f64::MAX, f64::MIN), widen);
        Self { targets: target_limits.map(|limits| (limits, own)), limits, features }
    }

    /// The original range of a feature, if it is known.
    pub fn of_feature(&self, index: u32) -> Option<Range> {
        let place = self.features.binary_search_by_key(&index, |&(own, _)| own);
        place.ok().map(|place| self.features[place].1)
    }

    /// A feature's scaled value. That of an unknown or constant feature is zero.
    pub fn scale(&self, index: u32, value: f64) -> f64 {
        let range = self.of_feature(index).filter(|(least, most)| least < most);
        range.map_or(0.0, |range| scaled(value, range, self.limits))
    }

    /// A target's scaled value.
    pub fn scale_target(&self, value: f64) -> f64 {
        self.targets.map_or(value, |(limits, own)| scaled(value, own, limits))
    }

    /// Reads a range file. `name` is for messages.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let mut lines = lines.filter(|(_, line)| !line.trim().is_empty()).peekable();
        let short = || Place::new(name).error(RangeFileError::CutShort);
        let fail = |(number, line): (usize, &str), wanted: &'static str| {
            let line = line.chars().take(60).collect();
            Place::new(name).at_line(number as u64).error(RangeFileError::Line { line, wanted })
        };
        let whole = |line: Option<(usize, &str)>| {
            let line = line.ok_or_else(short)?;
            range(line.1.split_whitespace())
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
            let mut words = line.1.split_whitespace();
            let ascends = |index: &u32| ranges.features.last().is_none_or(|last| last.0 < *index);
            let index = words.next().and_then(|word| word.parse().ok()).filter(ascends);
            let wanted = "a higher index than the last, a minimum and a maximum";
            ranges.features.push(index.zip(range(words)).ok_or_else(|| fail(line, wanted))?);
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
        let mut features = self.features.iter();
        features.try_for_each(|&(index, range)| writeln!(formatter, "{index} {}", pair(range)))
    }
}
