//! The k-spectrum string kernel (Leslie, Eskin and Noble, 2002).

use std::cmp::Ordering;

use widemargin_core::{Result, check};

use crate::Similarity;

/// Counts the substrings of `k` characters that two texts share, with multiplicity.
#[derive(Clone, Copy, Debug)]
pub struct Spectrum {
    length: usize,
    normalised: bool,
}

impl Spectrum {
    /// The kernel for substrings of `length` characters.
    pub fn new(length: usize) -> Result<Self> {
        check::at_least("k", length, 1)?;
        Ok(Self { length, normalised: false })
    }

    /// Scales the kernel so that a text's value with itself is 1, whatever its length.
    pub fn normalised(self) -> Self {
        Self { normalised: true, ..self }
    }

    /// Each distinct substring with its count, in sorted order.
    fn counts<'a>(&self, text: &'a str) -> Vec<(&'a str, f64)> {
        let bounds: Vec<usize> =
            text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        let ends = bounds.get(self.length..).unwrap_or_default();
        let mut pieces: Vec<&str> =
            bounds.iter().zip(ends).map(|(&from, &to)| &text[from..to]).collect();
        pieces.sort_unstable();
        pieces.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect()
    }
}

fn shared(mut left: &[(&str, f64)], mut right: &[(&str, f64)]) -> f64 {
    let mut total = 0.0;
    while let (Some(one), Some(other)) = (left.first(), right.first()) {
        let order = one.0.cmp(other.0);
        if order == Ordering::Equal {
            total += one.1 * other.1;
        }
        (left, right) = (&left[usize::from(order.is_le())..], &right[usize::from(order.is_ge())..]);
    }
    total
}

impl<Text: AsRef<str>> Similarity<Text> for Spectrum {
    fn evaluate(&self, left: &Text, right: &Text) -> f64 {
        let (left, right) = (self.counts(left.as_ref()), self.counts(right.as_ref()));
        match shared(&left, &right) {
            value if self.normalised && value > 0.0 => {
                value / (shared(&left, &left) * shared(&right, &right)).sqrt()
            }
            value => value,
        }
    }
}
