//! LIBSVM and LIBLINEAR model files.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| widemargin_fuzz::exercise(bytes));
