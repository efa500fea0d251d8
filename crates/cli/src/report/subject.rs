//! What every section draws from.

use widemargin_core::Control;
use widemargin_data::{Classes, spaced_sample};
use widemargin_models::train::Data;
use widemargin_pipeline::{Pipeline, Reading};
use widemargin_tune::Outcomes;

pub struct Subject<'a> {
    pub pipeline: &'a Pipeline,
    /// The rows as the model sees them.
    pub data: Data<'a>,
    pub reading: &'a Reading,
    /// In the user's own units.
    pub outcomes: Outcomes,
    pub control: &'a Control,
}

impl Subject<'_> {
    /// At most `most` of the rows that have weight, evenly spaced.
    pub fn sample(&self, most: usize) -> Vec<u32> {
        let rows = (0..).zip(self.data.row_weights()).filter(|&(_, weight)| weight > 0.0);
        spaced_sample(&rows.map(|(row, _)| row).collect::<Vec<_>>(), most)
    }

    pub fn class_names(&self) -> Vec<String> {
        self.reading.classes.as_ref().map_or(Vec::new(), Classes::names)
    }
}
