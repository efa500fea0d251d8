//! The support vectors of a kernel model.

use widemargin_core::{KernelKind, Result};
use widemargin_data::{ColumnIndex, Matrix};
use widemargin_kernel::Expansion;

use crate::{Model, Scheme, Task, Weights, pairs};

/// Each support vector, stored once for all outputs. A classifier's are grouped by class.
#[derive(Clone, Debug)]
pub struct Support {
    /// The vectors and their coefficients. A precomputed kernel's vectors have no columns.
    pub expansion: Expansion,
    /// Each vector's row in the training data.
    pub rows: Vec<u32>,
    /// Each vector's class number or target value.
    pub targets: Vec<f64>,
    /// Each vector's sample weight.
    pub weights: Vec<f64>,
}

impl Support {
    /// The number of support vectors.
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The largest coefficient for a unit of weight. It is C if any multiplier is at its bound.
    pub fn largest_coefficient(&self) -> f64 {
        let mut largest = f64::MIN_POSITIVE;
        for (vector, weight) in self.weights.iter().enumerate() {
            self.expansion
                .coefficients()
                .for_each(vector, |_, value| largest = largest.max(value.abs() / weight));
        }
        largest
    }

    /// For each output, the vectors that it uses and their coefficients.
    pub fn by_output(&self) -> Vec<(Vec<u32>, Vec<f64>)> {
        let coefficients = self.expansion.coefficients();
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
        let (mut table, mut fits) = (vec![vec![0.0; self.count()]; rows], true);
        for (vector, &class) in self.targets.iter().enumerate() {
            self.expansion.coefficients().for_each(vector, |output, coefficient| {
                match pairs.get(output) {
                    None => table[0][vector] = coefficient,
                    Some(&(first, second)) if class == first as f64 => {
                        table[second - 1][vector] = coefficient
                    }
                    Some(&(first, second)) if class == second as f64 => {
                        table[first][vector] = coefficient
                    }
                    Some(_) => fits = false,
                }
            });
        }
        fits.then_some(table)
    }

    /// Writes one row's outputs, from its kernel value with each support vector.
    pub fn combine(&self, value: impl Fn(usize) -> f64, out: &mut [f64]) {
        out.fill(0.0);
        for vector in 0..self.count() {
            let value = value(vector);
            self.expansion
                .coefficients()
                .for_each(vector, |output, coefficient| out[output] += coefficient * value);
        }
    }

    pub(crate) fn is_precomputed(&self) -> bool {
        self.expansion.kernel().kind == KernelKind::Precomputed
    }

    pub(crate) fn is_sound(&self, outputs: usize, features: usize, classes: Option<usize>) -> bool {
        let (vectors, coefficients) = (self.expansion.vectors(), self.expansion.coefficients());
        let is_class = |&target: &f64| {
            classes
                .is_none_or(|count| target.fract() == 0.0 && (0.0..count as f64).contains(&target))
        };
        [vectors.rows(), self.targets.len(), self.weights.len()] == [self.count(); 3]
            && coefficients.columns() == outputs
            && vectors.columns() <= features
            && vectors.check_finite().and(coefficients.check_finite()).is_ok()
            && self.targets.iter().all(is_class)
            && (classes.is_none() || self.targets.is_sorted())
            && (!self.is_precomputed() || self.rows.iter().all(|&row| (row as usize) < features))
    }
}

/// A linear kernel's outputs become weight vectors unless those would pass this many values, and
/// outgrow the support vectors too.
const MOST_WEIGHTS: usize = 1 << 24;

impl Model {
    /// Turns a model that was fitted on kernel values into one that computes them from its vectors.
    pub fn attach_vectors(
        &mut self,
        kernel: widemargin_core::Kernel,
        vectors: Matrix<'static>,
    ) -> Result<()> {
        (self.params.kernel, self.features) = (kernel, vectors.columns());
        if let Some(Support { expansion, .. }) = &mut self.support {
            *expansion = Expansion::new(
                kernel,
                vectors,
                expansion.coefficients().clone(),
                expansion.resolution(),
            )?;
        }
        self.collapse_linear_kernel(&[]);
        Ok(())
    }

    /// Gives a model with the linear kernel its weight vectors. Its intercepts are taken to be for
    /// rows less `offsets`, and become those for the rows themselves.
    pub fn collapse_linear_kernel(&mut self, offsets: &[(u32, f64)]) {
        let Some(support) =
            self.support.as_ref().filter(|_| self.params.kernel.kind == KernelKind::Linear)
        else {
            return;
        };
        let (vectors, coefficients) =
            (support.expansion.vectors(), support.expansion.coefficients());
        let columns = vectors.pattern().filter(|_| vectors.is_oversized()).map(|pattern| {
            ColumnIndex::new(
                pattern.indices.iter().copied().chain(offsets.iter().map(|at| at.0)).collect(),
            )
        });
        let width = columns.as_ref().map_or(vectors.columns(), |kept| kept.columns().len());
        if offsets.is_empty() && width * self.intercepts.len() > MOST_WEIGHTS.max(vectors.stored())
        {
            return;
        }
        let mut weights =
            Weights { columns, vectors: vec![vec![0.0; width]; self.intercepts.len()] };
        let mut entries = Vec::new();
        for vector in 0..support.count() {
            vectors.centred_entries(vector, offsets, &mut entries);
            entries
                .iter_mut()
                .for_each(|entry| entry.0 = weights.position(entry.0 as usize).unwrap_or(0) as u32);
            coefficients.for_each(vector, |output, coefficient| {
                let sums = &mut weights.vectors[output];
                entries.iter().for_each(|&(at, value)| sums[at as usize] += coefficient * value);
            });
        }
        for (output, intercept) in self.intercepts.iter_mut().enumerate() {
            *intercept -= offsets
                .iter()
                .map(|&(at, offset)| offset * weights.get(output, at as usize))
                .sum::<f64>();
        }
        self.weights = Some(weights);
    }
}
