//! Reading one column of a table as numbers, dates or categories.

use rustc_hash::FxHashMap;
use widemargin_core::{Result, parallel};
use widemargin_data::{Batch, Classes, Decimal, Labels};

use crate::cells::{self, Conventions, DateOrder, Readings};

/// Cells from which a column's kind is decided.
const KIND_SAMPLE: usize = 1000;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Quantities.
    Number,
    /// Dates, which become days since 1970.
    Date,
    /// Text.
    Category,
}

/// A column's cells, given a meaning.
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers or dates. A blank is NaN.
    Figures(Kind, Vec<f64>),
    /// The distinct texts in sorted order, and each row's. A blank is the empty text.
    Categories(Vec<String>, Vec<u32>),
}

impl Column {
    /// The column as class labels, and whether each row has one. A row without gets class 0.
    pub fn classes(&self) -> Result<(Labels, Vec<bool>)> {
        match self {
            Self::Figures(_, values) => {
                let any = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
                let filled: Vec<f64> =
                    values.iter().map(|&value| if value.is_nan() { any } else { value }).collect();
                Ok((Labels::new(&filled)?, values.iter().map(|value| !value.is_nan()).collect()))
            }
            Self::Categories(names, codes) => {
                let blanks = u32::from(names.first().is_some_and(String::is_empty));
                let classes = Classes::Text(names[blanks as usize..].to_vec());
                let labels = Labels {
                    classes,
                    codes: codes.iter().map(|code| code.saturating_sub(blanks)).collect(),
                };
                Ok((labels, codes.iter().map(|&code| code >= blanks).collect()))
            }
        }
    }
}

/// A cell's batch and row.
type Place = (usize, usize);

/// What a column's cells show of the convention that they follow.
#[derive(Clone, Copy, Debug, Default)]
struct Evidence {
    /// The first cell that only one convention can read, for each.
    only: [Option<Place>; 2],
    /// The first cell that the two read differently.
    ambiguous: Option<Place>,
    unreadable: Option<Place>,
}

impl Evidence {
    fn merge(self, later: Self) -> Self {
        Self {
            only: [0, 1].map(|side| self.only[side].or(later.only[side])),
            ambiguous: self.ambiguous.or(later.ambiguous),
            unreadable: self.unreadable.or(later.unreadable),
        }
    }

    /// The convention that the cells show, if they show just one.
    fn shown(&self) -> Option<usize> {
        self.only.iter().position(Option::is_some).filter(|&side| self.only[1 - side].is_none())
    }
}

/// The kind that at least half of a column's cells have. `None` if all are blank.
pub(crate) fn kind_of(batches: &[Batch], column: usize) -> Option<Kind> {
    let stride = batches.iter().map(Batch::rows).sum::<usize>() / KIND_SAMPLE + 1;
    let filled = |stride: usize| -> Vec<&str> {
        let cells = batches.iter().flat_map(|batch| {
            (0..batch.rows()).step_by(stride).map(move |row| batch.cell(row, column))
        });
        cells.filter(|cell| !cells::is_blank(cell)).take(2 * KIND_SAMPLE).collect()
    };
    let mut sample =
        Some(filled(stride)).filter(|sample| sample.len() >= 50).unwrap_or_else(|| filled(1));
    if sample.is_empty() {
        return None;
    }
    sample.retain(|cell| !cells::is_blank_figure(cell));
    let mostly = |read: fn(&str) -> Readings| {
        2 * sample.iter().filter(|cell| read(cell) != [None; 2]).count() >= sample.len().max(1)
    };
    Some(if mostly(cells::number) {
        Kind::Number
    } else if mostly(cells::date) {
        Kind::Date
    } else {
        Kind::Category
    })
}

/// Appends a column of one batch under one convention, or under whichever can read each cell.
fn read_batch(
    batch: &Batch,
    place: usize,
    (column, kind): (usize, Kind),
    side: usize,
    out: &mut [f64],
) -> Evidence {
    let mut evidence = Evidence::default();
    for (row, out) in out.iter_mut().enumerate() {
        let cell = batch.cell(row, column);
        let readings = if kind == Kind::Date { cells::date(cell) } else { cells::number(cell) };
        *out = readings[side].or(readings[1 - side]).unwrap_or(f64::NAN);
        let first = match readings {
            [Some(one), Some(other)] if one == other => continue,
            [Some(_), Some(_)] => &mut evidence.ambiguous,
            [Some(_), None] => &mut evidence.only[0],
            [None, Some(_)] => &mut evidence.only[1],
            [None, None] if cells::is_blank_figure(cell) => continue,
            [None, None] => &mut evidence.unreadable,
        };
        first.get_or_insert((place, row));
    }
    evidence
}

/// Reads columns of one table, remembering the conventions that it has shown.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reader {
    /// What the user stated.
    pub stated: Conventions,
    /// For numbers and for dates: the convention seen so far, or else the one to fall back on.
    pub known: [Option<usize>; 2],
    /// For each: whether a cell was read by `known` that the other convention reads differently.
    relied_on: [bool; 2],
}

impl Reader {
    pub fn new(stated: Conventions, fallback: Conventions) -> Self {
        Self { stated, known: sides(fallback), relied_on: [false; 2] }
    }

    pub fn conventions(&self) -> Conventions {
        Conventions {
            decimal: self.known[0].map(|side| [Decimal::Point, Decimal::Comma][side]),
            dates: self.known[1].map(|side| [DateOrder::DayFirst, DateOrder::MonthFirst][side]),
        }
    }

    /// Reads each wanted column as its kind. `advice` says what to do about a cell that is not.
    pub fn read(
        &mut self,
        batches: &[Batch],
        wanted: &[(usize, Kind)],
        advice: &str,
    ) -> Result<Vec<Column>> {
        let figures: Vec<(usize, Kind)> =
            wanted.iter().copied().filter(|&(_, kind)| kind != Kind::Category).collect();
        let (mut values, evidence) = read_figures(batches, &figures, 0);
        let separator = batches[0].header.separator;
        for (slot, kind) in [Kind::Number, Kind::Date].into_iter().enumerate() {
            let own = || (0..figures.len()).filter(|&at| figures[at].1 == kind);
            let table = own().fold(Evidence::default(), |all, at| all.merge(evidence[at]));
            // A workbook's or Parquet file's numbers are not text, and a comma between cells leaves
            // the point as the only likely decimal mark.
            let typed = (kind == Kind::Number && separator.is_none()).then_some(0);
            let stated = sides(self.stated)[slot];
            let settled = self.known[slot].filter(|_| self.relied_on[slot]);
            let general = stated.or(typed).or(settled).or(table.shown());
            for at in own() {
                let (column, evidence) = (figures[at].0, evidence[at]);
                let fail = |(batch, row): Place, problem: &str| {
                    Err(batches[batch].error(row, column, problem))
                };
                let [what, flag] = [
                    ["number", "--decimal point or --decimal comma"],
                    ["date", "--dates dmy or --dates mdy"],
                ][slot];
                if let Some(place) = evidence.unreadable {
                    return fail(
                        place,
                        &format!(
                            "is not a {what}, unlike the rest of the column; correct it or leave it blank{advice}"
                        ),
                    );
                }
                let pointed = |(batch, row): Place| !batches[batch].cell(row, column).contains(',');
                let usual = (kind == Kind::Number
                    && separator != Some(b';')
                    && evidence.ambiguous.is_some_and(pointed))
                .then_some(0);
                let side = stated
                    .or(settled)
                    .or(evidence.shown())
                    .or(general)
                    .or(usual)
                    .or(self.known[slot]);
                let clash = side.map_or(
                    evidence.only[0].and(
                        evidence.only[0]
                            .max(evidence.only[1])
                            .filter(|_| evidence.only[1].is_some()),
                    ),
                    |side| evidence.only[1 - side],
                );
                if let Some(place) = clash
                    .filter(|_| stated.is_some() || settled.is_some() || evidence.shown().is_none())
                {
                    return fail(
                        place,
                        &format!(
                            "is a {what} written in another way than the others; write them all alike, or give {flag}"
                        ),
                    );
                }
                match (evidence.ambiguous, side) {
                    (Some(place), None) => {
                        return fail(place, &format!("is an ambiguous {what}; give {flag}"));
                    }
                    (Some(_), Some(1)) => {
                        values[at] = read_figures(batches, &figures[at..=at], 1).0.remove(0)
                    }
                    _ => {}
                }
                if evidence.ambiguous.is_some() {
                    (self.known[slot], self.relied_on[slot]) = (side, true);
                }
            }
            self.known[slot] = general.or(self.known[slot]);
        }
        let mut values = values.into_iter();
        let column = |&(column, kind): &(usize, Kind)| match kind {
            Kind::Category => read_categories(batches, column),
            _ => Column::Figures(kind, values.next().unwrap_or_default()),
        };
        Ok(wanted.iter().map(column).collect())
    }
}

fn sides(conventions: Conventions) -> [Option<usize>; 2] {
    [conventions.decimal.map(|mark| mark as usize), conventions.dates.map(|order| order as usize)]
}

/// Reads several columns in one parallel pass over the batches.
fn read_figures(
    batches: &[Batch],
    wanted: &[(usize, Kind)],
    side: usize,
) -> (Vec<Vec<f64>>, Vec<Evidence>) {
    let rows = batches.iter().map(Batch::rows).sum();
    let mut values: Vec<Vec<f64>> = wanted.iter().map(|_| vec![0.0; rows]).collect();
    let mut rests: Vec<&mut [f64]> = values.iter_mut().map(|column| &mut column[..]).collect();
    let shares = batches.iter().enumerate().map(|(place, batch)| {
        (
            place,
            batch,
            rests
                .iter_mut()
                .filter_map(|rest| rest.split_off_mut(..batch.rows()))
                .collect::<Vec<_>>(),
        )
    });
    let parts = parallel::map(shares, |(place, batch, outs)| {
        wanted
            .iter()
            .zip(outs)
            .map(|(&column, out)| read_batch(batch, place, column, side, out))
            .collect::<Vec<_>>()
    });
    let evidence = (0..wanted.len())
        .map(|at| parts.iter().fold(Evidence::default(), |all, part| all.merge(part[at])));
    (values, evidence.collect())
}

fn read_categories(batches: &[Batch], column: usize) -> Column {
    let parts = parallel::map(batches, |batch| {
        let (mut names, mut known) = (Vec::new(), FxHashMap::default());
        let code = |row: usize| {
            let cell = batch.cell(row, column);
            *known.entry(cell).or_insert_with(|| {
                names.push(if cells::is_blank(cell) { "" } else { cell });
                names.len() as u32 - 1
            })
        };
        ((0..batch.rows()).map(code).collect::<Vec<u32>>(), names)
    });
    // Spellings of one category are merged under the commonest of them.
    let mut counts = FxHashMap::<&str, usize>::default();
    for (codes, own) in &parts {
        let mut tallies = vec![0; own.len()];
        codes.iter().for_each(|&code| tallies[code as usize] += 1);
        own.iter().zip(tallies).for_each(|(name, tally)| *counts.entry(name).or_default() += tally);
    }
    let mut spellings: Vec<_> = counts
        .into_iter()
        .map(|(name, count)| (cells::category_key(name), std::cmp::Reverse(count), name))
        .collect();
    spellings.sort_unstable();
    let mut groups: Vec<_> = spellings.chunk_by(|left, right| left.0 == right.0).collect();
    groups.sort_unstable_by_key(|group| group[0].2);
    let numbers: FxHashMap<&str, u32> = groups
        .iter()
        .zip(0..)
        .flat_map(|(group, number)| group.iter().map(move |entry| (entry.2, number)))
        .collect();
    let codes = parallel::map(&parts, |(codes, own)| {
        let renumbered: Vec<u32> = own.iter().map(|name| numbers[name]).collect();
        codes.iter().map(|&code| renumbered[code as usize]).collect::<Vec<u32>>()
    });
    Column::Categories(groups.iter().map(|group| group[0].2.into()).collect(), codes.concat())
}
