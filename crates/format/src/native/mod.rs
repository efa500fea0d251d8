//! Our model file: a magic word, a version, a length and a CRC-32, then the payload in bincode.
//!
//! `schema` is the payload of the current version. A change to it needs a new version, and a
//! migration such as `v1`. A new key in the `record` needs neither.

mod array;
mod decode;
mod encode;
mod record;
mod schema;
mod v1;

use widemargin_core::{Cause, Error, Result};
use widemargin_models::Svm;
use widemargin_prep::Preparation;

use crate::FileError;

/// The version of the files that this build writes.
pub const FORMAT_VERSION: u32 = 2;
const MAGIC: &[u8; 8] = b"\x89WIDEMRG";
const HEADER_BYTES: usize = 24;

fn configuration() -> impl bincode::config::Config {
    bincode::config::standard().with_little_endian().with_fixed_int_encoding()
}

fn unusable(cause: impl Into<Cause>) -> Error {
    Error::data(FileError::Unusable(cause.into()))
}

/// The bytes of a model file.
pub fn to_bytes(preparation: &Preparation, model: &Svm) -> Result<Vec<u8>> {
    let mut bytes = vec![0; HEADER_BYTES];
    let entries = model.params().entries();
    let file = encode::file(preparation, model, record::of_params(&entries));
    bincode::serde::encode_into_std_write(file, &mut bytes, configuration()).map_err(unusable)?;
    let (header, payload) = bytes.split_at_mut(HEADER_BYTES);
    let length = (payload.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(payload).to_le_bytes();
    let version = FORMAT_VERSION.to_le_bytes();
    header.copy_from_slice(&[&MAGIC[..], &version, &length, &checksum].concat());
    Ok(bytes)
}

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes)
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Result<(Preparation, Svm)> {
    let (version, payload) = unwrap_payload(bytes).map_err(Error::data)?;
    let file = match version {
        1 => read::<v1::File<'_>>(payload)?.migrate().map_err(unusable)?,
        _ => read(payload)?,
    };
    decode::file(file).map_err(unusable)
}

/// The version and the payload, once the header has vouched for it.
fn unwrap_payload(bytes: &[u8]) -> Result<(u32, &[u8]), FileError> {
    let (header, payload) = bytes.split_at_checked(HEADER_BYTES).ok_or(FileError::Unfinished)?;
    let field = |range: std::ops::Range<usize>| {
        header[range].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let version = field(8..12) as u32;
    let length = field(12..20) as usize;
    let checksum = field(20..24) as u32;
    if !(1..=FORMAT_VERSION).contains(&version) {
        Err(FileError::Version { found: version, newest: FORMAT_VERSION })
    } else if payload.len() < length {
        Err(FileError::CutShort { found: payload.len(), needed: length, unit: "bytes" })
    } else if payload.len() > length || crc32fast::hash(payload) != checksum {
        Err(FileError::Checksum)
    } else {
        Ok((version, payload))
    }
}

fn read<'a, T: serde::Deserialize<'a>>(payload: &'a [u8]) -> Result<T> {
    // Text and arrays borrow from the payload, so a false length cannot cause an allocation.
    let (file, length) =
        bincode::serde::borrow_decode_from_slice(payload, configuration()).map_err(unusable)?;
    if length == payload.len() { Ok(file) } else { Err(unusable(FileError::TrailingBytes)) }
}
