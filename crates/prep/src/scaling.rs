//! Scaling columns.

use widemargin_core::{Control, Result, parallel};
use widemargin_data::{ColumnIndex, ColumnSummary, Matrix, MatrixBuilder};

/// Automatic scaling leaves a matrix alone while every value is within this of zero.
const TAME_VALUE: f64 = 10.0;
/// Rows in one task.
const TASK_ROWS: usize = 4096;

/// A rule for scaling columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scaling {
    /// Standardises a table's numbers. Leaves a matrix alone unless a value lies beyond 10; then
    /// a column with no zeros gets min-max and any other max-abs, which keeps zeros.
    Auto,
    /// To mean 0 and variance 1.
    Standard,
    /// To the range -1 to 1.
    MinMax,
    /// Divides by the largest magnitude.
    MaxAbs,
    /// No change.
    #[default]
    None,
}

impl Scaling {
    /// Every rule, with its name in the command.
    pub const NAMES: [(&str, Self); 5] = [
        ("auto", Self::Auto),
        ("standard", Self::Standard),
        ("minmax", Self::MinMax),
        ("maxabs", Self::MaxAbs),
        ("none", Self::None),
    ];
}

/// `(value - shift) * factor`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    /// What is subtracted first.
    pub shift: f64,
    /// What the rest is multiplied by.
    pub factor: f64,
}

impl Affine {
    /// No change.
    pub const IDENTITY: Self = Self { shift: 0.0, factor: 1.0 };

    /// The map that a rule gives for one column. A column with no spread is only shifted.
    pub fn fit(rule: Scaling, column: &ColumnSummary) -> Self {
        let (shift, spread) = match rule {
            Scaling::None => return Self::IDENTITY,
            Scaling::Auto if column.has_zero => return Self::fit(Scaling::MaxAbs, column),
            Scaling::Standard if column.variance.is_finite() => {
                (column.mean, column.variance.sqrt())
            }
            Scaling::MaxAbs => (0.0, column.most.abs().max(column.least.abs())),
            _ => (column.least.midpoint(column.most), column.most / 2.0 - column.least / 2.0),
        };
        let spread_out =
            spread.is_normal() && (rule == Scaling::MaxAbs || column.most > column.least);
        Self { shift, factor: if spread_out { 1.0 / spread } else { 1.0 } }
    }

    /// The map that a rule gives for these values.
    pub fn of_values(rule: Scaling, values: &[f64], weights: Option<&[f64]>) -> Result<Self> {
        let summary =
            Matrix::dense(values, values.len(), 1)?.summarise(&ColumnIndex::new(vec![0]), weights);
        Ok(Self::fit(rule, &summary[0]))
    }

    /// The scaled value.
    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        (value - self.shift) * self.factor
    }

    /// The value that scales to this one.
    #[inline]
    pub fn invert(&self, scaled: f64) -> f64 {
        scaled / self.factor + self.shift
    }
}

/// A map for each of some columns. The others are left alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaler {
    /// The rule that made it.
    pub rule: Scaling,
    /// The columns.
    pub columns: ColumnIndex,
    /// Their maps.
    pub maps: Vec<Affine>,
}

impl Scaler {
    /// Fits a rule to the rows that have weight. `None` if it would change nothing.
    pub fn fit(
        rule: Scaling,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
    ) -> Result<Option<Self>> {
        widemargin_data::check_weights(matrix.rows(), weights)?;
        let tame = |value: f64| value.abs() <= TAME_VALUE;
        if rule == Scaling::None
            || rule == Scaling::Auto && matrix.first_refused(tame, &Control::default())?.is_none()
        {
            return Ok(None);
        }
        matrix.check_finite()?;
        let columns = ColumnIndex::covering(matrix);
        let summaries = matrix.summarise(&columns, weights);
        let wanted =
            rule != Scaling::Auto || summaries.iter().any(|at| !tame(at.least) || !tame(at.most));
        let maps = summaries.iter().map(|column| Affine::fit(rule, column)).collect();
        Ok(wanted.then_some(Self { rule, columns, maps }))
    }

    /// The map of one column.
    #[inline]
    pub fn map(&self, column: usize) -> Affine {
        self.columns.position(column).map_or(Affine::IDENTITY, |at| self.maps[at])
    }

    /// The scaled matrix. A sparse one stays sparse, apart from the columns that are shifted.
    pub fn apply(&self, matrix: &Matrix<'_>) -> Result<Matrix<'static>> {
        let shifts =
            self.columns.columns().iter().zip(&self.maps).map(|(&column, map)| (column, map.shift));
        let shifts: Vec<(u32, f64)> = shifts.filter(|&(_, shift)| shift != 0.0).collect();
        let width = matrix.columns().max(shifts.last().map_or(0, |last| last.0 as usize + 1));
        build(matrix.rows(), width, matrix.pattern().is_some(), |rows, builder| {
            let mut entries = Vec::new();
            for row in rows {
                matrix.centred_entries(row, &shifts, &mut entries);
                for &(column, value) in &entries {
                    builder.push(column as usize, value * self.map(column as usize).factor);
                }
                builder.end_row();
            }
        })
    }
}

/// A matrix whose runs of rows are written in parallel.
pub(crate) fn build(
    rows: usize,
    columns: usize,
    sparse: bool,
    write: impl Fn(std::ops::Range<usize>, &mut MatrixBuilder) + Sync,
) -> Result<Matrix<'static>> {
    let mut whole = MatrixBuilder::new(columns, sparse);
    let runs = parallel::ranges(rows, TASK_ROWS).collect::<Vec<_>>();
    // A few runs at a time, so that the parts never add up to a second copy.
    for runs in runs.chunks(4 * parallel::threads()) {
        let parts = parallel::map(runs, |run| {
            let mut part = MatrixBuilder::new(columns, sparse);
            write(run.clone(), &mut part);
            part
        });
        parts.iter().for_each(|part| whole.append(part));
    }
    whole.finish()
}
