//! Scores, predictions and probabilities for rows.

use std::ops::Range;

use widemargin_core::{Control, Error, Result, parallel};
use widemargin_data::{DataError, Matrix};

use crate::weights::add_intercepts;
use crate::{Compatibility, Decision, ModelError, Origin, Support, Svm, Task};

/// Takes a row's scores, their error and working space. Appends its results for the row, as many
/// for every row, and returns whether that error cannot have changed them.
type Emit<'a> = dyn Fn(&mut [f64], f64, &mut Vec<f64>, &mut Vec<f64>) -> bool + Sync + 'a;

/// Labels are tried in f32 if a typical score's error is below this share of the margin. Few rows
/// are then near enough to a tie to need f64.
const LABEL_ERROR: f64 = 0.1;
/// Multiplications that make one task of a linear model. Its rows stay in cache between outputs.
const TASK_VALUES: f64 = 3e4;

/// Roughly, the multiplications that the kernel tiles do in a cycle.
pub(crate) const PRODUCTS_PER_CYCLE: f64 = 24.0;

/// A model with the means to run it on a batch of rows. Results come row after row.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    /// The model.
    pub model: &'a Svm,
    /// Lets the caller cancel.
    pub control: &'a Control,
}

impl Svm {
    /// A predictor that `control` can cancel.
    pub fn predictor<'a>(&'a self, control: &'a Control) -> Predictor<'a> {
        Predictor { model: self, control }
    }

    /// Roughly, the cycles that predicting these rows takes.
    pub fn prediction_cycles(&self, rows: &Matrix<'_>) -> f64 {
        let per_row = match &self.decision {
            Decision::Kernel(support) | Decision::Precomputed(support) => {
                support.count() as f64 * (1.0 + rows.row_length() / PRODUCTS_PER_CYCLE)
            }
            _ => self.intercepts.len() as f64 * rows.row_length(),
        };
        rows.rows() as f64 * (per_row + rows.row_length() + 4.0 * self.intercepts.len() as f64)
    }

    /// Checks the number of columns. Sparse rows may have any, since an absent column is zero.
    pub fn check_width(&self, rows: &Matrix<'_>) -> Result<()> {
        let given = rows.columns();
        let needed = self.features;
        let lenient =
            rows.pattern().is_some() || self.history.origin == Origin::Imported && given > needed;
        if given == needed || lenient && (given > needed || !self.params.is_precomputed()) {
            return Ok(());
        }
        Err(match self.decision {
            Decision::Precomputed(_) => Error::data(ModelError::KernelWidth { given, needed }),
            _ => Error::data(DataError::Width { given, needed }),
        })
    }

    /// The largest error allowed in a score, relative to it above 1.
    pub(crate) fn resolution(&self) -> f64 {
        self.support().map_or(0.0, Support::resolution)
    }

    /// The error that a typical row's scores can stand. A regression's lie around its constant.
    pub(crate) fn score_error(&self) -> f64 {
        let regression = self.task == Task::Regression;
        self.resolution() * if regression { self.intercepts[0].abs().max(1.0) } else { 1.0 }
    }

    /// The error that a typical row's scores can stand if only its prediction is wanted.
    pub(crate) fn answer_error(&self) -> f64 {
        // A model without a resolution was imported from a program that predicts in f64.
        let label = self.task != Task::Regression && self.resolution() > 0.0;
        let margin = (self.resolution() / self.params.solver.tolerance).min(1.0);
        if label { LABEL_ERROR * margin } else { self.score_error() }
    }

    /// Passes `emit` the scores of rows with these sums and errors. Returns the results, and the
    /// place of each row that needs more exact scores.
    fn emit_rows(
        &self,
        sums: &mut [f64],
        errors: impl ExactSizeIterator<Item = f64>,
        emit: &Emit<'_>,
    ) -> (Vec<f64>, Vec<usize>) {
        let outputs = self.intercepts.len();
        let mut tally = Vec::new();
        let mut results = Vec::with_capacity(errors.len());
        let mut unsettled = Vec::new();
        add_intercepts(sums, &self.intercepts);
        for (row, error) in errors.enumerate() {
            if !emit(&mut sums[row * outputs..][..outputs], error, &mut tally, &mut results) {
                unsettled.push(row);
            }
        }
        (results, unsettled)
    }
}

impl Predictor<'_> {
    /// Joins what `visit` makes of the `outputs` values that `fill` gives for each run of rows.
    fn in_runs<R: Send + Clone>(
        &self,
        rows: &Matrix<'_>,
        outputs: usize,
        fill: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
        visit: impl Fn(Range<usize>, Vec<f64>) -> Vec<R> + Sync,
    ) -> Result<Vec<R>> {
        let length = rows.row_length() / if rows.pattern().is_some() { 4.0 } else { 1.0 };
        let task = (TASK_VALUES / (length + outputs as f64 + 4.0)) as usize;
        let runs = self.control.try_map(parallel::ranges(rows.rows(), task), |range| {
            let mut out = vec![0.0; range.len() * outputs];
            fill(range.clone(), &mut out)?;
            Ok(visit(range, out))
        })?;
        Ok(runs.concat())
    }

    /// Collects what `emit(scores, working space, out)` appends for each row.
    pub fn map_scores(
        &self,
        rows: &Matrix<'_>,
        emit: impl Fn(&mut [f64], &mut Vec<f64>, &mut Vec<f64>) + Sync,
    ) -> Result<Vec<f64>> {
        let model = self.model;
        self.map_rows(rows, model.score_error(), &|scores, error, tally, out| {
            let settled = model.is_settled(scores, error, tally);
            emit(scores, tally, out);
            settled
        })
    }

    /// Collects what `emit` gives for each row. A typical row can stand an error of `allowed`.
    #[cfg_attr(not(feature = "kernel-predict"), allow(unused_variables))]
    fn map_rows(&self, rows: &Matrix<'_>, allowed: f64, emit: &Emit<'_>) -> Result<Vec<f64>> {
        let model = self.model;
        let outputs = model.intercepts.len();
        model.check_width(rows)?;
        let visit = |range: Range<usize>, mut sums: Vec<f64>| {
            model.emit_rows(&mut sums, range.map(|_| 0.0), emit).0
        };
        match &model.decision {
            Decision::Linear { weights, .. } => {
                self.in_runs(rows, outputs, |range, out| weights.products(rows, range, out), visit)
            }
            Decision::Precomputed(support) if support.count() > 0 => {
                let fill = |range: Range<usize>, out: &mut [f64]| {
                    for (row, out) in range.zip(out.chunks_mut(outputs)) {
                        support.combine(rows, row, out);
                    }
                    let finite = out.iter().all(|score| score.is_finite());
                    if finite { Ok(()) } else { rows.check_finite() }
                };
                self.in_runs(rows, outputs, fill, visit)
            }
            #[cfg(feature = "kernel-predict")]
            Decision::Kernel(support) if support.count() > 0 => {
                rows.check_finite_under(self.control)?;
                self.expand(&support.expansion, rows, allowed, emit)
            }
            // With no support vectors, the model is its constants.
            _ => {
                rows.check_finite_under(self.control)?;
                self.in_runs(rows, outputs, |_, _| Ok(()), visit)
            }
        }
    }

    /// Scores the rows in f32 if that is likely to do, and then in f64 those for which it did not.
    #[cfg(feature = "kernel-predict")]
    fn expand(
        &self,
        expansion: &widemargin_kernel::Expansion,
        rows: &Matrix<'_>,
        allowed: f64,
        emit: &Emit<'_>,
    ) -> Result<Vec<f64>> {
        let pass = |selection: &[u32], precision| -> Result<(Vec<f64>, Vec<u32>)> {
            let runs = expansion.evaluate(rows, selection, precision, self.control, |run| {
                let errors = run.errors.iter().copied();
                let (results, places) = self.model.emit_rows(run.sums, errors, emit);
                (results, places.into_iter().map(|place| run.rows[place]).collect::<Vec<_>>())
            })?;
            let (results, unsettled): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
            Ok((results.concat(), unsettled.concat()))
        };
        let all: Vec<u32> = (0..rows.rows() as u32).collect();
        let (mut results, unsettled) = pass(&all, expansion.precision_for(allowed, self.control)?)?;
        if !unsettled.is_empty() {
            let exact = pass(&unsettled, widemargin_core::Precision::Double)?.0;
            let width = results.len() / all.len();
            for (&row, exact) in unsettled.iter().zip(exact.chunks(width.max(1))) {
                results[row as usize * width..][..width].copy_from_slice(exact);
            }
        }
        Ok(results)
    }

    /// Each row's outputs. [`Scheme`](crate::Scheme) says what a classifier's mean.
    pub fn scores(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let Some(weights) = self.model.weights() else {
            return self.map_scores(rows, |scores, _, out| out.extend_from_slice(scores));
        };
        self.model.check_width(rows)?;
        let fill = |range, out: &mut [f64]| weights.products(rows, range, out);
        self.in_runs(rows, self.model.intercepts.len(), fill, |_, mut sums| {
            add_intercepts(&mut sums, &self.model.intercepts);
            sums
        })
    }

    /// Each row's [`class_scores`](crate::Task::class_scores).
    pub fn class_scores(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        self.map_scores(rows, |scores, tally, out| {
            self.model.task.class_scores(scores, tally);
            out.extend_from_slice(tally);
        })
    }

    /// Each row's probabilities. See [`Svm::probability_columns`].
    pub fn probabilities(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        if self.model.probability_columns().is_none() {
            return Err(Error::impossible(ModelError::NoProbabilities));
        }
        let model = self.model;
        self.map_rows(rows, model.score_error(), &|scores, error, tally, out| {
            let settled = model.is_settled(scores, error, tally);
            model.probabilities_of(scores, tally);
            out.extend_from_slice(tally);
            settled && model.probabilities_are_settled(tally, error)
        })
    }

    /// Each row's prediction: a class number, a value, or +1 for an inlier and -1 for an outlier.
    pub fn predict(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let Some(gate) = &self.model.gate else { return self.predict_ungated(rows) };
        self.model.check_width(rows)?;
        let outputs = gate.intercepts.len();
        let fill = |range, out: &mut [f64]| gate.weights.products(rows, range, out);
        let answers = self.in_runs(rows, outputs, fill, |_, mut products| {
            products.chunks_mut(outputs).map(|row| gate.answer(row)).collect::<Vec<_>>()
        })?;
        let is_unsure = |&row: &u32| answers[row as usize].is_none();
        let unsure: Vec<u32> = (0..answers.len() as u32).filter(is_unsure).collect();
        let mut rest = self.predict_ungated(&rows.select(&unsure))?.into_iter();
        Ok(answers.into_iter().filter_map(|answer| answer.or_else(|| rest.next())).collect())
    }

    /// Each row's prediction by LIBSVM's vote, whose ties go to the earliest class.
    pub fn predict_by_votes(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        self.map_scores(rows, |scores, tally, out| {
            out.push(self.model.task.answer(scores, Compatibility::Libsvm, tally))
        })
    }

    /// Each row's prediction without a cascade's first stage.
    pub fn predict_ungated(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let model = self.model;
        if let (Task::Regression, Some(_)) = (&model.task, model.weights()) {
            // Its scores are exact, and are its answers.
            return self.scores(rows);
        }
        self.map_rows(rows, model.answer_error(), &|scores, error, tally, out| {
            let (answer, settled) = model.settled_answer(scores, error, tally);
            out.push(answer);
            settled
        })
    }
}
