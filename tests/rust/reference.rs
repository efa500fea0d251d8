//! Kernels and optimality conditions in plain f64, from their definitions.

use widemargin::models::{Model, Scheme, Task, pairs};
use widemargin::{Algorithm, Kernel, KernelKind};

use crate::common::Sample;

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

pub fn kernel(kernel: &Kernel, left: &[f64], right: &[f64]) -> f64 {
    let gamma = kernel.gamma_value().unwrap();
    let decay = |term: fn(f64, f64) -> f64| {
        (-gamma * left.iter().zip(right).map(|(&a, &b)| term(a, b)).sum::<f64>()).exp()
    };
    match kernel.kind {
        KernelKind::Linear | KernelKind::Precomputed => dot(left, right),
        KernelKind::Polynomial => {
            (gamma * dot(left, right) + kernel.coef0).powi(kernel.degree as i32)
        }
        KernelKind::Sigmoid => (gamma * dot(left, right) + kernel.coef0).tanh(),
        KernelKind::Rbf => decay(|a, b| (a - b) * (a - b)),
        KernelKind::Laplacian => decay(|a, b| (a - b).abs()),
        KernelKind::ChiSquared => {
            decay(|a, b| if a == b { 0.0 } else { (a - b) * (a - b) / (a + b) })
        }
    }
}

/// One output's coefficient for every row, and the kernel times those.
pub fn expansion(model: &Model, sample: &Sample, output: usize) -> (Vec<f64>, Vec<f64>) {
    let (support, mut coefficients) = (model.support.as_ref().unwrap(), vec![0.0; sample.x.len()]);
    for (vector, &row) in support.rows.iter().enumerate() {
        coefficients[row as usize] = support.expansion.coefficients().get(vector, output);
    }
    let used =
        || coefficients.iter().zip(&sample.x).filter(|(coefficient, _)| **coefficient != 0.0);
    let products = sample
        .x
        .iter()
        .map(|x| {
            used()
                .map(|(coefficient, other)| coefficient * kernel(&model.params.kernel, other, x))
                .sum()
        })
        .collect();
    (coefficients, products)
}

/// A variable's score, value, lower bound and upper bound.
type Variable = [f64; 4];

/// Checks the bounds, and returns the highest score that can rise less the lowest that can fall.
fn gap(variables: impl Iterator<Item = Variable>) -> f64 {
    let (mut rising, mut falling) = (f64::MIN, f64::MAX);
    for [score, value, lower, upper] in variables {
        let slack = 1e-9 * (upper - lower);
        assert!(
            lower - slack <= value && value <= upper + slack,
            "{value} is outside {lower}..{upper}"
        );
        rising = if value < upper - slack { rising.max(score) } else { rising };
        falling = if value > lower + slack { falling.min(score) } else { falling };
    }
    (rising - falling).max(0.0)
}

/// Asserts that every output is feasible, and returns the largest KKT violation.
pub fn kkt_violation(model: &Model, sample: &Sample) -> f64 {
    let (params, rows) = (&model.params, 0..sample.x.len());
    let violation = |output: usize| {
        let (values, products) = expansion(model, sample, output);
        let sign = |row: usize| match (&model.task, sample.classes[row] as usize) {
            (Task::Classification(_, Scheme::Binary), class) => 2.0 * class as f64 - 1.0,
            (Task::Classification(_, Scheme::PerClass), class) => {
                2.0 * f64::from(class == output) - 1.0
            }
            (Task::Classification(all, _), class) => pairs(all.count())
                .nth(output)
                .map_or(0.0, |(a, b)| f64::from(class == a) - f64::from(class == b)),
            _ => 1.0,
        };
        let total: f64 = rows.clone().map(|row| sample.weights[row] * sign(row).abs()).sum();
        let (sum, mass) =
            (values.iter().sum::<f64>(), values.iter().map(|value| value.abs()).sum::<f64>());
        let expected =
            if params.algorithm == Algorithm::OneClass { params.nu * total } else { 0.0 };
        assert!(
            (sum - expected).abs() <= 1e-9 * mass,
            "the multipliers sum to {sum}, not {expected}"
        );
        let signed = |row: usize, target: f64, cap: f64| {
            let reach = sign(row) * cap * sample.weights[row];
            [target - products[row], values[row], reach.min(0.0), reach.max(0.0)]
        };
        let side = |row: usize, side: f64, tube: f64| {
            let reach = side * params.c * sample.weights[row];
            [
                sample.values[row] - products[row] - side * tube,
                side * (side * values[row]).max(0.0),
                reach.min(0.0),
                reach.max(0.0),
            ]
        };
        match params.algorithm {
            Algorithm::Svc => gap(rows.clone().map(|row| signed(row, sign(row), params.c))),
            Algorithm::NuSvc => {
                let own = |side: f64| {
                    gap(rows
                        .clone()
                        .filter(|&row| sign(row) == side)
                        .map(|row| signed(row, 0.0, mass / (params.nu * total))))
                };
                own(1.0).max(own(-1.0))
            }
            Algorithm::Svr => gap(rows
                .clone()
                .flat_map(|row| [1.0, -1.0].map(|own| side(row, own, params.epsilon)))),
            Algorithm::NuSvr => {
                assert!(mass <= params.c * params.nu * total * (1.0 + 1e-9));
                gap(rows.clone().map(|row| side(row, 1.0, 0.0)))
                    .max(gap(rows.clone().map(|row| side(row, -1.0, 0.0))))
            }
            _ => gap(rows.clone().map(|row| signed(row, 0.0, 1.0))),
        }
    };
    (0..model.intercepts.len()).map(violation).fold(0.0, f64::max)
}
