//! Applying an encoder to a new table.

use widemargin_core::{Place, Result};
use widemargin_data::{Batch, Header, Matrix};

use crate::column::Reader;
use crate::{Column, Encoder, Kind, PrepError, Roles};

/// What one column of a new table lacked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnseenCategories {
    /// The column's name.
    pub column: String,
    /// Cells whose category the training data did not have.
    pub rows: usize,
    /// One such category.
    pub example: String,
}

/// An encoder matched to one table's columns. It reads that table a batch at a time.
#[derive(Clone, Debug)]
pub struct Matched<'a> {
    encoder: &'a Encoder,
    /// Where each training column is in this table, if it is there.
    places: Vec<Option<usize>>,
    label: Option<usize>,
    weight: Option<usize>,
    reader: Reader,
    tallies: Vec<UnseenCategories>,
}

impl<'a> Matched<'a> {
    /// Matches columns by name, or by position if either table has no header.
    pub fn new(encoder: &'a Encoder, header: &Header, roles: &Roles) -> Result<Self> {
        let (count, given) = (encoder.names.len(), header.names.len());
        let alike = || {
            encoder.fields.iter().all(|field| header.names.contains(&encoder.names[field.column]))
        };
        let places = if encoder.named && (header.named || alike()) {
            let exact: rustc_hash::FxHashMap<&String, usize> =
                header.names.iter().zip(0..).collect();
            encoder
                .names
                .iter()
                .map(|name| exact.get(name).copied().or_else(|| header.position(name)))
                .collect()
        } else {
            let used = |column: &usize| {
                encoder.fields.binary_search_by_key(column, |field| field.column).is_ok()
            };
            let without = |absent: &[Option<usize>]| {
                (0..count).filter(|&column| !absent.contains(&Some(column))).collect()
            };
            let layouts: [Vec<usize>; 4] = [
                without(&[]),
                without(&[encoder.label]),
                without(&[encoder.label, encoder.weight]),
                (0..count).filter(used).collect(),
            ];
            let layout = layouts.iter().find(|layout| layout.len() == given).ok_or_else(|| {
                Place::new(&header.source).error(PrepError::ColumnCount { given, trained: count })
            })?;
            (0..count).map(|column| layout.binary_search(&column).ok()).collect::<Vec<_>>()
        };
        if let Some(field) = encoder.fields.iter().find(|field| places[field.column].is_none()) {
            let place = Place::new(&header.source).at_line(header.title_lines as u64 + 1);
            return Err(place.error(PrepError::MissingColumn(encoder.names[field.column].clone())));
        }
        let tally = |field: &crate::Field| UnseenCategories {
            column: encoder.names[field.column].clone(),
            ..UnseenCategories::default()
        };
        let tallies = encoder.fields.iter().map(tally).collect();
        let place = |stated: &Option<String>, own: Option<usize>| {
            stated.as_ref().map_or(Ok(own.and_then(|column| places[column])), |name| {
                header.find(name).map(Some)
            })
        };
        let label = place(&roles.label, encoder.label)?;
        let weight = place(&roles.weight, encoder.weight)?;
        Ok(Self {
            encoder,
            places,
            label,
            weight,
            reader: Reader::new(roles.conventions, encoder.conventions),
            tallies,
        })
    }

    /// The features of these rows.
    pub fn encode(&mut self, batches: &[Batch]) -> Result<Matrix<'static>> {
        let fields = &self.encoder.fields;
        let wanted: Vec<_> = fields
            .iter()
            .filter_map(|field| Some((self.places[field.column]?, field.encoding.kind())))
            .collect();
        let columns = self.reader.read(batches, &wanted, false)?;
        for ((field, column), tally) in fields.iter().zip(&columns).zip(&mut self.tallies) {
            if let (lookup, Column::Categories(names, codes)) =
                (field.encoding.lookup(column), column)
                && let Some(first) = lookup.iter().position(Option::is_none)
            {
                tally.rows += codes.iter().filter(|&&code| lookup[code as usize].is_none()).count();
                tally.example.clone_from(&names[first]);
            }
        }
        self.encoder
            .encode(&columns.iter().collect::<Vec<_>>(), batches.iter().map(Batch::rows).sum())
    }

    /// The label column of these rows. Its absence is an error if it is `required`.
    pub fn label(
        &mut self,
        batches: &[Batch],
        kind: Kind,
        required: bool,
    ) -> Result<Option<Column>> {
        let Some(place) = self.label else {
            let name = self.encoder.label.map(|column| self.encoder.names[column].clone());
            let missing =
                Place::new(&batches[0].header.source).error(PrepError::MissingLabel(name));
            return if required { Err(missing) } else { Ok(None) };
        };
        Ok(self.reader.read(batches, &[(place, kind)], false)?.pop())
    }

    /// The sample weights of these rows, if the table has them.
    pub fn weights(&mut self, batches: &[Batch]) -> Result<Option<Vec<f64>>> {
        let Some(place) = self.weight else { return Ok(None) };
        match self.reader.read(batches, &[(place, Kind::Number)], false)?.pop() {
            Some(Column::Numeric(_, weights)) => {
                crate::frame::check_weights(batches, place, &weights).map(|()| Some(weights))
            }
            _ => Ok(None),
        }
    }

    /// The columns that have had unseen categories so far.
    pub fn unseen(&self) -> Vec<UnseenCategories> {
        self.tallies.iter().filter(|tally| tally.rows > 0).cloned().collect()
    }
}
