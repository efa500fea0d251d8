//! Putting prepared rows on the GPU, in both float types.

use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use widemargin_core::parallel::{self, lock};
use widemargin_core::{Error, Result};
use widemargin_data::{ColumnIndex, Matrix};
use widemargin_kernel::Formula;

use crate::gpu::{Loaded, failure};

/// The dense routine stages this many coordinates at once.
const STEP: usize = 8;
/// Rows are dense on the GPU unless they are wider than this and mostly zeros.
const DENSE_COLUMNS: usize = 512;
const DENSE_SHARE: f64 = 0.05;
/// Values that one thread prepares and sends at a time.
const PIECE_VALUES: usize = 1 << 17;

/// One float type's values, and each row's offset.
pub(crate) struct Arrays<T> {
    pub values: CudaSlice<T>,
    pub offsets: CudaSlice<T>,
}

pub(crate) struct Resident {
    pub singles: Arrays<f32>,
    pub doubles: Arrays<f64>,
    /// Each sparse row's start and its columns. `None` if the rows are dense.
    pub pattern: Option<(CudaSlice<usize>, CudaSlice<u32>)>,
    /// The number of columns, padded if the rows are dense.
    pub depth: usize,
    /// The size of the largest row, as [`Formula::prepare`] gives it.
    pub size: f64,
}

impl Resident {
    pub fn new(gpu: &Loaded, formula: &Formula, matrix: &Matrix<'_>, rows: &[u32]) -> Result<Self> {
        let stream = gpu.context.new_stream().map_err(failure)?;
        let (mut sizes, columns) = (vec![0.0; rows.len()], matrix.columns());
        let (values, pattern, depth) = if columns <= DENSE_COLUMNS
            || matrix.row_length() >= DENSE_SHARE * columns as f64
        {
            let depth = columns.max(1).next_multiple_of(STEP);
            (send_dense(&stream, formula, matrix, rows, depth, &mut sizes)?, None, depth)
        } else {
            let kept = ColumnIndex::covering(matrix);
            let (mut starts, mut indices, mut values, mut entries) =
                (vec![0], Vec::new(), Vec::new(), Vec::new());
            for (&row, size) in rows.iter().zip(&mut sizes) {
                *size = formula.prepare(matrix, row as usize, &mut entries);
                indices.extend(
                    entries.iter().map(|entry| kept.position(entry.0 as usize).unwrap_or(0) as u32),
                );
                values.extend(entries.iter().map(|entry| entry.1));
                starts.push(values.len());
            }
            // The driver refuses an empty allocation.
            indices.push(0);
            values.push(0.0);
            let pattern = (
                stream.clone_htod(&starts).map_err(failure)?,
                stream.clone_htod(&indices).map_err(failure)?,
            );
            (
                stream.clone_htod(&values).map_err(failure)?,
                Some(pattern),
                kept.columns().len().max(1),
            )
        };
        let size = sizes.iter().copied().fold(0.0, f64::max);
        if formula.cancels(size) {
            return Err(Error::Impossible("gamma times the rows' squared spread is too large for the GPU; scale the features, or use the cpu device".into()));
        }
        let offsets: Vec<f64> =
            sizes.iter().map(|&size| formula.offset(size)).chain([0.0]).collect();
        let doubles = Arrays { values, offsets: stream.clone_htod(&offsets).map_err(failure)? };
        let singles = Arrays {
            values: narrow(gpu, &stream, &doubles.values)?,
            offsets: narrow(gpu, &stream, &doubles.offsets)?,
        };
        stream.synchronize().map_err(failure)?;
        Ok(Self { singles, doubles, pattern, depth, size })
    }
}

/// Sends the rows a piece at a time, so that the host never holds a second copy.
fn send_dense(
    stream: &Arc<CudaStream>,
    formula: &Formula,
    matrix: &Matrix<'_>,
    rows: &[u32],
    depth: usize,
    sizes: &mut [f64],
) -> Result<CudaSlice<f64>> {
    let values =
        Mutex::new(stream.alloc_zeros::<f64>((rows.len() * depth).max(1)).map_err(failure)?);
    let height = PIECE_VALUES / depth + 1;
    parallel::try_map(
        rows.chunks(height).zip(sizes.chunks_mut(height)).enumerate(),
        |(place, (rows, sizes))| {
            let (mut piece, mut entries) = (vec![0.0; rows.len() * depth], Vec::new());
            for ((&row, size), out) in rows.iter().zip(sizes).zip(piece.chunks_mut(depth)) {
                *size = formula.prepare(matrix, row as usize, &mut entries);
                entries.iter().for_each(|&(column, value)| out[column as usize] = value);
            }
            let start = place * height * depth;
            stream
                .memcpy_htod(&piece, &mut lock(&values).slice_mut(start..start + piece.len()))
                .map_err(failure)
        },
    )?;
    Ok(values.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner))
}

fn narrow(gpu: &Loaded, stream: &Arc<CudaStream>, wide: &CudaSlice<f64>) -> Result<CudaSlice<f32>> {
    let (mut single, count) = (stream.alloc_zeros::<f32>(wide.len()).map_err(failure)?, wide.len());
    let shape = LaunchConfig {
        grid_dim: (count.div_ceil(256) as u32, 1, 1),
        block_dim: (256, 1, 1),
        shared_mem_bytes: 0,
    };
    // SAFETY: the arguments match `narrow`, and both arrays have `count` values.
    unsafe {
        stream.launch_builder(&gpu.narrow).arg(wide).arg(&mut single).arg(&count).launch(shape)
    }
    .map_err(failure)?;
    Ok(single)
}
