//! LIBSVM's `svm-scale`.

use std::fmt::Write;
use std::path::PathBuf;

use widemargin_core::{Error, Execution, Result, parallel};
use widemargin_data::Matrix;
use widemargin_format::{General, Ranges};
use widemargin_io::{Source, read_libsvm, reading_cycles};

use super::options::Options;
use crate::console;
use crate::failure::refuse;
use crate::files::Output;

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
    let ordered = |(lower, upper): (f64, f64)| lower < upper && (upper - lower).is_finite();
    if !ordered(limits) || !target_limits.is_none_or(ordered) {
        return Err(refuse("inconsistent lower/upper specification"));
    }
    let save = options.value::<PathBuf>('s')?;
    let restore = options.value::<PathBuf>('r')?;
    if save.is_some() && restore.is_some() {
        return Err(refuse("cannot use -r and -s simultaneously"));
    }
    Execution::default().run(reading_cycles(path), |control| {
        let rows = read_libsvm(Source::open(path)?, control)?;
        let (matrix, labels) = rows.into_parts(0)?;
        let mut ranges = Ranges::measure(&matrix, labels.values()?, limits, target_limits);
        if let Some(path) = restore {
            let name = path.display().to_string();
            let text = std::fs::read_to_string(&path).map_err(|cause| Error::io(&name, cause))?;
            let saved = Ranges::parse(&text, &name)?;
            for (index, _) in ranges.features.iter().filter(|own| saved.of_feature(own.0).is_none())
            {
                let problem = format!("feature index {index} is not in {name}");
                console::note(format_args!("WARNING: {problem}, so it is scaled to 0"));
            }
            ranges = Ranges { targets: saved.targets.or(ranges.targets), ..saved };
        }
        save.iter()
            .try_for_each(|file| Output::put(file, &[path], ranges.to_string().as_bytes()))?;
        write(&matrix, labels.values()?, &ranges)
    })
}

fn write(matrix: &Matrix<'_>, targets: &[f64], ranges: &Ranges) -> Result<()> {
    // These are written even where the row does not have them.
    let indices = ranges.features.iter().map(|&(index, _)| index);
    let filled: Vec<u32> = indices.filter(|&index| ranges.scale(index, 0.0) != 0.0).collect();
    let line = |row: usize| {
        let mut entries = Vec::new();
        matrix.for_each(row, |index, value| entries.push((index as u32, value)));
        entries.extend(filled.iter().map(|&index| (index, 0.0)));
        entries.sort_by_key(|&(index, _)| index);
        entries.dedup_by_key(|&mut (index, _)| index);
        let mut text = format!("{} ", General(ranges.scale_target(targets[row]), 17));
        for (index, value) in entries {
            let value = ranges.scale(index, value);
            if value != 0.0 {
                _ = write!(text, "{index}:{} ", General(value, 6));
            }
        }
        text + "\n"
    };
    let runs: Vec<_> = parallel::ranges(matrix.rows(), TASK_ROWS).collect();
    for runs in runs.chunks(2 * parallel::threads()) {
        let pieces = parallel::map(runs, |run| run.clone().map(line).collect::<String>());
        console::print(pieces.concat().as_bytes())?;
    }
    if filled.len() * matrix.rows() > 2 * matrix.stored() {
        console::note("WARNING: scaling filled in many zeros; -l 0 keeps non-negative data sparse");
    }
    Ok(())
}
