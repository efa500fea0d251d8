//! A training table with a role and a kind for each column.

use std::sync::Arc;

use widemargin_core::{Error, Place, Result};
use widemargin_data::{Batch, Header, column_key};

use crate::column::{Column, Reader, kind_of};
use crate::{Conventions, Kind, PrepError, cells};

/// The most categories in a column.
const MOST_CATEGORIES: usize = 100_000;
/// A column needs this many rows before its being all different means anything.
const ROWS_TO_JUDGE: usize = 20;

/// What the user says of the columns, by name or by number from 1.
#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// The column to predict.
    pub label: Option<String>,
    /// The column of sample weights.
    pub weight: Option<String>,
    /// The column whose rows stay together in folds. It is not a feature.
    pub group: Option<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to use as this kind, whatever they look like.
    pub kinds: Vec<(String, Kind)>,
    /// How numbers and dates are written.
    pub conventions: Conventions,
}

/// Why a column is not a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipped {
    /// The user said so.
    Ignored,
    /// It only identifies rows.
    Identifier,
    /// Every row has the same value, or none.
    Constant,
}

/// A table's columns, read and ready to encode.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The table's columns.
    pub header: Arc<Header>,
    /// The number of rows.
    pub rows: usize,
    /// The features, each with its place in the header.
    pub features: Vec<(usize, Column)>,
    /// The columns that were left out.
    pub skipped: Vec<(usize, Skipped)>,
    /// The label column and its place.
    pub label: Option<(usize, Column)>,
    /// The weight column and its place.
    pub weights: Option<(usize, Vec<f64>)>,
    /// Each row's group.
    pub groups: Option<Vec<u32>>,
    /// The conventions that the cells showed.
    pub conventions: Conventions,
}

impl Frame {
    /// Decides what each column is, and reads it.
    pub fn new(batches: &[Batch], roles: &Roles) -> Result<Self> {
        let header = batches.first().ok_or_else(|| Error::data(PrepError::NoRows))?.header.clone();
        let find =
            |name: &Option<String>| name.as_deref().map(|name| header.find(name)).transpose();
        let label = find(&roles.label)?;
        let weight = find(&roles.weight)?;
        let group = find(&roles.group)?;
        let mut stated = vec![None; header.names.len()];
        for (name, kind) in &roles.kinds {
            stated[header.find(name)?] = Some(*kind);
        }
        let ignored = roles.ignore.iter().chain(&roles.group).map(|name| header.find(name));
        let ignored = ignored.collect::<Result<Vec<usize>>>()?;
        if let Some(both) = label.filter(|&at| weight == Some(at) || ignored.contains(&at)) {
            let cause = PrepError::LabelRole(header.names[both].clone());
            return Err(Place::new(&header.source).error(cause));
        }
        let mut wanted = Vec::new();
        let mut skipped = Vec::new();
        for (column, &stated) in stated.iter().enumerate() {
            let kind = if label == Some(column) {
                Some(label_kind(batches, column, stated))
            } else if weight == Some(column) {
                stated.or(Some(Kind::Number))
            } else if ignored.contains(&column) {
                skipped.push((column, Skipped::Ignored));
                continue;
            } else {
                // An identifier may mix numbers and text.
                let identifier = names_an_identifier(&header.names[column]);
                let found = |kind| if identifier { Kind::Category } else { kind };
                stated.or_else(|| kind_of(batches, column).map(found))
            };
            match kind {
                Some(kind) => wanted.push((column, kind)),
                None => skipped.push((column, Skipped::Constant)),
            }
        }
        let mut reader = Reader::new(roles.conventions, Conventions::default());
        let columns = reader.read(batches, &wanted, true)?;
        let mut frame = Self {
            header,
            rows: batches.iter().map(Batch::rows).sum(),
            features: Vec::new(),
            skipped,
            label: None,
            weights: None,
            groups: None,
            conventions: reader.conventions(),
        };
        if let Some(place) = group
            && let Some(Column::Categories(_, codes)) =
                reader.read(batches, &[(place, Kind::Category)], true)?.pop()
        {
            frame.groups = Some(codes);
        }
        for ((place, _), column) in wanted.into_iter().zip(columns) {
            match column {
                Column::Numeric(_, values) if weight == Some(place) => {
                    check_weights(batches, place, &values)?;
                    frame.weights = Some((place, values));
                }
                _ if label == Some(place) => frame.label = Some((place, column)),
                _ => frame.add_feature(place, column, stated[place].is_some())?,
            }
        }
        frame.drop_counter(&stated);
        frame.skipped.sort_by_key(|&(place, _)| place);
        if frame.features.is_empty() {
            return Err(Place::new(&frame.header.source).error(PrepError::NoFeatures));
        }
        Ok(frame)
    }

    fn add_feature(&mut self, place: usize, column: Column, stated: bool) -> Result<()> {
        let name = &self.header.names[place];
        let reason = match &column {
            _ if stated => None,
            Column::Categories(names, _) if names.len() == 1 => Some(Skipped::Constant),
            Column::Categories(names, codes) => {
                let filled = codes.iter().filter(|&&code| !names[code as usize].is_empty()).count();
                let unique = filled >= ROWS_TO_JUDGE && 10 * names.len() >= 9 * filled;
                let named = names_an_identifier(name) && 2 * names.len() > filled;
                (unique || named).then_some(Skipped::Identifier)
            }
            Column::Numeric(_, values) => {
                let mut filled = values.iter().filter(|value| !value.is_nan());
                let constant = filled.next().is_none_or(|first| filled.all(|value| value == first));
                constant.then_some(Skipped::Constant)
            }
        };
        match (reason, &column) {
            (Some(reason), _) => self.skipped.push((place, reason)),
            (None, Column::Categories(names, _)) if names.len() > MOST_CATEGORIES => {
                let cause = PrepError::TooManyCategories {
                    column: name.clone(),
                    count: names.len(),
                    limit: MOST_CATEGORIES,
                };
                return Err(Place::new(&self.header.source).error(cause));
            }
            _ => self.features.push((place, column)),
        }
        Ok(())
    }

    /// Leaves out a first column that counts the rows, or that has serial numbers and no name.
    fn drop_counter(&mut self, stated: &[Option<Kind>]) {
        let [(0, Column::Numeric(Kind::Number, values)), _, ..] = &self.features[..] else {
            return;
        };
        if stated[0].is_some() || self.rows < ROWS_TO_JUDGE {
            return;
        }
        let counts = (0.0..=1.0).contains(&values[0])
            && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        let serial = || {
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            sorted.dedup();
            10 * sorted.len() >= 9 * values.len() && sorted[sorted.len() / 10] >= 1e4
        };
        let whole = values.iter().all(|value| value.fract() == 0.0);
        if whole && (counts || !self.header.named && serial()) {
            self.features.remove(0);
            self.skipped.push((0, Skipped::Identifier));
        }
    }
}

/// Labels are numbers or categories.
fn label_kind(batches: &[Batch], column: usize, stated: Option<Kind>) -> Kind {
    // Codes such as `007` would not survive being read as numbers.
    let padded = |row| matches!(batches[0].cell(row, column).as_bytes(), [b'0', b'0'..=b'9', ..]);
    let numbers = stated.or_else(|| kind_of(batches, column)) == Some(Kind::Number);
    let codes = stated.is_none() && (0..batches[0].rows()).any(padded);
    if numbers && !codes { Kind::Number } else { Kind::Category }
}

fn names_an_identifier(name: &str) -> bool {
    let key = column_key(&name.replace(['-', '.', ':'], " "));
    let camel = ["Id", "ID"]
        .iter()
        .any(|end| name.strip_suffix(end).is_some_and(|start| start.ends_with(char::is_lowercase)));
    camel
        || key.starts_with("id ")
        || key.starts_with("index level ")
        || ["id", "uuid", "guid"].contains(&key.rsplit(' ').next().unwrap_or(""))
}

pub(crate) fn check_weights(batches: &[Batch], column: usize, weights: &[f64]) -> Result<()> {
    let places = batches.iter().flat_map(|batch| (0..batch.rows()).map(move |row| (batch, row)));
    let mut bad = places.zip(weights).filter(|(_, weight)| !(0.0..).contains(*weight));
    let Some(((batch, row), _)) = bad.next() else { return Ok(()) };
    Err(batch.place(row, column).error(PrepError::Weight(cells::excerpt(batch.cell(row, column)))))
}
