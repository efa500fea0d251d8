//! Feasible starting points for the dual, cold or from an earlier fit.

use widemargin_smo::{Constraint, Known, Problem};

use super::Warm;

/// Sets `problem.start` to a point near `warm` whose groups have these `sums`. Returns what is
/// already known of its products.
pub(super) fn place(problem: &mut Problem, sums: [f64; 2], warm: Option<&Warm>) -> Option<Known> {
    let rows = problem.rows.len();
    problem.start = vec![0.0; problem.linear.len()];
    let warm = warm.filter(|warm| warm.multipliers.len() == rows);
    let known = warm.and_then(|Warm { multipliers, products, error, .. }| {
        let factor = best_factor(problem, sums, multipliers, products);
        for (variable, start) in problem.start.iter_mut().enumerate() {
            *start = (factor * multipliers[variable % rows])
                .clamp(problem.lower[variable], problem.upper[variable]);
            // Scaling must not leave a multiplier a rounding error short of its bound.
            for bound in [problem.lower[variable], problem.upper[variable]] {
                *start = if (*start - bound).abs() <= 1e-12 * bound.abs() { bound } else { *start };
            }
        }
        let known =
            Known { coefficients: multipliers.clone(), products: products.clone(), error: *error };
        (products.len() == rows).then(|| known.scaled(factor))
    });
    for (group, sum) in sums.into_iter().enumerate() {
        settle(problem, group, sum, known.as_ref().map(|known| &known.products[..]));
    }
    known
}

/// The multiple of an earlier point that suits a new C or nu. Scaling costs no kernel values.
fn best_factor(problem: &Problem, sums: [f64; 2], multipliers: &[f64], products: &[f64]) -> f64 {
    let rows = multipliers.len();
    let (mut most, mut linear, mut positive) = (f64::INFINITY, 0.0, 0.0);
    for (variable, (&lower, &upper)) in problem.lower.iter().zip(&problem.upper).enumerate() {
        let value = multipliers[variable % rows];
        let bound = if value > 0.0 { upper } else { lower };
        if value != 0.0 && bound != 0.0 {
            linear += problem.linear[variable] * value;
            positive += value.max(0.0);
        }
    }
    // Weights that change for a few rows, as in a fold, should clip those rows and scale no others.
    let ratios = multipliers.iter().enumerate().filter(|(_, value)| **value != 0.0).filter_map(
        |(row, value)| {
            let reach = (row..problem.lower.len())
                .step_by(rows)
                .map(|v| if *value > 0.0 { problem.upper[v] } else { -problem.lower[v] });
            Some(reach.fold(0.0, f64::max) / value.abs()).filter(|&ratio| ratio > 0.0)
        },
    );
    let mut ratios: Vec<f64> = ratios.collect();
    if !ratios.is_empty() {
        let rank = ratios.len() / 4;
        most = *ratios.select_nth_unstable_by(rank, f64::total_cmp).1;
    }
    let quadratic: f64 =
        multipliers.iter().zip(products).map(|(value, product)| value * product).sum();
    let factor = match problem.constraint {
        _ if sums[0] > 0.0 => (sums[0] / positive).min(most),
        Constraint::Total if quadratic > 0.0 && most > 1.01 => {
            (linear / quadratic).clamp(1.0, most)
        }
        _ => most.min(1.0),
    };
    if factor.is_finite() && factor > 0.0 { factor } else { 1.0 }
}

/// Moves as few variables as it takes for a group to have `sum`, the most willing first.
fn settle(problem: &mut Problem, group: usize, sum: f64, products: Option<&[f64]>) {
    let mut members: Vec<usize> =
        (0..problem.linear.len()).filter(|&v| problem.group(v) == group).collect();
    let mut missing = sum - members.iter().map(|&v| problem.start[v]).sum::<f64>();
    let negligible =
        1e-13 * members.iter().map(|&v| problem.start[v].abs()).sum::<f64>().max(sum.abs());
    if missing.abs() <= negligible {
        return;
    }
    let sign = missing.signum();
    let bounds = if sign > 0.0 { &problem.upper } else { &problem.lower };
    members.retain(|&v| problem.start[v] != bounds[v]);
    if let Some(products) = products {
        let reluctance = |v: usize| sign * (products[v % products.len()] - problem.linear[v]);
        members.sort_unstable_by(|&left, &right| reluctance(left).total_cmp(&reluctance(right)));
    }
    for variable in members {
        let room = bounds[variable] - problem.start[variable];
        let full = room.abs() <= missing.abs() + negligible;
        problem.start[variable] =
            if full { bounds[variable] } else { problem.start[variable] + missing };
        missing -= room;
        if missing * sign <= negligible {
            break;
        }
    }
}
