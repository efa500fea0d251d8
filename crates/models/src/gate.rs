//! The first stage of a cascade.

use widemargin_core::Result;
use widemargin_data::Matrix;

use crate::Weights;
use crate::task::TopTwo;
use crate::weights::add_intercepts;

/// A linear classifier that answers the rows it is sure of, ahead of a kernel model.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// One output for two classes, otherwise one for each class.
    pub weights: Weights,
    /// The constant of each output.
    pub intercepts: Vec<f64>,
    /// For each class, the confidence above which the gate's answer stands.
    pub thresholds: Vec<f64>,
}

impl Gate {
    /// The gate's class for one row, and its lead over the next class.
    pub fn opinion_of(&self, rows: &Matrix<'_>, row: usize) -> Result<(usize, f64)> {
        let mut products = vec![0.0; self.intercepts.len()];
        self.weights.products(rows, row..row + 1, &mut products)?;
        Ok(self.opinion(&mut products))
    }

    fn opinion(&self, products: &mut [f64]) -> (usize, f64) {
        add_intercepts(products, &self.intercepts);
        if let [score] = products {
            return (usize::from(*score > 0.0), score.abs());
        }
        let top = TopTwo::of(products.iter().copied());
        (top.winner, top.lead())
    }

    pub(crate) fn is_sound(&self, classes: usize, features: usize) -> bool {
        let outputs = if classes == 2 { 1 } else { classes };
        classes > 1
            && self.thresholds.len() == classes
            && self.intercepts.len() == outputs
            && self.weights.is_sound(outputs, features)
    }

    /// The gate's class, if it is sure.
    pub(crate) fn answer(&self, products: &mut [f64]) -> Option<f64> {
        let (class, confidence) = self.opinion(products);
        (confidence > self.thresholds[class]).then_some(class as f64)
    }
}
