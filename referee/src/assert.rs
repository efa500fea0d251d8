//! Assertions that say what differed.

use widemargin_core::Result;

/// Asserts that two lists are equal to within `tolerance`.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance,
            "entry {at} is {found}, not {expected} +- {tolerance}"
        );
    }
}

/// Asserts that there is an error, whose message has this `part`.
#[track_caller]
pub fn assert_error<T>(outcome: Result<T>, part: &str) {
    let message = outcome.err().expect("an error").to_string();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}
