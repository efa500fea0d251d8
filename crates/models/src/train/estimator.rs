//! The trait that every way of fitting implements, and the built-in ones.

use widemargin_core::{Control, Error, Result};

#[cfg(feature = "kernel")]
use super::dual::Dual;
#[cfg(all(feature = "kernel", feature = "linear"))]
use super::landmarks::{self, Landmark, Landmarks};
#[cfg(feature = "linear")]
use super::primal::Linear;
use super::{Data, Plan, Solver};
use crate::{Method, ModelError, Params};

/// A way to fit one output. Multiclass schemes, calibration and tuning are written against this, so
/// an implementation gets all three.
///
/// [`Params`] implements it with the built-in solvers.
pub trait Estimator: Sync {
    /// What to fit. A search changes C, gamma, nu and epsilon, and a fold the tolerance.
    fn params(&self) -> &Params;

    /// A solver for the problems of a `plan` of the `data`.
    ///
    /// `params` are the estimator's, with gamma as a number. Only the plan rows whose entry in
    /// `weights` is above zero may shape the solver, since the others may be held out.
    fn bind<'a>(
        &'a self,
        data: Data<'a>,
        plan: &'a Plan,
        weights: &[f64],
        params: &Params,
        control: &Control,
    ) -> Result<Box<dyn Solver + 'a>>;
}

impl Estimator for Params {
    fn params(&self) -> &Params {
        self
    }

    #[cfg_attr(not(all(feature = "kernel", feature = "linear")), allow(unused_variables))]
    fn bind<'a>(
        &'a self,
        data: Data<'a>,
        plan: &'a Plan,
        weights: &[f64],
        params: &Params,
        control: &Control,
    ) -> Result<Box<dyn Solver + 'a>> {
        match params.method {
            #[cfg(feature = "kernel")]
            Method::Exact => Ok(Box::new(Dual::new(data.features, plan, params, control)?)),
            #[cfg(feature = "linear")]
            Method::Linear(_) => Ok(Box::new(Linear::new(data.features, plan, params, control)?)),
            #[cfg(all(feature = "kernel", feature = "linear"))]
            Method::Landmarks(count, _) => {
                let drawn = landmarks::draw(plan, weights, count, params.solver.seed);
                Ok(Box::new(Landmarks::new(data.features, plan, drawn, params, control)?))
            }
            #[allow(unreachable_patterns)]
            _ => {
                let lacks_linear = params.method != Method::Exact && !cfg!(feature = "linear");
                Err(Error::impossible(ModelError::NotBuilt(if lacks_linear {
                    "linear"
                } else {
                    "kernel"
                })))
            }
        }
    }
}

/// A kernel model whose vectors are given. A pair of classes uses only its own.
#[cfg(all(feature = "kernel", feature = "linear"))]
#[derive(Clone, Debug)]
pub struct OnLandmarks {
    /// What to fit, by [`Method::Landmarks`].
    pub params: Params,
    /// The vectors. Their rows may have zero weight.
    pub landmarks: Vec<Landmark>,
}

#[cfg(all(feature = "kernel", feature = "linear"))]
impl Estimator for OnLandmarks {
    fn params(&self) -> &Params {
        &self.params
    }

    fn bind<'a>(
        &'a self,
        data: Data<'a>,
        plan: &'a Plan,
        _: &[f64],
        params: &Params,
        control: &Control,
    ) -> Result<Box<dyn Solver + 'a>> {
        Ok(Box::new(Landmarks::new(data.features, plan, self.landmarks.clone(), params, control)?))
    }
}
