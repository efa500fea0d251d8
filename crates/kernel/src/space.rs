//! How rows are laid out for the tiles. The layout follows the values, not their container.

use widemargin_core::{Error, Kernel, Overflow, Profile, Result};
use widemargin_data::{ColumnIndex, Matrix, spaced_sample};
use widemargin_simd::finish::Map;
use widemargin_simd::tile::Term;
use widemargin_simd::{Level, Real};

use crate::formula::{Formula, LARGEST_VALUE};
use crate::rounding::{Extent, dense_additions};

/// Rows that are inspected to choose a layout.
const LAYOUT_SAMPLE: usize = 256;
/// Above this share of non-zeros, multiplying the zeros is faster than skipping them.
const DENSE_SHARE: f64 = 0.38;
/// Rows of up to this many columns are too short to gain from skipping zeros.
const NARROW_COLUMNS: usize = 16;
/// Rows of up to this many columns have all of them in the panels.
const PANEL_COLUMNS: usize = 1024;
/// Wider rows have this many there, whose f64 panels stay in the second-level cache ...
const INDEXED_PANEL_COLUMNS: usize = 256;
/// ... and any other that this share of rows has.
const FREQUENT_SHARE: f64 = 0.05;

#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// Every column is stored. See [`dense_additions`].
    Dense { additions: Vec<f64> },
    /// Only non-zeros are stored. Those in `frequent` columns meet dense panels, and the others
    /// meet an inverted index.
    Sparse { frequent: ColumnIndex, has_rare: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Space {
    pub level: Level,
    pub formula: Formula,
    pub layout: Layout,
    /// The formula's centre with its zeros, unless the layout has rare columns.
    pub centre: Vec<f64>,
    /// Estimated cycles for one f32 value.
    pub cycles: f64,
}

impl Space {
    /// The layout that suits `rows` of `matrix`.
    pub fn new(kernel: &Kernel, matrix: &Matrix<'_>, rows: &[u32], level: Level) -> Result<Self> {
        let formula = Formula::new(kernel, matrix, rows)?;
        let (layout, products) = choose_layout(matrix, rows, &formula.centre);
        let cycles =
            (products * if formula.term == Term::Product { 1.0 } else { 3.0 } + 6.0) / 16.0;
        let mut space = Self { level, formula, layout, centre: Vec::new(), cycles };
        if !space.has_rare() {
            space.centre.resize(matrix.columns(), 0.0);
            space.formula.centre.iter().for_each(|&(at, value)| space.centre[at as usize] = value);
        }
        Ok(space)
    }

    /// The number of coordinates in a panel.
    pub fn depth(&self) -> usize {
        match &self.layout {
            Layout::Dense { .. } => self.centre.len(),
            Layout::Sparse { frequent, .. } => frequent.columns().len(),
        }
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.layout, Layout::Sparse { .. })
    }

    pub fn has_rare(&self) -> bool {
        matches!(self.layout, Layout::Sparse { has_rare: true, .. })
    }

    /// The error share of a row of this extent, in tiles of `T`.
    pub fn error_share<T: Real>(&self, extent: Extent) -> f64 {
        self.formula.error_share::<T>(extent, self.has_rare())
    }

    /// Costs and errors for rows within these `extents`. Fails if the kernel overflows.
    pub fn profile(&self, extents: impl Iterator<Item = Extent> + Clone) -> Result<Profile> {
        let most = |figure: fn(&Self, Extent) -> f64| {
            extents.clone().map(|extent| figure(self, extent)).fold(0.0, f64::max)
        };
        let Formula { map, coef0, .. } = self.formula;
        let argument = 2.0 * most(|_, extent| extent.size) + coef0.abs();
        let magnitude = match map {
            Map::Exp2 | Map::Tanh => 1.0,
            Map::Power(degree) => argument.powf(degree.into()),
        };
        if magnitude > LARGEST_VALUE || (map != Map::Exp2 && !argument.is_finite()) {
            return Err(Error::data(Overflow::Kernel));
        }
        let error = |share| self.formula.law().largest(share, magnitude);
        let mut profile = Profile::exact(self.cycles, magnitude);
        profile.single_error = profile.single_error.max(error(most(Self::error_share::<f32>)));
        profile.double_error = error(most(Self::error_share::<f64>));
        Ok(profile)
    }
}

/// The layout, and the cycles that it spends on a vector of values.
fn choose_layout(matrix: &Matrix<'_>, rows: &[u32], centre: &[(u32, f64)]) -> (Layout, f64) {
    let sample = spaced_sample(rows, LAYOUT_SAMPLE.min(rows.len() / 8 + 8));
    let mut columns = Vec::new();
    let mut centred = Vec::new();
    for &row in &sample {
        matrix.centred_entries(row as usize, centre, &mut centred);
        columns.extend(centred.iter().map(|entry| entry.0));
    }
    let width = matrix.columns();
    let sampled = sample.len().max(1) as f64;
    let length = columns.len() as f64 / sampled;
    if length >= DENSE_SHARE * width as f64 || width <= NARROW_COLUMNS {
        return (Layout::Dense { additions: dense_additions(width) }, width as f64 / 2.0);
    }
    if width <= PANEL_COLUMNS {
        let frequent = ColumnIndex::new((0..width as u32).collect());
        return (Layout::Sparse { frequent, has_rare: false }, length + 2.0);
    }
    columns.sort_unstable();
    let mut counts: Vec<_> =
        columns.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0])).collect();
    counts.sort_unstable_by(|left, right| right.cmp(left));
    let common = counts.partition_point(|&(count, _)| count as f64 >= FREQUENT_SHARE * sampled);
    let repeated = counts.partition_point(|&(count, _)| count > 1);
    counts.truncate(common.max(repeated.min(INDEXED_PANEL_COLUMNS)));
    let frequent = ColumnIndex::new(counts.iter().map(|&(_, column)| column).collect());
    (Layout::Sparse { frequent, has_rare: true }, 1.5 * length + 16.0)
}
