//! Scores, predictions and probabilities for rows.

use std::ops::Range;

use widemargin_core::{Control, Error, Result, parallel};
use widemargin_data::{Element, Matrix};

use crate::Model;

/// Takes some rows and their scores, and gives its results for them.
type Visit<'a> = dyn Fn(Range<usize>, &mut [f64]) -> Vec<f64> + Sync + 'a;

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

    fn add_intercepts(&self, scores: &mut [f64]) {
        for scores in scores.chunks_mut(self.intercepts.len().max(1)) {
            scores
                .iter_mut()
                .zip(&self.intercepts)
                .for_each(|(score, constant)| *score += constant);
        }
    }
}

/// Calls `visit` with the `outputs` values that `fill` gives for each run of rows.
fn in_runs<R: Send>(
    rows: &Matrix<'_>,
    outputs: usize,
    control: &Control,
    fill: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
    visit: impl Fn(Range<usize>, &mut [f64]) -> R + Sync,
) -> Result<Vec<R>> {
    let length = if rows.pattern().is_some() { rows.row_length() / 4.0 } else { rows.row_length() };
    let task = (TASK_VALUES / (length + outputs as f64 + 4.0)) as usize;
    parallel::try_map(parallel::ranges(rows.rows(), task), |range| {
        control.check()?;
        let mut out = vec![0.0; range.len() * outputs];
        fill(range.clone(), &mut out)?;
        Ok(visit(range, &mut out))
    })
}

impl Predictor<'_> {
    /// Collects what `emit(scores, working space, out)` appends for each row.
    pub fn map_scores(
        &self,
        rows: &Matrix<'_>,
        emit: impl Fn(&mut [f64], &mut Vec<f64>, &mut Vec<f64>) + Sync,
    ) -> Result<Vec<f64>> {
        let (model, outputs) = (self.model, self.model.intercepts.len());
        model.check_width(rows)?;
        let visit = |range: Range<usize>, scores: &mut [f64]| {
            model.add_intercepts(scores);
            let (mut tally, mut out) = (Vec::new(), Vec::with_capacity(range.len()));
            for row in 0..range.len() {
                emit(&mut scores[row * outputs..][..outputs], &mut tally, &mut out);
            }
            out
        };
        Ok(self.visit_scores(rows, &visit)?.concat())
    }

    fn visit_scores(&self, rows: &Matrix<'_>, visit: &Visit<'_>) -> Result<Vec<Vec<f64>>> {
        let (model, outputs) = (self.model, self.model.intercepts.len());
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
            rows.check_finite()?;
            return support.expansion.evaluate(rows, self.control, visit);
        }
        rows.check_finite()?;
        in_runs(rows, outputs, self.control, |_, _| Ok(()), visit)
    }

    /// Each row's outputs. [`Scheme`](crate::Scheme) says what a classifier's mean.
    pub fn scores(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        self.map_scores(rows, |scores, _, out| out.extend_from_slice(scores))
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
        self.map_scores(rows, |scores, tally, out| {
            self.model.probabilities_of(scores, tally);
            out.extend_from_slice(tally);
        })
    }

    /// Each row's prediction: a class number, a value, or +1 for an inlier and -1 for an outlier.
    pub fn predict(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        let Some(gate) = &self.model.gate else { return self.predict_ungated(rows) };
        self.model.check_width(rows)?;
        let outputs = gate.intercepts.len();
        let fill = |range, out: &mut [f64]| gate.weights.products(rows, range, out);
        let answers = in_runs(rows, outputs, self.control, fill, |_, products| {
            products.chunks_mut(outputs).map(|row| gate.answer(row)).collect::<Vec<_>>()
        })?
        .concat();
        let unsure: Vec<u32> = (0..)
            .zip(&answers)
            .filter_map(|(row, answer)| answer.is_none().then_some(row))
            .collect();
        let mut rest = self.predict_ungated(&rows.select(&unsure))?.into_iter();
        Ok(answers.into_iter().filter_map(|answer| answer.or_else(|| rest.next())).collect())
    }

    /// Each row's prediction without a cascade's first stage.
    pub fn predict_ungated(&self, rows: &Matrix<'_>) -> Result<Vec<f64>> {
        self.map_scores(rows, |scores, tally, out| out.push(self.model.answer(scores, tally)))
    }
}

/// Predicts one dense row at a time on the calling thread, with no allocation.
pub struct RowPredictor<'a> {
    model: &'a Model,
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
            control: Control::default(),
            scores: vec![0.0; model.intercepts.len()],
            tally: Vec::with_capacity(
                classes * if model.calibration.is_some() { classes + 2 } else { 2 },
            ),
            #[cfg(feature = "kernel-predict")]
            workspace: match &model.support {
                Some(support) if model.weights.is_none() && !support.is_precomputed() => {
                    support.expansion.workspace(model.features.min(1 << 20))?
                }
                _ => Default::default(),
            },
        })
    }

    /// The row's outputs.
    pub fn scores<T: Element>(&mut self, row: &[T]) -> Result<&[f64]> {
        self.score(&Matrix::dense(row, 1, row.len())?)?;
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
        self.score(&row)?;
        Ok(self.model.answer(&mut self.scores, &mut self.tally))
    }

    fn score(&mut self, row: &Matrix<'_>) -> Result<()> {
        self.model.check_width(row)?;
        self.control.check()?;
        if let Some(weights) = &self.model.weights {
            weights.products(row, 0..1, &mut self.scores)?;
        }
        #[cfg(feature = "kernel-predict")]
        if let (None, Some(support)) = (&self.model.weights, &self.model.support) {
            row.check_finite()?;
            match support.is_precomputed() {
                true => support
                    .combine(|vector| row.get(0, support.rows[vector] as usize), &mut self.scores),
                false => support.expansion.evaluate_row(
                    row,
                    &mut self.workspace,
                    &mut self.scores,
                    &self.control,
                )?,
            }
        }
        self.model.add_intercepts(&mut self.scores);
        Ok(())
    }
}
