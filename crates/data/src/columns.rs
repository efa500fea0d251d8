//! Numbering only the columns in use, so that one huge index costs no memory.

use crate::Matrix;

/// A table with an entry for every column is built if it has at most this many per column in use.
const TABLE_ENTRIES_PER_COLUMN: usize = 256;
/// So many entries are too few to be worth saving.
const FREE_ENTRIES: usize = 1 << 16;
const ABSENT: u32 = u32::MAX;

/// A set of columns, and each one's position in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnIndex {
    columns: Vec<u32>,
    table: Vec<u32>,
}

impl ColumnIndex {
    /// The set of these columns, in any order and with repeats.
    pub fn new(mut columns: Vec<u32>) -> Self {
        columns.sort_unstable();
        columns.dedup();
        let span = columns.last().map_or(0, |&last| last as usize + 1);
        let mut table = Vec::new();
        if span <= TABLE_ENTRIES_PER_COLUMN * columns.len() + FREE_ENTRIES {
            table = vec![ABSENT; span];
            for (position, &column) in columns.iter().enumerate() {
                table[column as usize] = position as u32;
            }
        }
        Self { columns, table }
    }

    /// Every column of a matrix, or only those with a stored value if that saves real memory.
    pub fn covering(matrix: &Matrix<'_>) -> Self {
        match matrix.pattern() {
            Some(pattern) if matrix.is_oversized() => Self::new(pattern.indices.to_vec()),
            _ => Self::new((0..matrix.columns() as u32).collect()),
        }
    }

    /// The columns, in increasing order.
    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    /// The position of `column`, if it is in the set.
    #[inline]
    pub fn position(&self, column: usize) -> Option<usize> {
        if self.table.is_empty() {
            return self.columns.binary_search(&(column as u32)).ok();
        }
        self.table.get(column).filter(|&&position| position != ABSENT).map(|&at| at as usize)
    }
}

impl Matrix<'_> {
    /// Whether a vector with an entry for each column would be larger than the matrix itself.
    pub fn is_oversized(&self) -> bool {
        self.pattern().is_some() && self.columns() > self.stored() + FREE_ENTRIES
    }
}
