//! The text model files of LIBSVM and LIBLINEAR: keyword lines, then rows of numbers.
//!
//! Both programs make a positive score mean the first of two labels. Ours means class 1, so two
//! labels are stored in reverse order. No count in a header is trusted before the lines back it.

pub(crate) mod liblinear;
#[cfg(feature = "kernel")]
pub(crate) mod libsvm;

use std::str::FromStr;

use widemargin_core::{Error, Result};
use widemargin_data::Classes;
use widemargin_models::{Scheme, Task};

/// A model file's keyword lines, and the numbered lines after the one that ends them.
struct Sections<'a> {
    keywords: Vec<(usize, &'a str, &'a str)>,
    body: Vec<(usize, &'a str)>,
}

fn at(line: usize, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("line {line}"), cause)
}

fn cut_short(detail: impl std::fmt::Display) -> Error {
    Error::Data(format!("the model file is cut short: {detail}"))
}

/// The words of a line as numbers.
fn numbers<T: FromStr>(line: usize, words: &str) -> Result<Vec<T>> {
    let number = |word: &str| {
        let finite = word.parse::<f64>().is_ok_and(f64::is_finite);
        let shown: String = word.chars().take(40).collect();
        word.parse()
            .ok()
            .filter(|_| finite)
            .ok_or_else(|| at(line, format!("{shown:?} is not a number that fits here")))
    };
    words.split_ascii_whitespace().map(number).collect()
}

impl<'a> Sections<'a> {
    fn new(bytes: &'a [u8], known: &[&str], last: &str) -> Result<Self> {
        let text = str::from_utf8(bytes)
            .map_err(|_| Error::Data("the model file is damaged: it is not text".into()))?;
        if !text.ends_with('\n') {
            return Err(cut_short("its last line is not complete"));
        }
        let (mut lines, mut keywords) = ((1..).zip(text.lines().map(str::trim)), Vec::new());
        while let Some((number, line)) = lines.next() {
            let (keyword, values) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            match keyword {
                "" => {}
                _ if keyword == last => {
                    return Ok(Self {
                        keywords,
                        body: lines.filter(|(_, line)| !line.is_empty()).collect(),
                    });
                }
                _ if known.contains(&keyword)
                    && keywords.iter().all(|&(_, seen, _)| seen != keyword) =>
                {
                    keywords.push((number, keyword, values.trim()));
                }
                _ => {
                    return Err(at(
                        number,
                        format!(
                            "{:?} is an unknown or repeated keyword",
                            keyword.chars().take(40).collect::<String>()
                        ),
                    ));
                }
            }
        }
        Err(cut_short(format!("it has no {last:?} line")))
    }

    fn find(&self, keyword: &str) -> Option<(usize, &'a str)> {
        self.keywords
            .iter()
            .find(|entry| entry.1 == keyword)
            .map(|&(line, _, values)| (line, values))
    }

    fn require(&self, keyword: &str) -> Result<(usize, &'a str)> {
        self.find(keyword)
            .ok_or_else(|| Error::Data(format!("the model file has no {keyword:?} line")))
    }

    /// The place of a keyword's value among `names`.
    fn choice(
        &self,
        keyword: &str,
        mut names: impl Iterator<Item = &'static str>,
    ) -> Result<usize> {
        let (line, value) = self.require(keyword)?;
        names
            .position(|name| name == value)
            .ok_or_else(|| at(line, format!("this {keyword} is not known")))
    }

    fn list<T: FromStr>(&self, keyword: &str, count: usize) -> Result<Vec<T>> {
        let (line, words) = self.require(keyword)?;
        let values = numbers(line, words)?;
        match values.len() {
            found if found == count => Ok(values),
            found => Err(at(
                line,
                format!(
                    "{keyword} has {found} values, but the rest of the header calls for {count}"
                ),
            )),
        }
    }

    fn one<T: FromStr>(&self, keyword: &str) -> Result<T> {
        Ok(self.list(keyword, 1)?.remove(0))
    }

    /// The body, which must have `count` lines of `what`.
    fn rows(&self, count: usize, what: &str) -> Result<&[(usize, &'a str)]> {
        match self.body.get(count) {
            Some(&(line, _)) => Err(at(line, format!("the header calls for only {count} {what}"))),
            None if self.body.len() < count => {
                Err(cut_short(format!("it has {} of {count} {what}", self.body.len())))
            }
            None => Ok(&self.body),
        }
    }

    /// A classifier's task, with `many` as the scheme unless one output tells two classes apart.
    fn classification(&self, binary: bool, many: Scheme) -> Result<Task> {
        let mut labels: Vec<i64> = self.list("label", self.one("nr_class")?)?;
        let mut sorted = labels.clone();
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) || labels.is_empty() {
            return Err(at(
                self.require("label")?.0,
                "the labels must be one or more different numbers",
            ));
        }
        if binary && labels.len() == 2 {
            labels.reverse();
            return Ok(Task::Classification(Classes::Integers(labels), Scheme::Binary));
        }
        Ok(Task::Classification(Classes::Integers(labels), many))
    }
}
