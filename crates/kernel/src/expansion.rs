//! Prediction: sums of `coefficient * K(support vector, row)` for one or many outputs.

use std::sync::{Arc, OnceLock};

use widemargin_core::{Control, Error, Kernel, Overflow, Precision, Result, Totals, parallel};
use widemargin_data::{Matrix, Sparse, Values, spaced_sample};
use widemargin_simd::{Level, Real};

use crate::error::{KernelError, check_rows};
use crate::estimate::{self, PROBES, Probed};
use crate::formula::check_domain;
use crate::lanes::{self, Scratch};
use crate::points::Points;
use crate::rounding::{Accrual, ErrorLaw, Masses};
use crate::space::Space;
use crate::vectors::{Evaluator, VectorSet};

/// Models with at most this many support vectors are fast enough in f64.
const SMALL_MODEL: usize = 256;
/// With more outputs than this, the coefficients take the time, and f32 tiles would save nothing.
const MANY_OUTPUTS: usize = 4096;
/// From this many rows on, a model with several outputs puts the rows in the lanes.
const BATCH_ROWS: usize = 8;
/// Up to this many f64 rows of a batch twice as large meet the vectors as they are converted, which
/// is cheaper than keeping them all in f64.
const STREAMED_ROWS: usize = 128;
/// The parts that the vectors are then cut into, for threads.
const STREAMED_PARTS: usize = 8;
/// The most sums that a task holds, unless one line of lanes has more.
const TASK_SUMS: usize = 1 << 20;

/// Support vectors with their coefficients. Each is evaluated once per row, for all outputs.
#[derive(Debug)]
pub struct Expansion {
    kernel: Kernel,
    vectors: Arc<Matrix<'static>>,
    coefficients: Arc<Matrix<'static>>,
    space: OnceLock<Space>,
    singles: OnceLock<Vec<VectorSet<f32>>>,
    doubles: OnceLock<Vec<VectorSet<f64>>>,
    /// `None` inside if f32 is of no use.
    probed: OnceLock<Option<Probed>>,
}

/// The outputs of some rows.
#[derive(Debug)]
pub struct Outputs<'a> {
    /// The rows.
    pub rows: &'a [u32],
    /// Their outputs, row after row.
    pub sums: &'a mut [f64],
    /// For each row, an estimate of how far any of its outputs is from the f64 value. It depends on
    /// that row and the model alone. Where it is infinite, the outputs mean nothing.
    pub errors: &'a [f64],
}

/// The memory that [`Expansion::evaluate_row`] works in.
#[derive(Debug, Default)]
pub struct Workspace {
    singles: Memory<f32>,
    doubles: Memory<f64>,
}

#[derive(Debug, Default)]
struct Memory<T: Real> {
    points: Points<T>,
    scratch: Scratch<T>,
}

/// Like `get_or_init`, but safe when `make` runs tasks that reach the same cell on this thread.
fn filled<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Expansion {
    /// `coefficients` is a sparse f64 matrix with a row for each vector and a column for each
    /// output.
    pub fn new(
        kernel: Kernel,
        vectors: Arc<Matrix<'static>>,
        coefficients: Arc<Matrix<'static>>,
    ) -> Result<Self> {
        kernel.gamma_value()?;
        check_domain(&kernel, &vectors, &Control::default())?;
        let sparse = coefficients.pattern().is_some();
        let double = matches!(coefficients.values(), Values::Double(_));
        if !sparse || !double || coefficients.rows() != vectors.rows() {
            return Err(Error::data(KernelError::Coefficients));
        }
        let (space, singles, doubles, probed) = Default::default();
        Ok(Self { kernel, vectors, coefficients, space, singles, doubles, probed })
    }

    /// The precision to try first, where a typical row can stand an error of `allowed`.
    pub fn precision_for(&self, allowed: f64, control: &Control) -> Result<Precision> {
        let single = allowed > 0.0
            && self.probed(control)?.is_some_and(|probed| probed.typical_error <= allowed);
        Ok(if single { Precision::Single } else { Precision::Double })
    }

    /// Calls `visit` with the outputs of runs of the `selection` of rows, and returns its results.
    ///
    /// `precision` must be f64 or come from [`precision_for`](Self::precision_for).
    pub fn evaluate<R: Send>(
        &self,
        rows: &Matrix<'_>,
        selection: &[u32],
        precision: Precision,
        control: &Control,
        visit: impl Fn(Outputs<'_>) -> R + Sync,
    ) -> Result<Vec<R>> {
        check_rows(selection, rows.rows())?;
        check_domain(&self.kernel, rows, control)?;
        let count = selection.len();
        let outputs = self.outputs();
        let few = count <= STREAMED_ROWS && rows.rows() >= 2 * STREAMED_ROWS;
        if few && precision == Precision::Double && outputs <= MANY_OUTPUTS {
            let mut sums = self.streamed(rows, selection, control)?;
            check_overflow(selection, &sums)?;
            let errors = &vec![0.0; count];
            return Ok(vec![visit(Outputs { rows: selection, sums: &mut sums, errors })]);
        }
        let space = self.space()?;
        let scatter = outputs > 1 && count >= BATCH_ROWS;
        let widest = lanes::panel_width::<f32>(space);
        let task = match outputs {
            1 => lanes::task_rows(space, self.vectors.rows()),
            // An inverted index pays for its lookups over many lanes.
            _ if space.has_rare() => 4 * widest,
            _ => 2 * widest,
        };
        let task = task.min(count.div_ceil(parallel::threads()).max(1).next_multiple_of(f32::LINE));
        let task = task.min((TASK_SUMS / outputs.max(1)).max(1).next_multiple_of(f64::LINE));
        self.prepare(precision, !scatter, control)?;
        control.try_map(selection.chunks(task), |part| {
            let mut sums = vec![0.0; part.len() * outputs];
            let mut errors = vec![0.0; part.len()];
            let job = Job { rows, part, scatter, sums: &mut sums, errors: &mut errors };
            self.run(job, precision, &mut Workspace::default(), control)?;
            Ok(visit(Outputs { rows: part, sums: &mut sums, errors: &errors }))
        })
    }

    /// Prepares the model for rows of at most `length` stored values, and returns memory for them.
    pub fn workspace(&self, length: usize, control: &Control) -> Result<Workspace> {
        let space = self.space()?;
        let mut workspace = Workspace::default();
        self.prepare(self.precision_for(f64::MAX, control)?, true, control)?;
        self.prepare(Precision::Double, true, control)?;
        workspace.singles.points.reserve_row(space, length);
        workspace.singles.scratch.reserve_row(space);
        workspace.doubles.points.reserve_row(space, length);
        workspace.doubles.scratch.reserve_row(space);
        Ok(workspace)
    }

    /// Writes the outputs of a one-row matrix to `sums`, with no allocation and no threads, and
    /// returns their [error](Outputs::errors).
    pub fn evaluate_row(
        &self,
        row: &Matrix<'_>,
        precision: Precision,
        workspace: &mut Workspace,
        sums: &mut [f64],
        control: &Control,
    ) -> Result<f64> {
        check_domain(&self.kernel, row, control)?;
        let mut errors = [0.0];
        let job = Job { rows: row, part: &[0], scatter: false, sums, errors: &mut errors };
        self.run(job, precision, workspace, control).map(|()| errors[0])
    }

    fn outputs(&self) -> usize {
        self.coefficients.columns()
    }

    fn space(&self) -> Result<&Space> {
        filled(&self.space, || {
            Space::new(&self.kernel, &self.vectors, &self.all_vectors(), Level::new())
        })
    }

    fn all_vectors(&self) -> Vec<u32> {
        (0..self.vectors.rows() as u32).collect()
    }

    fn evaluator<'a>(&'a self, control: &'a Control) -> Result<Evaluator<'a>> {
        let coefficients = match (self.coefficients.values(), self.coefficients.pattern()) {
            (Values::Double(values), Some(at)) => {
                Sparse { values, indices: &at.indices, offsets: &at.offsets }
            }
            _ => Sparse { values: &[], indices: &[], offsets: &[] },
        };
        Ok(Evaluator { space: self.space()?, coefficients, outputs: self.outputs(), control })
    }

    /// Calls `work` with each set of the vectors.
    fn each_set<T: Real, R: Send>(
        &self,
        control: &Control,
        work: impl Fn(VectorSet<T>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let space = self.space()?;
        let all = self.all_vectors();
        let sets = all.chunks(lanes::set_size::<T>(space));
        control.try_map(sets, |set| Ok(work(VectorSet::new(space, &self.vectors, set))))
    }

    fn doubles(&self, control: &Control) -> Result<&[VectorSet<f64>]> {
        filled(&self.doubles, || self.each_set(control, |set| set)).map(Vec::as_slice)
    }

    /// The vectors in f32, each with its part in the error of an output.
    fn singles(&self, control: &Control) -> Result<&[VectorSet<f32>]> {
        let law = self.space()?.formula.law().of_values();
        let describe = |mut set: VectorSet<f32>| {
            if law == ErrorLaw::Relative {
                set.scales = set.points.shift_offsets(|at| estimate::dither(set.first + at));
            }
            let describe = |(vector, point)| {
                let mut largest = 0.0f64;
                self.coefficients.for_each(vector, |_, value| largest = largest.max(value.abs()));
                (estimate::cell(point), largest)
            };
            let vectors: Vec<(u32, f64)> =
                (set.first..).zip(&set.points.all()).map(describe).collect();
            (set, vectors)
        };
        let prepare = || {
            let (mut sets, vectors): (Vec<_>, Vec<_>) =
                self.each_set(control, describe)?.into_iter().unzip();
            let masses = estimate::squared_masses(&vectors.concat());
            for set in &mut sets {
                let shares = set.points.all().into_iter().map(|point| point.error_share);
                let sources = masses[set.first..].iter().copied().zip(shares);
                set.masses = Some(Masses::new(law, Accrual::Independent, sources));
            }
            Ok(sets)
        };
        filled(&self.singles, prepare).map(Vec::as_slice)
    }

    /// Builds what the tasks would otherwise race to build.
    fn prepare(&self, precision: Precision, packed: bool, control: &Control) -> Result<()> {
        let evaluator = self.evaluator(control)?;
        match precision {
            Precision::Single => evaluator.pack(self.singles(control)?.iter().filter(|_| packed)),
            Precision::Double => evaluator.pack(self.doubles(control)?.iter().filter(|_| packed)),
        }
    }

    fn probed(&self, control: &Control) -> Result<Option<Probed>> {
        filled(&self.probed, || self.probe(control)).copied()
    }

    /// Tries f32 against f64 at a few of the support vectors.
    fn probe(&self, control: &Control) -> Result<Option<Probed>> {
        let rows = &*self.vectors;
        if rows.rows() <= SMALL_MODEL || self.outputs() > MANY_OUTPUTS {
            return Ok(None);
        }
        let space = self.space()?;
        let sets = self.singles(control)?;
        let profile = space.profile(sets.iter().flat_map(|set| set.points.extents()))?;
        if !profile.single_error.is_finite() {
            return Ok(None);
        }
        let part = &spaced_sample(&self.all_vectors(), PROBES);
        let mut sums = vec![0.0; part.len() * self.outputs()];
        let mut squares = vec![0.0; part.len()];
        let mut job = Job { rows, part, scatter: true, sums: &mut sums, errors: &mut squares };
        let mut memory = Memory::default();
        self.run_in(sets, &mut job, &mut memory, control)?;
        let shares = memory.points.all().iter().map(|point| point.error_share.wide()).collect();
        let share = (space.formula.law() == ErrorLaw::Relative).then(|| estimate::median(shares));
        Ok(Some(Probed::new(&sums, &self.streamed(rows, part, control)?, &squares, share)))
    }

    /// The f64 outputs of a few rows, without keeping the vectors in f64.
    fn streamed(&self, rows: &Matrix<'_>, part: &[u32], control: &Control) -> Result<Vec<f64>> {
        let evaluator = self.evaluator(control)?;
        let all = self.all_vectors();
        let points = Points::<f64>::new(evaluator.space, rows, part);
        let mut sums = vec![0.0; part.len() * self.outputs()];
        let size = all.len().div_ceil(STREAMED_PARTS).max(1);
        let stream = |members| evaluator.stream(&self.vectors, members, &points);
        for terms in parallel::try_map(all.chunks(size), stream)? {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        Ok(sums)
    }

    fn run(
        &self,
        mut job: Job<'_>,
        precision: Precision,
        workspace: &mut Workspace,
        control: &Control,
    ) -> Result<()> {
        if precision == Precision::Double {
            self.run_in(self.doubles(control)?, &mut job, &mut workspace.doubles, control)?;
            return check_overflow(job.part, job.sums);
        }
        self.run_in(self.singles(control)?, &mut job, &mut workspace.singles, control)?;
        let probed = self.probed(control)?;
        let relative = self.space()?.formula.law() == ErrorLaw::Relative;
        let points = &workspace.singles.points;
        let by_row = job.errors.iter_mut().zip(job.sums.chunks_mut(self.outputs().max(1)));
        for (row, (error, sums)) in by_row.enumerate() {
            let share = if relative { points.get(row).error_share.wide() } else { 0.0 };
            *error = probed.map_or(f64::INFINITY, |probed| probed.error(*error, share, sums));
            // Rows far beyond the training data can overflow f32.
            if !error.is_finite() {
                *error = f64::INFINITY;
                sums.fill(0.0);
            }
        }
        Ok(())
    }

    /// Writes a job's sums, and with f32 sets the summed squares of their terms' errors.
    fn run_in<T: Real>(
        &self,
        sets: &[VectorSet<T>],
        Job { rows, part, scatter, sums, errors }: &mut Job<'_>,
        Memory { points, scratch }: &mut Memory<T>,
        control: &Control,
    ) -> Result<()> {
        let evaluator = self.evaluator(control)?;
        points.prepare(evaluator.space, rows, part);
        sums.fill(0.0);
        let estimated = sets.iter().any(|set| set.masses.is_some());
        let totals = Totals { values: sums, errors: estimated.then_some(errors) };
        match part {
            _ if *scatter => evaluator.scatter(sets, points, totals),
            [_] => evaluator.gather(sets, &[points.get(0)], scratch, totals),
            _ => evaluator.gather(sets, &points.all(), scratch, totals),
        }
    }
}

/// Some rows of a matrix, and where their outputs go.
struct Job<'a> {
    rows: &'a Matrix<'a>,
    part: &'a [u32],
    /// Whether the rows go in the lanes, and not the support vectors.
    scatter: bool,
    sums: &'a mut [f64],
    errors: &'a mut [f64],
}

fn check_overflow(rows: &[u32], sums: &[f64]) -> Result<()> {
    let Some(at) = sums.iter().position(|sum| !sum.is_finite()) else { return Ok(()) };
    Err(Error::data(Overflow::KernelOfRow { row: rows[at * rows.len() / sums.len()] }))
}
