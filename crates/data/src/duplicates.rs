//! Recognising repeated rows, whatever their layout or float type.

use widemargin_core::{Control, Result};
use widemargin_simd::{Level, dispatch};

use crate::{Matrix, Rows, with_rows};

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
#[inline(always)]
pub(crate) fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[inline(always)]
fn hash_rows(rows: impl Rows, selection: &[u32], hashes: &mut [u64]) {
    for (&row, hash) in selection.iter().zip(hashes) {
        // A sum does not care whether zeros are stored, and it vectorises.
        let mut sum = 0u64;
        rows.for_each(row as usize, |column, value| {
            let key = (column as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            sum = sum.wrapping_add(if value == 0.0 { 0 } else { mix(value.to_bits() ^ key) });
        });
        *hash = sum;
    }
}

/// A hash of the values of each listed row.
pub fn row_hashes(matrix: &Matrix<'_>, selection: &[u32], control: &Control) -> Result<Vec<u64>> {
    let mut hashes = vec![0; selection.len()];
    let parts = selection.chunks(matrix.task_rows()).zip(hashes.chunks_mut(matrix.task_rows()));
    control.try_map(parts, |(part, hashes)| {
        with_rows!(matrix, rows => dispatch!(Level::new(), _ => hash_rows(rows, part, hashes)));
        Ok(())
    })?;
    Ok(hashes)
}

impl Matrix<'_> {
    /// Whether two rows have the same values.
    pub fn rows_equal(&self, first: usize, second: usize) -> bool {
        let identical = with_rows!(self, rows => {
            rows.values(first) == rows.values(second) && rows.indices(first) == rows.indices(second)
        });
        let non_zeros = |row| {
            let mut entries = Vec::new();
            self.push_non_zeros(row, &mut entries);
            entries
        };
        identical || non_zeros(first) == non_zeros(second)
    }
}
