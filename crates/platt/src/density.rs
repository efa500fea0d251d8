//! One-class probabilities from the spread of training scores (Que and Lin, 2022).

use widemargin_core::{Error, Result};

use crate::CalibrationError;

/// Ten increasing scores: five below the boundary and five above it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DensityMarks(pub [f64; 10]);

impl DensityMarks {
    /// Places the marks among the training rows' `(score, weight)` pairs.
    pub fn fit(scores: &[(f64, f64)]) -> Result<Self> {
        if scores
            .iter()
            .any(|(score, weight)| !(score.is_finite() && (0.0..f64::INFINITY).contains(weight)))
        {
            return Err(Error::data(CalibrationError::Sample));
        }
        let mut sorted = scores.to_vec();
        sorted.sort_by(|left, right| left.0.total_cmp(&right.0));
        let mut total = 0.0;
        let mut running = Vec::with_capacity(sorted.len());
        for (_, weight) in &sorted {
            total += weight;
            running.push(total);
        }
        let outside: f64 =
            sorted.iter().filter(|(score, _)| *score < 0.0).map(|(_, weight)| weight).sum();
        let inside = total - outside;
        // Weights that were scaled up to count rows can fall short by a rounding.
        if outside.min(inside) < 5.0 - 1e-9 {
            return Err(Error::impossible(CalibrationError::FewRows { outside, inside }));
        }
        let at =
            |rank: f64| sorted[running.partition_point(|&sum| sum <= rank).min(sorted.len() - 1)].0;
        let edge = |index: usize| match index {
            0..5 => at((index as f64 * outside / 5.0).floor()),
            5 => 0.0,
            _ => at(outside - 1.0 + ((index - 5) as f64 * inside / 5.0).floor()),
        };
        // Many rows share the boundary's score, and rounding must not decide their side of a mark.
        let allowance = 1e-8 * (edge(10) - edge(0));
        Ok(Self(std::array::from_fn(|index| edge(index).midpoint(edge(index + 1)) - allowance)))
    }

    /// The probability that a row with this score is normal.
    pub fn probability(&self, score: f64) -> f64 {
        (self.0.iter().filter(|&&mark| mark <= score).count() as f64 / 10.0).clamp(0.001, 0.999)
    }
}
