#![doc = include_str!("../README.md")]

mod cascade;
mod compress;
mod greedy;
mod update;

pub use cascade::{Cascaded, cascade};
pub use compress::{Budget, Compressed, compress};
pub use update::update;
use widemargin_core::{Error, Result};
use widemargin_models::{Model, Support};

/// The support vectors of a model that predicts through them. `remedy` is for the message.
fn costly_support<'a>(model: &'a Model, remedy: &str) -> Result<&'a Support> {
    match &model.support {
        _ if model.weights.is_some() => Err(Error::Impossible(format!("a linear model predicts with one dot product, so {remedy} cannot speed it up"))),
        Some(support) if !model.params.is_precomputed() && support.count() > 0 => Ok(support),
        _ => Err(Error::Impossible(format!("{remedy} needs a model with support vectors and a built-in kernel"))),
    }
}
