//! Prediction of one row at a time.

use widemargin_core::{Control, Result};
use widemargin_data::{Element, Matrix};

use crate::weights::add_intercepts;
use crate::{Decision, Svm};

/// Memory is set aside for rows of up to this many values. Longer ones allocate.
#[cfg(feature = "kernel-predict")]
const RESERVED_VALUES: usize = 1 << 20;

/// Predicts one dense row at a time on the calling thread, with no allocation.
pub struct RowPredictor<'a> {
    model: &'a Svm,
    control: Control,
    scores: Vec<f64>,
    tally: Vec<f64>,
    #[cfg(feature = "kernel-predict")]
    workspace: widemargin_kernel::Workspace,
}

impl<'a> RowPredictor<'a> {
    /// Prepares the model and all the memory that predictions need.
    pub fn new(model: &'a Svm) -> Result<Self> {
        let classes = model.task.classes().map_or(2, |classes| classes.count());
        let tally = classes * if model.calibration.is_some() { classes + 2 } else { 2 };
        Ok(Self {
            model,
            control: Control::default(),
            scores: vec![0.0; model.intercepts.len()],
            tally: Vec::with_capacity(tally),
            #[cfg(feature = "kernel-predict")]
            workspace: match &model.decision {
                Decision::Kernel(support) => support
                    .expansion
                    .workspace(model.features.min(RESERVED_VALUES), &Control::default())?,
                _ => Default::default(),
            },
        })
    }

    /// The row's outputs.
    pub fn scores<T: Element>(&mut self, row: &[T]) -> Result<&[f64]> {
        let row = Matrix::dense(row, 1, row.len())?;
        let error = self.score(&row, self.model.score_error())?;
        if !self.model.is_settled(&self.scores, error, &mut self.tally) {
            self.score(&row, 0.0)?;
        }
        Ok(&self.scores)
    }

    /// The row's prediction, as [`Predictor::predict`](crate::Predictor::predict) gives it.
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
        match model.settled_answer(&mut self.scores, error, &mut self.tally) {
            (answer, true) => Ok(answer),
            _ => self.score(&row, 0.0).map(|_| model.answer(&mut self.scores, &mut self.tally)),
        }
    }

    /// Sets the scores, in f32 if a typical error is `allowed`, and returns their error.
    #[cfg_attr(not(feature = "kernel-predict"), allow(unused_mut, unused_variables))]
    fn score(&mut self, row: &Matrix<'_>, allowed: f64) -> Result<f64> {
        let Self { model, control, scores, .. } = self;
        model.check_width(row)?;
        let mut error = 0.0;
        match &model.decision {
            Decision::Linear { weights, .. } => weights.products(row, 0..1, scores)?,
            Decision::Precomputed(support) => {
                row.check_finite_under(control)?;
                support.combine(row, 0, scores);
            }
            #[cfg(feature = "kernel-predict")]
            Decision::Kernel(support) => {
                row.check_finite_under(control)?;
                let expansion = &support.expansion;
                let precision = expansion.precision_for(allowed, control)?;
                error =
                    expansion.evaluate_row(row, precision, &mut self.workspace, scores, control)?;
            }
            #[cfg(not(feature = "kernel-predict"))]
            Decision::Kernel(_) => unreachable!("`Svm::new` refuses it in this build"),
        }
        add_intercepts(scores, &model.intercepts);
        Ok(error)
    }
}
