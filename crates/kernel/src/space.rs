//! How a kernel is laid out for the tiles.
//!
//! Rows are centred and scaled once, so that every kernel is
//! `map(offset(x) + offset(y) + sum of term(x_k, y_k))`. For RBF that is one dot product and one
//! `exp2`. The layout follows the values, not the container that they came in.

use widemargin_core::{Error, Kernel, KernelKind, Profile, Result};
use widemargin_data::{ColumnIndex, Matrix, spaced_sample};
use widemargin_simd::Level;
use widemargin_simd::tile::{Map, Term};

/// Rows that are inspected to choose a layout.
const LAYOUT_SAMPLE: usize = 256;
/// Above this share of non-zeros, multiplying the zeros is faster than skipping them.
const DENSE_SHARE: f64 = 0.38;
/// Panels of this many columns stay in the second-level cache.
const PANEL_COLUMNS: usize = 512;
/// Beyond `PANEL_COLUMNS`, a column is in the panels only if this share of rows has it.
const FREQUENT_SHARE: f64 = 0.05;
/// Offsets above this size cancel too much even in f64, and near pairs are computed directly.
const CANCELLING_SIZE: f64 = 1e5;

/// Fails if the kernel is not defined for these features.
pub fn check_domain(kernel: &Kernel, matrix: &Matrix<'_>) -> Result<()> {
    match kernel.kind {
        KernelKind::ChiSquared => {
            matrix.check_values(|value| value >= 0.0, "the chi2 kernel needs values of 0 or more")
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// Every column is stored, less its entry in `centre`.
    Dense { centre: Vec<f64> },
    /// Only non-zeros are stored. Those in `frequent` columns meet dense panels, and the others
    /// meet an inverted index.
    Sparse { frequent: ColumnIndex, centre: Vec<(u32, f64)>, has_rare: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Space {
    pub level: Level,
    pub term: Term,
    pub map: Map,
    pub scale: f64,
    pub coef0: f64,
    pub layout: Layout,
    /// Estimated cycles for one f32 value.
    pub cycles: f64,
}

impl Space {
    /// The layout that suits `rows` of `matrix`.
    pub fn new(kernel: &Kernel, matrix: &Matrix<'_>, rows: &[u32], level: Level) -> Result<Self> {
        let gamma = kernel.gamma_value()?;
        let rate = gamma * std::f64::consts::LOG2_E;
        let (term, map, scale) = match kernel.kind {
            KernelKind::Linear => (Term::Product, Map::Power(1), 1.0),
            KernelKind::Polynomial => (Term::Product, Map::Power(kernel.degree), gamma.sqrt()),
            KernelKind::Sigmoid => (Term::Product, Map::Tanh, gamma.sqrt()),
            KernelKind::Rbf => (Term::Product, Map::Exp2, (2.0 * rate).sqrt()),
            KernelKind::Laplacian => (Term::Overlap, Map::Exp2, rate),
            KernelKind::ChiSquared => (Term::Harmonic, Map::Exp2, rate),
            KernelKind::Precomputed => {
                return Err(Error::parameter("kernel", "precomputed", "has no formula to evaluate"));
            }
        };
        let movable = matches!(kernel.kind, KernelKind::Rbf | KernelKind::Laplacian);
        let centre = if movable { matrix.medians(rows) } else { Vec::new() };
        let (layout, products) = choose_layout(matrix, rows, centre);
        let coef0 = if kernel.kind.has_coef0() { kernel.coef0 } else { 0.0 };
        let cycles = (products * if term == Term::Product { 1.0 } else { 3.0 } + 6.0) / 16.0;
        Ok(Self { level, term, map, scale, coef0, layout, cycles })
    }

    /// The number of coordinates in a panel.
    pub fn depth(&self) -> usize {
        match &self.layout {
            Layout::Dense { centre } => centre.len(),
            Layout::Sparse { frequent, .. } => frequent.columns().len(),
        }
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.layout, Layout::Sparse { .. })
    }

    pub fn has_rare(&self) -> bool {
        matches!(self.layout, Layout::Sparse { has_rare: true, .. })
    }

    /// The offset of a row whose `size` is half the sum of `term(x_k, x_k)`.
    pub fn offset(&self, size: f64) -> f64 {
        if self.map == Map::Exp2 { -size } else { self.coef0 / 2.0 }
    }

    /// Whether rows of this size lose the distances of near pairs to cancellation.
    pub fn cancels(&self, size: f64) -> bool {
        self.map == Map::Exp2 && size > CANCELLING_SIZE
    }

    /// Costs and errors for rows of at most this size. Fails if the kernel overflows.
    pub fn profile(&self, size: f64) -> Result<Profile> {
        let argument = 2.0 * size + self.coef0.abs();
        let (magnitude, growth) = match self.map {
            Map::Exp2 => (1.0, 1.0 + size.min(CANCELLING_SIZE)),
            Map::Tanh => (1.0, 1.0 + argument.min(CANCELLING_SIZE)),
            Map::Power(degree) => (argument.powf(degree.into()), f64::from(degree.max(1))),
        };
        if magnitude > 1e280 || (self.map != Map::Exp2 && !argument.is_finite()) {
            let advice = "scale the features, or lower gamma or the degree";
            return Err(Error::Data(format!("the kernel overflows on these features; {advice}")));
        }
        let exact = Profile::exact(self.cycles, magnitude);
        Ok(Profile {
            single_error: exact.single_error * if growth < 1e4 { growth } else { f64::INFINITY },
            double_error: exact.double_error * growth,
            ..exact
        })
    }
}

/// The layout, and the cycles that it spends on a vector of values.
fn choose_layout(matrix: &Matrix<'_>, rows: &[u32], centre: Vec<(u32, f64)>) -> (Layout, f64) {
    let sample = spaced_sample(rows, LAYOUT_SAMPLE.min(rows.len() / 8 + 8));
    let (mut columns, mut centred) = (Vec::new(), Vec::new());
    for &row in &sample {
        matrix.centred_entries(row as usize, &centre, &mut centred);
        columns.extend(centred.iter().map(|entry| entry.0));
    }
    let (width, sampled) = (matrix.columns(), sample.len().max(1) as f64);
    let length = columns.len() as f64 / sampled;
    if length >= DENSE_SHARE * width as f64 || width <= 16 {
        let mut dense = vec![0.0; width];
        centre.iter().for_each(|&(column, value)| dense[column as usize] = value);
        return (Layout::Dense { centre: dense }, width as f64 / 2.0);
    }
    if width <= 2 * PANEL_COLUMNS {
        let frequent = ColumnIndex::new((0..width as u32).collect());
        return (Layout::Sparse { frequent, centre, has_rare: false }, length + 2.0);
    }
    columns.sort_unstable();
    let mut counts: Vec<_> = columns.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0])).collect();
    counts.sort_unstable_by(|left, right| right.cmp(left));
    let common = counts.partition_point(|&(count, _)| count as f64 >= FREQUENT_SHARE * sampled);
    let repeated = counts.partition_point(|&(count, _)| count > 1);
    counts.truncate(common.max(repeated.min(PANEL_COLUMNS)));
    let frequent = ColumnIndex::new(counts.iter().map(|&(_, column)| column).collect());
    (Layout::Sparse { frequent, centre, has_rare: true }, 1.5 * length + 16.0)
}
