//! Carrying changes of variables through the kernel to the scores of others.

use widemargin_core::{Combination, Precision, Result};

use crate::active::pick;
use crate::solver::Solver;

/// The distinct kernel rows of some variables.
pub(crate) struct Targets {
    rows: Vec<u32>,
    /// Each variable's place in `rows`, unless that is its own position.
    places: Option<Vec<u32>>,
}

impl Solver<'_> {
    /// The place of a variable's row among the problem's rows.
    #[inline]
    pub fn slot(&self, id: u32) -> usize {
        let (id, rows) = (id as usize, self.problem.rows.len());
        if id < rows { id } else { id - rows }
    }

    #[inline]
    pub fn row(&self, id: u32) -> u32 {
        self.problem.rows[self.slot(id)]
    }

    pub fn targets(&self, ids: &[u32]) -> Targets {
        if self.variables.len() == self.problem.rows.len() {
            return Targets { rows: pick(&self.problem.rows, ids), places: None };
        }
        let (mut rows, mut seen) = (Vec::new(), vec![u32::MAX; self.problem.rows.len()]);
        let mut place = |&id: &u32| {
            if seen[self.slot(id)] == u32::MAX {
                seen[self.slot(id)] = rows.len() as u32;
                rows.push(self.row(id));
            }
            seen[self.slot(id)]
        };
        let places = Some(ids.iter().map(&mut place).collect());
        Targets { rows, places }
    }

    /// Subtracts from `scores` the kernel rows of variables, each times its change.
    pub fn subtract(
        &mut self,
        mut changes: Vec<(u32, f64)>,
        targets: &Targets,
        scores: &mut [f64],
        precision: Precision,
    ) -> Result<()> {
        changes.retain(|&(_, change)| change != 0.0);
        changes.sort_by_key(|&(id, _)| self.row(id));
        let runs = changes.chunk_by(|left, right| self.row(left.0) == self.row(right.0));
        let (rows, weights): (Vec<u32>, Vec<f64>) = runs
            .map(|run| (self.row(run[0].0), -run.iter().map(|change| change.1).sum::<f64>()))
            .unzip();
        if rows.is_empty() || targets.rows.is_empty() {
            return Ok(());
        }
        self.work += (rows.len() * targets.rows.len()) as f64 * self.profile.cycles;
        let sources = Combination { rows: &rows, weights: &weights };
        let Some(places) = &targets.places else {
            return self.kernel.apply(sources, &targets.rows, scores, precision, self.control);
        };
        let mut sums = vec![0.0; targets.rows.len()];
        self.kernel.apply(sources, &targets.rows, &mut sums, precision, self.control)?;
        scores.iter_mut().zip(places).for_each(|(score, &place)| *score += sums[place as usize]);
        Ok(())
    }
}
