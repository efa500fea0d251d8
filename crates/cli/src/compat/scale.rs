//! LIBSVM's `svm-scale`. Its arithmetic is done in the original's order, so the digits match.

use std::fmt::Write;
use std::path::PathBuf;

use widemargin::core::parallel;
use widemargin::data::ColumnIndex;
use widemargin::format::{General, Range, Ranges};
use widemargin::io::{Source, read_libsvm};
use widemargin::{Error, Execution, Matrix, Result};

use super::options::Options;
use crate::console;
use crate::files::{Output, reading_cycles};

pub const USAGE: &str = "[options] data_filename
-l lower : the features' new least value (default -1)
-u upper : their new greatest value (default 1)
-y lower upper : scales the targets too
-s file : saves the ranges
-r file : uses saved ranges
";

/// Rows that one thread turns into text.
const TASK_ROWS: usize = 256;

pub fn run(options: &Options) -> Result<()> {
    let path = options.file(0)?;
    let limits = (options.value('l')?.unwrap_or(-1.0), options.value('u')?.unwrap_or(1.0));
    let target_limits = options.values::<f64>('y')?.map(|both| (both[0], both[1]));
    if !target_limits
        .iter()
        .chain([&limits])
        .all(|(lower, upper)| lower < upper && (upper - lower).is_finite())
    {
        return Err(Error::Data("inconsistent lower/upper specification".into()));
    }
    let (save, restore) = (options.value::<PathBuf>('s')?, options.value::<PathBuf>('r')?);
    if save.is_some() && restore.is_some() {
        return Err(Error::Data("cannot use -r and -s simultaneously".into()));
    }
    Execution::default().run(reading_cycles(path), |control| {
        let rows = read_libsvm(Source::open(path)?, control)?;
        let (matrix, labels) = rows.into_parts(0)?;
        let mut ranges = measure(&matrix, labels.values()?, limits, target_limits);
        if let Some(path) = restore {
            let text =
                std::fs::read_to_string(&path).map_err(|cause| Error::io(path.display(), cause))?;
            let saved = Ranges::parse(&text, &path.display().to_string())?;
            let unknown = ranges.features.iter().filter(|own| {
                saved.features.binary_search_by_key(&own.0, |known| known.0).is_err()
            });
            unknown.for_each(|(index, _)| {
                console::note(format_args!(
                    "WARNING: feature index {index} is not in {}, so it is scaled to 0",
                    path.display()
                ))
            });
            ranges = Ranges { targets: saved.targets.or(ranges.targets), ..saved };
        }
        save.iter()
            .try_for_each(|file| Output::put(file, &[path], ranges.to_string().as_bytes()))?;
        write(&matrix, labels.values()?, &ranges)
    })
}

fn measure(
    matrix: &Matrix<'_>,
    targets: &[f64],
    limits: Range,
    target_limits: Option<Range>,
) -> Ranges {
    let columns = ColumnIndex::covering(matrix);
    let features = columns
        .columns()
        .iter()
        .zip(matrix.summarise(&columns, None))
        .filter(|(_, column)| column.least < column.most);
    let own = targets
        .iter()
        .fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
    let features = features.map(|(&index, column)| (index, (column.least, column.most))).collect();
    Ranges { targets: target_limits.map(|limits| (limits, own)), limits, features }
}

fn scaled(value: f64, (least, most): Range, (lower, upper): Range) -> f64 {
    match value {
        _ if value == least => lower,
        _ if value == most => upper,
        _ => lower + (upper - lower) * (value - least) / (most - least),
    }
}

fn write(matrix: &Matrix<'_>, targets: &[f64], ranges: &Ranges) -> Result<()> {
    let varying = || ranges.features.iter().filter(|(_, range)| range.0 < range.1);
    // These are written even where the row does not have them.
    let filled: Vec<u32> = varying()
        .filter(|(_, range)| scaled(0.0, *range, ranges.limits) != 0.0)
        .map(|feature| feature.0)
        .collect();
    let line = |row: usize, text: &mut String| {
        let target =
            ranges.targets.map_or(targets[row], |(limits, own)| scaled(targets[row], own, limits));
        _ = write!(text, "{} ", General(target, 17));
        let mut entries = Vec::new();
        matrix.for_each(row, |index, value| entries.push((index as u32, value)));
        entries.extend(filled.iter().map(|&index| (index, 0.0)));
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        for (index, value) in entries {
            let range = ranges
                .features
                .binary_search_by_key(&index, |feature| feature.0)
                .ok()
                .map(|at| ranges.features[at].1);
            let value = range
                .filter(|range| range.0 < range.1)
                .map(|range| scaled(value, range, ranges.limits));
            value
                .into_iter()
                .filter(|&value| value != 0.0)
                .for_each(|value| _ = write!(text, "{index}:{} ", General(value, 6)));
        }
        text.push('\n');
    };
    let runs: Vec<_> = parallel::ranges(matrix.rows(), TASK_ROWS).collect();
    for runs in runs.chunks(2 * parallel::threads()) {
        let pieces = parallel::map(runs, |run| {
            run.clone().fold(String::new(), |mut text, row| (line(row, &mut text), text).1)
        });
        console::print(pieces.concat().as_bytes())?;
    }
    if filled.len() * matrix.rows() > 2 * matrix.stored() {
        console::note("WARNING: scaling filled in many zeros; -l 0 keeps non-negative data sparse");
    }
    Ok(())
}
