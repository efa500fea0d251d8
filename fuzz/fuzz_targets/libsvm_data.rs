//! LIBSVM-format data.
#![no_main]

use widemargin_io::{Source, read_libsvm};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = Source::new("data", bytes) else { return };
    source.format();
    if let Ok(mut rows) = read_libsvm(source, &Default::default()) {
        let (matrix, labels) = rows.clone().into_parts(rows.first_index()).unwrap();
        matrix.check_finite().unwrap();
        let _ = (labels.classes(), labels.values());
        rows.remove_index_zero();
        rows.into_parts(1).unwrap();
    }
});
