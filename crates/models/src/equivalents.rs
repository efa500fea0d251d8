//! The sister formulation's parameter that gives the same model (Chang and Lin, 2001 and 2002).

use widemargin_core::{Control, Result};

use crate::{Formulation, Support, Svm, pairs};

/// What a fit shows of the number that its formulation leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Equivalent {
    /// The nu of a C-SVC or an epsilon-SVR.
    Nu(f64),
    /// The C of a nu-SVC.
    C(f64),
    /// The half-width of a nu-SVR's tube. It is NaN for a precomputed kernel.
    Epsilon(f64),
}

impl Svm {
    /// The equivalent for each output of a binary or one-vs-one model, where there is one. `sizes`
    /// is the training weight of each class, or a regression's total.
    pub fn equivalents(&self, sizes: &[f64], control: &Control) -> Result<Vec<Option<Equivalent>>> {
        let Some(support) = self.support() else { return Ok(Vec::new()) };
        let costs = &self.history.class_weights;
        let cost = |class: usize| costs.get(class).copied().unwrap_or(1.0);
        let total: f64 = sizes.iter().sum();
        let mut sides = pairs(sizes.len());
        let equivalent = |(_, coefficients): (_, Vec<f64>)| {
            let pair = sides.next();
            let weight = pair.map_or(total, |(first, second)| sizes[first] + sizes[second]);
            let [first, second] =
                pair.map_or([1.0; 2], |(first, second)| [first, second].map(cost));
            let mass =
                coefficients.iter().fold(0.0, |sum, coefficient| sum + coefficient.abs()) / weight;
            Ok(match self.params.formulation {
                Formulation::Svc { c } | Formulation::Svr { c, .. } if first == second => {
                    Some(Equivalent::Nu(mass / (c * first)))
                }
                Formulation::NuSvc { nu } => Some(Equivalent::C(mass / nu)),
                Formulation::NuSvr { .. } => {
                    Some(Equivalent::Epsilon(self.tube(support, control)?))
                }
                _ => None,
            })
        };
        support.by_output().into_iter().map(equivalent).collect()
    }

    /// No support vector lies inside the tube, and some lie on it.
    fn tube(&self, support: &Support, control: &Control) -> Result<f64> {
        if self.params.is_precomputed() {
            return Ok(f64::NAN);
        }
        let fitted = self.predictor(control).scores(support.vectors())?;
        let targets = &support.training().targets;
        let errors = fitted.iter().zip(targets).map(|(fitted, target)| (fitted - target).abs());
        Ok(errors.reduce(f64::min).unwrap_or(0.0))
    }
}
