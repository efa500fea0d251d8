//! Typed views of a [`Matrix`](crate::Matrix), for loops that are written once and compiled for
//! each layout and float type.

use widemargin_simd::{Real, Simd, slice};

/// Rows of features with a known layout and float type. [`with_rows!`](crate::with_rows) gives one.
pub trait Rows: Copy + Send + Sync {
    /// f32 or f64.
    type Value: Real;

    /// The stored values of a row.
    fn values(&self, row: usize) -> &[Self::Value];

    /// The column of each stored value, or `None` if every column is stored.
    fn indices(&self, row: usize) -> Option<&[u32]>;

    /// Calls `visit(column, value)` for each stored value, in column order.
    #[inline(always)]
    fn for_each(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let values = self.values(row);
        match self.indices(row) {
            Some(indices) => {
                for (&column, value) in indices.iter().zip(values) {
                    visit(column as usize, value.wide());
                }
            }
            None => {
                for (column, value) in values.iter().enumerate() {
                    visit(column, value.wide());
                }
            }
        }
    }

    /// The dot product of a row and `vector`, which covers every column.
    #[inline(always)]
    fn dot<S: Simd>(&self, simd: S, row: usize, vector: &[f64]) -> f64 {
        let values = self.values(row);
        let Some(indices) = self.indices(row) else { return slice::dot(simd, values, vector) };
        let (indices, last_indices) = indices.as_chunks::<4>();
        let (values, last_values) = values.as_chunks::<4>();
        let mut sums = [0.0; 4];
        for (indices, values) in indices.iter().zip(values) {
            for lane in 0..4 {
                sums[lane] += values[lane].wide() * vector[indices[lane] as usize];
            }
        }
        for (&column, value) in last_indices.iter().zip(last_values) {
            sums[0] += value.wide() * vector[column as usize];
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    /// Adds `weight` times a row to `vector`, which covers every column.
    #[inline(always)]
    fn axpy<S: Simd>(&self, simd: S, row: usize, weight: f64, vector: &mut [f64]) {
        let values = self.values(row);
        let Some(indices) = self.indices(row) else {
            return slice::axpy(simd, weight, values, vector);
        };
        for (&column, value) in indices.iter().zip(values) {
            vector[column as usize] += weight * value.wide();
        }
    }

    /// Like [`axpy`](Self::axpy), and adds what each addition drops to `carries` (a two-sum).
    #[inline(always)]
    fn axpy_compensated(&self, row: usize, weight: f64, vector: &mut [f64], carries: &mut [f64]) {
        let add = |sum: &mut f64, carry: &mut f64, value: f64| {
            let before = *sum;
            let term = weight * value;
            *sum = before + term;
            let taken = *sum - before;
            *carry += (before - (*sum - taken)) + (term - taken);
        };
        if self.indices(row).is_some() {
            return self.for_each(row, |at, value| add(&mut vector[at], &mut carries[at], value));
        }
        for ((sum, carry), value) in vector.iter_mut().zip(carries).zip(self.values(row)) {
            add(sum, carry, value.wide());
        }
    }

    /// Asks for a row to be brought into the cache.
    #[inline(always)]
    fn prefetch(&self, row: usize) {
        slice::prefetch(self.values(row));
        if let Some(indices) = self.indices(row) {
            slice::prefetch(indices);
        }
    }

    /// The squared length of a row.
    #[inline(always)]
    fn norm<S: Simd>(&self, simd: S, row: usize) -> f64 {
        slice::dot(simd, self.values(row), self.values(row))
    }
}

/// Row-major rows.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a, T> {
    /// Every value.
    pub values: &'a [T],
    /// The length of a row.
    pub columns: usize,
}

impl<T: Real> Rows for Dense<'_, T> {
    type Value = T;

    #[inline(always)]
    fn values(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    #[inline(always)]
    fn indices(&self, _: usize) -> Option<&[u32]> {
        None
    }
}

/// Compressed sparse rows.
#[derive(Clone, Copy, Debug)]
pub struct Sparse<'a, T> {
    /// The stored values.
    pub values: &'a [T],
    /// The column of each.
    pub indices: &'a [u32],
    /// Where each row starts, and where the last one ends.
    pub offsets: &'a [usize],
}

impl<T: Real> Rows for Sparse<'_, T> {
    type Value = T;

    #[inline(always)]
    fn values(&self, row: usize) -> &[T] {
        &self.values[self.offsets[row]..self.offsets[row + 1]]
    }

    #[inline(always)]
    fn indices(&self, row: usize) -> Option<&[u32]> {
        Some(&self.indices[self.offsets[row]..self.offsets[row + 1]])
    }
}

/// Evaluates an expression with a name bound to the [`Rows`] view of a matrix.
#[macro_export]
macro_rules! with_rows {
    ($matrix:expr, $rows:ident => $body:expr) => {{
        let matrix: &$crate::Matrix<'_> = $matrix;
        match matrix.values() {
            $crate::Values::Single(values) => $crate::with_rows!(@ matrix, values, $rows, $body),
            $crate::Values::Double(values) => $crate::with_rows!(@ matrix, values, $rows, $body),
        }
    }};
    (@ $matrix:ident, $values:ident, $rows:ident, $body:expr) => {
        match $matrix.pattern() {
            Some($crate::Pattern { offsets, indices }) => {
                let $rows = $crate::Sparse { values: &$values[..], indices, offsets };
                $body
            }
            None => {
                let $rows = $crate::Dense { values: &$values[..], columns: $matrix.columns() };
                $body
            }
        }
    };
}
