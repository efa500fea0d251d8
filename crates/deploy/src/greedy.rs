//! Ordering support vectors by how much each adds to those before it.
//!
//! This is orthogonal least squares in the kernel's feature space: a pivoted Cholesky factorisation
//! whose pivot is the vector that explains most of what is left of the decision functions.

use widemargin_algebra::View;
use widemargin_core::{
    Block, Combination, Control, KernelOperator, Precision, Result, Totals, parallel,
};
use widemargin_kernel::TiledKernel;
use widemargin_models::Support;

/// Candidates examined in one round, and the most that are taken. Taking several lets the update
/// of all vectors be a matrix product.
const POOL: usize = 256;
const PICKS: usize = 24;
/// A vector this near the span of the chosen ones, relative to the kernel's size, adds nothing.
const IN_SPAN: f64 = 1e-9;
/// The diagonal is read from square blocks of this size, which fill one tile.
const DIAGONAL_ROWS: usize = 16;
/// Vectors in one task.
const TASK_ROWS: usize = 512;

/// What is left of each vector and of each output after projecting out the chosen vectors.
struct Residuals {
    outputs: usize,
    /// Each vector's squared distance from the span.
    distances: Vec<f64>,
    /// Each output's unexplained value at each vector.
    values: Vec<f64>,
    least_distance: f64,
}

impl Residuals {
    fn gain(&self, vector: usize) -> f64 {
        let squares: f64 = self.values[vector * self.outputs..][..self.outputs]
            .iter()
            .map(|value| value * value)
            .sum();
        if self.distances[vector] > self.least_distance {
            squares / self.distances[vector]
        } else {
            -1.0
        }
    }

    fn select(&self, vectors: &[u32]) -> Self {
        let values = vectors
            .iter()
            .flat_map(|&at| &self.values[at as usize * self.outputs..][..self.outputs])
            .copied()
            .collect();
        Self {
            distances: vectors.iter().map(|&at| self.distances[at as usize]).collect(),
            values,
            ..*self
        }
    }

    /// Makes column `column` of `block`, the residual kernel against `pivot`, a column of the factor.
    fn eliminate(&mut self, block: &mut [f64], width: usize, column: usize, pivots: &[usize]) {
        let pivot = pivots[column];
        let root = block[pivot * width + column].max(self.least_distance).sqrt();
        let explained: Vec<f64> = self.values[pivot * self.outputs..][..self.outputs]
            .iter()
            .map(|value| value / root)
            .collect();
        let later: Vec<f64> = pivots[column + 1..]
            .iter()
            .map(|&other| block[other * width + column] / root)
            .collect();
        for ((row, distance), values) in block
            .chunks_mut(width)
            .zip(&mut self.distances)
            .zip(self.values.chunks_mut(self.outputs))
        {
            let entry = row[column] / root;
            row[column] = entry;
            *distance -= entry * entry;
            row[column + 1..]
                .iter_mut()
                .zip(&later)
                .for_each(|(value, other)| *value -= entry * other);
            values.iter_mut().zip(&explained).for_each(|(value, part)| *value -= entry * part);
        }
        self.distances[pivot] = 0.0;
    }
}

/// The first `count` support vectors in greedy order, or fewer if they already span the rest.
pub(crate) fn order(support: &Support, count: usize, control: &Control) -> Result<Vec<u32>> {
    let all: Vec<u32> = (0..support.count() as u32).collect();
    let kernel = TiledKernel::whole(support.kernel(), support.vectors().view())?;
    let outputs = parallel::try_map(support.by_output(), |(rows, weights)| {
        let mut sums = vec![0.0; all.len()];
        kernel
            .apply(
                Combination { rows: &rows, weights: &weights },
                &all,
                Totals::unbounded(&mut sums),
                Precision::Double,
                control,
            )
            .map(|()| sums)
    })?;
    extend(&kernel, &outputs, &[], count, control)
}

/// Adds to `given` the rows of `kernel` that best explain `outputs`, until there are `count`.
pub(crate) fn extend(
    kernel: &dyn KernelOperator,
    outputs: &[Vec<f64>],
    given: &[u32],
    count: usize,
    control: &Control,
) -> Result<Vec<u32>> {
    let all: Vec<u32> = (0..kernel.rows() as u32).collect();
    let mut left = start(kernel, outputs, &all, control)?;
    // The factor so far, as blocks of columns with a row for every vector.
    let mut factor: Vec<Vec<f64>> = Vec::new();
    let mut chosen: Vec<u32> = Vec::new();
    while chosen.len() < count {
        let picks = match given.get(chosen.len()..) {
            Some(rest) if !rest.is_empty() => rest[..rest.len().min(PICKS)].to_vec(),
            _ => best(
                kernel,
                &left,
                &factor,
                PICKS.min(count - chosen.len()).min(1 + chosen.len() / 4),
                control,
            )?,
        };
        if picks.is_empty() {
            break;
        }
        let mut block = residual_block(kernel, &factor, &all, &picks, control)?;
        let pivots: Vec<usize> = picks.iter().map(|&at| at as usize).collect();
        (0..picks.len())
            .for_each(|column| left.eliminate(&mut block, picks.len(), column, &pivots));
        factor.push(block);
        chosen.extend(picks);
    }
    Ok(chosen)
}

/// Up to `wanted` vectors that together add most.
fn best(
    kernel: &dyn KernelOperator,
    left: &Residuals,
    factor: &[Vec<f64>],
    wanted: usize,
    control: &Control,
) -> Result<Vec<u32>> {
    let mut ranked: Vec<(f64, u32)> = (0..kernel.rows() as u32)
        .map(|at| (left.gain(at as usize), at))
        .filter(|entry| entry.0 >= 0.0)
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let pool: Vec<u32> = ranked.iter().take(POOL).map(|entry| entry.1).collect();
    if pool.is_empty() {
        return Ok(pool);
    }
    let block = residual_block(kernel, factor, &pool, &pool, control)?;
    Ok(pick(left.select(&pool), &block, wanted).into_iter().map(|at| pool[at]).collect())
}

fn start(
    kernel: &dyn KernelOperator,
    columns: &[Vec<f64>],
    all: &[u32],
    control: &Control,
) -> Result<Residuals> {
    let diagonals = parallel::try_map(all.chunks(DIAGONAL_ROWS), |part| {
        Ok(residual_block(kernel, &[], part, part, control)?
            .into_iter()
            .step_by(part.len() + 1)
            .collect::<Vec<f64>>())
    })?;
    let values = (0..all.len())
        .flat_map(|vector| columns.iter().map(move |column| column[vector]))
        .collect();
    Ok(Residuals {
        outputs: columns.len(),
        distances: diagonals.concat(),
        values,
        least_distance: IN_SPAN * kernel.profile().magnitude,
    })
}

/// The kernel between `rows` and `columns`, less the part that the factor explains.
fn residual_block(
    kernel: &dyn KernelOperator,
    factor: &[Vec<f64>],
    rows: &[u32],
    columns: &[u32],
    control: &Control,
) -> Result<Vec<f64>> {
    let mut block = vec![0.0; rows.len() * columns.len()];
    kernel.block(rows, columns, Block::Double(&mut block), columns.len(), control)?;
    parallel::map(
        rows.chunks(TASK_ROWS).zip(block.chunks_mut(TASK_ROWS * columns.len())),
        |(rows, out)| {
            for part in factor {
                let width = part.len() / kernel.rows();
                let gather = |vectors: &[u32], sign: f64| -> Vec<f64> {
                    vectors
                        .iter()
                        .flat_map(|&at| &part[at as usize * width..][..width])
                        .map(|value| sign * value)
                        .collect()
                };
                View::new(&gather(rows, 1.0), width)
                    .add_product(View::new(&gather(columns, -1.0), width).transposed(), out);
            }
        },
    );
    Ok(block)
}

/// Up to `wanted` of a pool's vectors, one after another, from their residual kernel.
fn pick(mut pool: Residuals, block: &[f64], wanted: usize) -> Vec<usize> {
    let size = pool.distances.len();
    let mut picks = Vec::new();
    let mut columns = Vec::<Vec<f64>>::new();
    while picks.len() < wanted {
        let best = (0..size)
            .max_by(|&a, &b| pool.gain(a).total_cmp(&pool.gain(b)))
            .filter(|&at| pool.gain(at) >= 0.0);
        let Some(best) = best else { break };
        let entry = |at: usize| {
            block[best * size + at]
                - columns.iter().map(|column| column[at] * column[best]).sum::<f64>()
        };
        let mut column: Vec<f64> = (0..size).map(entry).collect();
        pool.eliminate(&mut column, 1, 0, &[best]);
        columns.push(column);
        picks.push(best);
    }
    picks
}
