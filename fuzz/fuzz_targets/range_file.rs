//! The range files of svm-scale.
#![no_main]

use widemargin_format::Ranges;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(ranges) = Ranges::parse(text, "ranges") {
        assert_eq!(Ranges::parse(&ranges.to_string(), "ranges").unwrap(), ranges);
    }
});
