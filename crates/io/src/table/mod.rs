//! Tables. Each format yields records of text cells, and one assembler makes batches of them.

mod delimited;
mod layout;
mod parquet;
mod xlsx;

use std::sync::Arc;

use csv::StringRecord;
use widemargin_core::{Control, Error, Result};
use widemargin_data::{Batch, Header};

use crate::{Format, Source};

/// Records that are read before the title and the header are decided.
const LOOKAHEAD: usize = 500;
/// The size of a batch.
const BATCH_BYTES: usize = 1 << 20;
const MOST_COLUMNS: usize = 100_000;

/// What the caller knows of a table.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// Whether the first row names the columns. `None` decides from the cells.
    pub header: Option<bool>,
    /// The separator of a text table. `None` detects it.
    pub separator: Option<u8>,
    /// Names that the header probably has. A first row with one of them is the header.
    pub expected: Vec<String>,
}

/// Passes `visit` the rows a batch at a time. A table with no rows is an error.
pub fn stream_table(
    source: Source<'_>,
    options: &TableOptions,
    control: &Control,
    visit: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let header = Header { source: source.name.clone(), ..Header::default() };
    let mut assembler = Assembler {
        header,
        options: options.clone(),
        control,
        visit,
        early: Vec::new(),
        batch: None,
        rows: 0,
    };
    match source.format() {
        Format::Xlsx => xlsx::read(source, &mut assembler),
        Format::Parquet => parquet::read(source, &mut assembler),
        _ => delimited::read(source, &mut assembler),
    }?;
    assembler.finish()
}

struct Assembler<'a> {
    header: Header,
    options: TableOptions,
    control: &'a Control,
    visit: &'a mut dyn FnMut(Batch) -> Result<()>,
    /// The records met before the layout was decided, with their lines.
    early: Vec<(u64, StringRecord)>,
    batch: Option<Batch>,
    rows: usize,
}

impl Assembler<'_> {
    fn error(&self, line: u64, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("{}, line {line}", self.header.source), cause)
    }

    fn push(&mut self, line: u64, record: &StringRecord) -> Result<()> {
        if record.len() > MOST_COLUMNS {
            return Err(self.error(
                line,
                format!("{} columns are past the limit of {MOST_COLUMNS}", record.len()),
            ));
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
                && (held < 8 * BATCH_BYTES || self.early.len() < 8)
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
            let column = batch
                .header
                .names
                .get(record.len())
                .map_or("extra cells follow the last column".into(), |name| {
                    format!("it ends before column {name:?}")
                });
            return Err(self.error(
                line,
                format!(
                    "the row has {} cells but the table has {width} columns: {column}",
                    record.len()
                ),
            ));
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

    fn finish(mut self) -> Result<()> {
        if !self.early.is_empty() {
            self.decide()?;
        }
        match self.batch {
            _ if self.rows == 0 => {
                Err(Error::input(self.header.source, "the table is empty: it has no rows of data"))
            }
            Some(batch) if batch.rows() > 0 => (self.visit)(batch),
            _ => Ok(()),
        }
    }
}
