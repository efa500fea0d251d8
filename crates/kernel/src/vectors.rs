//! Support vectors made ready for the tiles, and the two ways in which rows meet them.

use std::sync::OnceLock;

use widemargin_core::{Control, Result, Totals};
use widemargin_data::{Matrix, Sparse};
use widemargin_simd::{Buffer, Real, dispatch, padded, slice};

use crate::lanes::{CHUNK, Lanes, Scratch};
use crate::points::{Point, Points};
use crate::rounding::Masses;
use crate::space::Space;

/// Consecutive support vectors in one float type.
#[derive(Debug, Default)]
pub(crate) struct VectorSet<T: Real> {
    pub first: usize,
    pub points: Points<T>,
    /// What gives the squared error of an output, if that is wanted.
    pub masses: Option<Masses<T>>,
    /// What each vector's kernel values are to be multiplied by. Empty if that is 1.
    pub scales: Vec<f64>,
    /// The packed vectors, and their padded coefficients for the first output.
    packed: OnceLock<(Lanes<T>, Vec<T>)>,
}

impl<T: Real> VectorSet<T> {
    pub fn new(space: &Space, vectors: &Matrix<'_>, members: &[u32]) -> Self {
        let points = Points::new(space, vectors, members);
        Self { first: members[0] as usize, points, ..Self::default() }
    }

    #[inline(always)]
    fn scale(&self, vector: usize) -> f64 {
        self.scales.get(vector).copied().unwrap_or(1.0)
    }

    /// The masses, if they need a tally of the kernel values.
    fn tallied(&self) -> Option<&Masses<T>> {
        self.masses.as_ref().filter(|masses| masses.is_relative())
    }
}

/// Sums coefficients times kernel values. Its totals have a row's values side by side, and one
/// squared error for each row.
pub(crate) struct Evaluator<'a> {
    pub space: &'a Space,
    /// A row for each vector, and a column for each output.
    pub coefficients: Sparse<'a, f64>,
    pub outputs: usize,
    pub control: &'a Control,
}

impl Evaluator<'_> {
    /// Makes sets ready for [`gather`](Self::gather).
    pub fn pack<'s, T: Real>(&self, sets: impl Iterator<Item = &'s VectorSet<T>>) -> Result<()> {
        let unpacked = sets.filter(|set| set.packed.get().is_none());
        self.control.try_map(unpacked, |set| Ok(self.packed(set))).map(drop)
    }

    fn packed<'s, T: Real>(&self, set: &'s VectorSet<T>) -> &'s (Lanes<T>, Vec<T>) {
        set.packed.get_or_init(|| {
            let points = set.points.all();
            let Sparse { values, offsets, .. } = self.coefficients;
            let spans = offsets[set.first..].windows(2).take(points.len());
            let weights =
                spans.map(|span| values[span[0]..span[1]].first().copied().unwrap_or(0.0));
            let weights = weights.enumerate().map(|(vector, weight)| weight * set.scale(vector));
            (Lanes::new(self.space, &points, false), padded(weights))
        })
    }

    /// Walks the rows across lanes of support vectors.
    pub fn gather<T: Real>(
        &self,
        sets: &[VectorSet<T>],
        rows: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        mut totals: Totals<'_>,
    ) -> Result<()> {
        let Sparse { values: coefficients, indices, offsets } = self.coefficients;
        let level = self.space.level;
        for set in sets {
            self.control.check()?;
            let (lanes, weights) = self.packed(set);
            if self.outputs == 1 {
                let masses = set.masses.as_ref();
                lanes.apply(self.space, weights, masses, rows, scratch, totals.reborrow());
                continue;
            }
            lanes.values(self.space, rows, scratch, |row, lane, values| {
                let sums = &mut totals.values[row * self.outputs..][..self.outputs];
                let spans = offsets[set.first + lane..].windows(2);
                for (vector, (span, value)) in (lane..).zip(spans.zip(values)) {
                    let value = value.wide() * set.scale(vector);
                    for at in span[0]..span[1] {
                        sums[indices[at] as usize] += coefficients[at] * value;
                    }
                }
                if let (Some(masses), Some(errors)) = (set.tallied(), &mut totals.errors) {
                    let dot =
                        |weights: &[T]| dispatch!(level, simd => slice::dot(simd, values, weights));
                    let factor = masses.factor(rows[row].error_share).wide();
                    errors[row] +=
                        dot(&masses.constants[lane..]) + factor * dot(&masses.slopes[lane..]);
                }
            });
            if let (Some(masses), Some(errors)) = (&set.masses, &mut totals.errors) {
                for (error, row) in errors.iter_mut().zip(rows) {
                    *error += masses.error(row.error_share, 0.0);
                }
            }
        }
        Ok(())
    }

    /// Walks the support vectors across lanes of rows, so that each coefficient is one vector step.
    pub fn scatter<T: Real>(
        &self,
        sets: &[VectorSet<T>],
        rows: &Points<T>,
        mut totals: Totals<'_>,
    ) -> Result<()> {
        let mut block = RowBlock::new(self, rows);
        for set in sets {
            block.add(set)?;
            if let (Some(masses), Some(errors)) = (&set.masses, &mut totals.errors) {
                for ((error, row), tally) in errors.iter_mut().zip(&block.rows).zip(&block.tallies)
                {
                    *error += masses.error(row.error_share, tally.wide());
                }
            }
        }
        block.write(totals.values);
        Ok(())
    }

    /// The part of the rows' outputs that these consecutive `members` of `vectors` give.
    pub fn stream(
        &self,
        vectors: &Matrix<'_>,
        members: &[u32],
        rows: &Points<f64>,
    ) -> Result<Vec<f64>> {
        let mut block = RowBlock::new(self, rows);
        let mut set = VectorSet::default();
        for chunk in members.chunks(CHUNK) {
            set.first = chunk[0] as usize;
            set.points.prepare(self.space, vectors, chunk);
            block.add(&set)?;
        }
        let mut sums = vec![0.0; block.rows.len() * self.outputs];
        block.write(&mut sums);
        Ok(sums)
    }
}

/// Rows in lanes, with their sums so far.
struct RowBlock<'a, T: Real> {
    evaluator: &'a Evaluator<'a>,
    rows: Vec<Point<'a, T>>,
    lanes: Lanes<T>,
    scratch: Scratch<T>,
    /// The lanes, with their padding.
    width: usize,
    /// That many for each output.
    sums: Buffer<f64>,
    /// The tally of the last set's masses, for each lane.
    tallies: Vec<T>,
}

impl<'a, T: Real> RowBlock<'a, T> {
    fn new(evaluator: &'a Evaluator<'a>, rows: &'a Points<T>) -> Self {
        let rows = rows.all();
        let width = rows.len().next_multiple_of(T::LINE);
        Self {
            evaluator,
            lanes: Lanes::new(evaluator.space, &rows, true),
            rows,
            scratch: Scratch::default(),
            width,
            sums: Buffer::zeroed(evaluator.outputs * width),
            tallies: vec![T::ZERO; width],
        }
    }

    fn add(&mut self, set: &VectorSet<T>) -> Result<()> {
        let Evaluator { space, coefficients, control, .. } = *self.evaluator;
        control.check()?;
        let factor = |row: &Point<'_, T>| Some(set.tallied()?.factor(row.error_share).wide());
        let factors: Vec<T> = padded(self.rows.iter().map_while(factor));
        let width = self.width;
        let sums = &mut self.sums[..];
        let tallies = &mut self.tallies;
        tallies.fill(T::ZERO);
        self.lanes.tiles(space, &set.points.all(), &mut self.scratch, |tile| {
            dispatch!(space.level, simd => {
                let vectors = || (tile.row..).zip(tile.sums.chunks_exact(tile.width));
                let spans = coefficients.offsets[set.first + tile.row..].windows(2);
                let sums = &mut sums[tile.lane..];
                for ((vector, values), span) in vectors().zip(spans) {
                    let weights = &coefficients.values[span[0]..span[1]];
                    let outputs = &coefficients.indices[span[0]..];
                    let scale = set.scale(vector);
                    slice::axpy_each(simd, weights, outputs, scale, values, sums, width);
                }
                if let Some(masses) = set.tallied() {
                    let factors = &factors[tile.lane..];
                    let tallies = &mut tallies[tile.lane..];
                    for (vector, values) in vectors() {
                        let (constant, slope) = (masses.constants[vector], masses.slopes[vector]);
                        slice::add_magnitudes(simd, constant, slope, values, factors, tallies);
                    }
                }
            });
        });
        Ok(())
    }

    /// Writes the sums row after row.
    fn write(&self, out: &mut [f64]) {
        let Evaluator { space, outputs, .. } = *self.evaluator;
        let sums: Vec<&[f64]> = self.sums.chunks(self.width).collect();
        let start = |row| row * outputs;
        dispatch!(space.level, simd => slice::transpose(simd, &sums, self.rows.len(), out, start));
    }
}
