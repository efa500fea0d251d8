//! The support vectors of a kernel model.

use std::sync::Arc;

use widemargin_core::{Error, Kernel, KernelKind, Result};
use widemargin_data::Matrix;
#[cfg(feature = "kernel-predict")]
use widemargin_kernel::Expansion;

use crate::{ModelError, Scheme, Task, pairs};

/// The training row behind each support vector.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrainingRows {
    /// Its number in the training data.
    pub rows: Vec<u32>,
    /// Its class number or target value.
    pub targets: Vec<f64>,
    /// Its sample weight.
    pub weights: Vec<f64>,
}

/// Each support vector, stored once for all outputs. A classifier's are grouped by class.
#[derive(Clone, Debug)]
pub struct Support {
    kernel: Kernel,
    vectors: Arc<Matrix<'static>>,
    coefficients: Arc<Matrix<'static>>,
    resolution: f64,
    training: TrainingRows,
    /// The same vectors and coefficients, with what evaluating them has prepared.
    #[cfg(feature = "kernel-predict")]
    pub(crate) expansion: Arc<Expansion>,
}

impl Support {
    /// Checks that there is a row of `coefficients` and a training row for each of the `vectors`.
    pub fn new(
        kernel: Kernel,
        vectors: Matrix<'static>,
        coefficients: Matrix<'static>,
        resolution: f64,
        training: TrainingRows,
    ) -> Result<Self> {
        let TrainingRows { rows, targets, weights } = &training;
        let counts = [coefficients.rows(), rows.len(), targets.len(), weights.len()];
        if counts != [vectors.rows(); 4]
            || vectors.check_finite().and(coefficients.check_finite()).is_err()
        {
            return Err(Error::data(ModelError::Inconsistent("support vectors")));
        }
        let vectors = Arc::new(vectors);
        let coefficients = Arc::new(coefficients);
        Ok(Self {
            #[cfg(feature = "kernel-predict")]
            expansion: Arc::new(Expansion::new(kernel, vectors.clone(), coefficients.clone())?),
            kernel,
            vectors,
            coefficients,
            resolution,
            training,
        })
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The vectors. A precomputed kernel's have no columns.
    pub fn vectors(&self) -> &Matrix<'static> {
        &self.vectors
    }

    /// A sparse matrix with a row for each vector, and a column for each output.
    pub fn coefficients(&self) -> &Matrix<'static> {
        &self.coefficients
    }

    /// The largest error allowed in a score, relative to the score where that is above 1.
    pub fn resolution(&self) -> f64 {
        self.resolution
    }

    /// Where each vector came from.
    pub fn training(&self) -> &TrainingRows {
        &self.training
    }

    /// The number of support vectors.
    pub fn count(&self) -> usize {
        self.training.rows.len()
    }

    /// The largest coefficient for a unit of weight. It is C if any multiplier is at its bound.
    pub fn largest_coefficient(&self) -> f64 {
        let mut largest = f64::MIN_POSITIVE;
        for (vector, weight) in self.training.weights.iter().enumerate() {
            self.coefficients
                .for_each(vector, |_, value| largest = largest.max(value.abs() / weight));
        }
        largest
    }

    /// For each output, the vectors that it uses and their coefficients.
    pub fn by_output(&self) -> Vec<(Vec<u32>, Vec<f64>)> {
        let coefficients = &self.coefficients;
        let mut terms = vec![(Vec::new(), Vec::new()); coefficients.columns()];
        for vector in 0..self.count() {
            coefficients.for_each(vector, |output, coefficient| {
                terms[output].0.push(vector as u32);
                terms[output].1.push(coefficient);
            });
        }
        terms
    }

    /// The coefficients as LIBSVM lays them out: a row for each class but a vector's own.
    ///
    /// `None` if that cannot hold them, as with one-vs-rest.
    pub fn paired_coefficients(&self, task: &Task) -> Option<Vec<Vec<f64>>> {
        let (pairs, rows): (Vec<_>, _) = match task {
            Task::Classification(_, Scheme::PerClass) => return None,
            Task::Classification(classes, Scheme::Pairs) => {
                (pairs(classes.count()).collect(), classes.count() - 1)
            }
            _ => (Vec::new(), 1),
        };
        let row_of = |output: usize, class: usize| match pairs.get(output) {
            None => Some(0),
            Some(&(first, second)) if class == first => Some(second - 1),
            Some(&(first, second)) => (class == second).then_some(first),
        };
        let mut table = vec![vec![0.0; self.count()]; rows];
        let mut fits = true;
        for (vector, &class) in self.training.targets.iter().enumerate() {
            self.coefficients.for_each(vector, |output, coefficient| {
                match row_of(output, class as usize) {
                    Some(row) => table[row][vector] = coefficient,
                    None => fits = false,
                }
            });
        }
        fits.then_some(table)
    }

    /// Writes the outputs of a row of a precomputed kernel.
    pub(crate) fn combine(&self, values: &Matrix<'_>, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        for (vector, &column) in self.training.rows.iter().enumerate() {
            let value = values.get(row, column as usize);
            self.coefficients
                .for_each(vector, |output, coefficient| out[output] += coefficient * value);
        }
    }

    pub(crate) fn suits(&self, task: &Task, features: usize) -> bool {
        let TrainingRows { rows, targets, .. } = &self.training;
        let grouped = |classes: usize| {
            let is_class =
                |target: &f64| target.fract() == 0.0 && (0.0..classes as f64).contains(target);
            targets.iter().all(is_class) && targets.is_sorted()
        };
        // A single class has no pairs, so no output for a vector to serve.
        self.coefficients.columns() == task.outputs()
            && (task.outputs() > 0 || rows.is_empty())
            && self.vectors.columns() <= features
            && task.classes().is_none_or(|classes| grouped(classes.count()))
            && (self.kernel.kind != KernelKind::Precomputed
                || rows.iter().all(|&row| (row as usize) < features))
    }
}
