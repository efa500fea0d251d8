//! Prediction: sums of `coefficient * K(support vector, row)` for one or many outputs.

use std::ops::Range;
use std::sync::OnceLock;

use widemargin_core::{Control, Error, Kernel, Precision, Result, parallel};
use widemargin_data::{Matrix, Sparse, Values, spaced_sample};
use widemargin_simd::{Level, Real, dispatch, slice};

use crate::check_domain;
use crate::lanes::{self, CHUNK, Lanes, Scratch};
use crate::points::{Point, Points};
use crate::space::Space;
use crate::tiled::task_rows;

/// Models with at most this many support vectors are fast enough in f64.
const SMALL_MODEL: usize = 256;
/// Support vectors on which f32 is tried against f64, where its error bound is in doubt.
const PROBES: usize = 16;
/// Other rows are taken to have up to this many times the largest error of those.
const PROBE_SAFETY: f64 = 2.0;
/// From this many rows on, a model with several outputs puts the rows in the lanes.
const BATCH_ROWS: usize = 8;

/// Support vectors with their coefficients. Each is evaluated once per row, for all outputs.
#[derive(Debug)]
pub struct Expansion {
    kernel: Kernel,
    vectors: Matrix<'static>,
    coefficients: Matrix<'static>,
    resolution: f64,
    space: OnceLock<Space>,
    precision: OnceLock<Precision>,
    singles: OnceLock<Engine<f32>>,
    doubles: OnceLock<Engine<f64>>,
}

/// The support vectors prepared in one float type, a set at a time.
#[derive(Debug)]
struct Engine<T: Real> {
    sets: Vec<Set<T>>,
    size: f64,
}

#[derive(Debug)]
struct Set<T: Real> {
    first: usize,
    points: Points<T>,
    /// The packed vectors, and their padded coefficients for the first output.
    packed: OnceLock<(Lanes<T>, Vec<T>)>,
}

/// The memory that [`Expansion::evaluate_row`] works in.
#[derive(Debug, Default)]
pub struct Workspace {
    singles: (Points<f32>, Scratch<f32>),
    doubles: (Points<f64>, Scratch<f64>),
}

/// Like `get_or_init`, but safe when `make` runs tasks that reach the same cell on this thread.
fn filled<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Clone for Expansion {
    fn clone(&self) -> Self {
        Self::unprepared(
            self.kernel,
            self.vectors.clone(),
            self.coefficients.clone(),
            self.resolution,
        )
    }
}

impl Expansion {
    /// `coefficients` is a sparse f64 matrix with a row for each vector and a column for each
    /// output. f32 tiles are used only where their error stays below `resolution`.
    pub fn new(
        kernel: Kernel,
        vectors: Matrix<'static>,
        coefficients: Matrix<'static>,
        resolution: f64,
    ) -> Result<Self> {
        kernel.gamma_value()?;
        check_domain(&kernel, &vectors)?;
        let sparse = coefficients.pattern().is_some();
        let double = matches!(coefficients.values(), Values::Double(_));
        if !sparse || !double || coefficients.rows() != vectors.rows() {
            return Err(Error::Data(
                "each support vector needs a sparse row of f64 coefficients".into(),
            ));
        }
        Ok(Self::unprepared(kernel, vectors, coefficients, resolution))
    }

    fn unprepared(
        kernel: Kernel,
        vectors: Matrix<'static>,
        coefficients: Matrix<'static>,
        resolution: f64,
    ) -> Self {
        let (space, precision, singles, doubles) = Default::default();
        Self { kernel, vectors, coefficients, resolution, space, precision, singles, doubles }
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The support vectors.
    pub fn vectors(&self) -> &Matrix<'static> {
        &self.vectors
    }

    /// The coefficients: a row for each vector, a column for each output.
    pub fn coefficients(&self) -> &Matrix<'static> {
        &self.coefficients
    }

    /// The largest error allowed in an output.
    pub fn resolution(&self) -> f64 {
        self.resolution
    }

    /// Calls `visit` with runs of rows and their outputs, row after row, and returns its results.
    pub fn evaluate<R: Send>(
        &self,
        rows: &Matrix<'_>,
        control: &Control,
        visit: impl Fn(Range<usize>, &mut [f64]) -> R + Sync,
    ) -> Result<Vec<R>> {
        check_domain(&self.kernel, rows)?;
        let (space, precision, outputs) = (self.space()?, self.precision()?, self.outputs());
        let (vectors, widest) = (self.vectors.rows(), lanes::panel_width::<f32>(space));
        let task = match outputs {
            1 => task_rows(space, vectors),
            // An inverted index pays for its lookups over many lanes.
            _ if space.has_rare() => 4 * widest,
            _ => 2 * widest,
        };
        let task = task.min(rows.rows().div_ceil(parallel::threads()).max(1).next_multiple_of(16));
        self.prepare(precision, outputs == 1 || rows.rows() < BATCH_ROWS)?;
        parallel::try_map((0..rows.rows()).step_by(task), |first| {
            let range = first..rows.rows().min(first + task);
            let part: Vec<u32> = range.clone().map(|row| row as u32).collect();
            let mut out = vec![0.0; part.len() * outputs];
            self.evaluate_part(
                precision,
                rows,
                &part,
                &mut Workspace::default(),
                &mut out,
                control,
            )?;
            Ok(visit(range, &mut out))
        })
    }

    /// Prepares the model for rows of at most `length` stored values, and returns memory for them.
    pub fn workspace(&self, length: usize) -> Result<Workspace> {
        let (space, mut workspace) = (self.space()?, Workspace::default());
        self.prepare(self.precision()?, true)?;
        workspace.singles.0.reserve_row(space, length);
        workspace.singles.1.reserve_row(space);
        workspace.doubles.0.reserve_row(space, length);
        workspace.doubles.1.reserve_row(space);
        Ok(workspace)
    }

    /// Writes the outputs of a one-row matrix to `out`, with no allocation and no threads.
    pub fn evaluate_row(
        &self,
        row: &Matrix<'_>,
        workspace: &mut Workspace,
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        check_domain(&self.kernel, row)?;
        self.evaluate_part(self.precision()?, row, &[0], workspace, out, control)
    }

    fn outputs(&self) -> usize {
        self.coefficients.columns()
    }

    fn sparse_coefficients(&self) -> Sparse<'_, f64> {
        match (self.coefficients.values(), self.coefficients.pattern()) {
            (Values::Double(values), Some(at)) => {
                Sparse { values, indices: &at.indices, offsets: &at.offsets }
            }
            _ => Sparse { values: &[], indices: &[], offsets: &[] },
        }
    }

    fn space(&self) -> Result<&Space> {
        filled(&self.space, || {
            Space::new(&self.kernel, &self.vectors, &self.all_vectors(), Level::new())
        })
    }

    fn all_vectors(&self) -> Vec<u32> {
        (0..self.vectors.rows() as u32).collect()
    }

    fn engine<'a, T: Real>(&self, cell: &'a OnceLock<Engine<T>>) -> Result<&'a Engine<T>> {
        filled(cell, || {
            let (space, all) = (self.space()?, self.all_vectors());
            let sets = parallel::map(all.chunks(lanes::set_size::<T>(space)), |set| Set {
                first: set[0] as usize,
                points: Points::new(space, &self.vectors, set),
                packed: OnceLock::new(),
            });
            let size = sets.iter().map(|set| set.points.size).fold(0.0, f64::max);
            Ok(Engine { sets, size })
        })
    }

    fn packed<'a, T: Real>(&self, set: &'a Set<T>, size: f64) -> Result<&'a (Lanes<T>, Vec<T>)> {
        filled(&set.packed, || {
            let points = set.points.all();
            let lanes = Lanes::new(self.space()?, &points, size);
            let weights = (0..points.len()).map(|lane| self.coefficients.get(set.first + lane, 0));
            let weights = lanes.pad(&weights.collect::<Vec<_>>());
            Ok((lanes, weights))
        })
    }

    /// Builds what the tasks would otherwise race to build.
    fn prepare(&self, precision: Precision, packed: bool) -> Result<()> {
        fn pack<T: Real>(owner: &Expansion, engine: &Engine<T>, packed: bool) -> Result<()> {
            let sets = engine.sets.iter().filter(|_| packed);
            let sets = sets.filter(|set| set.packed.get().is_none());
            parallel::try_map(sets, |set| owner.packed(set, engine.size)).map(drop)
        }
        match precision {
            Precision::Single => pack(self, self.engine(&self.singles)?, packed),
            Precision::Double => pack(self, self.engine(&self.doubles)?, packed),
        }
    }

    fn precision(&self) -> Result<Precision> {
        let choose = || {
            if self.vectors.rows() <= SMALL_MODEL {
                return Ok(Precision::Double);
            }
            let (space, engine) = (self.space()?, self.engine(&self.singles)?);
            let Sparse { values, indices, .. } = self.sparse_coefficients();
            let mut squares = vec![0.0; self.outputs()];
            indices
                .iter()
                .zip(values)
                .for_each(|(&at, value)| squares[at as usize] += value * value);
            let length = squares.into_iter().fold(0.0, f64::max).sqrt();
            let bound = space.formula.profile(engine.size, space.cycles)?.single_error * length;
            let fine = (1e-20..1e20).contains(&length)
                && (bound <= self.resolution
                    || bound.is_finite() && PROBE_SAFETY * self.probe(engine)? <= self.resolution);
            Ok(if fine { Precision::Single } else { Precision::Double })
        };
        filled(&self.precision, choose).copied()
    }

    /// The largest error of f32 outputs at a few of the support vectors.
    fn probe(&self, engine: &Engine<f32>) -> Result<f64> {
        let (space, all, control) = (self.space()?, self.all_vectors(), Control::default());
        // The error is largest at the rows farthest from the centre.
        let mut by_size = all.clone();
        let size = |&at: &u32| {
            engine.sets.iter().rfind(|set| set.first <= at as usize).map_or(0, |set| {
                set.points.get(at as usize - set.first).walker.offset.abs().to_bits()
            })
        };
        by_size.sort_by_cached_key(size);
        let sample = spaced_sample(&by_size[by_size.len() / 2..], PROBES);
        let mut errors = vec![0.0; sample.len() * self.outputs()];
        let probes = Points::new(space, &self.vectors, &sample);
        self.scatter(&engine.sets, engine.size, &probes, &mut errors, &control)?;
        let probes = Points::<f64>::new(space, &self.vectors, &sample);
        let parts = parallel::try_map(all.chunks(8 * CHUNK), |part| {
            let points = Points::new(space, &self.vectors, part);
            let set = Set { first: part[0] as usize, points, packed: OnceLock::new() };
            let mut exact = vec![0.0; errors.len()];
            self.scatter(&[set], engine.size, &probes, &mut exact, &control).map(|()| exact)
        })?;
        for exact in parts {
            errors.iter_mut().zip(exact).for_each(|(error, exact)| *error -= exact);
        }
        Ok(errors.iter().fold(0.0, |most, error| error.abs().max(most)))
    }

    fn evaluate_part(
        &self,
        precision: Precision,
        rows: &Matrix<'_>,
        part: &[u32],
        workspace: &mut Workspace,
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        if precision == Precision::Single {
            self.evaluate_in(&self.singles, rows, part, &mut workspace.singles, out, control)?;
            // Rows far beyond the training data can overflow f32.
            let size = workspace.singles.0.size;
            if size < 1e20 && out.iter().all(|value| value.is_finite()) {
                return Ok(());
            }
        }
        self.evaluate_in(&self.doubles, rows, part, &mut workspace.doubles, out, control)?;
        match out.iter().position(|value| !value.is_finite()) {
            None => Ok(()),
            Some(at) => Err(Error::Data(format!(
                "the kernel overflows on row {}, which is far beyond the training data",
                part[at / self.outputs()]
            ))),
        }
    }

    fn evaluate_in<T: Real>(
        &self,
        engine: &OnceLock<Engine<T>>,
        rows: &Matrix<'_>,
        part: &[u32],
        (points, scratch): &mut (Points<T>, Scratch<T>),
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (space, engine) = (self.space()?, self.engine(engine)?);
        points.prepare(space, rows, part);
        out.fill(0.0);
        if self.outputs() > 1 && rows.rows() >= BATCH_ROWS {
            return self.scatter(&engine.sets, engine.size, points, out, control);
        }
        match part.len() {
            1 => self.gather(engine, &[points.get(0)], scratch, out, control),
            _ => self.gather(engine, &points.all(), scratch, out, control),
        }
    }

    /// Walks the rows across lanes of support vectors.
    fn gather<T: Real>(
        &self,
        engine: &Engine<T>,
        points: &[Point<'_, T>],
        scratch: &mut Scratch<T>,
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (space, outputs) = (self.space()?, self.outputs());
        let Sparse { values: coefficients, indices, offsets } = self.sparse_coefficients();
        for set in &engine.sets {
            control.check()?;
            let (lanes, weights) = self.packed(set, engine.size)?;
            if outputs == 1 {
                lanes.apply(space, weights, points, scratch, out);
                continue;
            }
            lanes.values(space, points, scratch, |row, lane, values| {
                let out = &mut out[row * outputs..][..outputs];
                for (span, value) in offsets[set.first + lane..].windows(2).zip(values) {
                    for at in span[0]..span[1] {
                        out[indices[at] as usize] += coefficients[at] * value.wide();
                    }
                }
            });
        }
        Ok(())
    }

    /// Walks the support vectors across lanes of rows, so that each coefficient is one vector step.
    fn scatter<T: Real>(
        &self,
        sets: &[Set<T>],
        size: f64,
        rows: &Points<T>,
        out: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (space, outputs, rows) = (self.space()?, self.outputs(), rows.all());
        let Sparse { values: coefficients, indices, offsets } = self.sparse_coefficients();
        let (lanes, mut scratch) = (Lanes::new(space, &rows, size), Scratch::default());
        let width = rows.len().next_multiple_of(T::LINE);
        let mut sums = widemargin_simd::Buffer::<f64>::zeroed(outputs * width);
        let sums = &mut sums[..];
        for set in sets {
            control.check()?;
            lanes.tiles(space, &set.points.all(), &mut scratch, |tile| {
                dispatch!(space.level, simd => {
                    let spans = offsets[set.first + tile.row..].windows(2);
                    for (span, values) in spans.zip(tile.sums.chunks_exact(tile.width)) {
                        for at in span[0]..span[1] {
                            let sums = &mut sums[indices[at] as usize * width + tile.lane..];
                            slice::axpy(simd, coefficients[at], values, sums);
                        }
                    }
                });
            });
        }
        let sums: Vec<&[f64]> = sums.chunks(width).collect();
        dispatch!(space.level, simd => slice::transpose(simd, &sums, rows.len(), out, |row| row * outputs));
        Ok(())
    }
}
