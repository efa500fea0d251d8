//! Platt's sigmoid (1999), fitted by Newton's method as in Lin, Lin and Weng (2007).

use widemargin_core::{Control, Error, Result};

use crate::CalibrationError;

const MOST_STEPS: usize = 100;
/// The flattest slope allowed, over the scores' spread. It keeps the ranking of the scores.
const LEAST_SLOPE: f64 = 1e-6;
/// Added to the Hessian's diagonal, so that separable scores leave it invertible.
const RIDGE: f64 = 1e-12;
/// A step that promises less than this is the last.
const LEAST_DECREASE: f64 = 1e-13;
/// The share of its promised decrease that a step must bring (Armijo's rule).
const SUFFICIENT_SHARE: f64 = 1e-4;
const MOST_HALVINGS: i32 = 34;

/// A score that the model gave to a row it was not trained on.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Higher means more likely positive.
    pub score: f64,
    /// The row's true side.
    pub positive: bool,
    /// How many times the row counts.
    pub weight: f64,
}

/// `P(positive) = 1 / (1 + exp(a * score + b))`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sigmoid {
    /// The slope. A fit makes it negative, so the probability rises with the score.
    pub a: f64,
    /// The offset.
    pub b: f64,
}

impl Sigmoid {
    /// The logistic function, whose score is the log-odds.
    pub const LOGISTIC: Self = Self { a: -1.0, b: 0.0 };

    /// The probability of the positive side.
    pub fn probability(&self, score: f64) -> f64 {
        1.0 / (1.0 + (self.a * score + self.b).exp())
    }

    /// Minimises the cross-entropy against Platt's smoothed targets.
    ///
    /// Scores that say nothing, or the opposite of the truth, give the share of positives.
    pub fn fit(samples: &[Sample]) -> Result<Self> {
        Self::fit_under(samples, &Control::default())
    }

    /// The same, in a way that can be cancelled.
    pub fn fit_under(samples: &[Sample], control: &Control) -> Result<Self> {
        let usable = |s: &Sample| s.score.is_finite() && (0.0..f64::INFINITY).contains(&s.weight);
        if !samples.iter().all(usable) {
            return Err(Error::data(CalibrationError::Sample));
        }
        let sum =
            |term: &dyn Fn(&Sample) -> f64| samples.iter().map(|s| s.weight * term(s)).sum::<f64>();
        let positives = sum(&|s| f64::from(s.positive));
        let negatives = sum(&|s| f64::from(!s.positive));
        let total = positives + negatives;
        if total <= 0.0 {
            return Err(Error::data(CalibrationError::NoWeight));
        }
        let target = |s: &Sample| {
            if s.positive { (positives + 1.0) / (positives + 2.0) } else { 1.0 / (negatives + 2.0) }
        };
        let mean = sum(&|s| s.score) / total;
        let spread = (sum(&|s| (s.score - mean).powi(2)) / total).sqrt();
        let offset = (total / sum(&target) - 1.0).ln();
        // Scores that differ only by rounding say nothing.
        if spread <= 1e-9 * mean.abs().max(1e-3) {
            return Ok(Self { a: -LEAST_SLOPE, b: offset + LEAST_SLOPE * mean });
        }
        let standardise = |s: &Sample| [(s.score - mean) / spread, target(s), s.weight / total];
        let points: Vec<[f64; 3]> = samples.iter().map(standardise).collect();
        let [slope, offset] = match newton(&points, [0.0, offset], control)? {
            fitted if fitted[0] < -LEAST_SLOPE => fitted,
            _ => [-LEAST_SLOPE, offset],
        };
        Ok(Self { a: slope / spread, b: offset - slope * mean / spread })
    }
}

/// The cross-entropy at `[a, b]`, its gradient, and the Hessian's three entries. A point is a
/// score, its target and its weight.
fn measure(points: &[[f64; 3]], [a, b]: [f64; 2], control: &Control) -> Result<[f64; 6]> {
    let mut sums = [0.0; 6];
    for (turn, &[score, target, weight]) in points.iter().enumerate() {
        control.check_seldom(turn)?;
        let exponent = a * score + b;
        let decay = (-exponent.abs()).exp();
        let probability = if exponent > 0.0 { decay } else { 1.0 } / (1.0 + decay);
        let loss = decay.ln_1p() + exponent * (target - f64::from(exponent <= 0.0));
        let error = target - probability;
        let curve = probability * (1.0 - probability);
        let terms = [loss, error * score, error, curve * score * score, curve * score, curve];
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
    }
    Ok(sums)
}

fn newton(points: &[[f64; 3]], mut at: [f64; 2], control: &Control) -> Result<[f64; 2]> {
    let mut here = measure(points, at, control)?;
    'steps: for _ in 0..MOST_STEPS {
        let [loss, by_a, by_b, aa, ab, bb] = here;
        let (aa, bb) = (aa + RIDGE, bb + RIDGE);
        let step = [ab * by_b - bb * by_a, ab * by_a - aa * by_b].map(|v| v / (aa * bb - ab * ab));
        let slope = by_a * step[0] + by_b * step[1];
        if -slope < LEAST_DECREASE {
            return Ok([at[0] + step[0], at[1] + step[1]]);
        }
        for length in (0..MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings)) {
            let next = [at[0] + length * step[0], at[1] + length * step[1]];
            let there = measure(points, next, control)?;
            if there[0] <= loss + SUFFICIENT_SHARE * length * slope {
                at = next;
                here = there;
                continue 'steps;
            }
        }
        break;
    }
    Ok(at)
}
