//! Our model file as it is, and with its length and checksum repaired.
#![no_main]

use widemargin_pipeline::Pipeline;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Pipeline::from_bytes(bytes);
    if let Some((header, payload)) = bytes.split_at_checked(24) {
        let (length, checksum) = (payload.len() as u64, crc32fast::hash(payload));
        widemargin_fuzz::exercise(
            &[&header[..12], &length.to_le_bytes(), &checksum.to_le_bytes(), payload].concat(),
        );
    }
});
