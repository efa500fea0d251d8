//! The built-in kernels as a [`KernelOperator`] on the processor.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use widemargin_core::{
    Block, Combination, Control, Error, Kernel, KernelOperator, Precision, Profile, Result, Totals,
    parallel,
};
use widemargin_data::Matrix;
use widemargin_simd::{Level, Real, dispatch, padded};

use crate::error::check_rows;
use crate::formula::check_domain;
use crate::lanes::{self, CHUNK, Lanes, Scratch};
use crate::points::{Point, Points};
use crate::rounding::{Accrual, ErrorLaw, Masses, ROUNDED_ERROR_SHARE};
use crate::space::Space;
use crate::{Cacheable, KernelError};

/// f64 copies of all rows are kept up to this many bytes, once as many have been made for calls.
const KEPT_BYTES: usize = 48 << 20;
/// Otherwise a call packs this many bytes of sources for each copy that it makes of a target.
const BLOCK_BYTES: usize = 8 << 20;
/// Up to this many targets, it is the sets of sources that are shared out among threads.
const FEW_TARGETS: usize = 8 * CHUNK;
/// A row's error share in f64 is at most this times that in f32, for any length that f32 allows.
const DOUBLE_RATIO: f32 = 1e-4;
/// Roughly, what an inverted index takes for each non-zero: its entry and its buckets.
const INDEX_BYTES: f64 = 32.0;

/// A built-in kernel bound to rows of a matrix.
#[derive(Debug)]
pub struct TiledKernel<'a> {
    space: Space,
    pub(crate) matrix: Matrix<'a>,
    pub(crate) rows: Vec<u32>,
    /// The rows in each batch of `singles` and `doubles`: a power of two.
    batch_rows: usize,
    singles: Vec<Points<f32>>,
    doubles: OnceLock<Vec<Points<f64>>>,
    /// What all rows take in f64.
    double_bytes: usize,
    /// The f64 rows that calls have needed so far.
    doubles_made: AtomicUsize,
    profile: Profile,
}

/// A float type whose prepared rows a [`TiledKernel`] can supply.
trait Stored: Real {
    /// The batches of all rows, if they are kept.
    fn kept<'a>(kernel: &'a TiledKernel<'_>) -> Option<&'a [Points<Self>]>;
}

impl Stored for f32 {
    fn kept<'a>(kernel: &'a TiledKernel<'_>) -> Option<&'a [Points<f32>]> {
        Some(&kernel.singles)
    }
}

impl Stored for f64 {
    fn kept<'a>(kernel: &'a TiledKernel<'_>) -> Option<&'a [Points<f64>]> {
        kernel.doubles.get().map(Vec::as_slice)
    }
}

impl<'a> TiledKernel<'a> {
    /// Binds `kernel`, whose gamma must be a number. The operator's row `i` is `rows[i]`.
    pub fn new(kernel: &Kernel, matrix: Matrix<'a>, rows: Vec<u32>) -> Result<Self> {
        Self::build(kernel, matrix, rows, Level::new(), &Control::default())
    }

    /// Binds `kernel` to every row, after checking that all are finite.
    pub fn whole(kernel: &Kernel, matrix: Matrix<'a>) -> Result<Self> {
        matrix.check_finite()?;
        let rows = (0..matrix.rows() as u32).collect();
        Self::new(kernel, matrix, rows)
    }

    /// Like [`new`](Self::new), with a chosen instruction set and a way to cancel.
    pub fn build(
        kernel: &Kernel,
        matrix: Matrix<'a>,
        rows: Vec<u32>,
        level: Level,
        control: &Control,
    ) -> Result<Self> {
        check_rows(&rows, matrix.rows())?;
        check_domain(kernel, &matrix, control)?;
        let space = Space::new(kernel, &matrix, &rows, level)?;
        let prepare = |batch| Ok(Points::new(&space, &matrix, batch));
        let batch_rows = matrix.task_rows();
        let singles = control.try_map(rows.chunks(batch_rows), prepare)?;
        let profile = space.profile(singles.iter().flat_map(Points::extents))?;
        let double_bytes = singles.iter().map(|points| points.double_bytes(&space)).sum();
        let (doubles, doubles_made) = Default::default();
        let tiles = Self {
            space,
            matrix,
            rows,
            batch_rows,
            singles,
            doubles,
            double_bytes,
            doubles_made,
            profile,
        };
        if tiles.fills_in_doubles() {
            tiles.expect_doubles(2 * tiles.rows.len(), control)?;
        }
        Ok(tiles)
    }

    /// Notes that `count` rows are needed in f64, and keeps all of them once that would have paid.
    fn expect_doubles(&self, count: usize, control: &Control) -> Result<()> {
        let earlier = self.doubles_made.fetch_add(count, Relaxed);
        let enough = self.rows.len() * if self.singles.len() == 1 { 1 } else { 2 };
        if earlier < enough && earlier + count >= enough && self.double_bytes <= KEPT_BYTES {
            let prepare = |batch| Ok(Points::new(&self.space, &self.matrix, batch));
            let doubles = control.try_map(self.rows.chunks(self.batch_rows), prepare)?;
            self.doubles.get_or_init(|| doubles);
        }
        Ok(())
    }

    /// These rows, prepared in `spare` unless they are kept.
    fn points<'s, T: Stored>(
        &'s self,
        rows: &[u32],
        spare: &'s mut Points<T>,
    ) -> Vec<Point<'s, T>> {
        let Some(kept) = T::kept(self) else {
            let rows: Vec<u32> = rows.iter().map(|&row| self.rows[row as usize]).collect();
            spare.prepare(&self.space, &self.matrix, &rows);
            return spare.all();
        };
        rows.iter().map(|&row| self.point(kept, row)).collect()
    }

    #[inline(always)]
    fn point<'s, T: Real>(&self, batches: &'s [Points<T>], row: u32) -> Point<'s, T> {
        let batch = &batches[row as usize >> self.batch_rows.trailing_zeros()];
        batch.get(row as usize & (self.batch_rows - 1))
    }

    /// Like [`KernelOperator::apply`], with the rows of another matrix as the sources.
    pub fn apply_foreign(
        &self,
        sources: &Matrix<'_>,
        weights: &[f64],
        targets: &[u32],
        totals: Totals<'_>,
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        check_rows(targets, self.rows.len())?;
        if weights.len() != sources.rows() {
            let cause = KernelError::Weights { weights: weights.len(), rows: sources.rows() };
            return Err(Error::data(cause));
        }
        let rows: Vec<u32> = (0..sources.rows() as u32).collect();
        let numbered = Combination { rows: &rows, weights };
        let foreign = Some(sources);
        match precision {
            Precision::Single => self.apply_in::<f32>(foreign, numbered, targets, totals, control),
            Precision::Double => self.apply_in::<f64>(foreign, numbered, targets, totals, control),
        }
    }

    fn lanes<T: Stored>(&self, rows: &[u32], may_thread: bool) -> Lanes<T> {
        Lanes::new(&self.space, &self.points(rows, &mut Points::default()), may_thread)
    }

    /// Calls `visit(row, first lane, values)` until it has seen all of `rows` against `lanes`.
    fn values<T: Stored>(
        &self,
        rows: &[u32],
        lanes: &Lanes<T>,
        visit: impl FnMut(usize, usize, &[T]),
    ) {
        let mut spare = Points::default();
        lanes.values(&self.space, &self.points(rows, &mut spare), &mut Scratch::default(), visit);
    }

    fn block_in<T: Stored>(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: &mut [T],
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        let set = lanes::set_size::<T>(&self.space);
        for (first, columns) in (0..).step_by(set).zip(columns.chunks(set)) {
            let lanes = self.lanes::<T>(columns, true);
            let task = lanes::task_rows(&self.space, columns.len());
            let parts = rows.chunks(task).zip(out.chunks_mut(task * stride));
            parallel::try_map(parts, |(rows, out)| {
                self.values(rows, &lanes, |row, lane, values| {
                    out[row * stride + first + lane..][..values.len()].copy_from_slice(values);
                });
                control.check()
            })?;
        }
        Ok(())
    }

    /// Packs as many sources as make one set of lanes, with their masses if errors are `bounded`.
    fn source_set<T: Stored>(
        &self,
        foreign: Option<&Matrix<'_>>,
        sources: Combination<'_>,
        bounded: bool,
    ) -> SourceSet<T> {
        let mut spare = Points::default();
        let points = match foreign {
            Some(matrix) => {
                spare.prepare(&self.space, matrix, sources.rows);
                spare.all()
            }
            None => self.points(sources.rows, &mut spare),
        };
        let masses = sources.weights.iter().map(|weight| weight.abs());
        let masses = masses.zip(points.iter().map(|point| point.error_share));
        SourceSet {
            lanes: Lanes::new(&self.space, &points, true),
            weights: padded(sources.weights.iter().copied()),
            masses: bounded.then(|| Masses::new(self.space.formula.law(), Accrual::Worst, masses)),
        }
    }

    /// The sources are rows of the `foreign` matrix if there is one, and otherwise the operator's.
    fn apply_in<T: Stored>(
        &self,
        foreign: Option<&Matrix<'_>>,
        sources: Combination<'_>,
        targets: &[u32],
        mut totals: Totals<'_>,
        control: &Control,
    ) -> Result<()> {
        if T::IS_DOUBLE {
            self.expect_doubles(sources.rows.len() + targets.len(), control)?;
        }
        let space = &self.space;
        let bounded = totals.errors.is_some();
        let size = lanes::set_size::<T>(space);
        let sets: Vec<_> = sources.chunks(size).collect();
        let pack = |&set: &Combination<'_>| self.source_set::<T>(foreign, set, bounded);
        if sets.len() > 1 && targets.len() <= FEW_TARGETS {
            let mut spare = Points::default();
            let points = self.points(targets, &mut spare);
            let parts = control.try_map(&sets, |set| {
                let (mut values, mut errors) = (vec![0.0; targets.len()], vec![0.0; targets.len()]);
                let own = Totals { values: &mut values, errors: bounded.then_some(&mut errors) };
                pack(set).apply(space, &points, own);
                Ok((values, errors))
            })?;
            for (values, errors) in parts {
                (0..targets.len()).for_each(|at| totals.add(at, values[at], errors[at]));
            }
            return Ok(());
        }
        // Rows that are not kept are made once for as many sets as are packed together.
        let set_bytes = self.double_bytes / self.rows.len().max(1) * size;
        let together = if T::kept(self).is_some() { 1 } else { BLOCK_BYTES / set_bytes.max(1) };
        for sets in sets.chunks(together.max(1)) {
            let packed = match sets {
                [set] => vec![pack(set)],
                _ => control.try_map(sets, |set| Ok(pack(set)))?,
            };
            let task = lanes::task_rows(space, sets.iter().map(|set| set.rows.len()).sum());
            let parts = targets.chunks(task).zip(totals.chunks(task));
            control.try_map(parts, |(targets, mut totals)| {
                let mut spare = Points::default();
                let points = self.points(targets, &mut spare);
                packed.iter().for_each(|set| set.apply(space, &points, totals.reborrow()));
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// Sources in lanes, with their weights.
struct SourceSet<T: Real> {
    lanes: Lanes<T>,
    weights: Vec<T>,
    masses: Option<Masses<T>>,
}

impl<T: Real> SourceSet<T> {
    fn apply(&self, space: &Space, targets: &[Point<'_, T>], totals: Totals<'_>) {
        let scratch = &mut Scratch::default();
        self.lanes.apply(space, &self.weights, self.masses.as_ref(), targets, scratch, totals);
    }
}

impl KernelOperator for TiledKernel<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        match out {
            Block::Single(out) => self.block_in(rows, columns, out, stride, control),
            Block::Double(out) => {
                self.expect_doubles(rows.len() + columns.len(), control)?;
                self.block_in(rows, columns, out, stride, control)
            }
        }
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        totals: Totals<'_>,
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        match precision {
            Precision::Single => self.apply_in::<f32>(None, sources, targets, totals, control),
            Precision::Double => self.apply_in::<f64>(None, sources, targets, totals, control),
        }
    }
}

/// Rows packed for filling a cache.
#[derive(Debug)]
pub enum Columns {
    Single(Lanes<f32>),
    Double(Lanes<f64>),
}

impl TiledKernel<'_> {
    /// An inverted index is about as fast in f64, and long rows of text are where f32's worst case
    /// is furthest from its usual one. Values that are only rounded to f32 need little recomputing.
    fn fills_in_doubles(&self) -> bool {
        self.space.has_rare() && self.space.formula.law() == ErrorLaw::Relative
    }

    fn fill_in<T: Stored>(
        &self,
        lanes: &Lanes<T>,
        rows: &[u32],
        starts: &[usize],
        out: &mut [f32],
    ) {
        self.values(rows, lanes, |row, lane, values| {
            let out = &mut out[starts[row] + lane..][..values.len()];
            dispatch!(self.space.level, _ => for (out, value) in out.iter_mut().zip(values) {
                *out = f32::round_from(value.wide());
            });
        });
    }
}

impl Cacheable for TiledKernel<'_> {
    type Columns = Columns;

    fn column_bytes(&self) -> usize {
        let depth = self.space.depth();
        match self.space.has_rare() {
            true => size_of::<f64>() * depth + (INDEX_BYTES * self.matrix.row_length()) as usize,
            false => size_of::<f32>() * depth,
        }
    }

    fn is_slow_in_blocks(&self) -> bool {
        self.space.has_rare()
    }

    fn law(&self) -> ErrorLaw {
        self.space.formula.law()
    }

    fn error_share(&self, row: u32) -> f32 {
        let single = self.point(&self.singles, row).error_share;
        if self.fills_in_doubles() { ROUNDED_ERROR_SHARE + single * DOUBLE_RATIO } else { single }
    }

    fn columns(&self, rows: &[u32]) -> Columns {
        match self.fills_in_doubles() {
            true => Columns::Double(self.lanes(rows, false)),
            false => Columns::Single(self.lanes(rows, false)),
        }
    }

    fn fill(
        &self,
        columns: &Columns,
        sources: &[u32],
        starts: &[usize],
        out: &mut [f32],
    ) -> Result<()> {
        match columns {
            Columns::Single(lanes) => self.fill_in(lanes, sources, starts, out),
            Columns::Double(lanes) => self.fill_in(lanes, sources, starts, out),
        }
        Ok(())
    }
}
