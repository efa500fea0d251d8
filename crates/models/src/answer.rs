//! From a row's scores to its prediction and its probabilities.

use widemargin_data::Classes;
use widemargin_platt::{DensityMarks, Sigmoid, couple};

use crate::{Model, Rules};

/// What a classifier's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// One output, positive for class 1.
    Binary,
    /// An output for each of [`pairs`], positive for its first class.
    Pairs,
    /// An output for each class. The highest wins.
    PerClass,
}

impl Scheme {
    /// The number of outputs for this many classes.
    pub fn outputs(self, classes: usize) -> usize {
        match self {
            Self::Binary => 1,
            Self::Pairs => classes * classes.saturating_sub(1) / 2,
            Self::PerClass => classes,
        }
    }
}

/// The pairs (0, 1), (0, 2), ..., (1, 2), ... of classes.
pub fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// The place among [`pairs`] of two different classes, given in either order.
pub fn pair_output(one: usize, other: usize, classes: usize) -> usize {
    let (first, second) = (one.min(other), one.max(other));
    first * (2 * classes - first - 1) / 2 + second - first - 1
}

/// What a model predicts.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// One of these classes, as its number.
    Classification(Classes, Scheme),
    /// A value.
    Regression,
    /// +1 for an inlier, -1 for an outlier.
    Novelty,
}

impl Task {
    /// The number of scores for each row.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Classification(classes, scheme) => scheme.outputs(classes.count()),
            _ => 1,
        }
    }

    /// The classes of a classifier.
    pub fn classes(&self) -> Option<&Classes> {
        match self {
            Self::Classification(classes, _) => Some(classes),
            _ => None,
        }
    }

    /// The prediction that one row's scores give. `tally` is working space.
    pub fn answer(&self, scores: &[f64], rules: Rules, tally: &mut Vec<f64>) -> f64 {
        match self {
            Self::Regression => scores[0],
            Self::Novelty if scores[0] > 0.0 => 1.0,
            Self::Novelty => -1.0,
            Self::Classification(_, Scheme::Binary) => f64::from(scores[0] > 0.0),
            Self::Classification(_, Scheme::PerClass) => first_highest(scores) as f64,
            Self::Classification(classes, Scheme::Pairs) => {
                tally.resize(classes.count(), 0.0);
                count_pairs(scores, tally, |score| {
                    (f64::from(score > 0.0), f64::from(score <= 0.0))
                });
                let winner = first_highest(tally);
                if rules == Rules::Original || !tally[winner + 1..].contains(&tally[winner]) {
                    return winner as f64;
                }
                rank_pairs(scores, classes.count(), tally);
                first_highest(tally) as f64
            }
        }
    }

    /// Replaces `out` by a score for each class, whose highest is the prediction.
    ///
    /// For class pairs it is the votes, plus the summed margins squeezed into (-1/3, 1/3).
    pub fn class_scores(&self, scores: &[f64], out: &mut Vec<f64>) {
        out.clear();
        match self {
            Self::Classification(classes, Scheme::Pairs) => {
                rank_pairs(scores, classes.count(), out)
            }
            Self::Classification(_, Scheme::Binary) => out.extend([-scores[0], scores[0]]),
            _ => out.extend_from_slice(scores),
        }
    }
}

/// The place of the first of the highest values.
pub(crate) fn first_highest(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}

/// The first of the highest of some values, and the highest of the rest.
pub(crate) struct Contest {
    pub winner: usize,
    pub best: f64,
    pub runner_up: f64,
}

impl Contest {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let none = Self { winner: 0, best: f64::MIN, runner_up: f64::MIN };
        values.enumerate().fold(none, |so_far, (at, value)| match value > so_far.best {
            true => Self { winner: at, best: value, runner_up: so_far.best },
            false => Self { runner_up: so_far.runner_up.max(value), ..so_far },
        })
    }
}

/// Sets each class's tally to the sum of its shares of its pairs' scores.
#[inline(always)]
pub(crate) fn count_pairs(
    mut scores: &[f64],
    tally: &mut [f64],
    shares: impl Fn(f64) -> (f64, f64),
) {
    tally.fill(0.0);
    for first in 0..tally.len() {
        let (own, later) = tally[first..].split_at_mut(1);
        let mut total = 0.0;
        for (other, &score) in later.iter_mut().zip(scores) {
            let (for_first, for_other) = shares(score);
            (total, *other) = (total + for_first, *other + for_other);
        }
        own[0] += total;
        scores = &scores[later.len()..];
    }
}

fn rank_pairs(scores: &[f64], classes: usize, out: &mut Vec<f64>) {
    out.resize(2 * classes, 0.0);
    let (votes, margins) = out.split_at_mut(classes);
    count_pairs(scores, votes, |score| (f64::from(score > 0.0), f64::from(score <= 0.0)));
    count_pairs(scores, margins, |score| (score, -score));
    votes
        .iter_mut()
        .zip(margins)
        .for_each(|(votes, margin)| *votes += *margin / (3.0 * (margin.abs() + 1.0)));
    out.truncate(classes);
}

/// What turns a model's scores into probabilities.
#[derive(Clone, Debug, PartialEq)]
pub enum Calibration {
    /// A classifier's sigmoid for each output.
    Sigmoids(Vec<Sigmoid>),
    /// The scale of a regression's errors, taken as Laplace-distributed.
    ErrorScale(f64),
    /// A novelty detector's marks.
    Density(DensityMarks),
}

impl Model {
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
        match (&self.calibration, &self.task) {
            (Some(Calibration::Density(marks)), _) => {
                out.extend([1.0 - marks.probability(scores[0]), marks.probability(scores[0])]);
            }
            (Some(Calibration::Sigmoids(sigmoids)), Task::Classification(classes, scheme)) => {
                scores
                    .iter_mut()
                    .zip(sigmoids)
                    .for_each(|(score, sigmoid)| *score = sigmoid.probability(*score));
                out.resize(classes.count(), 0.0);
                match scheme {
                    Scheme::Binary if !self.params.algorithm.is_linear() => {
                        couple(scores, classes.count(), out);
                        out.reverse();
                    }
                    Scheme::Binary => out.copy_from_slice(&[1.0 - scores[0], scores[0]]),
                    Scheme::Pairs => couple(scores, classes.count(), out),
                    Scheme::PerClass => {
                        let total: f64 = scores.iter().map(|share| share.max(1e-300)).sum();
                        out.iter_mut()
                            .zip(scores)
                            .for_each(|(out, share)| *out = share.max(1e-300) / total);
                    }
                }
                if !self.params.probability && !self.costs.is_empty() {
                    // Logistic regression's own probabilities are of rows weighted by their costs.
                    out.iter_mut().zip(&self.costs).for_each(|(share, cost)| *share /= cost);
                    let total: f64 = out.iter().sum();
                    out.iter_mut().for_each(|share| *share /= total);
                }
            }
            _ => {}
        }
    }

    /// Whether its probabilities choose the class, and not its scores.
    pub fn predicts_by_probability(&self) -> bool {
        self.params.rules == Rules::Own
            && self.params.probability
            && matches!(self.calibration, Some(Calibration::Sigmoids(_)))
    }

    /// Each class's probability times its cost.
    pub(crate) fn stakes(&self, probabilities: &[f64]) -> impl Iterator<Item = f64> + Clone {
        let cost = |class: usize| self.costs.get(class).unwrap_or(&1.0);
        probabilities.iter().enumerate().map(move |(class, share)| share * cost(class))
    }

    /// The prediction that one row's scores give, which it may overwrite. `tally` is working space.
    pub fn answer(&self, scores: &mut [f64], tally: &mut Vec<f64>) -> f64 {
        if self.predicts_by_probability() {
            self.probabilities_of(scores, tally);
            return Contest::of(self.stakes(tally)).winner as f64;
        }
        self.task.answer(scores, self.params.rules, tally)
    }
}
