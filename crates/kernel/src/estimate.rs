//! How far an expansion's f32 sums are from the f64 ones.
//!
//! Worst-case errors grow with the sum of all coefficients, which would send most rows to f64. So
//! each term's worst case is kept, but terms are taken to err independently. Dithering makes most
//! of their rounding so, nearly equal vectors count as one, and probes measure what coherence is
//! left.

use rustc_hash::FxHashMap;

use crate::points::Point;

/// Vectors in one cell of a grid this fine are taken to round alike. A cell is some thousands of
/// f32's steps wide, in units of the kernel's own scale.
const CELLS_PER_UNIT: f32 = 4096.0;
/// Support vectors at which f32 is tried against f64. They fill one vector of lanes.
pub(crate) const PROBES: usize = 16;
/// Other rows' errors are taken to reach this many times the root mean square of the probes' ...
const PROBE_DEVIATIONS: f64 = 5.0;
/// ... and this many times the largest of them ...
const PROBE_MARGIN: f64 = 2.0;
/// ... and at least a fraction of their terms' worst case. The fraction is 1 up to this relative
/// error share, which few roundings make up. Above it there are more, which partly cancel ...
const FEW_ROUNDINGS: f64 = 2.5 * f32::EPSILON as f64;
/// ... down to this fraction.
const LEAST_FRACTION: f64 = 0.5;
/// The rounding of a row's own values, and of the values that many vectors share, is a small change
/// of the whole function. It moves a sum by up to this fraction of the sums' size.
const SMOOTH_FRACTION: f64 = 4.0 * f32::EPSILON as f64;

/// What is added to the exponents of a vector's kernel values, and taken out of its coefficients.
///
/// The error of exp2 repeats with each whole power. Where exponents are alike, or follow the signs
/// of the coefficients, those errors would add up. Spread evenly over a period, they cancel.
pub(crate) fn dither(vector: usize) -> f64 {
    let scrambled = (vector as u32).wrapping_mul(0x9e37_79b9);
    f64::from(scrambled as i32) / f64::from(u32::MAX)
}

/// A hash of the grid cell that holds a point.
pub(crate) fn cell(point: &Point<'_, f32>) -> u32 {
    let walked = match point.walker.slots {
        [] => hash_steps(0.., point.walker.values),
        slots => hash_steps(slots.iter().copied(), point.walker.values),
    };
    let (columns, values) = point.rare();
    walked.wrapping_add(hash_steps(columns.iter().copied(), values).rotate_left(16))
}

fn hash_steps(columns: impl Iterator<Item = u32>, values: &[f32]) -> u32 {
    // Adding this rounds to an integer, and leaves it in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let term = |(column, &value): (u32, &f32)| {
        let step = (value * CELLS_PER_UNIT + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
        let key = column.wrapping_add(1).wrapping_mul(0x9e37_79b9);
        step.wrapping_mul((key ^ key >> 15).wrapping_mul(0x85eb_ca6b) | 1)
    };
    columns.zip(values).map(term).fold(0, u32::wrapping_add)
}

/// From each vector's cell and magnitude, that magnitude times its cell's total. Over a cell, these
/// sum to the total's square.
pub(crate) fn squared_masses(vectors: &[(u32, f64)]) -> Vec<f64> {
    let mut totals = FxHashMap::with_capacity_and_hasher(vectors.len(), Default::default());
    for &(cell, magnitude) in vectors {
        *totals.entry(cell).or_insert(0.0) += magnitude;
    }
    vectors.iter().map(|(cell, magnitude)| magnitude * totals[cell]).collect()
}

/// What the probes showed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probed {
    /// What the error of independent terms is to be multiplied by.
    coherence: f64,
    /// The largest magnitude of a probe's sum.
    reach: f64,
    /// The median of the probes' own estimates.
    pub typical_error: f64,
}

impl Probed {
    /// From each probe's f32 sums, its f64 sums and the summed squares of its terms' errors.
    /// `share` is the probes' typical error share, under the relative law.
    pub fn new(singles: &[f64], doubles: &[f64], squares: &[f64], share: Option<f64>) -> Self {
        let fraction = |share: f64| (FEW_ROUNDINGS / share).sqrt().clamp(LEAST_FRACTION, 1.0);
        let outputs = singles.len() / squares.len();
        let ratio = |(probe, squares): (usize, &f64)| {
            let own = probe * outputs..(probe + 1) * outputs;
            own.map(|at| (singles[at] - doubles[at]).abs()).fold(0.0, f64::max) / squares.sqrt()
        };
        let ratios: Vec<f64> = squares.iter().enumerate().map(ratio).collect();
        let mean_square =
            ratios.iter().map(|ratio| ratio * ratio).sum::<f64>() / ratios.len() as f64;
        let measured = (PROBE_DEVIATIONS * mean_square.sqrt()).max(PROBE_MARGIN * largest(&ratios));
        let coherence = measured.max(share.map_or(1.0, fraction));
        let probed = Self { coherence, reach: largest(doubles), typical_error: 0.0 };
        let errors = squares.iter().map(|&squares| probed.error(squares, 0.0, &[])).collect();
        Self { typical_error: median(errors), ..probed }
    }

    /// The error of a row's `sums`, from the summed `squares` of its terms' errors.
    ///
    /// Rounding its own offset scales all its sums, by under a quarter of its relative error share.
    pub fn error(&self, squares: f64, error_share: f64, sums: &[f64]) -> f64 {
        let size = largest(sums);
        let independent = self.coherence * squares.sqrt();
        independent + SMOOTH_FRACTION * size.max(self.reach) + error_share / 4.0 * size
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The largest magnitude, or infinity if any value is not a number.
fn largest(values: &[f64]) -> f64 {
    // The bits of magnitudes have their order, with NaN last, and integers vectorise.
    let bits = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}
