//! Our model file: a magic word, a version, a length and a CRC-32, then the payload in bincode.
//!
//! `schema` is the payload of the current version. A change to it needs a new version, and a
//! migration from the old schema.

mod array;
mod decode;
mod encode;
mod schema;

use widemargin_core::{Error, Result};
use widemargin_models::Model;
use widemargin_prep::Preparation;

/// The version of the files that this build writes.
pub const FORMAT_VERSION: u32 = 2;
const MAGIC: &[u8; 8] = b"\x89WIDEMRG";
const HEADER_BYTES: usize = 24;

fn configuration() -> impl bincode::config::Config {
    bincode::config::standard().with_little_endian().with_fixed_int_encoding()
}

/// The bytes of a model file.
pub fn to_bytes(preparation: &Preparation, model: &Model) -> Result<Vec<u8>> {
    let mut bytes = vec![0; HEADER_BYTES];
    bincode::serde::encode_into_std_write(
        encode::file(preparation, model),
        &mut bytes,
        configuration(),
    )
    .map_err(|cause| Error::Data(format!("the model cannot be encoded: {cause}")))?;
    let (header, payload) = bytes.split_at_mut(HEADER_BYTES);
    let (length, checksum) =
        ((payload.len() as u64).to_le_bytes(), crc32fast::hash(payload).to_le_bytes());
    header
        .copy_from_slice(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &length, &checksum].concat());
    Ok(bytes)
}

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes)
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Result<(Preparation, Model)> {
    let fail = |cause: String| Err(Error::Data(cause));
    let Some((header, payload)) = bytes.split_at_checked(HEADER_BYTES) else {
        return fail(format!("the model file is cut short: it has only {} bytes", bytes.len()));
    };
    let field = |range: std::ops::Range<usize>| {
        header[range].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let (version, length, checksum) = (field(8..12), field(12..20), field(20..24));
    if !(1..=u64::from(FORMAT_VERSION)).contains(&version) {
        return fail(format!(
            "the model file has format version {version}, and this build reads 1 to {FORMAT_VERSION}; upgrade widemargin, unless the file is damaged"
        ));
    }
    if (payload.len() as u64) < length {
        return fail(format!(
            "the model file is cut short: it has {} of {length} bytes",
            payload.len()
        ));
    }
    if payload.len() as u64 > length || u64::from(crc32fast::hash(payload)) != checksum {
        return fail("the model file is damaged: its checksum does not match".into());
    }
    let file = match version {
        1 => read::<schema::FileV1<'_>>(payload).map(schema::File::from),
        _ => read(payload),
    };
    file.and_then(decode::file)
        .or_else(|cause| fail(format!("the model file cannot be used: {cause}")))
}

fn read<'a, T: serde::Deserialize<'a>>(payload: &'a [u8]) -> Result<T> {
    // Text and arrays borrow from the payload, so a false length cannot cause an allocation.
    match bincode::serde::borrow_decode_from_slice(payload, configuration()) {
        Ok((file, length)) if length == payload.len() => Ok(file),
        Ok(_) => Err(Error::Data("it is longer than its version allows".into())),
        Err(cause) => Err(Error::Data(cause.to_string())),
    }
}
