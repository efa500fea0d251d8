//! Finding principal components: from the covariance matrix for few columns, and by subspace
//! iteration for many (Halko, Martinsson and Tropp, 2011).

use widemargin_algebra::{View, symmetric_eigen};
use widemargin_core::{Control, Error, Overflow, Result, check, parallel};
use widemargin_data::{ColumnIndex, Matrix};
use widemargin_simd::{Level, dispatch, slice};

use crate::Pca;

/// Up to this many columns, the covariance matrix is formed.
const EXACT_COLUMNS: usize = 1000;
/// Extra directions that subspace iteration carries, which speed it up.
const OVERSAMPLING: usize = 12;
const MOST_ITERATIONS: usize = 30;
/// Iteration ends when the variance captured grows by less than this share.
const SETTLED: f64 = 1e-4;
/// Rows in one matrix product.
const BLOCK_ROWS: usize = 256;
/// Partial sums in one pass. The number is fixed, so that threads do not change the result.
const PARTS: usize = 4;

/// The weighted, centred rows whose covariance is wanted.
struct Sample<'a> {
    matrix: &'a Matrix<'a>,
    /// Each row that has weight, with its share of the total.
    rows: Vec<(usize, f64)>,
    columns: ColumnIndex,
    means: Vec<f64>,
    control: &'a Control,
}

impl Pca {
    /// The first `components` principal components of the rows that have weight.
    pub fn fit(
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        components: usize,
        control: &Control,
    ) -> Result<Self> {
        matrix.check_finite()?;
        widemargin_data::check_weights(matrix.rows(), weights)?;
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let total: f64 = (0..matrix.rows()).map(weight).sum();
        let shares = (0..matrix.rows()).map(|row| (row, weight(row) / total));
        let rows: Vec<_> = shares.filter(|&(_, share)| share > 0.0).collect();
        let columns = ColumnIndex::covering(matrix);
        let most = columns.columns().len().min(rows.len());
        check::up_to("pca", components, most)?;
        let summaries = matrix.summarise(&columns, weights);
        let variance =
            summaries.iter().map(|column| column.variance).sum::<f64>().max(f64::MIN_POSITIVE);
        let means = summaries.iter().map(|column| column.mean).collect();
        let sample = Sample { matrix, rows, columns, means, control };
        let (values, mut loadings) = match sample.means.len() {
            ..=EXACT_COLUMNS => sample.exact(components),
            width => sample.iterate(components, (components + OVERSAMPLING).min(width)),
        }?;
        // A component's sign is arbitrary, so its largest loading is made positive.
        for component in 0..components {
            let larger = |most: f64, &own: &f64| if own.abs() > most.abs() { own } else { most };
            let sign = loadings[component..].iter().step_by(components).fold(0.0, larger).signum();
            loadings[component..].iter_mut().step_by(components).for_each(|value| *value *= sign);
        }
        let explained =
            values[..components].iter().map(|value| value.max(0.0) / variance).collect();
        Ok(Self { explained, ..sample.projection(loadings) })
    }
}

fn eigen(matrix: &[f64], size: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    symmetric_eigen(matrix, size).ok_or_else(|| Error::data(Overflow::Variance))
}

/// The first `count` of some row vectors of `size`, as the columns of a row-major matrix.
fn as_columns(vectors: &[f64], size: usize, count: usize) -> Vec<f64> {
    (0..size * count).map(|at| vectors[at % count * size + at / count]).collect()
}

fn product(left: View<'_, f64>, right: View<'_, f64>, len: usize) -> Vec<f64> {
    let mut out = vec![0.0; len];
    left.add_product(right, &mut out);
    out
}

impl Sample<'_> {
    fn projection(&self, loadings: Vec<f64>) -> Pca {
        let width = self.means.len();
        let count = loadings.len() / self.means.len();
        let offsets = product(View::new(&self.means, width), View::new(&loadings, count), count);
        Pca { columns: self.columns.clone(), loadings, offsets, explained: Vec::new() }
    }

    /// The sum of what `add` makes of each block of rows.
    fn sum(
        &self,
        len: usize,
        add: impl Fn(&[(usize, f64)], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let parts = parallel::try_map(self.rows.chunks(self.rows.len().div_ceil(PARTS)), |part| {
            let mut sum = vec![0.0; len];
            for block in part.chunks(BLOCK_ROWS) {
                self.control.check()?;
                add(block, &mut sum);
            }
            Ok(sum)
        })?;
        Ok((0..len).map(|at| parts.iter().map(|part| part[at]).sum()).collect())
    }

    fn exact(&self, components: usize) -> Result<(Vec<f64>, Vec<f64>)> {
        let width = self.means.len();
        let covariance = self.sum(width * width, |rows, sum| {
            let mut block = Vec::with_capacity(rows.len() * width);
            for &(row, share) in rows {
                let start = block.len();
                let root = share.sqrt();
                block.extend(self.means.iter().map(|mean| -mean * root));
                self.matrix.for_each(row, |column, value| {
                    if let Some(at) = self.columns.position(column) {
                        block[start + at] = (value - self.means[at]) * root;
                    }
                });
            }
            View::new(&block, width).add_gram(1.0, sum);
        })?;
        let (values, vectors) = eigen(&covariance, width)?;
        Ok((values, as_columns(&vectors, width, components)))
    }

    fn iterate(&self, components: usize, count: usize) -> Result<(Vec<f64>, Vec<f64>)> {
        let width = self.means.len();
        let mut random = fastrand::Rng::with_seed(0);
        let mut image = (0..width * count).map(|_| random.f64() - 0.5).collect::<Vec<_>>();
        let mut captured = 0.0;
        for iteration in 1.. {
            let basis = self.projection(orthonormal(&orthonormal(&image, count)?, count)?);
            image = self.covariance_times(&basis)?;
            let directions = View::new(&basis.loadings, count);
            let small = product(directions.transposed(), View::new(&image, count), count * count);
            let (values, vectors) = eigen(&small, count)?;
            let before = std::mem::replace(&mut captured, values[..components].iter().sum());
            if captured - before <= SETTLED * captured || iteration == MOST_ITERATIONS {
                let rotation = as_columns(&vectors, count, components);
                let rotation = View::new(&rotation, components);
                return Ok((values, product(directions, rotation, width * components)));
            }
        }
        unreachable!("the iterations do not run out")
    }

    /// Centred coordinates sum to zero, so the rows themselves need no centring here.
    fn covariance_times(&self, basis: &Pca) -> Result<Vec<f64>> {
        let count = basis.components();
        let matrix = self.matrix;
        let level = Level::new();
        self.sum(basis.loadings.len(), |rows, sum| {
            let mut coordinates = vec![0.0; count];
            for &(row, share) in rows {
                basis.project(matrix, row, &mut coordinates);
                dispatch!(level, simd => matrix.for_each(row, #[inline(always)] |column, value| {
                    if let Some(at) = self.columns.position(column) {
                        slice::axpy(simd, share * value, &coordinates, &mut sum[at * count..]);
                    }
                }));
            }
        })
    }
}

/// Orthonormal columns with the span of these. Directions lost to rounding become zero.
fn orthonormal(columns: &[f64], count: usize) -> Result<Vec<f64>> {
    let mut gram = vec![0.0; count * count];
    View::new(columns, count).add_gram(1.0, &mut gram);
    let (values, mut vectors) = eigen(&gram, count)?;
    for (vector, &value) in vectors.chunks_mut(count).zip(&values) {
        let scale = if value > 1e-15 * values[0] { 1.0 / value.sqrt() } else { 0.0 };
        vector.iter_mut().for_each(|entry| *entry *= scale);
    }
    Ok(product(View::new(columns, count), View::new(&vectors, count).transposed(), columns.len()))
}
