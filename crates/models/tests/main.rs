//! What fitted models promise, on awkward data.

mod calibration;
mod common;
mod optimality;
mod prediction;
mod resources;
