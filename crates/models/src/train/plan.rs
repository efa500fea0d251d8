//! From the caller's rows to binary problems.
//!
//! Rows of weight zero are dropped. For a kernel fit, equal rows become one with their total
//! weight, and rows are ordered by class and then by a hash of their values. So a repeated row, a
//! weight and a reordering all give the solver exactly the same problem.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Result};
use widemargin_data::{Classes, Matrix, row_hashes};

use super::{Data, Target, repeats};
use crate::{ClassWeight, Multiclass, Params, Rules, Scheme, Task, pairs};

/// The data rows behind each plan row.
#[derive(Debug)]
struct Copies {
    /// Where each plan row's entries start, and where the last one's end.
    starts: Vec<u32>,
    rows: Vec<u32>,
    weights: Vec<f64>,
}

/// The most classes. One-vs-one needs half their square in problems.
const MOST_CLASSES: usize = 10_000;
const MOST_PAIRED_CLASSES: usize = 1000;

/// One binary, regression or one-class problem.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its plan rows, in increasing order.
    pub rows: Arc<[u32]>,
    /// +1 or -1 for a classifier, the value for a regression, zero for one class.
    pub targets: Arc<[f64]>,
    /// Sample weight times class weight. A row of weight zero is scored but not fitted.
    pub weights: Arc<[f64]>,
    /// Names its positive and negative side, for messages.
    pub sides: [String; 2],
}

impl Part {
    /// The total weight on the positive and on the negative side.
    pub fn side_weights(&self) -> [f64; 2] {
        let add = |[positive, negative]: [f64; 2], (&target, &weight): (&f64, &f64)| {
            if target < 0.0 { [positive, negative + weight] } else { [positive + weight, negative] }
        };
        self.targets.iter().zip(&*self.weights).fold([0.0; 2], add)
    }
}

/// The distinct rows that a fit works on.
#[derive(Debug)]
pub struct Plan {
    /// What the model will predict. It has only the classes that have weight.
    pub task: Task,
    /// The first data row behind each plan row.
    pub rows: Vec<u32>,
    /// Each plan row's class number or value; zero for one class.
    pub targets: Arc<[f64]>,
    /// Each plan row's total sample weight.
    pub weights: Arc<[f64]>,
    /// A hash of each plan row's values, where folds or merging need one.
    pub keys: Vec<u64>,
    /// Whether calibration takes the copies of a row for separate observations.
    pub(super) copies_are_observations: bool,
    /// The number of data rows.
    pub data_rows: usize,
    /// The data rows whose class costs nothing, with their sample weights. They are not fitted.
    pub costless: Vec<(u32, f64)>,
    /// `None` if no two rows were merged.
    copies: Option<Copies>,
    /// Each class's plan rows, for class pairs.
    members: Vec<Vec<u32>>,
    /// The two classes of each output, for class pairs.
    pairs: Vec<(usize, usize)>,
    /// The weights given for each class, before any balancing.
    given: Vec<f64>,
}

fn given_weights(classes: &Classes, params: &Params) -> Result<Vec<f64>> {
    let mut factors = vec![1.0; classes.count()];
    if let ClassWeight::Given(weights) = &params.class_weight {
        for (name, weight) in weights {
            let unknown = || {
                Error::parameter("class_weight", format!("{name:?}"), "names no class of the data")
            };
            factors[classes.find(name).ok_or_else(unknown)?] = *weight;
        }
    }
    Ok(factors)
}

fn scheme(classes: &Classes, params: &Params) -> Result<Scheme> {
    let (count, multiclass) = (classes.count(), params.multiclass());
    let most = if multiclass == Multiclass::OneVsOne { MOST_PAIRED_CLASSES } else { MOST_CLASSES };
    match multiclass {
        _ if count == 1 && params.rules == Rules::Own => Err(Error::Data(format!(
            "the data has only one class with any weight, {:?}; a classifier needs two or more",
            classes.name(0)
        ))),
        _ if count > most => Err(Error::Data(format!(
            "the data has {count} classes, past the limit of {most}; if the labels are quantities, use a regression model"
        ))),
        Multiclass::CrammerSinger if params.rules == Rules::Original => Ok(Scheme::PerClass),
        _ if count == 2 => Ok(Scheme::Binary),
        Multiclass::OneVsOne => Ok(Scheme::Pairs),
        _ => Ok(Scheme::PerClass),
    }
}

impl Plan {
    /// Checks that there is a usable target and weight for each of `count` rows.
    pub fn check_lengths(count: usize, target: Target<'_>, weights: Option<&[f64]>) -> Result<()> {
        let targets = match target {
            Target::Classes(labels) => labels.codes.len(),
            Target::Values(values) => values.len(),
            Target::None => count,
        };
        for (what, length) in
            [("labels", targets), ("weights", weights.map_or(count, <[f64]>::len))]
        {
            if length != count {
                return Err(Error::Data(format!("there are {count} rows but {length} {what}")));
            }
        }
        let invalid = |what: &str, values: &[f64], least: f64, need: &str| {
            let row = values.iter().position(|value| !(least..f64::INFINITY).contains(value));
            row.map_or(Ok(()), |row| {
                Err(Error::Data(format!(
                    "the {what} of row {row} is {}: it must be {need}",
                    values[row]
                )))
            })
        };
        match target {
            _ if count == 0 => return Err(Error::Data("there are no rows to train on".into())),
            Target::Values(values) => invalid("target", values, f64::MIN, "finite")?,
            Target::Classes(labels)
                if labels.codes.iter().any(|&code| code as usize >= labels.classes.count()) =>
            {
                return Err(Error::Data("a row's class number is not among the classes".into()));
            }
            _ => {}
        }
        invalid("weight", weights.unwrap_or_default(), 0.0, "finite, and not negative")
    }

    /// Checks the data against the parameters, and plans its fit.
    pub fn new(data: Data<'_>, params: &Params, control: &Control) -> Result<Self> {
        if data.features.columns() == 0 && data.features.rows() > 0 {
            return Err(Error::Data("the rows have no features".into()));
        }
        // The linear solvers meet every value while they measure the rows.
        if !params.algorithm.is_linear() {
            data.features.check_finite_under(control)?;
        }
        let values = (!params.is_precomputed()).then_some(data.features);
        let mut plan = Self::of_rows(
            data.features.rows(),
            values,
            data.target,
            data.weights,
            params,
            control,
        )?;
        if params.probability && params.is_precomputed() {
            plan.keys = repeats::kernel_row_keys(data.features, &plan.rows, control)?;
        }
        if params.probability {
            plan.copies_are_observations = repeats::are_observations(&plan, values, control)?;
        }
        Ok(plan)
    }

    /// Plans a fit on `count` rows. Without their `values`, no two are taken to be equal.
    pub(super) fn of_rows(
        count: usize,
        values: Option<&Matrix<'_>>,
        target: Target<'_>,
        weights: Option<&[f64]>,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        params.check()?;
        Self::check_lengths(count, target, weights)?;
        let weight = |row: u32| weights.map_or(1.0, |weights| weights[row as usize]);
        let mut rows: Vec<u32> = (0..count as u32).collect();
        rows.retain(|&row| weight(row) > 0.0);
        let (algorithm, mut given) = (params.algorithm, Vec::new());
        let mut costless = Vec::new();
        control.check()?;
        let (task, targets) = match target {
            Target::Classes(labels) if algorithm.is_classifier() => {
                let (factors, mut present) =
                    (given_weights(&labels.classes, params)?, vec![false; labels.classes.count()]);
                let is_costless =
                    |row: &mut u32| factors[labels.codes[*row as usize] as usize] == 0.0;
                costless.extend(rows.extract_if(.., is_costless).map(|row| (row, weight(row))));
                rows.iter().for_each(|&row| present[labels.codes[row as usize] as usize] = true);
                let order: Vec<usize> =
                    (0..present.len()).filter(|&class| present[class]).collect();
                let kept = labels.reordered(&order);
                given = order.iter().map(|&class| factors[class]).collect();
                let targets = rows.iter().map(|&row| f64::from(kept.codes[row as usize])).collect();
                let scheme = scheme(&kept.classes, params)?;
                (Task::Classification(kept.classes, scheme), targets)
            }
            Target::Values(all) if algorithm.is_regressor() => {
                (Task::Regression, rows.iter().map(|&row| all[row as usize]).collect())
            }
            _ if algorithm.is_classifier() => {
                return Err(Error::Data("a classifier needs class labels".into()));
            }
            _ if algorithm.is_regressor() => {
                return Err(Error::Data("a regression needs numeric targets".into()));
            }
            _ => (Task::Novelty, rows.iter().map(|_| 0.0).collect()),
        };
        if rows.is_empty() {
            return Err(Error::Data(
                "every weight is zero, which leaves no rows to train on".into(),
            ));
        }
        let keys = match values {
            _ if algorithm.is_linear() && !params.probability => Vec::new(),
            Some(matrix) => row_hashes(matrix, &rows, control)?,
            None => rows.iter().map(|&row| u64::from(row)).collect(),
        };
        let weights = rows.iter().map(|&row| weight(row)).collect();
        let (copies, members, paired) = Default::default();
        let mut plan = Self {
            task,
            rows,
            targets,
            weights,
            keys,
            copies_are_observations: false,
            data_rows: count,
            costless,
            copies,
            members,
            pairs: paired,
            given,
        };
        if !algorithm.is_linear() {
            plan.merge(values, control)?;
        }
        if let Task::Classification(classes, Scheme::Pairs) = &plan.task {
            (plan.members, plan.pairs) =
                (vec![Vec::new(); classes.count()], pairs(classes.count()).collect());
            (0..)
                .zip(&*plan.targets)
                .for_each(|(row, &class)| plan.members[class as usize].push(row));
        }
        Ok(plan)
    }

    fn merge(&mut self, values: Option<&Matrix<'_>>, control: &Control) -> Result<()> {
        let regression = self.task == Task::Regression;
        let class = |at: usize| if regression { 0 } else { self.targets[at] as u128 };
        let key = |at: usize| class(at) << 96 | u128::from(self.keys[at]) << 32 | at as u128;
        let place = |key: &u128| *key as u32 as usize;
        let mut order: Vec<u128> = (0..self.rows.len()).map(key).collect();
        control.sort(&mut order)?;
        let (mut starts, mut rows, mut keys) = (Vec::new(), Vec::<u32>::new(), Vec::new());
        let (mut targets, mut weights) = (Vec::new(), Vec::new());
        let mut placed = 0;
        for run in order.chunk_by_mut(|left, right| left >> 32 == right >> 32) {
            if run.len() > 1 && regression {
                run.sort_by(|a, b| self.targets[place(a)].total_cmp(&self.targets[place(b)]));
            }
            for (turn, key) in run.iter().enumerate() {
                control.check_seldom(placed)?;
                let (row, target) = (self.rows[place(key)], self.targets[place(key)]);
                let repeats_last = |matrix: &Matrix<'_>| {
                    targets.last() == Some(&target)
                        && matrix.rows_equal(rows[rows.len() - 1] as usize, row as usize)
                };
                if turn == 0 || !values.is_some_and(repeats_last) {
                    starts.push(placed as u32);
                    rows.push(row);
                    keys.push((key >> 32) as u64);
                    targets.push(target);
                    weights.push(0.0);
                }
                weights[rows.len() - 1] += self.weights[place(key)];
                placed += 1;
            }
        }
        starts.push(placed as u32);
        self.copies = (rows.len() < order.len()).then(|| Copies {
            starts,
            rows: order.iter().map(|key| self.rows[place(key)]).collect(),
            weights: order.iter().map(|key| self.weights[place(key)]).collect(),
        });
        drop(order);
        control.check()?;
        (self.rows, self.keys) = (rows, keys);
        (self.targets, self.weights) = (targets.into(), weights.into());
        Ok(())
    }

    /// The data rows behind a plan row, in increasing order, each with its sample weight.
    pub fn copies(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> {
        let (rows, weights, span) = match &self.copies {
            Some(Copies { starts, rows, weights }) => {
                (&rows[..], &weights[..], starts[row] as usize..starts[row + 1] as usize)
            }
            None => (&self.rows[..], &self.weights[..], row..row + 1),
        };
        span.map(move |at| (rows[at], weights[at]))
    }

    /// The sample weight of one of a plan row's [`copies`](Self::copies).
    pub fn copy_weight(&self, row: usize, copy: usize) -> f64 {
        self.copies
            .as_ref()
            .map_or(self.weights[row], |all| all.weights[all.starts[row] as usize + copy])
    }

    /// The plan row of each data row, or `None` for one that has no weight.
    pub fn places(&self) -> Vec<Option<u32>> {
        let mut places = vec![None; self.data_rows];
        for row in 0..self.rows.len() {
            self.copies(row).for_each(|(copy, _)| places[copy as usize] = Some(row as u32));
        }
        places
    }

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
        self.targets
            .iter()
            .zip(weights)
            .for_each(|(&class, weight)| totals[class as usize] += weight);
        let even =
            totals.iter().sum::<f64>() / totals.iter().filter(|&&total| total > 0.0).count() as f64;
        totals.iter().map(|&total| if total > 0.0 { even / total } else { 1.0 }).collect()
    }

    /// The problems of some outputs, for these sample weights and [class weights](Self::class_weights).
    pub fn parts(
        &self,
        outputs: Range<usize>,
        weights: &Arc<[f64]>,
        factors: &[f64],
        params: &Params,
    ) -> Vec<Part> {
        let class = |row: u32| self.targets[row as usize] as usize;
        let all = || (0..self.rows.len() as u32).collect::<Arc<[u32]>>();
        let Task::Classification(classes, scheme) = &self.task else {
            return vec![Part {
                rows: all(),
                targets: self.targets.clone(),
                weights: weights.clone(),
                sides: Default::default(),
            }];
        };
        let weigh = |rows: &[u32], applies: &dyn Fn(usize) -> bool| -> Arc<[f64]> {
            if rows.len() == weights.len()
                && factors.iter().all(|&factor| factor == 1.0)
                && *scheme != Scheme::Pairs
            {
                return weights.clone();
            }
            let factor = |class| if applies(class) { factors[class] } else { 1.0 };
            rows.iter().map(|&row| weights[row as usize] * factor(class(row))).collect()
        };
        let part = |rows: Arc<[u32]>, weights, positive: usize, negative: Option<usize>| {
            let name = |class| format!("class {:?}", classes.name(class));
            let targets =
                rows.iter().map(|&row| if class(row) == positive { 1.0 } else { -1.0 }).collect();
            Part {
                rows,
                targets,
                weights,
                sides: [name(positive), negative.map_or("the rest".into(), name)],
            }
        };
        if *scheme == Scheme::Pairs {
            let pair = |&(first, second): &(usize, usize)| {
                let mut rows = [&self.members[first][..], &self.members[second]].concat();
                rows.sort();
                let weights = weigh(&rows, &|_| true);
                part(rows.into(), weights, first, Some(second))
            };
            return self.pairs[outputs].iter().map(pair).collect();
        }
        let rows = all();
        let shared = weigh(&rows, &|_| true);
        let one_sided =
            params.rules == Rules::Original && params.multiclass() == Multiclass::OneVsRest;
        let output = |output: usize| match scheme {
            Scheme::Binary => part(rows.clone(), shared.clone(), 1, Some(0)),
            _ if one_sided => {
                part(rows.clone(), weigh(&rows, &|class| class == output), output, None)
            }
            _ => part(rows.clone(), shared.clone(), output, None),
        };
        outputs.map(output).collect()
    }
}
