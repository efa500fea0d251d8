//! The built-in kernels as a [`KernelOperator`] on the processor.

use std::sync::OnceLock;

use widemargin_core::{
    Block, Combination, Control, Kernel, KernelOperator, Precision, Profile, Result, parallel,
};
use widemargin_data::Matrix;
use widemargin_simd::{Level, Real};

use crate::Cacheable;
use crate::check_domain;
use crate::lanes::{self, CHUNK, Lanes, Scratch};
use crate::points::{Point, Points};
use crate::space::Space;

/// Rows that are prepared together.
const BATCH_ROWS: usize = 2048;
/// f64 copies of the rows are kept up to this many values, and made again for each call beyond.
const KEPT_DOUBLES: usize = 6 << 20;
/// A task aims at this many cycles: enough to pay for being handed to a thread.
const TASK_CYCLES: f64 = 1.5e5;

/// How many walkers make one task against `lanes` lanes.
pub(crate) fn task_rows(space: &Space, lanes: usize) -> usize {
    ((TASK_CYCLES / (space.cycles * lanes as f64 + 20.0)) as usize).max(1).next_multiple_of(CHUNK)
}

/// A built-in kernel bound to rows of a matrix.
#[derive(Debug)]
pub struct TiledKernel<'a> {
    space: Space,
    pub(crate) matrix: Matrix<'a>,
    pub(crate) rows: Vec<u32>,
    singles: Vec<Points<f32>>,
    doubles: Vec<OnceLock<Points<f64>>>,
    size: f64,
    profile: Profile,
}

/// A float type whose prepared rows a [`TiledKernel`] can supply.
trait Stored: Real {
    fn points<'a>(
        kernel: &'a TiledKernel<'_>,
        rows: &[u32],
        spare: &'a mut Points<Self>,
    ) -> Vec<Point<'a, Self>>;
}

impl Stored for f32 {
    fn points<'a>(
        kernel: &'a TiledKernel<'_>,
        rows: &[u32],
        _: &mut Points<f32>,
    ) -> Vec<Point<'a, f32>> {
        let point = |row: usize| kernel.singles[row / BATCH_ROWS].get(row % BATCH_ROWS);
        rows.iter().map(|&row| point(row as usize)).collect()
    }
}

impl Stored for f64 {
    fn points<'a>(
        kernel: &'a TiledKernel<'_>,
        rows: &[u32],
        spare: &'a mut Points<f64>,
    ) -> Vec<Point<'a, f64>> {
        let TiledKernel { space, matrix, doubles, .. } = kernel;
        if doubles.is_empty() {
            let rows: Vec<u32> = rows.iter().map(|&row| kernel.rows[row as usize]).collect();
            spare.prepare(space, matrix, &rows);
            return spare.all();
        }
        let point = |row: usize| {
            let start = row - row % BATCH_ROWS;
            let batch = &kernel.rows[start..kernel.rows.len().min(start + BATCH_ROWS)];
            let points =
                doubles[row / BATCH_ROWS].get_or_init(|| Points::new(space, matrix, batch));
            points.get(row % BATCH_ROWS)
        };
        rows.iter().map(|&row| point(row as usize)).collect()
    }
}

impl<'a> TiledKernel<'a> {
    /// Binds `kernel`, whose gamma must be a number. The operator's row `i` is `rows[i]`.
    pub fn new(kernel: &Kernel, matrix: Matrix<'a>, rows: Vec<u32>) -> Result<Self> {
        Self::with_level(kernel, matrix, rows, Level::new())
    }

    /// Like [`new`](Self::new), with a chosen instruction set.
    pub fn with_level(
        kernel: &Kernel,
        matrix: Matrix<'a>,
        rows: Vec<u32>,
        level: Level,
    ) -> Result<Self> {
        check_domain(kernel, &matrix)?;
        let space = Space::new(kernel, &matrix, &rows, level)?;
        let singles =
            parallel::map(rows.chunks(BATCH_ROWS), |batch| Points::new(&space, &matrix, batch));
        let size = singles.iter().map(|points| points.size).fold(0.0, f64::max);
        let profile = space.formula.profile(size, space.cycles)?;
        let kept = singles.iter().map(Points::stored).sum::<usize>() <= KEPT_DOUBLES;
        let doubles = singles.iter().filter(|_| kept).map(|_| OnceLock::new()).collect();
        Ok(Self { space, matrix, rows, singles, doubles, size, profile })
    }

    /// Like [`KernelOperator::apply`], with the rows of another matrix as the sources.
    pub fn apply_foreign(
        &self,
        sources: &Matrix<'_>,
        weights: &[f64],
        targets: &[u32],
        out: &mut [f64],
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        fn run<T: Stored>(
            kernel: &TiledKernel<'_>,
            sources: &Matrix<'_>,
            weights: &[f64],
            targets: &[u32],
            out: &mut [f64],
            control: &Control,
        ) -> Result<()> {
            let (space, all) = (&kernel.space, (0..sources.rows() as u32).collect::<Vec<_>>());
            all.chunks(lanes::set_size::<T>(space))
                .zip(weights.chunks(lanes::set_size::<T>(space)))
                .try_for_each(|(rows, weights)| {
                    let points = Points::<T>::new(space, sources, rows);
                    kernel.apply_set(
                        (Lanes::new(space, &points.all(), kernel.size.max(points.size)), weights),
                        targets,
                        out,
                        control,
                    )
                })
        }
        match precision {
            Precision::Single => run::<f32>(self, sources, weights, targets, out, control),
            Precision::Double => run::<f64>(self, sources, weights, targets, out, control),
        }
    }

    fn lanes<T: Stored>(&self, rows: &[u32]) -> Lanes<T> {
        Lanes::new(&self.space, &T::points(self, rows, &mut Points::default()), self.size)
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
            let (lanes, task) = (self.lanes::<T>(columns), task_rows(&self.space, columns.len()));
            parallel::try_map(
                rows.chunks(task).zip(out.chunks_mut(task * stride)),
                |(rows, out)| {
                    let (mut spare, mut scratch) = Default::default();
                    let points = T::points(self, rows, &mut spare);
                    lanes.values(&self.space, &points, &mut scratch, |row, lane, values| {
                        out[row * stride + first + lane..][..values.len()].copy_from_slice(values);
                    });
                    control.check()
                },
            )?;
        }
        Ok(())
    }

    fn apply_set<T: Stored>(
        &self,
        (lanes, weights): (Lanes<T>, &[f64]),
        targets: &[u32],
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (task, weights) = (task_rows(&self.space, weights.len()), lanes.pad(weights));
        parallel::try_map(targets.chunks(task).zip(out.chunks_mut(task)), |(targets, out)| {
            control.check()?;
            let (mut spare, mut scratch) = Default::default();
            let points = T::points(self, targets, &mut spare);
            lanes.apply(&self.space, &weights, &points, &mut scratch, out);
            Ok(())
        })
        .map(drop)
    }

    fn apply_in<T: Stored>(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let set = lanes::set_size::<T>(&self.space);
        let mut sets = sources.rows.chunks(set).zip(sources.weights.chunks(set));
        let packed = |(rows, weights)| (self.lanes::<T>(rows), weights);
        if sets.len() == 1 || targets.len() > 8 * CHUNK {
            return sets.try_for_each(|set| self.apply_set(packed(set), targets, out, control));
        }
        // With few targets, the sources are what there is to share out.
        let parts = parallel::try_map(sets, |set| {
            let mut part = vec![0.0; targets.len()];
            self.apply_set(packed(set), targets, &mut part, control).map(|()| part)
        })?;
        for part in parts {
            out.iter_mut().zip(part).for_each(|(out, value)| *out += value);
        }
        Ok(())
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
            Block::Double(out) => self.block_in(rows, columns, out, stride, control),
        }
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        out: &mut [f64],
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        match precision {
            Precision::Single => self.apply_in::<f32>(sources, targets, out, control),
            Precision::Double => self.apply_in::<f64>(sources, targets, out, control),
        }
    }
}

impl Cacheable for TiledKernel<'_> {
    type Columns = Lanes<f32>;

    fn column_bytes(&self) -> usize {
        let postings = if self.space.has_rare() { 28.0 * self.matrix.row_length() } else { 0.0 };
        size_of::<f32>() * self.space.depth() + postings as usize
    }

    fn is_slow_in_blocks(&self) -> bool {
        self.space.has_rare()
    }

    fn columns(&self, rows: &[u32]) -> Lanes<f32> {
        Lanes::packed(
            &self.space,
            &f32::points(self, rows, &mut Points::default()),
            self.size,
            false,
        )
    }

    fn fill(
        &self,
        lanes: &Lanes<f32>,
        sources: &[u32],
        starts: &[usize],
        out: &mut [f32],
    ) -> Result<()> {
        let (mut spare, mut scratch) = (Points::default(), Scratch::default());
        lanes.values(
            &self.space,
            &f32::points(self, sources, &mut spare),
            &mut scratch,
            |row, lane, values| {
                out[starts[row] + lane..][..values.len()].copy_from_slice(values);
            },
        );
        Ok(())
    }
}
