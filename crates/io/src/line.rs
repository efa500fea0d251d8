//! One line of LIBSVM-format data.

use crate::LibsvmError;

/// The largest feature index, which leaves the number of columns within 32 bits.
const MOST_INDEX: u64 = u32::MAX as u64 - 1;

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r' | 0x1a)
}

#[inline(always)]
fn skip_blanks(mut text: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_blank(*first)
    {
        text = rest;
    }
    text
}

/// The first token, and what follows it.
pub(crate) fn split_token(text: &[u8]) -> (&[u8], &[u8]) {
    let text = skip_blanks(text);
    let end = text.iter().position(|&byte| is_blank(byte) || byte == b'#');
    text.split_at(end.unwrap_or(text.len()))
}

/// A token, cut to a length that suits a message.
pub(crate) fn excerpt(token: &[u8]) -> String {
    String::from_utf8_lossy(&token[..token.len().min(60)]).into_owned()
}

/// The number at the start of `text`, and its length.
#[inline(always)]
fn number(text: &[u8]) -> Option<(f64, usize)> {
    match text {
        // Indicator features are most of many files.
        [digit @ b'0'..=b'9', b' ', ..] => Some((f64::from(digit - b'0'), 1)),
        _ => fast_float2::parse_partial(text).ok(),
    }
}

/// Appends the `index:value` pairs in `text`, in order of index.
///
/// `qid:` tokens and a comment are passed over.
pub fn parse_entries(
    text: &[u8],
    indices: &mut Vec<u32>,
    values: &mut Vec<f64>,
) -> Result<(), LibsvmError> {
    let start = indices.len();
    let mut rest = skip_blanks(text);
    let mut sorted = true;
    let mut least = 0;
    while rest.first().is_some_and(|&byte| byte != b'#') {
        let mut index = 0u64;
        let mut digits = 0;
        while let Some(digit @ b'0'..=b'9') = rest.get(digits).filter(|_| digits < 18) {
            index = 10 * index + u64::from(digit - b'0');
            digits += 1;
        }
        let indexed = digits > 0 && rest.get(digits) == Some(&b':') && index <= MOST_INDEX;
        let entry = indexed.then(|| number(&rest[digits + 1..])).flatten();
        let entry = entry.map(|(value, length)| (value, &rest[digits + 1 + length..]));
        match entry {
            Some((value, after))
                if value.is_finite() && after.first().is_none_or(|&b| is_blank(b) || b == b'#') =>
            {
                sorted &= index >= least;
                least = index + 1;
                indices.push(index as u32);
                values.push(value);
                rest = skip_blanks(after);
            }
            _ if rest.starts_with(b"qid:") => rest = skip_blanks(split_token(rest).1),
            _ => return Err(explain(split_token(rest).0)),
        }
    }
    if sorted { Ok(()) } else { sort(&mut indices[start..], &mut values[start..]) }
}

fn sort(indices: &mut [u32], values: &mut [f64]) -> Result<(), LibsvmError> {
    let mut entries: Vec<_> = indices.iter().copied().zip(values.iter().copied()).collect();
    entries.sort_by_key(|entry| entry.0);
    if let Some([_, (index, value)]) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(LibsvmError::RepeatedIndex { index: *index, value: *value });
    }
    for (at, entry) in entries.into_iter().enumerate() {
        (indices[at], values[at]) = entry;
    }
    Ok(())
}

#[cold]
fn explain(token: &[u8]) -> LibsvmError {
    let Some(colon) = token.iter().position(|&byte| byte == b':') else {
        return LibsvmError::NotAPair(excerpt(token));
    };
    let index = &token[..colon];
    let value = &token[colon + 1..];
    let number = str::from_utf8(index).ok().and_then(|digits| digits.parse::<u64>().ok());
    let cause = if index.is_empty() || !index.iter().all(u8::is_ascii_digit) {
        LibsvmError::Index
    } else if number.is_none_or(|index| index > MOST_INDEX) {
        LibsvmError::HugeIndex
    } else if fast_float2::parse::<f64, _>(value).is_ok() {
        LibsvmError::NotFinite
    } else if value.contains(&b',') {
        LibsvmError::Comma
    } else {
        LibsvmError::NotANumber
    };
    cause(excerpt(token))
}
