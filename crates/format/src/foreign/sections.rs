//! The layout that both programs' model files share.

use std::collections::HashMap;
use std::str::FromStr;

use widemargin_core::{Error, Place, Result};
use widemargin_data::Classes;
use widemargin_models::{Scheme, Task};

use crate::FileError;

/// A model file's keyword lines, and the numbered lines after the one that ends them.
pub(super) struct Sections<'a> {
    keywords: HashMap<&'a str, (usize, &'a str)>,
    body: Vec<(usize, &'a str)>,
}

/// An error at a line. The caller adds the file's name.
pub(super) fn at(line: usize, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Place::default().at_line(line as u64).error(cause)
}

/// A word, cut to a length that suits a message.
fn excerpt(word: &str) -> String {
    word.chars().take(40).collect()
}

/// The words of a line as `needed` numbers, which are `what`.
pub(super) fn numbers<T: FromStr>(
    line: usize,
    words: &str,
    needed: usize,
    what: &'static str,
) -> Result<Vec<T>> {
    let number = |word: &str| {
        let finite = word.parse::<f64>().is_ok_and(f64::is_finite);
        let number = word.parse().ok().filter(|_| finite);
        number.ok_or_else(|| at(line, FileError::NotANumber(excerpt(word))))
    };
    let values: Vec<T> = words.split_ascii_whitespace().map(number).collect::<Result<_>>()?;
    let found = values.len();
    if found != needed {
        return Err(at(line, FileError::Count { what, found, needed }));
    }
    Ok(values)
}

impl<'a> Sections<'a> {
    pub fn new(bytes: &'a [u8], known: &[&str], last: &str) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| Error::data(FileError::NotText))?;
        if !text.ends_with('\n') {
            return Err(Error::data(FileError::Unfinished));
        }
        let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
        let mut keywords = HashMap::new();
        while let Some((number, line)) = lines.next() {
            let (keyword, values) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            if keyword == last {
                return Ok(Self { keywords, body: lines.collect() });
            }
            let repeated = keywords.insert(keyword, (number, values.trim())).is_some();
            if repeated || !known.contains(&keyword) {
                return Err(at(number, FileError::Keyword(excerpt(keyword))));
            }
        }
        Err(Error::data(FileError::Unfinished))
    }

    pub fn find(&self, keyword: &'static str) -> Option<(usize, &'a str)> {
        self.keywords.get(keyword).copied()
    }

    pub fn require(&self, keyword: &'static str) -> Result<(usize, &'a str)> {
        self.find(keyword).ok_or_else(|| Error::data(FileError::MissingKeyword(keyword)))
    }

    /// The choice that a keyword's value names.
    pub fn choice<T: Copy>(&self, keyword: &'static str, names: &[(&str, T)]) -> Result<T> {
        let (line, value) = self.require(keyword)?;
        let named = names.iter().find(|(name, _)| *name == value);
        named.map(|&(_, choice)| choice).ok_or_else(|| at(line, FileError::Unknown(keyword)))
    }

    pub fn list<T: FromStr>(&self, keyword: &'static str, count: usize) -> Result<Vec<T>> {
        let (line, words) = self.require(keyword)?;
        numbers(line, words, count, "values")
    }

    pub fn one<T: FromStr>(&self, keyword: &'static str) -> Result<T> {
        Ok(self.list(keyword, 1)?.remove(0))
    }

    /// The body, which must have `count` lines of `what`.
    pub fn rows(&self, count: usize, what: &'static str) -> Result<&[(usize, &'a str)]> {
        let found = self.body.len();
        match self.body.get(count) {
            Some(&(line, _)) => Err(at(line, FileError::ExtraRows { what, count })),
            None if found == count => Ok(&self.body),
            None => Err(Error::data(FileError::CutShort { found, needed: count, unit: what })),
        }
    }

    /// A classifier's task, with `many` as the scheme unless one output tells two classes apart.
    pub fn classification(&self, binary: bool, many: Scheme) -> Result<Task> {
        let mut labels: Vec<i64> = self.list("label", self.one("nr_class")?)?;
        let mut sorted = labels.clone();
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) || labels.is_empty() {
            return Err(at(self.require("label")?.0, FileError::Labels));
        }
        if binary && labels.len() == 2 {
            labels.reverse();
            return Ok(Task::Classification(Classes::Integers(labels), Scheme::Binary));
        }
        Ok(Task::Classification(Classes::Integers(labels), many))
    }
}
