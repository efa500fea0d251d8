//! Statistics of columns.

use widemargin_core::{Control, Error, Result, parallel};
use widemargin_simd::{Level, Real, dispatch};

use crate::{ColumnIndex, DataError, Matrix, Rows, with_rows};

/// Rows behind a median. Any central value will do for centring, so few are enough.
pub(crate) const MEDIAN_SAMPLE: usize = 31;
/// The parts that a pass over all rows is cut into. Each has its own totals for every column.
const PARTS: usize = 8;
/// A squared mean above this share of the mean square costs the variance two digits.
const CANCELLING_SHARE: f64 = 0.99;

/// At most `most` of `rows`, evenly spaced.
pub fn spaced_sample(rows: &[u32], most: usize) -> Vec<u32> {
    parallel::ranges(rows.len(), rows.len().div_ceil(most)).map(|part| rows[part.start]).collect()
}

/// The weighted statistics of one column, zeros included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColumnSummary {
    /// The smallest value.
    pub least: f64,
    /// The largest value.
    pub most: f64,
    /// The mean.
    pub mean: f64,
    /// The population variance.
    pub variance: f64,
    /// Whether some row has a zero there.
    pub has_zero: bool,
}

/// Checks that there is a weight for each of `rows` rows, which is finite and not negative.
pub fn check_weights(rows: usize, weights: Option<&[f64]>) -> Result<()> {
    let Some(weights) = weights else { return Ok(()) };
    if weights.len() != rows {
        return Err(Error::data(DataError::WeightCount { rows, weights: weights.len() }));
    }
    let bad = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight));
    bad.map_or(Ok(()), |row| Err(Error::data(DataError::Weight { row, weight: weights[row] })))
}

/// The weighted mean and population variance of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    /// Their total weight.
    pub weight: f64,
    /// The mean.
    pub mean: f64,
    /// The variance.
    pub variance: f64,
}

impl Moments {
    /// The moments of all the values of these `parts`.
    pub fn pooled(parts: &[Self]) -> Self {
        let weight: f64 = parts.iter().map(|part| part.weight).sum();
        let average = |term: &dyn Fn(&Self) -> f64| {
            let weighted = parts.iter().filter(|part| part.weight > 0.0);
            weighted.map(|part| part.weight / weight * term(part)).sum()
        };
        let mean = average(&|part| part.mean);
        Self { weight, mean, variance: average(&|part| part.variance + (part.mean - mean).powi(2)) }
    }
}

#[derive(Clone, Copy)]
struct Totals {
    least: f64,
    most: f64,
    /// Of the non-zeros.
    count: usize,
    weight: f64,
    sum: f64,
    squares: f64,
}

impl Totals {
    const EMPTY: Self =
        Self { least: f64::MAX, most: f64::MIN, count: 0, weight: 0.0, sum: 0.0, squares: 0.0 };

    #[inline(always)]
    fn add(&mut self, value: f64, centre: f64, weight: f64) {
        self.least = if value < self.least { value } else { self.least };
        self.most = if value > self.most { value } else { self.most };
        self.count += usize::from(value != 0.0);
        self.weight += weight;
        self.sum += weight * (value - centre);
        self.squares += weight * (value - centre) * (value - centre);
    }

    fn merge(self, other: &Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            count: self.count + other.count,
            weight: self.weight + other.weight,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }
}

impl Matrix<'_> {
    /// Each column whose median over a sample of `rows` is not zero, with that median.
    ///
    /// Subtracting these removes offsets, ignores outliers and keeps sparse columns sparse.
    pub fn medians(&self, rows: &[u32]) -> Vec<(u32, f64)> {
        let sample = spaced_sample(rows, MEDIAN_SAMPLE);
        let mut entries = Vec::new();
        sample.iter().for_each(|&row| self.push_non_zeros(row as usize, &mut entries));
        entries.sort_by_key(|entry| entry.0);
        let median = |column: &[(u32, f64)]| {
            let mut values = [0.0; MEDIAN_SAMPLE];
            values.iter_mut().zip(column).for_each(|(value, entry)| *value = entry.1);
            let values = &mut values[..sample.len()];
            (column[0].0, *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1)
        };
        let columns = entries.chunk_by(|left, right| left.0 == right.0);
        let mostly_set = columns.filter(|column| 2 * column.len() >= sample.len());
        mostly_set.map(median).filter(|&(_, median)| median != 0.0).collect()
    }

    /// The statistics of each of `columns` over the rows of positive weight.
    pub fn summarise(&self, columns: &ColumnIndex, weights: Option<&[f64]>) -> Vec<ColumnSummary> {
        let weight = |row: u32| weights.map_or(1.0, |weights| weights[row as usize]);
        let rows: Vec<u32> = (0..self.rows() as u32).filter(|&row| weight(row) > 0.0).collect();
        let total: f64 = rows.iter().map(|&row| weight(row)).sum();
        // Sums are taken about a central value, so that a large offset does not cancel them.
        let mut centres = vec![0.0; columns.columns().len()];
        for (column, median) in self.medians(&rows) {
            columns.position(column as usize).into_iter().for_each(|at| centres[at] = median);
        }
        let parts = (self.stored() / (16 * centres.len() + (1 << 16))).clamp(1, PARTS);
        let parts = parallel::map(rows.chunks(rows.len().div_ceil(parts).max(1)), |part| {
            let mut totals = vec![Totals::EMPTY; centres.len()];
            for &row in part {
                let weight = weight(row);
                self.for_each(row as usize, |column, value| {
                    if let Some(at) = columns.position(column) {
                        totals[at].add(value, centres[at], weight);
                    }
                });
            }
            totals
        });
        let summary = |(at, &centre): (usize, &f64)| {
            let mut totals = parts.iter().fold(Totals::EMPTY, |sum, part| sum.merge(&part[at]));
            let has_zero = totals.count < rows.len();
            if has_zero {
                totals.add(0.0, centre, (total - totals.weight).max(0.0));
            }
            let shift = totals.sum / total;
            let variance = (totals.squares / total - shift * shift).max(0.0);
            let Totals { least, most, .. } = totals;
            ColumnSummary { least, most, mean: centre + shift, variance, has_zero }
        };
        centres.iter().enumerate().map(summary).collect()
    }

    /// The moments of all values in `rows`, zeros included, with a weight for each row.
    pub fn moments(&self, rows: &[u32], weights: &[f64], control: &Control) -> Result<Moments> {
        let total = weights.iter().sum::<f64>() * self.columns() as f64;
        let task = self.task_rows();
        let moments = |centre: f64| -> Result<[f64; 2]> {
            let parts = rows.chunks(task).zip(weights.chunks(task));
            let sums = control.try_map(parts, |(part, weights)| {
                let mut sums = [0.0; 2];
                with_rows!(self, data => dispatch!(Level::new(), _ => {
                    for (&row, weight) in part.iter().zip(weights) {
                        let own = row_moments(data.values(row as usize), self.columns(), centre);
                        sums = [0, 1].map(|power| sums[power] + weight * own[power]);
                    }
                }));
                Ok(sums)
            })?;
            Ok([0, 1].map(|power| sums.iter().map(|part| part[power]).sum::<f64>() / total))
        };
        let [mean, square] = moments(0.0)?;
        // A large mean cancels the variance, which then takes a second pass about that mean.
        let [shift, square] =
            if mean * mean > CANCELLING_SHARE * square { moments(mean)? } else { [mean, square] };
        let variance =
            if square.is_finite() { (square - shift * shift).max(0.0) } else { f64::INFINITY };
        Ok(Moments { weight: total, mean, variance })
    }
}

/// The sums of the first and second powers of a row's values less `centre`.
#[inline(always)]
fn row_moments<T: Real>(values: &[T], columns: usize, centre: f64) -> [f64; 2] {
    let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
    for chunk in values.chunks(8) {
        for (lane, value) in chunk.iter().enumerate() {
            sums[lane] += value.wide() - centre;
            squares[lane] += (value.wide() - centre) * (value.wide() - centre);
        }
    }
    let zeros = (columns - values.len()) as f64;
    let sum = sums.iter().sum::<f64>() - zeros * centre;
    [sum, squares.iter().sum::<f64>() + zeros * centre * centre]
}
