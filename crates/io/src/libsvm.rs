//! LIBSVM-format data: lines of `label index:value ...`, parsed in parallel a block at a time.

use std::io::Read;

use widemargin_core::{Control, Error, Place, Result, parallel};
use widemargin_data::{Labels, Matrix};

use crate::line::{excerpt, parse_entries, split_token};
use crate::{LibsvmError, Source};

/// Text that one thread parses at a time. Its output stays in cache until it is appended.
const BLOCK_BYTES: usize = 1 << 18;
/// The most blocks in one read, which bounds the text that is held.
const MOST_BLOCKS: usize = 32;
/// The longest line.
const MOST_LINE_BYTES: usize = 1 << 26;

/// The first token of each line.
#[derive(Clone, Debug, Default)]
pub struct RawLabels {
    /// Each label as a number; NaN where it is text or absent.
    pub numbers: Vec<f64>,
    /// The labels that are not numbers, with their rows. An absent label is empty.
    pub words: Vec<(usize, String)>,
    /// The file and line of the first of those.
    pub first_word_place: Place,
}

impl RawLabels {
    fn refuse(&self, cause: LibsvmError) -> Error {
        self.first_word_place.clone().error(cause)
    }

    /// The labels as quantities.
    pub fn values(&self) -> Result<&[f64]> {
        match self.words.first() {
            Some((_, word)) if word.is_empty() => Err(self.refuse(LibsvmError::NoLabel)),
            Some((_, word)) => Err(self.refuse(LibsvmError::TextLabel(word.clone()))),
            None => Ok(&self.numbers),
        }
    }

    /// The labels as classes. A few words among numbers are taken for mistakes.
    pub fn classes(&self) -> Result<Labels> {
        if 2 * self.words.len() < self.numbers.len() {
            self.values()?;
        }
        self.classes_as_written()
    }

    /// The labels as classes: numbers if all are, and otherwise text.
    pub fn classes_as_written(&self) -> Result<Labels> {
        if self.words.iter().all(|(_, word)| word.is_empty()) {
            return Labels::new(self.values()?);
        }
        if let Some((row, _)) = self.words.iter().find(|(_, word)| word.is_empty()) {
            return Err(self.refuse(LibsvmError::NoTextLabel { row: row + 1 }));
        }
        let mut names: Vec<String> = self.numbers.iter().map(f64::to_string).collect();
        self.words.iter().for_each(|(row, word)| names[*row].clone_from(word));
        Labels::new(&names)
    }
}

/// Rows of a LIBSVM-format file, with the indices as they were written.
#[derive(Clone, Debug)]
pub struct LibsvmRows {
    /// The labels.
    pub labels: RawLabels,
    /// The file and line of the first index 0, if there is one.
    pub zero_index_place: Option<Place>,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    /// One more than the largest index.
    span: usize,
}

impl Default for LibsvmRows {
    fn default() -> Self {
        let (labels, zero_index_place, indices, values) = Default::default();
        Self { labels, zero_index_place, offsets: vec![0], indices, values, span: 0 }
    }
}

impl LibsvmRows {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The index of the first feature: 0 if the file uses it, and otherwise 1.
    pub fn first_index(&self) -> u32 {
        u32::from(self.zero_index_place.is_none())
    }

    /// Takes out each row's value at index 0, such as a precomputed kernel's serial number.
    pub fn remove_index_zero(&mut self) -> Vec<Option<f64>> {
        let mut removed = Vec::new();
        let mut count = 0;
        for row in 0..self.rows() {
            let span = std::mem::replace(&mut self.offsets[row], count)..self.offsets[row + 1];
            let has_zero = self.indices[span.clone()].first() == Some(&0);
            removed.push(has_zero.then(|| self.values[span.start]));
            let kept = span.start + usize::from(has_zero)..span.end;
            self.indices.copy_within(kept.clone(), count);
            self.values.copy_within(kept.clone(), count);
            count += kept.len();
        }
        self.offsets[removed.len()] = count;
        self.indices.truncate(count);
        self.values.truncate(count);
        self.zero_index_place = None;
        removed
    }

    /// The features, with `first_index` as column 0, and the labels.
    pub fn into_parts(mut self, first_index: u32) -> Result<(Matrix<'static>, RawLabels)> {
        if let Some(place) = self.zero_index_place.filter(|_| first_index > 0) {
            return Err(place.error(LibsvmError::IndexZero));
        }
        // An index below the first wraps past the last column, which the matrix refuses.
        self.indices.iter_mut().for_each(|index| *index = index.wrapping_sub(first_index));
        let columns = self.span.saturating_sub(first_index as usize);
        Ok((Matrix::sparse(self.offsets, self.indices, self.values, columns)?, self.labels))
    }

    fn append(&mut self, block: &mut Block, place: impl Fn(usize) -> Place) {
        let rows = self.rows();
        let start = self.values.len();
        let more = &mut block.rows;
        if let (true, Some(line)) = (self.labels.words.is_empty(), block.first_word_line) {
            self.labels.first_word_place = place(line);
        }
        self.zero_index_place = self.zero_index_place.take().or(block.zero_index_line.map(place));
        self.labels.words.extend(more.labels.words.drain(..).map(|(row, word)| (rows + row, word)));
        self.labels.numbers.append(&mut more.labels.numbers);
        self.offsets.extend(more.offsets.drain(1..).map(|offset| start + offset));
        self.indices.append(&mut more.indices);
        self.values.append(&mut more.values);
        self.span = self.span.max(more.span);
    }
}

/// What one thread made of its text. Lines count from the start of that text.
#[derive(Default)]
struct Block {
    rows: LibsvmRows,
    lines: usize,
    first_word_line: Option<usize>,
    zero_index_line: Option<usize>,
}

impl Block {
    /// On an error, `lines` is the line that has it.
    fn parse(&mut self, text: &[u8], ending: u8) -> Result<(), LibsvmError> {
        self.lines = 0;
        self.first_word_line = None;
        self.zero_index_line = None;
        self.rows.span = 0;
        let mut start = 0;
        for end in memchr::memchr_iter(ending, text) {
            self.lines += 1;
            self.parse_line(&text[std::mem::replace(&mut start, end + 1)..end])?;
        }
        Ok(())
    }

    fn parse_line(&mut self, line: &[u8]) -> Result<(), LibsvmError> {
        let rows = &mut self.rows;
        let (label, rest) = split_token(line);
        if label.is_empty() {
            return Ok(());
        }
        let (label, rest) = if label.contains(&b':') { (&[][..], line) } else { (label, rest) };
        let number = fast_float2::parse::<f64, _>(label).ok();
        let is_stray = |letter: char| letter.is_control() || letter == ',';
        match (number, str::from_utf8(label)) {
            (Some(number), _) if number.is_finite() => {}
            (Some(_), _) => return Err(LibsvmError::LabelNotFinite(excerpt(label))),
            (None, Ok(word)) if !word.contains(is_stray) => {
                rows.labels.words.push((rows.labels.numbers.len(), word.into()));
                self.first_word_line.get_or_insert(self.lines);
            }
            _ => return Err(LibsvmError::NotALabel(excerpt(label))),
        }
        let start = rows.indices.len();
        parse_entries(rest, &mut rows.indices, &mut rows.values)?;
        if let [first, ..] = rows.indices[start..] {
            self.zero_index_line = self.zero_index_line.or((first == 0).then_some(self.lines));
            rows.span = rows.span.max(rows.indices[rows.indices.len() - 1] as usize + 1);
        }
        rows.labels.numbers.push(number.unwrap_or(f64::NAN));
        rows.offsets.push(rows.indices.len());
        Ok(())
    }
}

/// Reads all rows. A file with none is an error.
pub fn read_libsvm(source: Source<'_>, control: &Control) -> Result<LibsvmRows> {
    let mut all = LibsvmRows::default();
    stream_libsvm(source, usize::MAX, control, |rows| {
        all = rows;
        Ok(())
    })?;
    Ok(all)
}

/// Passes `visit` the rows in batches of about `batch_bytes` of text. A file with none is an error.
pub fn stream_libsvm(
    source: Source<'_>,
    batch_bytes: usize,
    control: &Control,
    mut visit: impl FnMut(LibsvmRows) -> Result<()>,
) -> Result<()> {
    let name = source.name.clone();
    let ending =
        if source.head.contains(&b'\r') && !source.head.contains(&b'\n') { b'\r' } else { b'\n' };
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut reader = decoder.utf8_passthru(true).strip_bom(true).build(source.into_reader());
    let mut text = Vec::new();
    let mut blocks = Vec::new();
    let mut batch = LibsvmRows::default();
    let mut lines = 0;
    let mut bytes = 0;
    let mut any = false;
    let mut ended = false;
    while !ended {
        control.check()?;
        let wanted = BLOCK_BYTES * (4 * parallel::threads()).min(MOST_BLOCKS);
        let carried = text.len();
        let read = (&mut reader).take(wanted as u64).read_to_end(&mut text);
        ended = read.map_err(|cause| Error::io(&name, cause))? < wanted;
        text.extend(ended.then_some(ending));
        let whole = memchr::memrchr(ending, &text[carried..]).map_or(0, |last| carried + last + 1);
        if text.len() - whole > MOST_LINE_BYTES {
            return Err(Place::new(&name).at_line(lines as u64 + 1).error(LibsvmError::LongLine));
        }
        let parts = cut_at_lines(&text[..whole], ending);
        blocks.resize_with(blocks.len().max(parts.len()), Block::default);
        let outcomes =
            parallel::map(blocks.iter_mut().zip(parts), |(block, part)| block.parse(part, ending));
        for (block, outcome) in blocks.iter_mut().zip(outcomes) {
            let place = |line: usize| Place::new(&name).at_line((lines + line) as u64);
            outcome.map_err(|cause| place(block.lines).error(cause))?;
            batch.append(block, place);
            lines += block.lines;
        }
        text.drain(..whole);
        bytes += whole;
        if batch.rows() > 0 && (ended || bytes >= batch_bytes) {
            visit(std::mem::take(&mut batch))?;
            bytes = 0;
            any = true;
        }
    }
    if any { Ok(()) } else { Err(Place::new(name).error(LibsvmError::Empty)) }
}

/// Cuts text that ends with a line's end into blocks that do too.
fn cut_at_lines(mut text: &[u8], ending: u8) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let least = BLOCK_BYTES.min(text.len() - 1);
        let (part, rest) =
            text.split_at(least + 1 + memchr::memchr(ending, &text[least..]).unwrap_or(0));
        parts.push(part);
        text = rest;
    }
    parts
}
