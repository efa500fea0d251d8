//! The binary problems of a plan, one for each output, and solving them all.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Result, parallel};

use super::{Batch, BinaryProblem, Plan, Solution, Solver};
use crate::{ClassWeight, Compatibility, Multiclass, Params, Scheme, Task};

/// From this many rows, a problem keeps every thread busy, and solving several at once only takes
/// more memory.
const LARGE_PROBLEM: usize = 200_000;
/// Batches whose results are held whole, before the model takes what it needs of them.
const WAVE: usize = 4096;

impl Plan {
    /// The lengths of the runs of plan rows that share a class.
    pub fn groups(&self) -> Vec<usize> {
        match self.task {
            Task::Classification(_, Scheme::Pairs) => self.members.iter().map(Vec::len).collect(),
            _ => vec![self.rows.len()],
        }
    }

    /// The factor of each class when the plan rows have these sample weights.
    pub fn class_weights(&self, weights: &[f64], params: &Params) -> Vec<f64> {
        if params.class_weight != ClassWeight::Balanced || self.given.is_empty() {
            return self.given.clone();
        }
        let mut totals = vec![0.0; self.given.len()];
        for (&class, weight) in self.targets.iter().zip(weights) {
            totals[class as usize] += weight;
        }
        let present = totals.iter().filter(|&&total| total > 0.0).count();
        let even = totals.iter().sum::<f64>() / present as f64;
        totals.iter().map(|&total| if total > 0.0 { even / total } else { 1.0 }).collect()
    }

    /// The problems of some outputs, for these sample weights and class `factors`.
    pub fn problems(
        &self,
        outputs: Range<usize>,
        weights: &Arc<[f64]>,
        factors: &[f64],
        params: &Params,
    ) -> Vec<BinaryProblem> {
        let class = |row: u32| self.targets[row as usize] as usize;
        let all = || (0..self.rows.len() as u32).collect::<Arc<[u32]>>();
        let Task::Classification(classes, scheme) = &self.task else {
            let targets = self.targets.clone();
            let sides = Default::default();
            return vec![BinaryProblem { rows: all(), targets, weights: weights.clone(), sides }];
        };
        // The weights of these rows, with the factor of every class or of `only` one.
        let weigh = |rows: &[u32], only: Option<usize>| -> Arc<[f64]> {
            if *scheme != Scheme::Pairs && factors.iter().all(|&factor| factor == 1.0) {
                return weights.clone();
            }
            let applies = |class| only.is_none_or(|only| class == only);
            let factor = |class| if applies(class) { factors[class] } else { 1.0 };
            rows.iter().map(|&row| weights[row as usize] * factor(class(row))).collect()
        };
        let problem = |rows: Arc<[u32]>, weights, positive: usize, negative: Option<usize>| {
            let name = |class| format!("class {:?}", classes.name(class));
            let sides = [name(positive), negative.map_or("the rest".into(), name)];
            let sign = |&row: &u32| if class(row) == positive { 1.0 } else { -1.0 };
            BinaryProblem { targets: rows.iter().map(sign).collect(), rows, weights, sides }
        };
        if *scheme == Scheme::Pairs {
            let pair = |&(first, second): &(usize, usize)| {
                let mut rows = [&self.members[first][..], &self.members[second]].concat();
                rows.sort();
                let weights = weigh(&rows, None);
                problem(rows.into(), weights, first, Some(second))
            };
            return self.pairs[outputs].iter().map(pair).collect();
        }
        let rows = all();
        let shared = weigh(&rows, None);
        let one_sided = params.compatibility == Compatibility::Libsvm
            && params.multiclass() == Multiclass::OneVsRest;
        let output = |output: usize| match scheme {
            Scheme::Binary => problem(rows.clone(), shared.clone(), 1, Some(0)),
            _ if one_sided => problem(rows.clone(), weigh(&rows, Some(output)), output, None),
            _ => problem(rows.clone(), shared.clone(), output, None),
        };
        outputs.map(output).collect()
    }

    /// The most problems to solve at once.
    pub fn problems_at_once(&self) -> usize {
        if self.groups().iter().any(|&rows| rows >= LARGE_PROBLEM) { 1 } else { usize::MAX }
    }

    /// Calls `work` with each batch's outputs and problems, and `take` with each result in order.
    pub(super) fn each_batch<R: Send>(
        &self,
        solver: &dyn Solver,
        weights: &Arc<[f64]>,
        params: &Params,
        work: impl Fn(Range<usize>, &[BinaryProblem]) -> Result<R> + Sync,
        mut take: impl FnMut(R),
    ) -> Result<()> {
        let factors = self.class_weights(weights, params);
        let run = |outputs: Range<usize>| {
            work(outputs.clone(), &self.problems(outputs, weights, &factors, params))
        };
        let mut batches = parallel::ranges(self.task.outputs(), solver.batch_size());
        while batches.len() > 0 {
            let wave = batches.by_ref().take(WAVE);
            let results = parallel::try_map_apart(self.problems_at_once(), wave, run)?;
            results.into_iter().for_each(&mut take);
        }
        Ok(())
    }

    /// Solves every output with these sample weights on the plan rows, from `starts` if not empty.
    pub fn solve(
        &self,
        solver: &dyn Solver,
        weights: &Arc<[f64]>,
        starts: &[Solution],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Solution>> {
        params.check()?;
        let solve = |outputs, problems: &[BinaryProblem]| {
            let starts = starts.get(outputs).unwrap_or_default();
            solver.solve(Batch { problems, starts, params, control })
        };
        let mut solutions = Vec::new();
        self.each_batch(solver, weights, params, solve, |batch| solutions.extend(batch))?;
        Ok(solutions)
    }

    /// The scores of some plan rows under `solutions`, row after row.
    pub fn scores(
        &self,
        solver: &dyn Solver,
        solutions: &[Solution],
        rows: &[u32],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let columns = parallel::try_map(solutions, |solution| match solution.kept_scores() {
            Some((count, score)) if count == self.rows.len() => {
                Ok(rows.iter().map(|&row| score(row as usize)).collect())
            }
            _ => solver.scores(solution, rows, control),
        })?;
        Ok((0..rows.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect())
    }
}
