//! CSV and TSV. Libraries detect the encoding and the separator.

use std::io::Read;

use csv::StringRecord;
use encoding_rs::{Encoding, UTF_8};
use widemargin_core::{Error, Place, Result};

use super::assembler::Assembler;
use crate::source::HEAD_BYTES;
use crate::{Source, TableError};

/// The longest record.
const MOST_RECORD_BYTES: u64 = 1 << 24;
/// Lines from which the separator is detected.
const SAMPLE_LINES: usize = 60;

pub(super) fn read(source: Source<'_>, assembler: &mut Assembler<'_>) -> Result<()> {
    let cut_short = source.head.len() >= HEAD_BYTES as usize;
    let whole_lines = memchr::memrchr2(b'\n', b'\r', &source.head).filter(|_| cut_short);
    let head = &source.head[..whole_lines.unwrap_or(source.head.len())];
    let encoding =
        Encoding::for_label(csv_nose::detect_encoding(head).name.as_bytes()).unwrap_or(UTF_8);
    let sample = encoding.decode(&head[..head.len().min(1 << 17)]).0;
    if sample.contains('\0') {
        return Err(Place::new(&source.name).error(TableError::UnknownFormat));
    }
    let separator = assembler.options.separator.map_or_else(|| detect_separator(&sample), Ok)?;
    // The reader stops before the line feed of CRLF, and after a lone one.
    let lag = u64::from(!sample.contains("\r\n"));
    assembler.header.separator = Some(separator);

    // UTF-8 passes through unchanged, so that a bad byte is an error and not a replacement.
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding((encoding != UTF_8).then_some(encoding)).utf8_passthru(true).strip_bom(true);
    let text = decoder.build(source.into_reader()).take(0);
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    let mut reader = builder.from_reader(text);
    let mut record = StringRecord::new();
    let mut line = 0;
    loop {
        reader.get_mut().set_limit(MOST_RECORD_BYTES);
        let outcome = reader.read_record(&mut record);
        let ended = reader.position().line().saturating_sub(lag).max(line + 1);
        let breaks = if ended > line + 1 { record.as_slice().matches('\n').count() } else { 0 };
        let start = ended.saturating_sub(breaks as u64).max(line + 1);
        line = ended;
        if reader.get_ref().limit() == 0 {
            return Err(assembler.error(start, TableError::HugeRow));
        }
        match outcome.map_err(csv::Error::into_kind) {
            Ok(false) => return Ok(()),
            Ok(true) if breaks > 0 && swallows_rows(&record, separator) => {
                return Err(assembler.error(start, TableError::OpenQuote));
            }
            Ok(true) if separator == b' ' => {
                assembler.push(start, &record.iter().filter(|cell| !cell.is_empty()).collect())?
            }
            Ok(true) => assembler.push(start, &record)?,
            Err(csv::ErrorKind::Io(cause)) => {
                return Err(Error::io(&assembler.header.source, cause));
            }
            Err(_) => return Err(assembler.error(start, TableError::Encoding)),
        }
    }
}

/// Whether each later line of some cell has the separators of a whole row.
fn swallows_rows(record: &StringRecord, separator: u8) -> bool {
    let is_row = |line: &str| {
        line.bytes().filter(|&byte| byte == separator).count() + 1 >= record.len().max(3)
    };
    record.iter().any(|cell| cell.lines().nth(1).is_some() && cell.lines().skip(1).all(is_row))
}

fn detect_separator(sample: &str) -> Result<u8> {
    let lines = sample.split(['\r', '\n']).filter(|line| line.contains(char::is_alphanumeric));
    let lines: Vec<&str> = lines.take(SAMPLE_LINES).collect();
    // The detector uses rayon, and the global pool would deadlock after a fork.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    let pool = pool.map_err(|cause| Error::Threads(cause.into()))?;
    let detected =
        pool.install(|| csv_nose::Sniffer::new().sniff_bytes(lines.join("\n").as_bytes()));
    let usual = |separator: &u8| b",;\t| ".contains(separator);
    Ok(detected.ok().map(|found| found.dialect.delimiter).filter(usual).unwrap_or(b','))
}
