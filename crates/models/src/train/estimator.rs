//! The trait that every way of fitting implements, and the built-in ones.

use widemargin_core::{Error, Result};

#[cfg(feature = "kernel")]
use super::dual::Dual;
#[cfg(all(feature = "kernel", feature = "linear"))]
use super::landmarks::{Landmark, Landmarks};
#[cfg(feature = "linear")]
use super::primal::Linear;
use super::{Binding, Solver};
use crate::{Method, ModelError, Params};

/// A way to fit one output. Multiclass schemes, calibration and tuning are written against this, so
/// an implementation gets all three.
///
/// [`Params`] implements it with the built-in solvers.
pub trait Estimator: Sync {
    /// What to fit. A search changes C, gamma, nu and epsilon, and a fold the tolerance.
    fn params(&self) -> &Params;

    /// A solver for the problems of the binding's plan.
    fn bind<'a>(&'a self, binding: Binding<'a>) -> Result<Box<dyn Solver + 'a>>;
}

impl Estimator for Params {
    fn params(&self) -> &Params {
        self
    }

    fn bind<'a>(&'a self, binding: Binding<'a>) -> Result<Box<dyn Solver + 'a>> {
        match binding.params.method {
            #[cfg(feature = "kernel")]
            Method::Exact => Ok(Box::new(Dual::new(binding)?)),
            #[cfg(feature = "linear")]
            Method::Linear(_) => Ok(Box::new(Linear::new(binding)?)),
            #[cfg(all(feature = "kernel", feature = "linear"))]
            Method::Landmarks(count, _) => Ok(Box::new(Landmarks::drawn(binding, count)?)),
            #[allow(unreachable_patterns)]
            method => {
                let lacks_linear = method != Method::Exact && !cfg!(feature = "linear");
                let feature = if lacks_linear { "linear" } else { "kernel" };
                Err(Error::impossible(ModelError::NotBuilt(feature)))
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

    fn bind<'a>(&'a self, binding: Binding<'a>) -> Result<Box<dyn Solver + 'a>> {
        Ok(Box::new(Landmarks::new(binding, self.landmarks.clone())?))
    }
}
