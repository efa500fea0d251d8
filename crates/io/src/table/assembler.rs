//! Making batches of the records that a format yields.

use std::sync::Arc;

use csv::StringRecord;
use widemargin_core::{Control, Error, Place, Result};
use widemargin_data::{Batch, Header};

use super::layout::{self, TableOptions};
use crate::TableError;

/// Records that are read before the title and the header are decided.
const LOOKAHEAD: usize = 500;
/// The size of a batch.
const BATCH_BYTES: usize = 1 << 20;
/// Wide records are decided on sooner: once they take this many bytes, and there are this many.
const LOOKAHEAD_BYTES: usize = 8 << 20;
const LEAST_LOOKAHEAD: usize = 8;
pub(super) const MOST_COLUMNS: usize = 100_000;

pub(super) struct Assembler<'a> {
    pub header: Header,
    pub options: &'a TableOptions,
    control: &'a Control,
    visit: &'a mut dyn FnMut(Batch) -> Result<()>,
    /// The records met before the layout was decided, with their lines.
    early: Vec<(u64, StringRecord)>,
    batch: Option<Batch>,
    rows: usize,
}

impl<'a> Assembler<'a> {
    pub fn new(
        source: &str,
        options: &'a TableOptions,
        control: &'a Control,
        visit: &'a mut dyn FnMut(Batch) -> Result<()>,
    ) -> Self {
        let header = Header { source: source.into(), ..Header::default() };
        Self { header, options, control, visit, early: Vec::new(), batch: None, rows: 0 }
    }

    /// Takes a header that the format itself gives.
    pub fn name_columns(&mut self, names: Vec<String>) {
        self.header.names = names;
        self.header.named = true;
        self.batch = Some(Batch::new(Arc::new(self.header.clone())));
    }

    pub fn has_records(&self) -> bool {
        !self.early.is_empty() || self.rows > 0
    }

    pub fn error(&self, line: u64, cause: TableError) -> Error {
        Place::new(&self.header.source).at_line(line).error(cause)
    }

    pub fn push(&mut self, line: u64, record: &StringRecord) -> Result<()> {
        let cells = record.len();
        if cells > MOST_COLUMNS {
            let cause = TableError::TooWide { columns: cells, limit: MOST_COLUMNS };
            return Err(self.error(line, cause));
        }
        if record.as_slice().chars().all(|letter| letter.is_whitespace() || letter == '\x1a') {
            return Ok(());
        }
        let Some(batch) = &mut self.batch else {
            self.early.push((line, record.clone()));
            let held = self.early.len() * (record.as_slice().len() + cells);
            let enough = if held < LOOKAHEAD_BYTES { LOOKAHEAD } else { LEAST_LOOKAHEAD };
            return if self.early.len() < enough { Ok(()) } else { self.decide() };
        };
        let width = batch.header.names.len();
        // A workbook does not store the blank cells at the end of a row.
        let short = cells < width && self.header.separator.is_some();
        if short || record.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            let cause = match batch.header.names.get(cells) {
                Some(next) => TableError::ShortRow { cells, columns: width, next: next.clone() },
                None => TableError::LongRow { cells, columns: width },
            };
            return Err(self.error(line, cause));
        }
        batch.push(line, record);
        self.rows += 1;
        if batch.bytes() >= BATCH_BYTES {
            self.control.check()?;
            let next = Batch::new(batch.header.clone());
            (self.visit)(std::mem::replace(batch, next))?;
        }
        Ok(())
    }

    fn decide(&mut self) -> Result<()> {
        let early = std::mem::take(&mut self.early);
        let first_row = layout::decide(&early, self.options, &mut self.header)?;
        self.batch = Some(Batch::new(Arc::new(self.header.clone())));
        early[first_row..].iter().try_for_each(|(line, record)| self.push(*line, record))
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.early.is_empty() {
            self.decide()?;
        }
        match self.batch {
            _ if self.rows == 0 => Err(Place::new(self.header.source).error(TableError::Empty)),
            Some(batch) if batch.rows() > 0 => (self.visit)(batch),
            _ => Ok(()),
        }
    }
}
