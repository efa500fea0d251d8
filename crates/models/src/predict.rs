//! Scores, predictions and probabilities for rows.

use std::ops::Range;

#[cfg(feature = "kernel-predict")]
use widemargin_core::Precision;
use widemargin_core::{Control, Error, Result, parallel};
use widemargin_data::{Element, Matrix};
#[cfg(feature = "kernel-predict")]
use widemargin_kernel::Expansion;

use crate::{Model, Task};

/// Takes a row's scores, their error and working space. Appends its results for the row, as many
/// for every row, and returns whether that error cannot have changed them.
type Emit<'a> = dyn Fn(&mut [f64], f64, &mut Vec<f64>, &mut Vec<f64>) -> bool + Sync + 'a;

/// Labels are tried in f32 if a typical score's error is below this share of the margin. Few rows
/// are then near enough to a tie to need f64.
const LABEL_ERROR: f64 = 0.1;
/// Multiplications that make one task of a linear model. Its rows stay in cache between outputs.
const TASK_VALUES: f64 = 3e4;

/// A model with the means to run it on a batch of rows. Results come row after row.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    /// The model.
    pub model: &'a Model,
    /// Lets the caller cancel.
    pub control: &'a Control,
}

impl Model {
    /// A predictor that `control` can cancel.
    pub fn predictor<'a>(&'a self, control: &'a Control) -> Predictor<'a> {
        Predictor { model: self, control }
    }

    /// Roughly, the cycles that predicting these rows takes.
    pub fn prediction_cycles(&self, rows: &Matrix<'_>) -> f64 {
        let per_row = match (&self.weights, self.support_count()) {
            (None, Some(vectors)) => vectors as f64 * (1.0 + rows.row_length() / 24.0),
            _ => self.intercepts.len() as f64 * rows.row_length(),
        };
        rows.rows() as f64 * (per_row + rows.row_length() + 4.0 * self.intercepts.len() as f64)
    }

    /// Checks the number of columns. Sparse rows may have any, since an absent column is zero.
    pub fn check_width(&self, rows: &Matrix<'_>) -> Result<()> {
        let (given, wanted) = (rows.columns(), self.features);
        let lenient = rows.pattern().is_some()
            || self.history.origin == crate::Origin::Imported && given > wanted;
        if given == wanted || lenient && (given > wanted || !self.params.is_precomputed()) {
            return Ok(());
        }
        let what = if self.params.is_precomputed() {
            "kernel values, one for each training row"
        } else {
            "features"
        };
        Err(Error::Data(format!(
            "the rows have {given} columns, but the model needs {wanted} {what}"
        )))
    }

    /// The largest error allowed in a score, relative to it above 1.
    fn resolution(&self) -> f64 {
        #[cfg(feature = "kernel-predict")]
        return self.support.as_ref().map_or(0.0, |support| support.expansion.resolution());
        #[cfg(not(feature = "kernel-predict"))]
        0.0
    }

    /// The error that a typical row's scores can stand. A regression's lie around its constant.
    fn score_error(&self) -> f64 {
        let regression = self.task == Task::Regression;
        self.resolution() * if regression { self.intercepts[0].abs().max(1.0) } else { 1.0 }
    }

    /// The error that a typical row's scores can stand if only its prediction is wanted.
    fn answer_error(&self) -> f64 {
        // A model without a resolution was imported from a program that predicts in f64.
        let label = self.task != Task::Regression && self.resolution() > 0.0;
        let margin = (self.resolution() / self.params.tolerance()).min(1.0);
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
        let (mut tally, mut results, mut unsettled) =
            (Vec::new(), Vec::with_capacity(errors.len()), Vec::new());
        self.add_intercepts(sums);
        for (row, error) in errors.enumerate() {
            if !emit(&mut sums[row * outputs..][..outputs], error, &mut tally, &mut results) {
                unsettled.push(row);
            }
        }
        (results, unsettled)
    }

    fn add_intercepts(&self, scores: &mut [f64]) {
        if let [constant] = self.intercepts[..] {
            return scores.iter_mut().for_each(|score| *score += constant);
        }
        for scores in scores.chunks_mut(self.intercepts.len().max(1)) {
            scores
                .iter_mut()
                .zip(&self.intercepts)
                .for_each(|(score, constant)| *score += constant);
        }
    }
}

/// Joins what `visit` makes of the `outputs` values that `fill` gives for each run of rows.
fn in_runs<R: Send + Clone>(
    rows: &Matrix<'_>,
    outputs: usize,
    control: &Control,
    fill: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
    visit: impl Fn(Range<usize>, Vec<f64>) -> Vec<R> + Sync,
) -> Result<Vec<R>> {
    let length = if rows.pattern().is_some() { rows.row_length() / 4.0 } else { rows.row_length() };
    let task = (TASK_VALUES / (length + outputs as f64 + 4.0)) as usize;
    let runs = control.try_map(parallel::ranges(rows.rows(), task), |range| {
        let mut out = vec![0.0; range.len() * outputs];
        fill(range.clone(), &mut out)?;
        Ok(visit(range, out))
    })?;
    Ok(runs.concat())
}

impl Predictor<'_> {
    /// Collects what `emit(scores, working space, out)` appends for each row.
    pub fn map_scores(
        &self,
        rows: &Matrix<'_>,
        emit: impl Fn(&mut [f64], &mut Vec<f64>, &mut Vec<f64>) + Sync,
    ) -> Result<Vec<f64>> {
        let (model, resolution) = (self.model, self.model.resolution());
        self.map_rows(rows, model.score_error(), &|scores, error, tally, out| {
            let settled = model.scores_are_settled(scores, error, resolution, tally);
            emit(scores, tally, out);
            settled
        })
    }

    /// Collects what `emit` gives for each row. A typical row can stand an error of `allowed`.
    #[cfg_attr(not(feature = "kernel-predict"), allow(unused_variables))]
    fn map_rows(&self, rows: &Matrix<'_>, allowed: f64, emit: &Emit<'_>) -> Result<Vec<f64>> {
        let (model, outputs) = (self.model, self.model.intercepts.len());
        model.check_width(rows)?;
        let visit = |range: Range<usize>, mut sums: Vec<f64>| {
            model.emit_rows(&mut sums, range.map(|_| 0.0), emit).0
        };
        if let Some(weights) = &model.weights {
            return in_runs(
                rows,
                outputs,
                self.control,
                |range, out| weights.products(rows, range, out),
                visit,
            );
        }
        #[cfg(feature = "kernel-predict")]
        if let Some(support) = model.support.as_ref().filter(|support| support.count() > 0) {
            if support.is_precomputed() {
                let fill = |range: Range<usize>, out: &mut [f64]| {
                    for (row, out) in range.zip(out.chunks_mut(outputs)) {
                        support.combine(|vector| rows.get(row, support.rows[vector] as usize), out);
                    }
                    if out.iter().all(|score| score.is_finite()) {
                        Ok(())
                    } else {
                        rows.check_finite()
                    }
                };
                return in_runs(rows, outputs, self.control, fill, visit);
            }
            rows.check_finite_under(self.control)?;
            return self.expand(&support.expansion, rows, allowed, emit);
        }
        rows.check_finite_under(self.control)?;
        in_runs(rows, outputs, self.control, |_, _| Ok(()), visit)
    }

    /// Scores the rows in f32 if that is likely to do, and then in f64 those for which it did not.
    #[cfg(feature = "kernel-predict")]
    fn expand(
        &self,
        expansion: &Expansion,
        rows: &Matrix<'_>,
        allowed: f64,
        emit: &Emit<'_>,
    ) -> Result<Vec<f64>> {
        let pass = |selection: &[u32], precision| -> Result<(Vec<f64>, Vec<u32>)> {
            let runs = expansion.evaluate(rows, selection, precision, self.control, |run| {
                let (results, places) =
                    self.model.emit_rows(run.sums, run.errors.iter().copied(), emit);
                (results, places.into_iter().map(|place| run.rows[place]).collect::<Vec<_>>())
            })?;
            let (results, unsettled): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
            Ok((results.concat(), unsettled.concat()))
        };
        let all: Vec<u32> = (0..rows.rows() as u32).collect();
        let (mut results, unsettled) = pass(&all, expansion.precision_for(allowed, self.control)?)?;
        if !unsettled.is_empty() {
            let (exact, width) =
                (pass(&unsettled, Precision::Double)?.0, results.len() / all.len());
            for (&row, exact) in unsettled.iter().zip(exact.chunks(width.max(1))) {
                results[row as usize * width..][..width].copy_from_slice(exact);
            }
        }
        Ok(results)
    }

    /// Each row's outputs. [`Scheme`](crate::Scheme) says what a classifier's mean.
    pub fn scores(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let Some(weights) = &self.model.weights else {
            return self.map_scores(rows, |scores, _, out| out.extend_from_slice(scores));
        };
        self.model.check_width(rows)?;
        let fill = |range, out: &mut [f64]| weights.products(rows, range, out);
        in_runs(rows, self.model.intercepts.len(), self.control, fill, |_, mut sums| {
            self.model.add_intercepts(&mut sums);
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

    /// Each row's probabilities. See [`Model::probability_columns`].
    pub fn probabilities(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        if self.model.probability_columns().is_none() {
            let cause = "this model has no probabilities; fit a classifier or one-class model with probability on";
            return Err(Error::Impossible(cause.into()));
        }
        let (model, resolution) = (self.model, self.model.resolution());
        self.map_rows(rows, model.score_error(), &|scores, error, tally, out| {
            let settled = model.scores_are_settled(scores, error, resolution, tally);
            model.probabilities_of(scores, tally);
            out.extend_from_slice(tally);
            settled && model.stakes_are_settled(tally, error)
        })
    }

    /// Each row's prediction: a class number, a value, or +1 for an inlier and -1 for an outlier.
    pub fn predict(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let Some(gate) = &self.model.gate else { return self.predict_ungated(rows) };
        self.model.check_width(rows)?;
        let outputs = gate.intercepts.len();
        let fill = |range, out: &mut [f64]| gate.weights.products(rows, range, out);
        let answers = in_runs(rows, outputs, self.control, fill, |_, mut products| {
            products.chunks_mut(outputs).map(|row| gate.answer(row)).collect::<Vec<_>>()
        })?;
        let unsure: Vec<u32> = (0..)
            .zip(&answers)
            .filter_map(|(row, answer)| answer.is_none().then_some(row))
            .collect();
        let mut rest = self.predict_ungated(&rows.select(&unsure))?.into_iter();
        Ok(answers.into_iter().filter_map(|answer| answer.or_else(|| rest.next())).collect())
    }

    /// Each row's prediction without a cascade's first stage.
    pub fn predict_ungated(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let (model, resolution) = (self.model, self.model.resolution());
        if let (Task::Regression, Some(_)) = (&model.task, &model.weights) {
            // Its scores are exact, and are its answers.
            return self.scores(rows);
        }
        self.map_rows(rows, model.answer_error(), &|scores, error, tally, out| {
            let (answer, settled) = model.settled_answer(scores, error, resolution, tally);
            out.push(answer);
            settled
        })
    }
}

/// Predicts one dense row at a time on the calling thread, with no allocation.
pub struct RowPredictor<'a> {
    model: &'a Model,
    #[cfg(feature = "kernel-predict")]
    control: Control,
    scores: Vec<f64>,
    tally: Vec<f64>,
    #[cfg(feature = "kernel-predict")]
    workspace: widemargin_kernel::Workspace,
}

impl<'a> RowPredictor<'a> {
    /// Prepares the model and all the memory that predictions need.
    pub fn new(model: &'a Model) -> Result<Self> {
        let classes = model.task.classes().map_or(2, |classes| classes.count());
        Ok(Self {
            model,
            #[cfg(feature = "kernel-predict")]
            control: Control::default(),
            scores: vec![0.0; model.intercepts.len()],
            tally: Vec::with_capacity(
                classes * if model.calibration.is_some() { classes + 2 } else { 2 },
            ),
            #[cfg(feature = "kernel-predict")]
            workspace: match &model.support {
                Some(support) if model.weights.is_none() && !support.is_precomputed() => {
                    support.expansion.workspace(model.features.min(1 << 20), &Control::default())?
                }
                _ => Default::default(),
            },
        })
    }

    /// The row's outputs.
    pub fn scores<T: Element>(&mut self, row: &[T]) -> Result<&[f64]> {
        let (row, model) = (Matrix::dense(row, 1, row.len())?, self.model);
        let error = self.score(&row, model.score_error())?;
        if !model.scores_are_settled(&self.scores, error, model.resolution(), &mut self.tally) {
            self.score(&row, 0.0)?;
        }
        Ok(&self.scores)
    }

    /// The row's prediction, as [`Predictor::predict`] gives it.
    pub fn predict<T: Element>(&mut self, row: &[T]) -> Result<f64> {
        let row = Matrix::dense(row, 1, row.len())?;
        if let Some(gate) = &self.model.gate {
            self.model.check_width(&row)?;
            self.tally.resize(gate.intercepts.len(), 0.0);
            gate.weights.products(&row, 0..1, &mut self.tally)?;
            if let Some(answer) = gate.answer(&mut self.tally) {
                return Ok(answer);
            }
        }
        let model = self.model;
        let error = self.score(&row, model.answer_error())?;
        match model.settled_answer(&mut self.scores, error, model.resolution(), &mut self.tally) {
            (answer, true) => Ok(answer),
            _ => self.score(&row, 0.0).map(|_| model.answer(&mut self.scores, &mut self.tally)),
        }
    }

    /// Sets the scores, in f32 if a typical error is `allowed`, and returns their error.
    #[cfg_attr(not(feature = "kernel-predict"), allow(unused_mut, unused_variables))]
    fn score(&mut self, row: &Matrix<'_>, allowed: f64) -> Result<f64> {
        self.model.check_width(row)?;
        let mut error = 0.0;
        if let Some(weights) = &self.model.weights {
            weights.products(row, 0..1, &mut self.scores)?;
        }
        #[cfg(feature = "kernel-predict")]
        if let (None, Some(support)) = (&self.model.weights, &self.model.support) {
            let (expansion, control) = (&support.expansion, &self.control);
            row.check_finite_under(control)?;
            if support.is_precomputed() {
                support
                    .combine(|vector| row.get(0, support.rows[vector] as usize), &mut self.scores);
            } else {
                let precision = expansion.precision_for(allowed, control)?;
                error = expansion.evaluate_row(
                    row,
                    precision,
                    &mut self.workspace,
                    &mut self.scores,
                    control,
                )?;
            }
        }
        self.model.add_intercepts(&mut self.scores);
        Ok(error)
    }
}
