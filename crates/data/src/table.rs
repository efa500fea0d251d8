//! A table's cells as text, before any of them is given a meaning.

use std::sync::Arc;

use widemargin_core::{Place, Result};

use crate::DataError;

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// What all rows of a table share.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The file's name, for messages.
    pub source: String,
    /// Each column's name. Without a header row they are `1`, `2` and so on.
    pub names: Vec<String>,
    /// Whether the names were read from the table.
    pub named: bool,
    /// Lines above the table that were taken for a title.
    pub title_lines: usize,
    /// What separated the cells, if the table was text. Otherwise numbers have decimal points.
    pub separator: Option<u8>,
}

/// A column's name in lower case, with each run of spaces or underscores as one space.
pub fn column_key(name: &str) -> String {
    let words = name.split(|letter: char| letter.is_whitespace() || letter == '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Header {
    /// The column with this name. Letter case and spacing count only where they must.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name).or_else(|| {
            let key = column_key(name);
            let mut alike = (0..self.names.len()).filter(|&at| column_key(&self.names[at]) == key);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// The column with this name, or with this number counted from 1.
    pub fn find(&self, name: &str) -> Result<usize> {
        let numbered = name.parse().ok().filter(|number| (1..=self.names.len()).contains(number));
        self.position(name).or(numbered.map(|number: usize| number - 1)).ok_or_else(|| {
            let cause = DataError::NoSuchColumn { name: name.into(), columns: self.names.clone() };
            Place::new(&self.source).error(cause)
        })
    }
}

/// Consecutive rows of a table.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The columns.
    pub header: Arc<Header>,
    text: String,
    /// Where each cell starts in `text`, and where the last one ends.
    bounds: Vec<usize>,
    lines: Vec<u64>,
}

impl Batch {
    /// No rows yet.
    pub fn new(header: Arc<Header>) -> Self {
        Self { header, text: String::new(), bounds: vec![0], lines: Vec::new() }
    }

    /// Adds the row found on `line`, cut or padded with blanks to the header's width.
    pub fn push<'a>(&mut self, line: u64, cells: impl IntoIterator<Item = &'a str>) {
        for cell in cells.into_iter().chain(std::iter::repeat("")).take(self.header.names.len()) {
            self.text.push_str(cell);
            self.bounds.push(self.text.len());
        }
        self.lines.push(line);
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Roughly, the bytes that it takes.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.bounds[..])
    }

    /// A cell, without the spaces around it.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> &str {
        let at = row * self.header.names.len() + column;
        let cell = &self.text[self.bounds[at]..self.bounds[at + 1]];
        let plain = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        if plain(cell.as_bytes().first()) && plain(cell.as_bytes().last()) {
            cell
        } else {
            cell.trim()
        }
    }

    /// A cell's file, line and column.
    pub fn place(&self, row: usize, column: usize) -> Place {
        let line = Place::new(&self.header.source).at_line(self.lines[row]);
        Place { column: Some(self.header.names[column].clone()), ..line }
    }
}
