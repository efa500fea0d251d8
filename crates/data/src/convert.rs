//! The caller's own containers as features.

use std::borrow::Cow;

use widemargin_core::{Error, Result};

use crate::{DataError, Element, Matrix};

/// Anything that can be seen as a [`Matrix`].
///
/// Contiguous row-major values and CSR values are borrowed. Other layouts are copied.
pub trait Features {
    /// The view.
    fn matrix(&self) -> Result<Matrix<'_>>;
}

impl Features for Matrix<'_> {
    fn matrix(&self) -> Result<Matrix<'_>> {
        Ok(self.view())
    }
}

impl<F: Features + ?Sized> Features for &F {
    fn matrix(&self) -> Result<Matrix<'_>> {
        (**self).matrix()
    }
}

impl<T: Element, const COLUMNS: usize> Features for [[T; COLUMNS]] {
    fn matrix(&self) -> Result<Matrix<'_>> {
        Matrix::dense(self.as_flattened(), self.len(), COLUMNS)
    }
}

impl<T: Element> Features for [Vec<T>] {
    fn matrix(&self) -> Result<Matrix<'_>> {
        let columns = self.first().map_or(0, Vec::len);
        if let Some(row) = self.iter().position(|row| row.len() != columns) {
            let length = self[row].len();
            return Err(Error::data(DataError::Ragged { row, length, first: columns }));
        }
        Matrix::dense(self.concat(), self.len(), columns)
    }
}

impl<Row> Features for Vec<Row>
where
    [Row]: Features,
{
    fn matrix(&self) -> Result<Matrix<'_>> {
        self[..].matrix()
    }
}

impl<Row, const ROWS: usize> Features for [Row; ROWS]
where
    [Row]: Features,
{
    fn matrix(&self) -> Result<Matrix<'_>> {
        self[..].matrix()
    }
}

impl<T, I, P, Offsets, Indices, Data> Features for sprs::CsMatBase<T, I, Offsets, Indices, Data, P>
where
    T: Element,
    I: sprs::SpIndex,
    P: sprs::SpIndex,
    Offsets: std::ops::Deref<Target = [P]>,
    Indices: std::ops::Deref<Target = [I]>,
    Data: std::ops::Deref<Target = [T]>,
{
    fn matrix(&self) -> Result<Matrix<'_>> {
        let converted = self.is_csc().then(|| self.to_csr());
        let csr = converted.as_ref().map_or(self.view(), |matrix| matrix.view());
        let offsets: Vec<usize> = csr.proper_indptr().iter().map(|at| at.index()).collect();
        // A wider matrix is refused for its shape, whatever this cast does.
        let indices: Vec<u32> = csr.indices().iter().map(|column| column.index() as u32).collect();
        let values = match &converted {
            Some(matrix) => Cow::Owned(matrix.data().to_vec()),
            None => Cow::Borrowed(self.data()),
        };
        Matrix::sparse(offsets, indices, values, self.cols())
    }
}

#[cfg(feature = "faer")]
mod from_faer {
    use super::*;

    fn convert<T: Element>(view: faer::MatRef<'_, T>) -> Result<Matrix<'_>> {
        let (rows, columns) = view.shape();
        let contiguous = view.col_stride() == 1 && view.row_stride() == columns as isize;
        if contiguous && rows * columns > 0 {
            #[allow(unsafe_code)]
            // SAFETY: with these strides the view's elements are exactly the `rows * columns`
            // consecutive ones from its first, and the view borrows them for the same lifetime.
            let values = unsafe { std::slice::from_raw_parts(view.as_ptr(), rows * columns) };
            return Matrix::dense(values, rows, columns);
        }
        let values: Vec<T> = view.row_iter().flat_map(|row| row.iter().copied()).collect();
        Matrix::dense(values, rows, columns)
    }

    impl<T: Element> Features for faer::MatRef<'_, T> {
        fn matrix(&self) -> Result<Matrix<'_>> {
            convert(*self)
        }
    }

    impl<T: Element> Features for faer::Mat<T> {
        fn matrix(&self) -> Result<Matrix<'_>> {
            convert(self.as_ref())
        }
    }
}

#[cfg(feature = "ndarray")]
impl<T: Element, S: ndarray::Data<Elem = T>> Features for ndarray::ArrayBase<S, ndarray::Ix2, T> {
    fn matrix(&self) -> Result<Matrix<'_>> {
        let values = self.as_slice().map_or_else(|| self.iter().copied().collect(), Cow::Borrowed);
        Matrix::dense(values, self.nrows(), self.ncols())
    }
}
