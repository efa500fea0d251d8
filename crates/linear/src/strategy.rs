//! Choosing a solver from the data's shape, and changing course when it is slow.

use widemargin_core::{Control, Error, Penalty, Result, parallel};
use widemargin_data::Matrix;

use crate::coordinate::{self, Outcome};
use crate::design::Design;
use crate::objective::Objective;
use crate::stopping::Stopping;
use crate::{FeatureMap, LinearError, Problem, Settings, Solution, curvature, lasso, newton};

/// Problems that share one pass over sparse rows: their weights for a column fill a cache line.
const LANES: usize = 8;
/// Newton's method goes first if it should cost fewer than this many passes of coordinate descent.
const FEW_PASSES: f64 = 40.0;
/// Passes that coordinate descent gets where Newton's method would need conjugate gradients.
const MANY_PASSES: f64 = 150.0;
/// However few rows are in play, conjugate gradients are taken to cost this share of that.
const LEAST_SHARE: f64 = 0.2;
/// The usual steps of Newton's method, and whole Hessians that it builds: for a smooth loss ...
const SMOOTH_NEWTON: (f64, f64) = (6.0, 1.5);
/// ... and for one with a kink.
const KINKED_NEWTON: (f64, f64) = (20.0, 3.0);

/// Solves each of `problems` over the same `rows` of a matrix.
pub fn solve(
    matrix: &Matrix<'_>,
    rows: &[u32],
    problems: &[Problem<'_>],
    settings: &Settings,
    control: &Control,
) -> Result<Vec<Solution>> {
    let design = Design::new(matrix, rows, control)?;
    let objectives = objectives(&design, problems, settings)?;
    let stopping = Stopping::new(settings, control);
    if settings.penalty == Penalty::L1 {
        let columns = lasso::Columns::new(&design, settings.intercept_scaling())?;
        return parallel::try_map(objectives, |objective| {
            lasso::minimise(objective, &columns, stopping)
        });
    }

    let pass = design.rows() as f64 * design.visit_cycles();
    let (steps, builds) = if settings.loss.is_smooth() { SMOOTH_NEWTON } else { KINKED_NEWTON };
    let rival = |share: f64| {
        let exact = |(building, factoring): (f64, f64)| {
            steps * (pass / 2.0 + factoring) + builds * share * building
        };
        curvature::exact_cycles(&design).map_or(MANY_PASSES * pass * share.max(LEAST_SHARE), exact)
    };
    let only_weights =
        problems.iter().any(|problem| problem.start.is_some_and(|start| start.duals.is_empty()));
    let descent_first = rival(1.0) > FEW_PASSES * pass && !only_weights;
    let Some(loss) = settings.loss.margin().filter(|_| descent_first) else {
        return parallel::try_map(objectives, |objective| {
            newton::minimise(objective, Some(&design), objective.starting_model(), None, stopping)
        });
    };

    let together = matrix.pattern().is_some() && problems.len() > 2;
    let groups = parallel::ranges(problems.len(), if together { LANES } else { 1 });
    let groups = parallel::try_map(groups, |group| {
        let objectives = &objectives[group];
        let mut stopping = stopping;
        let descend =
            if together { coordinate::descend::<LANES> } else { coordinate::descend::<1> };
        let outcomes = descend(&design, objectives, loss, &rival, &mut stopping)?;
        parallel::try_map(objectives.iter().zip(outcomes), |(objective, outcome)| {
            let Outcome { model, duals, report } = outcome;
            match report {
                Some(report) => Ok(objective.solution(model, duals, report)),
                None => newton::minimise(*objective, Some(&design), model, Some(duals), stopping),
            }
        })
    })?;
    Ok(groups.into_iter().flatten().collect())
}

/// Solves each of `problems` over features that are computed on demand, under an L2 penalty.
pub fn solve_mapped(
    features: &dyn FeatureMap,
    problems: &[Problem<'_>],
    settings: &Settings,
    control: &Control,
) -> Result<Vec<Solution>> {
    if settings.penalty == Penalty::L1 {
        return Err(Error::parameter("penalty", "l1", LinearError::L1Unsupported));
    }
    if features.rows() == 0 {
        return Err(Error::data(LinearError::Rows));
    }
    let stopping = Stopping::new(settings, control);
    // Each has a Hessian of its own and keeps every thread busy, so they go one at a time.
    let solve = |objective: Objective<'_>| {
        newton::minimise(objective, None, objective.starting_model(), None, stopping)
    };
    objectives(features, problems, settings)?.into_iter().map(solve).collect()
}

fn objectives<'a>(
    features: &'a dyn FeatureMap,
    problems: &[Problem<'a>],
    settings: &'a Settings,
) -> Result<Vec<Objective<'a>>> {
    settings.check()?;
    problems.iter().try_for_each(|problem| problem.check(features.rows(), settings.loss))?;
    Ok(problems.iter().map(|&problem| Objective::new(features, problem, settings)).collect())
}
