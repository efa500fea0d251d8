//! A preparation applied to one dense row, in memory that is reused.

use widemargin_core::Result;
use widemargin_data::{Element, Matrix};

use crate::{Affine, Encoding, Preparation};

/// The steps of a preparation, ready to run without allocating.
#[derive(Debug)]
pub struct RowSteps<'a> {
    preparation: &'a Preparation,
    scaled: Vec<f64>,
    projected: Vec<f64>,
}

impl<'a> RowSteps<'a> {
    /// Fails if the preparation reads anything but numbers.
    pub fn new(preparation: &'a Preparation) -> Result<Self> {
        let encoder = preparation.encoder();
        encoder.iter().try_for_each(|encoder| encoder.check_numeric(encoder.fields.len()))?;
        let any = encoder.is_some() || preparation.scaler.is_some() || preparation.pca.is_some();
        let projected = vec![0.0; preparation.pca.as_ref().map_or(0, |pca| pca.components())];
        let scaled = vec![0.0; if any { preparation.columns } else { 0 }];
        Ok(Self { preparation, scaled, projected })
    }

    /// The prepared row, or `None` if there are no steps.
    pub fn apply<T: Element>(&mut self, row: &[T]) -> Result<Option<&[f64]>> {
        if self.scaled.is_empty() {
            return Ok(None);
        }
        self.preparation.check_width(row.len())?;
        let encoder = self.preparation.encoder();
        let scaler = self.preparation.scaler.as_ref();
        for (column, (out, value)) in self.scaled.iter_mut().zip(row).enumerate() {
            let value = value.wide();
            *out = match encoder.map(|encoder| &encoder.fields[column].encoding) {
                Some(Encoding::Numeric { fill, map, .. }) => {
                    map.apply(if value.is_nan() { *fill } else { value })
                }
                _ => scaler.map_or(Affine::IDENTITY, |scaler| scaler.map(column)).apply(value),
            };
        }
        let Some(pca) = &self.preparation.pca else { return Ok(Some(&self.scaled)) };
        pca.project(&Matrix::dense(&self.scaled[..], 1, row.len())?, 0, &mut self.projected);
        Ok(Some(&self.projected))
    }
}
