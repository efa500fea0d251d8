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
    pub options: TableOptions,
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
        options: &TableOptions,
        control: &'a Control,
        visit: &'a mut dyn FnMut(Batch) -> Result<()>,
    ) -> Self {
        let header = Header { source: source.into(), ..Header::default() };
        Self {
            header,
            options: options.clone(),
            control,
            visit,
            early: Vec::new(),
            batch: None,
            rows: 0,
        }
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
        if record.len() > MOST_COLUMNS {
            return Err(self
                .error(line, TableError::TooWide { columns: record.len(), limit: MOST_COLUMNS }));
        }
        if record
            .as_slice()
            .trim_matches(|letter: char| letter.is_whitespace() || letter == '\x1a')
            .is_empty()
        {
            return Ok(());
        }
        let Some(batch) = &mut self.batch else {
            self.early.push((line, record.clone()));
            let held = self.early.len() * (record.as_slice().len() + record.len());
            return if self.early.len() < LOOKAHEAD
                && (held < LOOKAHEAD_BYTES || self.early.len() < LEAST_LOOKAHEAD)
            {
                Ok(())
            } else {
                self.decide()
            };
        };
        let width = batch.header.names.len();
        // A workbook does not store the blank cells at the end of a row.
        let short = record.len() < width && self.header.separator.is_some();
        if short || record.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            let cells = record.len();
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
        let first_row = layout::decide(&early, &self.options, &mut self.header)?;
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
