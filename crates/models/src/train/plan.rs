//! From the caller's rows to the rows that a fit works on.
//!
//! Rows of weight zero are dropped. For a kernel fit, equal rows become one with their total
//! weight, and rows are ordered by class and then by a hash of their values. So a repeated row, a
//! weight and a reordering all give the solver exactly the same problem.

use std::borrow::Cow;
use std::sync::Arc;

use widemargin_core::{Control, Error, Result};
use widemargin_data::{Classes, Matrix, row_hashes};

use super::{Data, Target, repeats};
use crate::{
    ClassWeight, Compatibility, Multiclass, ParamError, Params, Scheme, Task, TrainError, pairs,
};

/// The data rows behind each plan row.
#[derive(Debug)]
struct Copies {
    /// Where each plan row's entries start, and where the last one's end.
    starts: Vec<u32>,
    rows: Vec<u32>,
}

/// The most classes.
const MOST_CLASSES: usize = 10_000;
/// The most for one-vs-one, which needs half their square in problems.
const MOST_PAIRED_CLASSES: usize = 1000;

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
    costless: Vec<(u32, f64)>,
    /// `None` if no two rows were merged.
    copies: Option<Copies>,
    /// Each class's plan rows, for class pairs.
    pub(super) members: Vec<Vec<u32>>,
    /// The two classes of each output, for class pairs.
    pub(super) pairs: Vec<(usize, usize)>,
    /// The weights given for each class, before any balancing.
    pub(super) given: Vec<f64>,
}

fn given_weights(classes: &Classes, params: &Params) -> Result<Vec<f64>> {
    let mut factors = vec![1.0; classes.count()];
    if let ClassWeight::Given(weights) = &params.class_weight {
        for (name, weight) in weights {
            let unknown =
                || Error::parameter("class_weight", format!("{name:?}"), ParamError::UnknownClass);
            factors[classes.find(name).ok_or_else(unknown)?] = *weight;
        }
    }
    Ok(factors)
}

fn scheme(classes: &Classes, params: &Params) -> Result<Scheme> {
    let count = classes.count();
    let multiclass = params.multiclass();
    let most = if multiclass == Multiclass::OneVsOne { MOST_PAIRED_CLASSES } else { MOST_CLASSES };
    let native = params.compatibility == Compatibility::Native;
    match multiclass {
        _ if count == 1 && native => Err(Error::data(TrainError::OneClass(classes.name(0)))),
        _ if count > most => Err(Error::data(TrainError::TooManyClasses { count, limit: most })),
        Multiclass::CrammerSinger if !native => Ok(Scheme::PerClass),
        _ if count == 2 => Ok(Scheme::Binary),
        Multiclass::OneVsOne => Ok(Scheme::Pairs),
        _ => Ok(Scheme::PerClass),
    }
}

impl Plan {
    /// Checks the data against the parameters, and plans its fit.
    pub fn new(data: Data<'_>, params: &Params, control: &Control) -> Result<Self> {
        let features = data.features;
        params.check()?;
        data.check(features.rows())?;
        if features.columns() == 0 {
            return Err(Error::data(TrainError::NoFeatures));
        }
        // The linear solvers meet every value while they measure the rows.
        if !params.is_linear() {
            features.check_finite_under(control)?;
        }
        let mut plan = Self::unmerged(data, params)?;
        // Equal items have rows of a precomputed kernel that are equal only to rounding.
        let comparable = (!params.is_precomputed()).then_some(features);
        plan.keys = match comparable {
            _ if params.is_linear() && !params.probability => Vec::new(),
            Some(matrix) => row_hashes(matrix, &plan.rows, control)?,
            None => plan.rows.iter().map(|&row| u64::from(row)).collect(),
        };
        if !params.is_linear() {
            plan.merge(comparable, control)?;
        }
        if params.probability {
            if params.is_precomputed() && features.stored() > 0 {
                plan.keys = repeats::kernel_row_keys(features, &plan.rows, control)?;
            }
            let keyed = plan.keys.iter().copied().zip(plan.rows.iter().copied()).collect();
            plan.copies_are_observations =
                repeats::are_observations(keyed, &plan.weights, comparable, control)?;
        }
        if let Task::Classification(classes, Scheme::Pairs) = &plan.task {
            plan.pairs = pairs(classes.count()).collect();
            plan.members = vec![Vec::new(); classes.count()];
            for (row, &class) in (0..).zip(&*plan.targets) {
                plan.members[class as usize].push(row);
            }
        }
        Ok(plan)
    }

    /// The rows that have weight and whose class costs anything, as they come.
    fn unmerged(data: Data<'_>, params: &Params) -> Result<Self> {
        let weight = |row: u32| data.weight(row as usize);
        let mut rows: Vec<u32> = (0..data.features.rows() as u32).collect();
        rows.retain(|&row| weight(row) > 0.0);
        let formulation = params.formulation;
        let mut given = Vec::new();
        let mut costless = Vec::new();
        let (task, targets) = match data.target {
            Target::Classes(labels) if formulation.is_classifier() => {
                let factors = given_weights(&labels.classes, params)?;
                let class = |row: u32| labels.codes[row as usize] as usize;
                let unfitted = rows.extract_if(.., |row| factors[class(*row)] == 0.0);
                costless.extend(unfitted.map(|row| (row, weight(row))));
                let mut present = vec![false; labels.classes.count()];
                rows.iter().for_each(|&row| present[class(row)] = true);
                let order: Vec<usize> =
                    (0..present.len()).filter(|&class| present[class]).collect();
                let kept = labels.reordered(&order);
                given = order.iter().map(|&class| factors[class]).collect();
                let targets = rows.iter().map(|&row| f64::from(kept.codes[row as usize])).collect();
                let scheme = scheme(&kept.classes, params)?;
                (Task::Classification(kept.classes, scheme), targets)
            }
            Target::Values(all) if formulation.is_regressor() => {
                (Task::Regression, rows.iter().map(|&row| all[row as usize]).collect())
            }
            _ if formulation.is_classifier() => return Err(Error::data(TrainError::NeedsLabels)),
            _ if formulation.is_regressor() => return Err(Error::data(TrainError::NeedsValues)),
            _ => (Task::Novelty, rows.iter().map(|_| 0.0).collect()),
        };
        if rows.is_empty() {
            return Err(Error::data(TrainError::NoWeight));
        }
        Ok(Self {
            task,
            targets,
            weights: rows.iter().map(|&row| weight(row)).collect(),
            rows,
            keys: Vec::new(),
            copies_are_observations: false,
            data_rows: data.features.rows(),
            costless,
            copies: None,
            members: Vec::new(),
            pairs: Vec::new(),
            given,
        })
    }

    fn merge(&mut self, values: Option<&Matrix<'_>>, control: &Control) -> Result<()> {
        let regression = self.task == Task::Regression;
        let class = |at: usize| u128::from(self.class_of(self.targets[at]));
        let key = |at: usize| class(at) << 96 | u128::from(self.keys[at]) << 32 | at as u128;
        let place = |key: &u128| *key as u32 as usize;
        let mut order: Vec<u128> = (0..self.rows.len()).map(key).collect();
        control.sort(&mut order)?;
        let mut starts = Vec::new();
        let mut rows = Vec::<u32>::new();
        let mut keys = Vec::new();
        let mut targets = Vec::new();
        let mut weights = Vec::new();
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
        let copied = || order.iter().map(|key| self.rows[place(key)]).collect();
        self.copies = (rows.len() < order.len()).then(|| Copies { starts, rows: copied() });
        drop(order);
        control.check()?;
        self.rows = rows;
        self.keys = keys;
        self.targets = targets.into();
        self.weights = weights.into();
        Ok(())
    }

    /// The class that a plan row's target names. Rows that have no classes are all of class 0.
    pub(super) fn class_of(&self, target: f64) -> u32 {
        if self.task == Task::Regression { 0 } else { target as u32 }
    }

    /// The data rows behind a plan row, in increasing order.
    pub fn copies(&self, row: usize) -> &[u32] {
        match &self.copies {
            Some(Copies { starts, rows }) => &rows[starts[row] as usize..starts[row + 1] as usize],
            None => &self.rows[row..=row],
        }
    }

    /// The plan row of each data row, or `None` for one that has no weight.
    pub fn places(&self) -> Vec<Option<u32>> {
        let mut places = vec![None; self.data_rows];
        for row in 0..self.rows.len() {
            self.copies(row).iter().for_each(|&copy| places[copy as usize] = Some(row as u32));
        }
        places
    }

    /// `params` with gamma as a number, for these sample weights on the plan rows.
    ///
    /// Class weights are costs, and say nothing of where the rows lie.
    pub fn resolve_gamma(
        &self,
        features: &Matrix<'_>,
        weights: &[f64],
        params: &Params,
        control: &Control,
    ) -> Result<Params> {
        let variance = || {
            let mut rows = Cow::from(&self.rows);
            let mut weights = Cow::from(weights);
            for &(row, weight) in &self.costless {
                rows.to_mut().push(row);
                weights.to_mut().push(weight);
            }
            Ok(features.moments(&rows, &weights, control)?.variance)
        };
        let mut params = params.clone();
        params.kernel = params.kernel.resolved(features.columns(), variance)?;
        Ok(params)
    }
}
