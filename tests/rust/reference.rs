//! Kernels and optimality conditions in plain f64, from their definitions.

use widemargin::Algorithm;
use widemargin::models::{Model, Scheme, Task, pairs};
use widemargin_referee::{Variable, kernel_value, violation as gap};

use crate::common::Sample;

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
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
                .map(|(coefficient, other)| {
                    coefficient * kernel_value(&model.params.kernel, other, x)
                })
                .sum()
        })
        .collect();
    (coefficients, products)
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
            let bound = sign(row) * cap * sample.weights[row];
            Variable { gradient: products[row] - target, value: values[row], bound }
        };
        let side = |row: usize, side: f64, tube: f64| Variable {
            gradient: products[row] - sample.values[row] + side * tube,
            value: side * (side * values[row]).max(0.0),
            bound: side * params.c * sample.weights[row],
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
