//! What widemargin promises, checked against plain f64 arithmetic, hand-solved problems and
//! invariances.

mod cases;
mod common;
mod files;
mod inputs;
mod invariances;
mod kernel_optimality;
mod linear_optimality;
mod reference;
mod remedies;
mod tuning;
