//! What the estimators promise.

mod cases;
mod inputs;
mod models;
