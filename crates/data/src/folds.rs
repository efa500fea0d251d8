//! Cross-validation folds.

use widemargin_core::{Control, Error, Result, check};

use crate::duplicates::mix;
use crate::{Classes, FoldError};

/// One division of the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// The rows to fit on.
    pub train: Vec<u32>,
    /// The rows to score.
    pub test: Vec<u32>,
}

impl Split {
    /// A weight for each of `rows` rows: its own if it is to be fitted on, and otherwise zero.
    pub fn training_weights(&self, rows: usize, weights: Option<&[f64]>) -> Vec<f64> {
        let mut kept = vec![0.0; rows];
        for &row in &self.train {
            kept[row as usize] += weights.map_or(1.0, |all| all[row as usize]);
        }
        kept
    }
}

/// Ways to divide rows into folds.
#[derive(Clone, Copy, Debug)]
pub struct Folds {
    /// How many.
    pub count: usize,
    /// Chooses the shuffle.
    pub seed: u64,
}

/// A row that is to be dealt. These sort by key, and within a key by stratum.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Card {
    key: u64,
    stratum: u32,
    row: u32,
}

impl Folds {
    /// The fold that holds out each row, dealt stratum by stratum in an order that `keys` and the
    /// seed fix. Rows with one key go together, since a copy left behind would give a row away.
    /// They count for the stratum that has most of their weight.
    ///
    /// Those whose key weighs `shared` or more get `None`: every fold is to hold out a part.
    pub fn deal(
        &self,
        strata: &[u32],
        keys: &[u64],
        weights: &[f64],
        shared: f64,
        control: &Control,
    ) -> Result<Vec<Option<u8>>> {
        check::up_to("folds", self.count, usize::from(u8::MAX))?;
        let salt = mix(self.seed.wrapping_add(1));
        let card =
            |row: usize| Card { key: mix(keys[row] ^ salt), stratum: strata[row], row: row as u32 };
        let mut cards: Vec<Card> = (0..keys.len()).map(card).collect();
        control.sort(&mut cards)?;
        let weight = |run: &[Card]| run.iter().map(|card| weights[card.row as usize]).sum::<f64>();
        let heaviest = |run: &[Card]| {
            let parts = run.chunk_by(|left, right| left.stratum == right.stratum);
            let part = parts.max_by(|left, right| weight(left).total_cmp(&weight(right)));
            part.map_or(0, |part| part[0].stratum as usize)
        };
        let whole = || cards.chunk_by(|a, b| a.key == b.key).filter(|run| weight(run) < shared);
        let mut turns = vec![0; strata.iter().max().map_or(0, |&last| last as usize + 1)];
        for (index, run) in whole().enumerate() {
            control.check_seldom(index)?;
            turns[heaviest(run)] += 1;
        }
        // Each stratum starts at the fold after the last one's end, so that the folds fill evenly.
        let mut dealt = 0;
        turns.iter_mut().for_each(|turn| dealt += std::mem::replace(turn, dealt));
        let mut folds = vec![None; keys.len()];
        for (index, run) in whole().enumerate() {
            control.check_seldom(index)?;
            let turn = &mut turns[heaviest(run)];
            let fold = (*turn % self.count) as u8;
            run.iter().for_each(|card| folds[card.row as usize] = Some(fold));
            *turn += 1;
        }
        Ok(folds)
    }

    /// Splits that keep each stratum's share of rows. For no strata, give every row stratum 0.
    pub fn stratified(&self, strata: &[u32]) -> Result<Vec<Split>> {
        self.check(strata.len(), FoldError::Rows)?;
        let mut order: Vec<usize> = (0..strata.len()).collect();
        fastrand::Rng::with_seed(self.seed).shuffle(&mut order);
        order.sort_by_key(|&row| strata[row]);
        let mut folds = vec![0; strata.len()];
        for (turn, row) in order.into_iter().enumerate() {
            folds[row] = turn % self.count;
        }
        Ok(self.splits(&folds))
    }

    /// Fails if a class occurs in `codes`, but too seldom to have a row in each fold.
    pub fn check_classes(&self, classes: &Classes, codes: &[u32]) -> Result<()> {
        let mut sizes = vec![0; classes.count()];
        codes.iter().for_each(|&class| sizes[class as usize] += 1);
        let too_small = (0..sizes.len()).filter(|&class| (1..self.count).contains(&sizes[class]));
        let Some(smallest) = too_small.min_by_key(|&class| sizes[class]) else { return Ok(()) };
        let class = classes.name(smallest);
        let cause = match sizes[smallest] {
            1 => FoldError::LoneRow { class },
            rows => FoldError::SmallClass { class, rows },
        };
        Err(Error::parameter("folds", self.count, cause))
    }

    /// Splits that keep the rows of each group together, and the folds near one size.
    pub fn grouped(&self, groups: &[u32]) -> Result<Vec<Split>> {
        let mut order: Vec<usize> = (0..groups.len()).collect();
        order.sort_by_key(|&row| groups[row]);
        let mut members: Vec<&[usize]> = order.chunk_by(|&a, &b| groups[a] == groups[b]).collect();
        self.check(members.len(), FoldError::Groups)?;
        fastrand::Rng::with_seed(self.seed).shuffle(&mut members);
        members.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
        let mut folds = vec![0; groups.len()];
        let mut sizes = vec![0; self.count];
        for rows in members {
            let fold = (0..self.count).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
            sizes[fold] += rows.len();
            rows.iter().for_each(|&row| folds[row] = fold);
        }
        Ok(self.splits(&folds))
    }

    fn check(&self, available: usize, cause: fn(usize) -> FoldError) -> Result<()> {
        check::at_least("folds", self.count, 2)?;
        if self.count > available {
            return Err(Error::parameter("folds", self.count, cause(available)));
        }
        Ok(())
    }

    fn splits(&self, folds: &[usize]) -> Vec<Split> {
        let split = |fold| {
            let (test, train) =
                (0..folds.len() as u32).partition(|&row| folds[row as usize] == fold);
            Split { train, test }
        };
        (0..self.count).map(split).collect()
    }
}
