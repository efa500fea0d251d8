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
    fn values_at(&self, vector: usize) -> &[f64] {
        &self.values[vector * self.outputs..][..self.outputs]
    }

    /// How much of the outputs a vector would explain; negative if it is in the span.
    fn gain(&self, vector: usize) -> f64 {
        let squares: f64 = self.values_at(vector).iter().map(|value| value * value).sum();
        let distance = self.distances[vector];
        if distance > self.least_distance { squares / distance } else { -1.0 }
    }

    fn select(&self, vectors: &[u32]) -> Self {
        let distances = vectors.iter().map(|&at| self.distances[at as usize]).collect();
        let values = vectors.iter().flat_map(|&at| self.values_at(at as usize)).copied().collect();
        Self { distances, values, ..*self }
    }

    /// Turns `block`, the residual kernel against `pivots`, into columns of the factor.
    fn eliminate(&mut self, block: &mut [f64], pivots: &[u32]) {
        let width = pivots.len();
        for (column, &pivot) in pivots.iter().enumerate() {
            let pivot = pivot as usize;
            let root = block[pivot * width + column].max(self.least_distance).sqrt();
            let explained: Vec<f64> =
                self.values_at(pivot).iter().map(|value| value / root).collect();
            let entry_of = |&other: &u32| block[other as usize * width + column] / root;
            let later: Vec<f64> = pivots[column + 1..].iter().map(entry_of).collect();
            let residuals = self.distances.iter_mut().zip(self.values.chunks_mut(self.outputs));
            for (row, (distance, values)) in block.chunks_mut(width).zip(residuals) {
                let entry = row[column] / root;
                row[column] = entry;
                *distance -= entry * entry;
                subtract(entry, &later, &mut row[column + 1..]);
                subtract(entry, &explained, values);
            }
            self.distances[pivot] = 0.0;
        }
    }
}

fn subtract(weight: f64, values: &[f64], out: &mut [f64]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out -= weight * value);
}

/// The first `count` support vectors in greedy order, or fewer if they already span the rest.
pub(crate) fn order(support: &Support, count: usize, control: &Control) -> Result<Vec<u32>> {
    let all: Vec<u32> = (0..support.count() as u32).collect();
    let kernel = TiledKernel::whole(support.kernel(), support.vectors().view())?;
    let outputs = parallel::try_map(support.by_output(), |(rows, weights)| {
        let mut sums = vec![0.0; all.len()];
        let output = Combination { rows: &rows, weights: &weights };
        kernel.apply(output, &all, Totals::unbounded(&mut sums), Precision::Double, control)?;
        Ok(sums)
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
    let mut factor = Factor { kernel, control, blocks: Vec::new() };
    let mut left = Residuals {
        outputs: outputs.len(),
        distances: factor.diagonal(&all)?,
        values: (0..all.len())
            .flat_map(|at| outputs.iter().map(move |output| output[at]))
            .collect(),
        least_distance: IN_SPAN * kernel.profile().magnitude,
    };
    let mut chosen: Vec<u32> = Vec::new();
    while chosen.len() < count {
        let wanted = PICKS.min(count - chosen.len()).min(1 + chosen.len() / 4);
        let picks = match given.get(chosen.len()..) {
            Some(rest) if !rest.is_empty() => rest[..rest.len().min(PICKS)].to_vec(),
            _ => factor.best(&left, wanted)?,
        };
        if picks.is_empty() {
            break;
        }
        let mut block = factor.residual_block(&all, &picks)?;
        left.eliminate(&mut block, &picks);
        factor.blocks.push(block);
        chosen.extend(picks);
    }
    Ok(chosen)
}

/// A kernel's Cholesky factor so far.
struct Factor<'a> {
    kernel: &'a dyn KernelOperator,
    control: &'a Control,
    /// Blocks of columns, with a row for every vector.
    blocks: Vec<Vec<f64>>,
}

impl Factor<'_> {
    /// Up to `wanted` vectors that together add most.
    fn best(&self, left: &Residuals, wanted: usize) -> Result<Vec<u32>> {
        let gains = (0..self.kernel.rows()).map(|at| (left.gain(at), at as u32));
        let mut ranked: Vec<(f64, u32)> = gains.filter(|&(gain, _)| gain >= 0.0).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let pool: Vec<u32> = ranked.iter().take(POOL).map(|&(_, vector)| vector).collect();
        if pool.is_empty() {
            return Ok(pool);
        }
        let block = self.residual_block(&pool, &pool)?;
        Ok(pick(left.select(&pool), &block, wanted).into_iter().map(|at| pool[at]).collect())
    }

    fn diagonal(&self, rows: &[u32]) -> Result<Vec<f64>> {
        let parts = parallel::try_map(rows.chunks(DIAGONAL_ROWS), |part| {
            let block = self.residual_block(part, part)?;
            Ok(block.into_iter().step_by(part.len() + 1).collect::<Vec<f64>>())
        })?;
        Ok(parts.concat())
    }

    /// The kernel between `rows` and `columns`, less the part that the factor explains.
    fn residual_block(&self, rows: &[u32], columns: &[u32]) -> Result<Vec<f64>> {
        let mut block = vec![0.0; rows.len() * columns.len()];
        self.kernel.block(rows, columns, Block::Double(&mut block), columns.len(), self.control)?;
        let tasks = rows.chunks(TASK_ROWS).zip(block.chunks_mut(TASK_ROWS * columns.len()));
        parallel::map(tasks, |(rows, out)| {
            for part in &self.blocks {
                let width = part.len() / self.kernel.rows();
                let row_of = |&vector: &u32| &part[vector as usize * width..][..width];
                let left: Vec<f64> = rows.iter().flat_map(row_of).copied().collect();
                let right: Vec<f64> = columns.iter().flat_map(row_of).map(|value| -value).collect();
                View::new(&left, width).add_product(View::new(&right, width).transposed(), out);
            }
        });
        Ok(block)
    }
}

/// Up to `wanted` of a pool's vectors, one after another, from their residual kernel.
fn pick(mut pool: Residuals, block: &[f64], wanted: usize) -> Vec<usize> {
    let size = pool.distances.len();
    let mut picks = Vec::new();
    let mut columns = Vec::<Vec<f64>>::new();
    while picks.len() < wanted {
        let best = (0..size).max_by(|&a, &b| pool.gain(a).total_cmp(&pool.gain(b)));
        let Some(best) = best.filter(|&at| pool.gain(at) >= 0.0) else { break };
        let explained =
            |at: usize| columns.iter().map(|column| column[at] * column[best]).sum::<f64>();
        let entry = |at: usize| block[best * size + at] - explained(at);
        let mut column: Vec<f64> = (0..size).map(entry).collect();
        pool.eliminate(&mut column, &[best as u32]);
        columns.push(column);
        picks.push(best);
    }
    picks
}
