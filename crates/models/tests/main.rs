//! What fitted models promise.

mod calibration;
mod common;
mod formulations;
mod invariances;
mod methods;
mod optimality;
mod params;
mod prediction;
mod resources;
