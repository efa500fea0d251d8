//! How good predictions are. Every measure counts a row by its weight.

use widemargin_core::{Error, Result, name_of};
use widemargin_data::{Classes, Matrix};
use widemargin_models::Predictor;

use crate::TuneError;

/// Log loss counts no probability as less than this, so that it stays finite.
const LEAST_PROBABILITY: f64 = 1e-15;

/// A measure to tune for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The share of right answers.
    Accuracy,
    /// The mean of the classes' recalls.
    BalancedAccuracy,
    /// F1 of the second of two classes, or the mean over more.
    F1,
    /// The area under the ROC curve; for several classes, the mean of each against the rest.
    Auc,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share of the target's variance that is explained.
    R2,
}

impl Metric {
    /// Every metric, with its name in the command and in Python.
    pub const NAMES: [(&str, Self); 7] = [
        ("accuracy", Self::Accuracy),
        ("balanced-accuracy", Self::BalancedAccuracy),
        ("f1", Self::F1),
        ("auc", Self::Auc),
        ("rmse", Self::Rmse),
        ("mae", Self::Mae),
        ("r2", Self::R2),
    ];

    /// A value of the metric, with the sign that makes higher better.
    pub fn merit(self, value: f64) -> f64 {
        if matches!(self, Self::Rmse | Self::Mae) { -value } else { value }
    }

    /// Fails unless the metric suits this kind of model.
    pub fn check(self, classifier: bool) -> Result<()> {
        if classifier != matches!(self, Self::Rmse | Self::Mae | Self::R2) {
            return Ok(());
        }
        let cause =
            if classifier { TuneError::RegressionMetric } else { TuneError::ClassifierMetric };
        Err(Error::parameter("metric", name_of(&Self::NAMES, self), cause))
    }
}

/// Predictions beside the truth. Classes are given by number.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    /// Each row's class or value.
    pub truth: Vec<f64>,
    /// Each row's prediction.
    pub predicted: Vec<f64>,
    /// Each row's weight.
    pub weights: Vec<f64>,
    /// Each row's score for each of the model's classes. Needed only for AUC.
    pub class_scores: Vec<f64>,
    /// Each row's probability for each of the model's classes. Needed only for log loss.
    pub probabilities: Vec<f64>,
}

impl Outcomes {
    /// The predictions, class scores and probabilities of some rows. The caller adds the truth and
    /// the weights.
    pub fn predict(predictor: Predictor<'_>, rows: &Matrix<'_>) -> Result<Self> {
        let model = predictor.model;
        let classes = model.task().classes().map_or(0, Classes::count);
        let probabilities = model.probability_columns().filter(|_| classes > 0).unwrap_or(0);
        let all = predictor.map_scores(rows, |scores, tally, out| {
            if classes > 0 {
                model.task().class_scores(scores, tally);
                out.extend_from_slice(tally);
            }
            if probabilities > 0 {
                model.probabilities_of(&mut scores.to_vec(), tally);
                out.extend_from_slice(tally);
            }
            out.push(model.answer(scores, tally));
        })?;
        let columns = |first: usize, count: usize| {
            let rows = all.chunks(classes + probabilities + 1);
            rows.flat_map(|row| &row[first..first + count]).copied().collect()
        };
        let predicted = match model.gate() {
            Some(_) => predictor.predict(rows)?,
            None => columns(classes + probabilities, 1),
        };
        Ok(Self {
            predicted,
            class_scores: columns(0, classes),
            probabilities: columns(classes, probabilities),
            ..Self::default()
        })
    }

    /// Renumbers the predicted classes: class `i` becomes `numbers[i]`, of `classes` in all.
    pub fn renumber(&mut self, numbers: &[u32], classes: usize) {
        let spread = |values: &[f64], absent: f64| {
            let mut wide = vec![absent; values.len() / numbers.len() * classes];
            for (wide, own) in wide.chunks_mut(classes).zip(values.chunks(numbers.len())) {
                numbers.iter().zip(own).for_each(|(&class, &value)| wide[class as usize] = value);
            }
            wide
        };
        self.predicted.iter_mut().for_each(|class| *class = numbers[*class as usize].into());
        self.class_scores = spread(&self.class_scores, f64::MIN);
        self.probabilities = spread(&self.probabilities, 0.0);
    }

    /// Adds other rows.
    pub fn append(&mut self, mut other: Outcomes) {
        self.truth.append(&mut other.truth);
        self.predicted.append(&mut other.predicted);
        self.weights.append(&mut other.weights);
        self.class_scores.append(&mut other.class_scores);
        self.probabilities.append(&mut other.probabilities);
    }

    /// The weighted mean over rows of `term(truth, predicted)`.
    pub fn mean(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        self.mean_by_row(|row| term(self.truth[row], self.predicted[row]))
    }

    fn mean_by_row(&self, term: impl Fn(usize) -> f64) -> f64 {
        let weighted = self.weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
        weighted.map(|(row, weight)| weight * term(row)).sum::<f64>()
            / self.weights.iter().sum::<f64>()
    }

    /// The value of a metric. It is NaN where undefined, as AUC is for one class.
    pub fn measure(&self, metric: Metric) -> f64 {
        let squared_error = || self.mean(|truth, predicted| (truth - predicted).powi(2));
        match metric {
            Metric::Accuracy => self.mean(|truth, predicted| f64::from(truth == predicted)),
            Metric::BalancedAccuracy => self.confusion(0).mean(Confusion::recall),
            Metric::F1 => match self.confusion(2) {
                confusion if confusion.classes() == 2 => confusion.f1(1),
                confusion => confusion.mean(Confusion::f1),
            },
            Metric::Auc => {
                let classes = self.classes_in(&self.class_scores);
                let first = usize::from(classes == 2);
                mean_defined((first..classes).map(|class| area(&self.roc_curve(class))))
            }
            Metric::Rmse => squared_error().sqrt(),
            Metric::Mae => self.mean(|truth, predicted| (truth - predicted).abs()),
            Metric::R2 => {
                let centre = self.mean(|truth, _| truth);
                1.0 - squared_error() / self.mean(|truth, _| (truth - centre).powi(2))
            }
        }
    }

    /// The mean of minus the logarithm of the true class's probability, if there are probabilities.
    pub fn log_loss(&self) -> Option<f64> {
        let classes = self.classes_in(&self.probabilities);
        let loss = |row: usize| {
            let own = self.probabilities[row * classes..][..classes].get(self.truth[row] as usize);
            -own.unwrap_or(&0.0).max(LEAST_PROBABILITY).ln()
        };
        (classes > 0).then(|| self.mean_by_row(loss))
    }

    /// The square of the correlation between the predictions and the truth.
    pub fn squared_correlation(&self) -> f64 {
        let mean_truth = self.mean(|truth, _| truth);
        let mean_predicted = self.mean(|_, predicted| predicted);
        let covariance =
            self.mean(|truth, predicted| (truth - mean_truth) * (predicted - mean_predicted));
        let variances = self.mean(|truth, _| (truth - mean_truth).powi(2))
            * self.mean(|_, predicted| (predicted - mean_predicted).powi(2));
        covariance * covariance / variances
    }

    /// The number of classes, if `all` has a value for every row and class.
    fn classes_in(&self, all: &[f64]) -> usize {
        all.len() / self.truth.len().max(1)
    }

    /// Each row's value for one class, from `all` that have one for every class.
    fn of_class(&self, all: &[f64], class: usize) -> impl Iterator<Item = f64> {
        all.iter().skip(class).step_by(self.classes_in(all).max(1)).copied()
    }

    /// The false and true positive rates of one class against the rest, as its threshold falls.
    pub fn roc_curve(&self, class: usize) -> Vec<(f64, f64)> {
        let mut rows: Vec<(f64, usize)> =
            self.of_class(&self.class_scores, class).zip(0..).collect();
        rows.sort_unstable_by(|left, right| right.0.total_cmp(&left.0));
        let mut curve = vec![(0.0, 0.0)];
        let [mut negatives, mut positives] = [0.0; 2];
        for tied in rows.chunk_by(|left, right| left.0 == right.0) {
            for &(_, row) in tied {
                let total =
                    if self.truth[row] == class as f64 { &mut positives } else { &mut negatives };
                *total += self.weights[row];
            }
            curve.push((negatives, positives));
        }
        curve.into_iter().map(|(wrong, right)| (wrong / negatives, right / positives)).collect()
    }

    /// In each of `bins` bins of a class's probability: its mean, and the share of rows that have
    /// that class. Both are NaN for an empty bin.
    pub fn calibration_curve(&self, class: usize, bins: usize) -> Vec<(f64, f64)> {
        let mut totals = vec![[0.0; 3]; bins];
        for (row, probability) in self.of_class(&self.probabilities, class).enumerate() {
            let bin = ((probability * bins as f64) as usize).min(bins.saturating_sub(1));
            let Some([weight, stated, observed]) = totals.get_mut(bin) else { break };
            *weight += self.weights[row];
            *stated += self.weights[row] * probability;
            *observed += self.weights[row] * f64::from(self.truth[row] == class as f64);
        }
        let means = |[weight, stated, observed]: [f64; 3]| (stated / weight, observed / weight);
        totals.into_iter().map(means).collect()
    }

    /// The confusion matrix, with at least `classes` classes.
    pub fn confusion(&self, classes: usize) -> Confusion {
        let seen = self.truth.iter().chain(&self.predicted);
        let classes = seen.fold(classes, |most, &class| most.max(class as usize + 1));
        let mut counts = vec![vec![0.0; classes]; classes];
        let pairs = self.truth.iter().zip(&self.predicted);
        for ((&truth, &predicted), weight) in pairs.zip(&self.weights) {
            counts[truth as usize][predicted as usize] += weight;
        }
        Confusion(counts)
    }
}

/// The area under a curve, by trapezoids.
fn area(curve: &[(f64, f64)]) -> f64 {
    curve.windows(2).map(|ends| (ends[1].0 - ends[0].0) * ends[0].1.midpoint(ends[1].1)).sum()
}

/// The mean of the values that are not NaN; NaN if there are none.
pub(crate) fn mean_defined(values: impl Iterator<Item = f64>) -> f64 {
    let defined: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    defined.iter().sum::<f64>() / defined.len() as f64
}

/// The weight of the rows with each true class (outer) and each predicted class (inner).
#[derive(Clone, Debug, PartialEq)]
pub struct Confusion(pub Vec<Vec<f64>>);

impl Confusion {
    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.0.len()
    }

    /// The weight of a class's rows.
    pub fn actual(&self, class: usize) -> f64 {
        self.0[class].iter().sum()
    }

    /// The mean of a measure over the classes for which it is defined.
    fn mean(&self, measure: fn(&Self, usize) -> f64) -> f64 {
        mean_defined((0..self.classes()).map(|class| measure(self, class)))
    }

    fn predicted(&self, class: usize) -> f64 {
        self.0.iter().map(|row| row[class]).sum()
    }

    /// The share of a class's predictions that are right; NaN if there are none.
    pub fn precision(&self, class: usize) -> f64 {
        self.0[class][class] / self.predicted(class)
    }

    /// The share of a class's rows that are found; NaN if there are none.
    pub fn recall(&self, class: usize) -> f64 {
        self.0[class][class] / self.actual(class)
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self, class: usize) -> f64 {
        2.0 * self.0[class][class] / (self.actual(class) + self.predicted(class))
    }
}
