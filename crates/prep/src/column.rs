//! Reading one column of a table as numbers, dates or categories.

use rustc_hash::FxHashMap;
use widemargin_core::{Error, Result, parallel};
use widemargin_data::{Batch, Classes, Decimal, Labels};

use crate::PrepError;
use crate::cells::{self, Conventions, DateOrder, Kind, Readings};

/// Cells from which a column's kind is decided.
const KIND_SAMPLE: usize = 1000;

/// A column's cells, given a meaning.
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers or dates. A blank is NaN.
    Numeric(Kind, Vec<f64>),
    /// The distinct texts in sorted order, and each row's. A blank is the empty text.
    Categories(Vec<String>, Vec<u32>),
}

impl Column {
    /// The column as class labels, and whether each row has one. A row without gets class 0.
    pub fn classes(&self) -> Result<(Labels, Vec<bool>)> {
        match self {
            Self::Numeric(_, values) => {
                let any = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
                let filled: Vec<f64> =
                    values.iter().map(|&value| if value.is_nan() { any } else { value }).collect();
                Ok((Labels::new(&filled)?, values.iter().map(|value| !value.is_nan()).collect()))
            }
            Self::Categories(names, codes) => {
                let blanks = u32::from(names.first().is_some_and(String::is_empty));
                let classes = Classes::Text(names[blanks as usize..].to_vec());
                let present = codes.iter().map(|&code| code >= blanks).collect();
                let codes = codes.iter().map(|code| code.saturating_sub(blanks)).collect();
                Ok((Labels { classes, codes }, present))
            }
        }
    }
}

/// A cell's batch and row.
type Position = (usize, usize);

/// What a column's cells show of the convention that they follow.
#[derive(Clone, Copy, Debug, Default)]
struct Evidence {
    /// The first cell that only one convention can read, for each.
    only: [Option<Position>; 2],
    /// The first cell that the two read differently.
    ambiguous: Option<Position>,
    unreadable: Option<Position>,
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
    sample.retain(|cell| !cells::is_blank_numeric(cell));
    let mostly = |read: fn(&str) -> Readings| {
        2 * sample.iter().filter(|cell| read(cell) != [None; 2]).count() >= sample.len().max(1)
    };
    match mostly(cells::number) {
        true => Some(Kind::Number),
        false if mostly(cells::date) => Some(Kind::Date),
        false => Some(Kind::Category),
    }
}

/// Reads a column of one batch under one convention, or under whichever can read each cell.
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
            [None, None] if cells::is_blank_numeric(cell) => continue,
            [None, None] => &mut evidence.unreadable,
        };
        first.get_or_insert((place, row));
    }
    evidence
}

/// One column of numbers or dates, with what its cells show.
struct ColumnEvidence<'a> {
    batches: &'a [Batch],
    column: usize,
    kind: Kind,
    evidence: Evidence,
}

impl ColumnEvidence<'_> {
    /// Fails at a cell, if there is one. `cause` gets its text.
    fn refuse(&self, at: Option<Position>, cause: impl Fn(String) -> PrepError) -> Result<()> {
        let Some((batch, row)) = at else { return Ok(()) };
        let cell = cells::excerpt(self.batches[batch].cell(row, self.column));
        Err(self.batches[batch].place(row, self.column).error(cause(cell)))
    }

    /// The column's convention: one that is `fixed`, else its own, else the `table`'s, else a
    /// `fallback`. Fails if a cell contradicts it, or needs one and there is none.
    fn convention(
        &self,
        fixed: Option<usize>,
        table: Option<usize>,
        fallback: Option<usize>,
    ) -> Result<Option<usize>> {
        let Evidence { only, ambiguous, .. } = self.evidence;
        let shown = self.evidence.shown();
        // Unless semicolons separate the cells, a point is very likely the decimal mark.
        let pointed =
            |(batch, row): Position| !self.batches[batch].cell(row, self.column).contains(',');
        let likely_point = self.kind == Kind::Number
            && self.batches[0].header.separator != Some(b';')
            && ambiguous.is_some_and(pointed);
        let side = fixed.or(shown).or(table).or(likely_point.then_some(0)).or(fallback);
        let clash = match side {
            _ if fixed.is_none() && shown.is_some() => None,
            Some(side) => only[1 - side],
            None => only[0].zip(only[1]).map(|(one, other)| one.max(other)),
        };
        let kind = self.kind;
        self.refuse(clash, |cell| PrepError::MixedConventions { cell, kind })?;
        let undecided = ambiguous.filter(|_| side.is_none());
        self.refuse(undecided, |cell| PrepError::Ambiguous { cell, kind })?;
        Ok(side)
    }
}

/// Reads columns of one table, remembering the conventions that it has shown.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    /// What the user stated.
    stated: Conventions,
    /// For numbers and for dates: the convention seen so far, or else the one to fall back on.
    known: [Option<usize>; 2],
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

    /// Reads each wanted column as its kind. In `training`, a column's kind is still open.
    pub fn read(
        &mut self,
        batches: &[Batch],
        wanted: &[(usize, Kind)],
        training: bool,
    ) -> Result<Vec<Column>> {
        let header = &batches.first().ok_or_else(|| Error::data(PrepError::NoRows))?.header;
        let numeric: Vec<(usize, Kind)> =
            wanted.iter().copied().filter(|&(_, kind)| kind != Kind::Category).collect();
        let (mut values, evidence) = read_numeric(batches, &numeric, 0);
        for (slot, kind) in [Kind::Number, Kind::Date].into_iter().enumerate() {
            let own = || (0..numeric.len()).filter(|&at| numeric[at].1 == kind);
            let table = own().fold(Evidence::default(), |all, at| all.merge(evidence[at]));
            // A workbook's or Parquet file's numbers are not text.
            let typed = (kind == Kind::Number && header.separator.is_none()).then_some(0);
            let stated = sides(self.stated)[slot];
            let settled = self.known[slot].filter(|_| self.relied_on[slot]);
            let general = stated.or(typed).or(settled).or(table.shown());
            for at in own() {
                let column =
                    ColumnEvidence { batches, column: numeric[at].0, kind, evidence: evidence[at] };
                let unreadable = |cell| PrepError::Unreadable { cell, kind, training };
                column.refuse(evidence[at].unreadable, unreadable)?;
                let side = column.convention(stated.or(settled), general, self.known[slot])?;
                if evidence[at].ambiguous.is_some() {
                    if side == Some(1) {
                        values[at] = read_numeric(batches, &numeric[at..=at], 1).0.remove(0);
                    }
                    self.known[slot] = side;
                    self.relied_on[slot] = true;
                }
            }
            self.known[slot] = general.or(self.known[slot]);
        }
        let mut values = values.into_iter();
        let column = |&(column, kind): &(usize, Kind)| match kind {
            Kind::Category => read_categories(batches, column),
            _ => Column::Numeric(kind, values.next().unwrap_or_default()),
        };
        Ok(wanted.iter().map(column).collect())
    }
}

fn sides(conventions: Conventions) -> [Option<usize>; 2] {
    [conventions.decimal.map(|mark| mark as usize), conventions.dates.map(|order| order as usize)]
}

/// Reads several columns in one parallel pass over the batches.
fn read_numeric(
    batches: &[Batch],
    wanted: &[(usize, Kind)],
    side: usize,
) -> (Vec<Vec<f64>>, Vec<Evidence>) {
    let rows = batches.iter().map(Batch::rows).sum();
    let mut values: Vec<Vec<f64>> = wanted.iter().map(|_| vec![0.0; rows]).collect();
    let mut rests: Vec<&mut [f64]> = values.iter_mut().map(|column| &mut column[..]).collect();
    let shares = batches.iter().enumerate().map(|(place, batch)| {
        let outs = rests.iter_mut().filter_map(|rest| rest.split_off_mut(..batch.rows()));
        (place, batch, outs.collect::<Vec<_>>())
    });
    let parts = parallel::map(shares, |(place, batch, outs)| {
        let read = |(&column, out)| read_batch(batch, place, column, side, out);
        wanted.iter().zip(outs).map(read).collect::<Vec<_>>()
    });
    let evidence = (0..wanted.len())
        .map(|at| parts.iter().fold(Evidence::default(), |all, part| all.merge(part[at])));
    (values, evidence.collect())
}

fn read_categories(batches: &[Batch], column: usize) -> Column {
    let parts = parallel::map(batches, |batch| {
        let mut names = Vec::new();
        let mut known = FxHashMap::default();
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
    let ranked = |(name, count)| (cells::category_key(name), std::cmp::Reverse(count), name);
    let mut spellings: Vec<_> = counts.into_iter().map(ranked).collect();
    spellings.sort_unstable();
    let mut groups: Vec<_> = spellings.chunk_by(|left, right| left.0 == right.0).collect();
    groups.sort_unstable_by_key(|group| group[0].2);
    let mut numbers = FxHashMap::default();
    for (group, number) in groups.iter().zip(0..) {
        numbers.extend(group.iter().map(|&(_, _, name)| (name, number)));
    }
    let codes = parallel::map(&parts, |(codes, own)| {
        let renumbered: Vec<u32> = own.iter().map(|name| numbers[name]).collect();
        codes.iter().map(|&code| renumbered[code as usize]).collect::<Vec<u32>>()
    });
    Column::Categories(groups.iter().map(|group| group[0].2.into()).collect(), codes.concat())
}
