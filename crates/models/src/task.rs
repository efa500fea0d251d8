//! What a model predicts, and how its scores choose a class.

use widemargin_data::Classes;

use crate::Compatibility;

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
    pub fn answer(
        &self,
        scores: &[f64],
        compatibility: Compatibility,
        tally: &mut Vec<f64>,
    ) -> f64 {
        match self {
            Self::Regression => scores[0],
            Self::Novelty if scores[0] > 0.0 => 1.0,
            Self::Novelty => -1.0,
            Self::Classification(_, Scheme::Binary) => f64::from(scores[0] > 0.0),
            Self::Classification(_, Scheme::PerClass) => first_highest(scores) as f64,
            Self::Classification(classes, Scheme::Pairs) => {
                tally.resize(classes.count(), 0.0);
                count_pairs(scores, tally, vote);
                let winner = first_highest(tally);
                let tied = tally[winner + 1..].contains(&tally[winner]);
                if !tied || compatibility == Compatibility::Libsvm {
                    return winner as f64;
                }
                rank_pairs(scores, classes.count(), tally);
                first_highest(tally) as f64
            }
        }
    }

    /// How far the scores are from another answer: 1 at the edge of the margin, 0 on the boundary.
    pub fn margin(&self, scores: &[f64], class: usize) -> f64 {
        let Self::Classification(classes, scheme) = self else { return scores[0].abs() };
        let against = |other: usize| match scheme {
            Scheme::Binary => scores[0].abs(),
            Scheme::Pairs => scores[pair_output(class, other, classes.count())].abs(),
            Scheme::PerClass => (scores[class] - scores[other]) / 2.0,
        };
        (0..classes.count()).filter(|&other| other != class).map(against).fold(f64::MAX, f64::min)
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
fn first_highest(values: &[f64]) -> usize {
    TopTwo::of(values.iter().copied()).winner
}

/// The first of the highest of some values, and the highest of the rest.
pub(crate) struct TopTwo {
    pub winner: usize,
    pub best: f64,
    pub runner_up: f64,
}

impl TopTwo {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let none = Self { winner: 0, best: f64::MIN, runner_up: f64::MIN };
        values.enumerate().fold(none, |so_far, (at, value)| match value > so_far.best {
            true => Self { winner: at, best: value, runner_up: so_far.best },
            false => Self { runner_up: so_far.runner_up.max(value), ..so_far },
        })
    }

    pub fn lead(&self) -> f64 {
        self.best - self.runner_up
    }
}

/// Sets each class's tally to the sum of its shares of its pairs' scores.
#[inline(always)]
pub(crate) fn count_pairs(mut scores: &[f64], tally: &mut [f64], shares: impl Fn(f64) -> [f64; 2]) {
    tally.fill(0.0);
    for first in 0..tally.len() {
        let (own, later) = tally[first..].split_at_mut(1);
        let mut total = 0.0;
        for (other, &score) in later.iter_mut().zip(scores) {
            let [for_first, for_other] = shares(score);
            total += for_first;
            *other += for_other;
        }
        own[0] += total;
        scores = &scores[later.len()..];
    }
}

/// A pair's vote for its first class, and for its second.
fn vote(score: f64) -> [f64; 2] {
    [f64::from(score > 0.0), f64::from(score <= 0.0)]
}

fn rank_pairs(scores: &[f64], classes: usize, out: &mut Vec<f64>) {
    out.resize(2 * classes, 0.0);
    let (votes, margins) = out.split_at_mut(classes);
    count_pairs(scores, votes, vote);
    count_pairs(scores, margins, |score| [score, -score]);
    for (votes, margin) in votes.iter_mut().zip(margins) {
        *votes += *margin / (3.0 * (margin.abs() + 1.0));
    }
    out.truncate(classes);
}
