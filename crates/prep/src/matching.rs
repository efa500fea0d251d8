//! Applying an encoder to a new table.

use rustc_hash::FxHashMap;
use widemargin_core::{Place, Result};
use widemargin_data::{Batch, Header, Matrix};

use crate::column::Reader;
use crate::frame::check_weights;
use crate::{Column, Encoder, Field, Kind, PrepError, Roles};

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
        let alike = || {
            encoder.fields.iter().all(|field| header.names.contains(&encoder.names[field.column]))
        };
        let places = if encoder.named && (header.named || alike()) {
            let exact: FxHashMap<&String, usize> = header.names.iter().zip(0..).collect();
            let place = |name: &String| exact.get(name).copied().or_else(|| header.position(name));
            encoder.names.iter().map(place).collect()
        } else {
            by_position(encoder, header)?
        };
        if let Some(field) = encoder.fields.iter().find(|field| places[field.column].is_none()) {
            let place = Place::new(&header.source).at_line(header.title_lines as u64 + 1);
            return Err(place.error(PrepError::MissingColumn(encoder.names[field.column].clone())));
        }
        let tally = |field: &Field| UnseenCategories {
            column: encoder.names[field.column].clone(),
            ..UnseenCategories::default()
        };
        let tallies = encoder.fields.iter().map(tally).collect();
        let place = |stated: &Option<String>, own: Option<usize>| match stated {
            Some(name) => header.find(name).map(Some),
            None => Ok(own.and_then(|column| places[column])),
        };
        let label = place(&roles.label, encoder.label)?;
        let weight = place(&roles.weight, encoder.weight)?;
        let reader = Reader::new(roles.conventions, encoder.conventions);
        Ok(Self { encoder, places, label, weight, reader, tallies })
    }

    /// The features of these rows.
    pub fn encode(&mut self, batches: &[Batch]) -> Result<Matrix<'static>> {
        let fields = &self.encoder.fields;
        let wanted = |field: &Field| Some((self.places[field.column]?, field.encoding.kind()));
        let wanted: Vec<_> = fields.iter().filter_map(wanted).collect();
        let columns = self.reader.read(batches, &wanted, false)?;
        for ((field, column), tally) in fields.iter().zip(&columns).zip(&mut self.tallies) {
            let lookup = field.encoding.lookup(column);
            if let Column::Categories(names, codes) = column
                && let Some(first) = lookup.iter().position(Option::is_none)
            {
                tally.rows += codes.iter().filter(|&&code| lookup[code as usize].is_none()).count();
                tally.example.clone_from(&names[first]);
            }
        }
        let rows = batches.iter().map(Batch::rows).sum();
        self.encoder.encode(&columns.iter().collect::<Vec<_>>(), rows)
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
            let source = batches.first().map_or("", |batch| &batch.header.source);
            let missing = Place::new(source).error(PrepError::MissingLabel(name));
            return if required { Err(missing) } else { Ok(None) };
        };
        Ok(self.reader.read(batches, &[(place, kind)], false)?.pop())
    }

    /// The sample weights of these rows, if the table has them.
    pub fn weights(&mut self, batches: &[Batch]) -> Result<Option<Vec<f64>>> {
        let Some(place) = self.weight else { return Ok(None) };
        let column = self.reader.read(batches, &[(place, Kind::Number)], false)?.pop();
        let Some(Column::Numeric(_, weights)) = column else { return Ok(None) };
        check_weights(batches, place, &weights).map(|()| Some(weights))
    }

    /// The columns that have had unseen categories so far.
    pub fn unseen(&self) -> Vec<UnseenCategories> {
        self.tallies.iter().filter(|tally| tally.rows > 0).cloned().collect()
    }
}

/// Where each training column is. The table may lack the label, the weights too, or all but the
/// features.
fn by_position(encoder: &Encoder, header: &Header) -> Result<Vec<Option<usize>>> {
    let trained = encoder.names.len();
    let given = header.names.len();
    let without = |absent: &[_]| (0..trained).filter(|&at| !absent.contains(&Some(at))).collect();
    let layouts: [Vec<usize>; 4] = [
        without(&[]),
        without(&[encoder.label]),
        without(&[encoder.label, encoder.weight]),
        encoder.fields.iter().map(|field| field.column).collect(),
    ];
    let Some(layout) = layouts.iter().find(|layout| layout.len() == given) else {
        return Err(Place::new(&header.source).error(PrepError::ColumnCount { given, trained }));
    };
    Ok((0..trained).map(|column| layout.binary_search(&column).ok()).collect())
}
