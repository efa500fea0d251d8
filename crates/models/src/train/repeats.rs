//! What it means that rows repeat, which decides how calibration holds them out.
//!
//! A repeated row is usually one observation that counts more. Its copies must be held out
//! together, or they give it away. But a few categories make only a few rows, and then each copy is
//! an observation of its own. New rows will be the same again, and a model that has never seen one
//! says nothing of how well it does on them.

use widemargin_core::{Control, Result};
use widemargin_data::{Matrix, Rows, spaced_sample, with_rows};
use widemargin_simd::{Level, dispatch};

/// A column with more values than this is a measurement, which would not repeat by chance.
const MOST_LEVELS: usize = 32;
/// Distinct rows whose values are counted.
const SAMPLE: usize = 2000;
/// Rows count as repeated from this weight on.
pub(super) const REPEATED: f64 = 2.0;

/// Whether these rows, each after its key, repeat because their columns allow few different ones.
/// Without their `values`, that is so if there are few.
pub(super) fn are_observations(
    rows: Vec<(u64, u32)>,
    weights: &[f64],
    values: Option<&Matrix<'_>>,
    control: &Control,
) -> Result<bool> {
    let mut distinct = rows;
    control.sort(&mut distinct)?;
    distinct.dedup_by_key(|&mut (key, _)| key);
    let total: f64 = weights.iter().sum();
    if total < REPEATED * distinct.len() as f64 {
        return Ok(false);
    }
    let Some(values) = values else { return Ok(distinct.len() <= MOST_LEVELS) };
    let rows: Vec<u32> = distinct.into_iter().map(|(_, row)| row).collect();
    Ok(possible_rows(values, &spaced_sample(&rows, SAMPLE), control)? <= total)
}

/// How many different rows the columns could make if they were independent: the product of their
/// perplexities over `rows`. It is infinite if one is a measurement.
fn possible_rows(matrix: &Matrix<'_>, rows: &[u32], control: &Control) -> Result<f64> {
    let mut entries = Vec::new();
    for &row in rows {
        matrix.for_each(row as usize, |column, value| {
            entries.extend((value != 0.0).then_some((column, value.to_bits())))
        });
    }
    control.sort(&mut entries)?;
    let mut entropy = 0.0;
    for column in entries.chunk_by(|left, right| left.0 == right.0) {
        let mut counts: Vec<usize> =
            column.chunk_by(|left, right| left == right).map(<[_]>::len).collect();
        counts.extend(Some(rows.len() - column.len()).filter(|&zeros| zeros > 0));
        if counts.len() > MOST_LEVELS {
            return Ok(f64::INFINITY);
        }
        let shares = counts.into_iter().map(|count| count as f64 / rows.len() as f64);
        entropy -= shares.map(|share| share * share.ln()).sum::<f64>();
    }
    Ok(entropy.exp())
}

/// A key for each of these rows of a precomputed kernel. Equal items have rows that are equal but
/// for rounding, so it is a scrambled sum of the row, rounded much further.
pub(super) fn kernel_row_keys(
    gram: &Matrix<'_>,
    rows: &[u32],
    control: &Control,
) -> Result<Vec<u64>> {
    let scrambled = |column: usize| f64::from((column as u32 + 1).wrapping_mul(0x9e37_79b9)).sqrt();
    let factors: Vec<f64> = (0..gram.columns()).map(scrambled).collect();
    let keys = control.try_map(rows.chunks(gram.task_rows()), |rows| {
        Ok(with_rows!(gram, data => dispatch!(Level::new(), simd => {
            let sums = rows.iter().map(|&row| data.dot(simd, row as usize, &factors));
            sums.map(|sum| sum.to_bits() >> 18).collect::<Vec<_>>()
        })))
    })?;
    Ok(keys.concat())
}
