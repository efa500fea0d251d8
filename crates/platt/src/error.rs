//! Why scores cannot be calibrated.

/// Why there are no probabilities.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum CalibrationError {
    #[error("calibration needs finite scores and weights of 0 or more")]
    Sample,
    #[error("a sigmoid needs at least one score of positive weight")]
    NoWeight,
    #[error(
        "one-class probabilities need 5 training rows on each side of the boundary, but \
         {outside} are outside and {inside} inside; change nu, or add rows"
    )]
    FewRows { outside: f64, inside: f64 },
}
