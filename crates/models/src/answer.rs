//! From a row's scores to its prediction and its probabilities.

use widemargin_data::Classes;
use widemargin_platt::couple;

use crate::task::TopTwo;
use crate::{Calibration, Compatibility, Scheme, Svm, Task};

/// The least probability of one class against the rest, so that a row's total is never zero.
const LEAST_SHARE: f64 = 1e-300;

fn normalise(shares: &mut [f64]) {
    let total: f64 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
}

impl Svm {
    /// How many probabilities a row has: one for each class, or outlier and inlier. `None` if the
    /// model has none.
    pub fn probability_columns(&self) -> Option<usize> {
        match self.calibration.as_ref()? {
            Calibration::Sigmoids(_) => self.task.classes().map(Classes::count),
            Calibration::Density(_) => Some(2),
            Calibration::ErrorScale(_) => None,
        }
    }

    /// Replaces `out` by the probabilities that one row's scores give, which it overwrites.
    pub fn probabilities_of(&self, scores: &mut [f64], out: &mut Vec<f64>) {
        out.clear();
        if let Some(Calibration::Density(marks)) = &self.calibration {
            let inlier = marks.probability(scores[0]);
            return out.extend([1.0 - inlier, inlier]);
        }
        let Some(Calibration::Sigmoids(sigmoids)) = &self.calibration else { return };
        let Task::Classification(classes, scheme) = &self.task else { return };
        for (score, sigmoid) in scores.iter_mut().zip(sigmoids) {
            *score = sigmoid.probability(*score);
        }
        out.resize(classes.count(), 0.0);
        match scheme {
            Scheme::Binary if !self.params.is_linear() => {
                couple(scores, classes.count(), out);
                out.reverse();
            }
            Scheme::Binary => out.copy_from_slice(&[1.0 - scores[0], scores[0]]),
            Scheme::Pairs => couple(scores, classes.count(), out),
            Scheme::PerClass => {
                out.iter_mut().zip(scores).for_each(|(out, share)| *out = share.max(LEAST_SHARE));
                normalise(out);
            }
        }
        if !self.params.probability && !self.costs.is_empty() {
            // Logistic regression's own probabilities are of rows weighted by their costs.
            out.iter_mut().zip(&self.costs).for_each(|(share, cost)| *share /= cost);
            normalise(out);
        }
    }

    /// Whether its probabilities choose the class, and not its scores.
    pub fn predicts_by_probability(&self) -> bool {
        self.params.compatibility == Compatibility::Native
            && self.params.probability
            && matches!(self.calibration, Some(Calibration::Sigmoids(_)))
    }

    /// Each class's probability times its cost.
    pub(crate) fn weighted_by_costs(&self, probabilities: &[f64]) -> impl Iterator<Item = f64> {
        let cost = |class: usize| self.costs.get(class).unwrap_or(&1.0);
        probabilities.iter().enumerate().map(move |(class, share)| share * cost(class))
    }

    /// The prediction that one row's scores give. It may overwrite them, and `tally`.
    pub fn answer(&self, scores: &mut [f64], tally: &mut Vec<f64>) -> f64 {
        if self.predicts_by_probability() {
            self.probabilities_of(scores, tally);
            return TopTwo::of(self.weighted_by_costs(tally)).winner as f64;
        }
        self.task.answer(scores, self.params.compatibility, tally)
    }
}
