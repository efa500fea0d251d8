//! The kernel operator. The rows stay on the GPU; a call sends row numbers and fetches results.

use std::sync::{Arc, Mutex};

use cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError, LaunchConfig, PushKernelArg,
    ValidAsZeroBits,
};
use widemargin_core::parallel::lock;
use widemargin_core::{
    Block, Combination, Control, Error, Kernel, KernelOperator, Precision, Profile, Result,
};
use widemargin_data::Matrix;
use widemargin_kernel::Formula;
use widemargin_simd::Real;
use widemargin_simd::tile::{Map, Term};

use crate::gpu::{Loaded, failure};
use crate::upload::{Arrays, Resident};

/// The side of a tile, as in kernels.cu.
const TILE: usize = 128;
/// Blocks that keep a large card busy. With few rows, the columns are shared out to reach it.
const BUSY_BLOCKS: usize = 528;
/// Multiplications in one launch, which keep it well under the 0.2 s allowed to Ctrl-C.
const LAUNCH_PRODUCTS: usize = 1 << 39;
/// How many times cheaper a value is here than on one processor core.
const SPEED: f64 = 100.0;

pub(crate) struct GpuKernel {
    gpu: Arc<Loaded>,
    resident: Resident,
    rows: usize,
    /// The map as kernels.cu numbers it.
    map: i32,
    profile: Profile,
    /// One for each thread that has called at the same time.
    idle: Mutex<Vec<Workspace>>,
}

/// A stream with device memory that grows as calls need it.
struct Workspace {
    stream: Arc<CudaStream>,
    /// Rows, columns, weights, results and the sparse panel, which is all zeros between calls.
    buffers: [Option<CudaSlice<u8>>; 5],
    sums: Vec<f64>,
}

const ROWS: usize = 0;
const COLUMNS: usize = 1;
const WEIGHTS: usize = 2;
const RESULTS: usize = 3;
const PANEL: usize = 4;

type Driven<T> = Result<T, DriverError>;

impl Workspace {
    /// The address of a buffer of at least `bytes`.
    fn reserve(&mut self, buffer: usize, bytes: usize) -> Driven<u64> {
        let slot = &mut self.buffers[buffer];
        let memory = match slot.take().filter(|memory| memory.len() >= bytes) {
            Some(memory) => memory,
            None => self.stream.alloc_zeros(bytes + bytes / 4 + 1)?,
        };
        Ok(slot.insert(memory).device_ptr(&self.stream).0)
    }

    fn send<T: DeviceRepr>(&mut self, buffer: usize, values: &[T]) -> Driven<u64> {
        let address = self.reserve(buffer, size_of_val(values))?;
        // SAFETY: the buffer holds at least these bytes, and `values` outlives the call's
        // synchronisation.
        unsafe {
            cudarc::driver::result::memcpy_htod_async(address, values, self.stream.cu_stream())
        }
        .map(|()| address)
    }
}

fn fetch<T: DeviceRepr>(stream: &CudaStream, address: u64, out: &mut [T]) -> Driven<()> {
    // SAFETY: callers reserve at least `out`'s bytes at `address`, and the copy ends before this returns.
    unsafe { cudarc::driver::result::memcpy_dtoh_async(out, address, stream.cu_stream()) }
        .and_then(|()| stream.synchronize())
}

fn shape(blocks: (usize, usize), threads: u32) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (blocks.0 as u32, blocks.1 as u32, 1),
        block_dim: (threads, 1, 1),
        shared_mem_bytes: 0,
    }
}

impl GpuKernel {
    pub fn new(
        gpu: Arc<Loaded>,
        kernel: &Kernel,
        matrix: &Matrix<'_>,
        rows: &[u32],
    ) -> Result<Self> {
        let formula =
            Formula::new(kernel, matrix, rows).ok().filter(|formula| formula.term == Term::Product);
        let formula = formula.ok_or_else(|| {
            Error::Impossible(
                "the GPU computes only the linear, poly, rbf and sigmoid kernels".into(),
            )
        })?;
        let resident = Resident::new(&gpu, &formula, matrix, rows)?;
        let map = match formula.map {
            Map::Exp2 => -1,
            Map::Tanh => -2,
            Map::Power(degree) => degree.min(i32::MAX as u32) as i32,
        };
        let working_set = Some(1024);
        let profile = Profile {
            working_set,
            ..formula.profile(resident.size, (1.0 + matrix.row_length() / 32.0) / SPEED)?
        };
        Ok(Self { gpu, resident, rows: rows.len(), map, profile, idle: Mutex::default() })
    }

    fn with_workspace(
        &self,
        numbers: [&[u32]; 2],
        work: impl FnOnce(&mut Workspace) -> Driven<()>,
    ) -> Result<()> {
        if numbers.iter().any(|rows| {
            rows.len() > i32::MAX as usize || rows.iter().copied().max() >= Some(self.rows as u32)
        }) {
            return Err(Error::Data("a row number is beyond the kernel's rows".into()));
        }
        let (idle, context) = (lock(&self.idle).pop(), &self.gpu.context);
        let fresh = || {
            context.new_stream().map(|stream| Workspace {
                stream,
                buffers: Default::default(),
                sums: Vec::new(),
            })
        };
        let mut workspace =
            context.bind_to_thread().and_then(|()| idle.map_or_else(fresh, Ok)).map_err(failure)?;
        work(&mut workspace).map_err(failure)?;
        lock(&self.idle).push(workspace);
        Ok(())
    }

    /// Leaves the values, or with `weights` their sum for each row, at the address returned.
    fn launch<T: Real + DeviceRepr + ValidAsZeroBits>(
        &self,
        arrays: &Arrays<T>,
        work: &mut Workspace,
        (rows, columns): (&[u32], &[u32]),
        weights: Option<&[f64]>,
    ) -> Driven<u64> {
        let (routines, depth) = (&self.gpu.routines[size_of::<T>() / 8], self.resident.depth);
        let (height, width) = (rows.len().div_ceil(TILE), columns.len().div_ceil(TILE));
        let parts = if weights.is_some() {
            (BUSY_BLOCKS / height).clamp(1, width)
        } else {
            width.min(65_535)
        };
        let results = work.reserve(
            RESULTS,
            rows.len()
                * weights.map_or(columns.len() * size_of::<T>(), |_| parts * size_of::<f64>()),
        )?;
        let (counts, stream) = ([rows.len() as i32, columns.len() as i32], work.stream.clone());
        let (row_list, column_list) = (work.send(ROWS, rows)?, work.send(COLUMNS, columns)?);
        let weight_list = weights.map_or(Ok(0), |weights| work.send(WEIGHTS, weights))?;
        // The arguments that the dense and the sparse routine both end with.
        macro_rules! finish {
            ($builder:expr, $shape:expr) => {
                $builder
                    .arg(&self.map)
                    .arg(&row_list)
                    .arg(&counts[0])
                    .arg(&column_list)
                    .arg(&counts[1])
                    .arg(&weight_list)
                    .arg(&results)
                    .arg(&results)
                    .launch($shape)
            };
        }
        let Some((starts, indices)) = &self.resident.pattern else {
            let (depth, folded) = (depth as i32, parts as i32);
            // SAFETY: the arguments match `dense` and `fold`. Row numbers were checked, the lists
            // have the lengths given, and the results have room for every part.
            unsafe {
                finish!(
                    stream
                        .launch_builder(&routines.dense)
                        .arg(&arrays.values)
                        .arg(&arrays.offsets)
                        .arg(&depth),
                    shape((height, parts), 256)
                )?;
                if weights.is_some() && parts > 1 {
                    stream
                        .launch_builder(&self.gpu.fold)
                        .arg(&results)
                        .arg(&counts[0])
                        .arg(&folded)
                        .launch(shape((height, 1), TILE as u32))?;
                }
            }
            return Ok(results);
        };
        let panel = work.reserve(PANEL, depth * TILE * size_of::<T>())?;
        for first in (0..columns.len()).step_by(TILE) {
            let (own, blocks, first) =
                (column_list + 4 * first as u64, TILE.min(columns.len() - first), first as i32);
            // SAFETY: the arguments match `spread`. `own` lists `blocks` checked rows, whose columns
            // are below the panel's depth.
            let spread = |erase: i32| unsafe {
                stream
                    .launch_builder(&routines.spread)
                    .arg(&arrays.values)
                    .arg(starts)
                    .arg(indices)
                    .arg(&own)
                    .arg(&erase)
                    .arg(&panel)
                    .launch(shape((blocks, 1), 128))
            };
            spread(0)?;
            // SAFETY: the arguments match `sparse`, under the same bounds as above.
            unsafe {
                let mut builder = stream.launch_builder(&routines.sparse);
                finish!(
                    builder
                        .arg(&arrays.values)
                        .arg(&arrays.offsets)
                        .arg(starts)
                        .arg(indices)
                        .arg(&panel)
                        .arg(&first),
                    shape((rows.len().div_ceil(8), 1), 256)
                )?;
            }
            spread(1)?;
        }
        Ok(results)
    }

    fn block_in<T: Real + DeviceRepr + ValidAsZeroBits>(
        &self,
        arrays: &Arrays<T>,
        rows: &[u32],
        columns: &[u32],
        out: &mut [T],
        stride: usize,
    ) -> Result<()> {
        self.with_workspace([rows, columns], |work| {
            let results = self.launch(arrays, work, (rows, columns), None)?;
            if stride == columns.len() {
                return fetch(&work.stream, results, &mut out[..rows.len() * stride]);
            }
            let mut packed = vec![T::ZERO; rows.len() * columns.len()];
            fetch(&work.stream, results, &mut packed)?;
            out.chunks_mut(stride)
                .zip(packed.chunks(columns.len()))
                .for_each(|(out, row)| out[..row.len()].copy_from_slice(row));
            Ok(())
        })
    }
}

impl KernelOperator for GpuKernel {
    fn rows(&self) -> usize {
        self.rows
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
            _ if rows.is_empty() || columns.is_empty() => Ok(()),
            Block::Single(out) => self.block_in(&self.resident.singles, rows, columns, out, stride),
            Block::Double(out) => self.block_in(&self.resident.doubles, rows, columns, out, stride),
        }?;
        control.check()
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        out: &mut [f64],
        precision: Precision,
        control: &Control,
    ) -> Result<()> {
        let (columns, weights) =
            (&sources.rows[..sources.weights.len().min(sources.rows.len())], Some(sources.weights));
        let height = (LAUNCH_PRODUCTS
            / (columns.len() * self.resident.depth.clamp(64, 4096)).max(1))
        .max(TILE * BUSY_BLOCKS / 4);
        for (rows, out) in
            targets.chunks(height).zip(out.chunks_mut(height)).filter(|_| !columns.is_empty())
        {
            control.check()?;
            self.with_workspace([rows, columns], |work| {
                let results = match precision {
                    Precision::Single => {
                        self.launch(&self.resident.singles, work, (rows, columns), weights)
                    }
                    Precision::Double => {
                        self.launch(&self.resident.doubles, work, (rows, columns), weights)
                    }
                }?;
                work.sums.resize(rows.len(), 0.0);
                fetch(&work.stream, results, &mut work.sums)?;
                out.iter_mut().zip(&work.sums).for_each(|(out, sum)| *out += sum);
                Ok(())
            })?;
        }
        Ok(())
    }
}
