//! Newton steps on the free variables of a working set.
//!
//! SMO zigzags when the kernel is ill-conditioned. A Newton step goes straight to the optimum of
//! the free variables or to the first bound on the way, after which that variable leaves the
//! factor and the next step starts.

use widemargin_algebra::Cholesky;
use widemargin_core::{Control, Result};
use widemargin_simd::{Level, Real, dispatch, slice};

use crate::subproblem::Subproblem;

/// A factor is made only if the credit also pays for this many steps with it.
const LEAST_STEPS: f64 = 4.0;
/// Multiples of the block's rounding that are tried in turn as its ridge.
const RIDGES: [f64; 3] = [1.0, 30.0, 1000.0];

/// Takes Newton steps if `credit` cycles pay for them, and returns the cycles spent.
pub(crate) fn polish<T: Real>(
    problem: &mut Subproblem<T>,
    credit: f64,
    level: Level,
    control: &Control,
) -> Result<f64> {
    let size = problem.variables.len();
    let mut free: Vec<usize> = (0..size).filter(|&at| problem.variables[at].is_free()).collect();
    let count = free.len() as f64;
    // Roughly, the cycles of a step's solves and update, and of the factorisation.
    let step_cycles = 2.0 * count * count + count * size as f64 / 4.0 + 500.0;
    let mut spent = count.powi(3) / 40.0 + 2.0 * count * count;
    if free.len() < 3 || spent + LEAST_STEPS * step_cycles > credit {
        return Ok(0.0);
    }
    let Some(mut factor) = factorise(problem, &free, control)? else {
        return Ok(RIDGES.len() as f64 * spent);
    };
    while spent < credit {
        control.check()?;
        spent += step_cycles;
        let direction = direction(problem, &free, &factor);
        if !advance(problem, &free, &direction, level) {
            break;
        }
        for place in (0..free.len()).rev() {
            if !problem.variables[free[place]].is_free() {
                factor.remove(place);
                free.remove(place);
            }
        }
        if free.len() < 2 || free.len() == direction.len() {
            break;
        }
    }
    Ok(spent)
}

/// Factors the free block with the smallest ridge that outweighs its rounding.
fn factorise<T: Real>(
    problem: &Subproblem<T>,
    free: &[usize],
    control: &Control,
) -> Result<Option<Cholesky>> {
    let size = problem.variables.len();
    let block = &problem.block[..];
    let entries =
        free.iter().flat_map(|&row| free.iter().map(move |&at| block[row * size + at].wide()));
    let matrix: Vec<f64> = entries.collect();
    let largest =
        matrix.iter().step_by(free.len() + 1).fold(0.0f64, |most, &value| most.max(value));
    let ridge = 4.0 * T::EPSILON * largest * (free.len() as f64).sqrt();
    let factor = |growth: &f64| {
        Cholesky::new_checked(&matrix, free.len(), growth * ridge, || control.check())
    };
    RIDGES.iter().find_map(|growth| factor(growth).transpose()).transpose()
}

/// The Newton direction among those that keep each group's sum.
fn direction<T: Real>(problem: &Subproblem<T>, free: &[usize], factor: &Cholesky) -> Vec<f64> {
    let count = free.len();
    let split = free.partition_point(|&at| at < problem.split);
    let groups: Vec<_> = [0..split, split..count].into_iter().filter(|g| !g.is_empty()).collect();
    let centre = |values: &mut [f64]| {
        for group in &groups {
            let mean = values[group.clone()].iter().sum::<f64>() / group.len() as f64;
            values[group.clone()].iter_mut().for_each(|value| *value -= mean);
        }
    };
    // The right-hand sides are the rates, and then each group's indicator.
    let mut sides: Vec<f64> = free.iter().map(|&at| problem.rates[at].wide()).collect();
    centre(&mut sides);
    for group in &groups {
        sides.extend((0..count).map(|place| f64::from(group.contains(&place))));
    }
    factor.solve(&mut sides);
    // Gaussian elimination clears each group's sum from the other solutions.
    let mut solutions: Vec<Vec<f64>> = sides.chunks(count).map(<[f64]>::to_vec).collect();
    for group in groups.iter().rev() {
        let Some(pivot) = solutions.pop() else { break };
        let total = |values: &[f64]| values[group.clone()].iter().sum::<f64>();
        for solution in &mut solutions {
            let ratio = total(solution) / total(&pivot);
            solution.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= ratio * pivot);
        }
    }
    let mut direction = solutions.swap_remove(0);
    centre(&mut direction);
    direction
}

/// Moves to the best point along `direction`. Returns false if it does not lead downhill.
fn advance<T: Real>(
    problem: &mut Subproblem<T>,
    free: &[usize],
    direction: &[f64],
    level: Level,
) -> bool {
    let size = problem.variables.len();
    let mut response = vec![0.0; size];
    dispatch!(level, simd => {
        for (&at, &change) in free.iter().zip(direction) {
            slice::axpy(simd, change, &problem.block[at * size..][..size], &mut response);
        }
    });
    let mut slope = 0.0;
    let mut curvature = 0.0;
    let mut length = f64::INFINITY;
    for (&at, &change) in free.iter().zip(direction) {
        slope += change * problem.rates[at].wide() * problem.unit;
        curvature += change * response[at];
        length = length.min(problem.variables[at].room(change) / change.abs());
    }
    if curvature > 0.0 {
        length = length.min(slope / curvature);
    }
    let downhill = slope > 0.0 && length.is_finite() && curvature.is_finite();
    if downhill {
        for (&at, &change) in free.iter().zip(direction) {
            problem.variables[at].shift(length * change);
        }
        for (rate, response) in problem.rates.iter_mut().zip(response) {
            *rate = T::round_from(rate.wide() - length * response / problem.unit);
        }
    }
    downhill
}
