//! Feasible starting points for the dual, cold or from an earlier fit.

use widemargin_core::{Control, Result};
use widemargin_smo::{self as smo, Constraint, Problem};

use super::WarmStart;

/// A multiplier this near its bound, relative to it, was put short of it by scaling.
const BOUND_ROUNDING: f64 = 1e-12;
/// A sum that is off by this share of its terms is right.
const SUM_ROUNDING: f64 = 1e-13;
/// Bounds that have grown by less than this factor have not changed.
const UNCHANGED: f64 = 1.01;

/// Sets `problem.start` to a point near `warm_start` whose groups have these `sums`. Returns what
/// is already known of its products.
pub(super) fn place(
    problem: &mut Problem,
    sums: [f64; 2],
    warm_start: &WarmStart,
    control: &Control,
) -> Result<Option<smo::WarmStart>> {
    control.check()?;
    let rows = problem.rows.len();
    problem.start = vec![0.0; problem.variables()];
    let multipliers = warm_start.multipliers();
    let mut scaled = None;
    if multipliers.len() == rows {
        let (products, errors) = match warm_start {
            WarmStart::Products { products, errors, .. } => (&products[..], &errors[..]),
            _ => Default::default(),
        };
        let factor = best_factor(problem, sums, multipliers, products);
        for variable in 0..problem.variables() {
            let (lower, upper) = problem.bounds(variable);
            let start = (factor * multipliers[variable % rows]).clamp(lower, upper);
            let reached = |bound: &f64| (start - bound).abs() <= BOUND_ROUNDING * bound.abs();
            problem.start[variable] = [lower, upper].into_iter().find(reached).unwrap_or(start);
        }
        let earlier = || smo::WarmStart {
            coefficients: multipliers.into(),
            products: products.into(),
            errors: errors.into(),
        };
        scaled = (products.len() == rows).then(|| earlier().scaled(factor));
    }
    for (group, sum) in sums.into_iter().enumerate() {
        control.check()?;
        settle(problem, group, sum, scaled.as_ref().map(|start| &start.products[..]));
    }
    Ok(scaled)
}

/// The multiple of an earlier point that suits a new C or nu. Scaling costs no kernel values.
fn best_factor(problem: &Problem, sums: [f64; 2], multipliers: &[f64], products: &[f64]) -> f64 {
    let rows = multipliers.len();
    let mut linear = 0.0;
    let mut positive = 0.0;
    for variable in 0..problem.variables() {
        let value = multipliers[variable % rows];
        let (lower, upper) = problem.bounds(variable);
        let bound = if value > 0.0 { upper } else { lower };
        if value != 0.0 && bound != 0.0 {
            linear += problem.linear_term(variable) * value;
            positive += value.max(0.0);
        }
    }
    // Weights that change for a few rows, as in a fold, should clip those rows and scale no others.
    let ratio = |(row, &value): (usize, &f64)| {
        let reach = if value > 0.0 { problem.upper[row] } else { -problem.lower[row] };
        Some(reach / value.abs()).filter(|&ratio| value != 0.0 && ratio > 0.0)
    };
    let mut ratios: Vec<f64> = multipliers.iter().enumerate().filter_map(ratio).collect();
    let most = match ratios.len() {
        0 => f64::INFINITY,
        count => *ratios.select_nth_unstable_by(count / 4, f64::total_cmp).1,
    };
    let quadratic: f64 =
        multipliers.iter().zip(products).map(|(value, product)| value * product).sum();
    let factor = match problem.constraint {
        _ if sums[0] > 0.0 => (sums[0] / positive).min(most),
        Constraint::Total if quadratic > 0.0 && most > UNCHANGED => {
            (linear / quadratic).clamp(1.0, most)
        }
        _ => most.min(1.0),
    };
    if factor.is_finite() && factor > 0.0 { factor } else { 1.0 }
}

/// Moves as few variables as it takes for a group to have `sum`, the most willing first.
fn settle(problem: &mut Problem, group: usize, sum: f64, products: Option<&[f64]>) {
    let members = || (0..problem.variables()).filter(|&v| problem.group(v) == group);
    let mut missing = sum - members().map(|v| problem.start[v]).sum::<f64>();
    let negligible =
        SUM_ROUNDING * members().map(|v| problem.start[v].abs()).sum::<f64>().max(sum.abs());
    if missing.abs() <= negligible {
        return;
    }
    let sign = missing.signum();
    let bound =
        |problem: &Problem, v| if sign > 0.0 { problem.bounds(v).1 } else { problem.bounds(v).0 };
    let mut members: Vec<usize> =
        members().filter(|&v| problem.start[v] != bound(problem, v)).collect();
    if let Some(products) = products {
        let reluctance = |v: usize| sign * (products[v % products.len()] - problem.linear_term(v));
        members.sort_unstable_by(|&left, &right| reluctance(left).total_cmp(&reluctance(right)));
    }
    for variable in members {
        let bound = bound(problem, variable);
        let room = bound - problem.start[variable];
        let full = room.abs() <= missing.abs() + negligible;
        problem.start[variable] = if full { bound } else { problem.start[variable] + missing };
        missing -= room;
        if missing * sign <= negligible {
            break;
        }
    }
}
