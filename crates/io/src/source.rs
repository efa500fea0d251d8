//! Opening data, compressed or not, and telling its format.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use widemargin_core::{Error, Place, Result};

/// Bytes that are read ahead to tell the format, the encoding and the separator.
pub(crate) const HEAD_BYTES: u64 = 1 << 20;
/// niffler cannot tell the compression of less than this.
const MAGIC_BYTES: u64 = 5;

/// Roughly, the cycles that one byte of a file takes to read and parse.
const BYTE_CYCLES: f64 = 30.0;

/// Roughly, the cycles that it takes to read a file. They are infinite if its size is not known.
pub fn reading_cycles(path: &Path) -> f64 {
    let file = std::fs::metadata(path).ok().filter(|file| file.is_file());
    file.map_or(f64::INFINITY, |file| BYTE_CYCLES * file.len() as f64)
}

/// A format of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Lines of `label index:value ...`.
    Libsvm,
    /// CSV or TSV.
    Delimited,
    /// An Excel workbook.
    Xlsx,
    /// Apache Parquet.
    Parquet,
}

/// Data that is open and decompressed.
pub struct Source<'a> {
    pub(crate) name: String,
    /// The file, if its bytes are the data's own.
    #[cfg_attr(not(feature = "tables"), allow(dead_code))]
    pub(crate) plain_file: Option<PathBuf>,
    compressed: bool,
    pub(crate) head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Source<'a> {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Self::new("standard input", std::io::stdin());
        }
        let file = File::open(path).map_err(|cause| Error::io(path.display(), cause))?;
        let mut source = Self::new(&path.display().to_string(), file)?;
        source.plain_file = (!source.compressed && path.is_file()).then(|| path.into());
        Ok(source)
    }

    /// Reads from anything. `name` is for messages, and its extension hints at the format.
    pub fn new(name: &str, mut reader: impl Read + 'a) -> Result<Self> {
        let failed = |cause| Error::io(name, cause);
        let mut magic = Vec::new();
        let found = (&mut reader).take(MAGIC_BYTES).read_to_end(&mut magic).map_err(failed)?;
        let whole: Box<dyn Read + 'a> = Box::new(Cursor::new(magic).chain(reader));
        let (mut rest, compression) = match found < MAGIC_BYTES as usize {
            true => (whole, niffler::Format::No),
            false => niffler::get_reader(whole).map_err(|cause| Place::new(name).error(cause))?,
        };
        let mut head = Vec::new();
        (&mut rest).take(HEAD_BYTES).read_to_end(&mut head).map_err(failed)?;
        let compressed = compression != niffler::Format::No;
        Ok(Self { name: name.into(), plain_file: None, compressed, head, rest })
    }

    /// The name that messages use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The format, by the first bytes, then the extension, then the first lines.
    pub fn format(&self) -> Format {
        let name = self.name.to_lowercase();
        let has =
            |extensions: &[&str]| name.rsplit('.').take(2).any(|part| extensions.contains(&part));
        let pairs = |line: &[u8]| {
            let mut tokens = line.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty());
            let indexed = |token: &[u8]| {
                let index = token.iter().take_while(|byte| byte.is_ascii_digit()).count();
                token.starts_with(b"qid:") || index > 0 && token.get(index) == Some(&b':')
            };
            tokens.next().is_some_and(|first| !first.contains(&b',') && !first.contains(&b';'))
                && tokens.next().is_some_and(indexed)
        };
        // Dropping zero bytes lets UTF-16 be recognised too.
        let text: Vec<u8> =
            self.head.iter().copied().filter(|&byte| byte != 0).take(1 << 16).collect();
        let lines = text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
        let mut lines = lines.filter(|line| !line.contains(&b'#') || pairs(line));
        match &self.head[..] {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Format::Xlsx,
            [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
            _ if has(&["svm", "libsvm", "svmlight"]) => Format::Libsvm,
            _ if has(&["csv", "tsv"]) => Format::Delimited,
            // A line with a label alone fits either format.
            _ => match lines.find(|line| line.iter().any(|byte| b" \t,;|".contains(byte))) {
                Some(line) if !pairs(line) => Format::Delimited,
                _ => Format::Libsvm,
            },
        }
    }

    /// All of the bytes.
    pub fn into_reader(self) -> impl Read + 'a {
        Cursor::new(self.head).chain(self.rest)
    }
}
