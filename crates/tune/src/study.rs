//! Scoring many settings on the same folds, with as much shared between the fits as is sound.
//!
//! A fold is the whole problem with zero weight on its held-out rows. So all folds use one kernel
//! operator and its cache, and the solver scores the held-out rows as it goes.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Gamma, Result, Status, parallel};
use widemargin_data::{Folds, Matrix, Split};
use widemargin_models::Params;
use widemargin_models::train::{Budget, Data, Fitted, Plan, Target, Trainer, resolve_gamma};

use crate::{Metric, Outcomes, Trial};

/// Up to this many rows, several gammas run at once, as far as the memory budget allows.
const SMALL_DATA: usize = 10_000;
/// The folds' prepared features are all kept if they have at most this many values, and are
/// otherwise made again when they are needed.
const KEPT_VALUES: usize = 2 << 20;

/// Stratified folds for a classifier, plain ones otherwise, or folds that keep `groups` together.
pub fn splits(data: Data<'_>, folds: Folds, groups: Option<&[u32]>) -> Result<Vec<Split>> {
    let count = data.features.rows();
    let rows: Vec<u32> = (0..count as u32)
        .filter(|&row| data.weights.is_none_or(|all| all.get(row as usize) > Some(&0.0)))
        .collect();
    let pick = |values: &[u32]| match values.len() == count {
        true => Ok(rows.iter().map(|&row| values[row as usize]).collect::<Vec<u32>>()),
        false => Err(Error::Data(format!(
            "there are {count} rows but {} labels or groups",
            values.len()
        ))),
    };
    let mut splits = match (groups, data.target) {
        (Some(groups), _) => folds.grouped(&pick(groups)?),
        (None, Target::Classes(labels)) => {
            let (strata, mut sizes) = (pick(&labels.codes)?, vec![0; labels.classes.count()]);
            strata.iter().for_each(|&class| sizes[class as usize] += 1);
            let smallest = (0..sizes.len())
                .filter(|&class| sizes[class] > 0)
                .min_by_key(|&class| sizes[class]);
            if let Some(class) = smallest.filter(|&class| sizes[class] < folds.count) {
                let (size, name) = (sizes[class], labels.classes.name(class));
                let advice = if size > 1 {
                    format!("use at most {size} folds")
                } else {
                    "drop or merge that class".into()
                };
                return Err(Error::parameter(
                    "folds",
                    folds.count,
                    format!("is more than the {size} rows of class {name:?}; {advice}"),
                ));
            }
            folds.stratified(&strata)
        }
        (None, _) => folds.stratified(&vec![0; rows.len()]),
    }?;
    for place in splits.iter_mut().flat_map(|split| split.train.iter_mut().chain(&mut split.test)) {
        *place = rows[*place as usize];
    }
    Ok(splits)
}

/// All rows, after steps that were fitted to some of them.
#[derive(Debug)]
pub struct Prepared<'a> {
    /// The features.
    pub features: Matrix<'a>,
    /// A regression's scaled targets, with the factor that they were scaled by.
    pub values: Option<(Vec<f64>, f64)>,
}

/// Prepares all rows, given weights that are zero on the held-out ones.
type Prepare<'a> = dyn Fn(&[f64]) -> Result<Prepared<'a>> + Sync + 'a;

/// Data that one or more folds share, with their rows in its plan.
struct Arena<'a> {
    data: Data<'a>,
    /// What turns a scaled target back into the caller's unit.
    unit: f64,
    plan: Plan,
    folds: Vec<Fold>,
}

/// Data and folds on which settings are compared.
pub struct Study<'a> {
    data: Data<'a>,
    splits: &'a [Split],
    /// `None` if every fold takes the features as they are.
    prepare: Option<Box<Prepare<'a>>>,
    /// What that gave for each fold, if it is small enough to keep.
    kept: Vec<Prepared<'a>>,
    /// What is measured.
    pub metric: Metric,
}

/// One fold's rows in a plan.
struct Fold {
    weights: Arc<[f64]>,
    /// The held-out plan rows, with their weights.
    test: (Vec<u32>, Vec<f64>),
}

/// One setting on one fold: its score, support vectors and status, or why it has none.
type Cell = Result<(f64, usize, Status), String>;

impl<'a> Study<'a> {
    /// A study of features that need no fitted preparation.
    pub fn new(data: Data<'a>, splits: &'a [Split], metric: Metric) -> Result<Self> {
        let rows = data.features.rows() as u32;
        if splits.is_empty()
            || splits.iter().any(|split| {
                [&split.train, &split.test]
                    .iter()
                    .any(|part| part.is_empty() || part.iter().any(|&row| row >= rows))
            })
        {
            return Err(Error::Data(
                "each of one or more splits needs rows of the data to train on and to test on"
                    .into(),
            ));
        }
        match data.target {
            Target::None => {
                return Err(Error::Impossible(
                    "a one-class model has no labels to be tuned on".into(),
                ));
            }
            target => metric.check(matches!(target, Target::Classes(_)))?,
        }
        Ok(Self { data, splits, prepare: None, kept: Vec::new(), metric })
    }

    /// Prepares the data anew for each fold. `prepare` gets weights that are zero on held-out rows.
    pub fn prepared_by(
        mut self,
        prepare: impl Fn(&[f64]) -> Result<Prepared<'a>> + Sync + 'a,
    ) -> Result<Self> {
        self.prepare = Some(Box::new(prepare));
        let first = self.prepare_fold(0)?;
        if first.features.stored() * self.folds() <= KEPT_VALUES {
            let rest = parallel::try_map(1..self.folds(), |fold| self.prepare_fold(fold))?;
            self.kept = std::iter::once(first).chain(rest).collect();
        }
        Ok(self)
    }

    /// The number of folds.
    pub fn folds(&self) -> usize {
        self.splits.len()
    }

    /// The rows that the first fold holds out.
    pub(crate) fn test_rows(&self) -> usize {
        self.splits[0].test.len()
    }

    fn prepare_fold(&self, fold: usize) -> Result<Prepared<'a>> {
        match &self.prepare {
            Some(prepare) => prepare(
                &self.splits[fold].training_weights(self.data.features.rows(), self.data.weights),
            ),
            None => Ok(Prepared { features: self.data.features.view(), values: None }),
        }
    }

    /// Calls `work` with the arenas of `folds`, as many at a time as are held in memory anyway.
    fn each_arena_group(
        &self,
        folds: Range<usize>,
        params: &Params,
        control: &Control,
        mut work: impl FnMut(&[Arena<'_>]) -> Result<()>,
    ) -> Result<()> {
        if self.prepare.is_none() {
            return work(&[self.arena(&self.prepare_fold(0)?, folds, params, control)?]);
        }
        if !self.kept.is_empty() {
            let arena = |fold: usize| self.arena(&self.kept[fold], fold..fold + 1, params, control);
            return work(&parallel::try_map(folds, arena)?);
        }
        for fold in folds {
            work(&[self.arena(&self.prepare_fold(fold)?, fold..fold + 1, params, control)?])?;
        }
        Ok(())
    }

    fn arena<'b>(
        &'b self,
        prepared: &'b Prepared<'_>,
        folds: Range<usize>,
        params: &Params,
        control: &Control,
    ) -> Result<Arena<'b>> {
        let (target, unit) = match &prepared.values {
            Some((values, factor)) => (Target::Values(values), 1.0 / factor),
            None => (self.data.target, 1.0),
        };
        let data = Data { features: &prepared.features, target, weights: self.data.weights };
        let plan = Plan::new(data, params, control)?;
        let folds = control.try_map(folds, |fold| Ok(self.fold(&plan, fold)))?;
        Ok(Arena { data, unit, plan, folds })
    }

    /// The gamma that the rule "scale" gives on the first fold.
    pub(crate) fn natural_gamma(&self, params: &Params, control: &Control) -> Result<f64> {
        let mut params = params.clone();
        params.kernel.gamma = Gamma::Scale;
        let prepared = self.prepare_fold(0)?;
        let Arena { data, plan, folds, .. } = self.arena(&prepared, 0..1, &params, control)?;
        resolve_gamma(data, &plan, &folds[0].weights, &params, control)?.kernel.gamma_value()
    }

    fn fold(&self, plan: &Plan, fold: usize) -> Fold {
        let (split, places, mut weights) =
            (&self.splits[fold], plan.places(), vec![0.0; plan.rows.len()]);
        let weighted = |&row: &u32| {
            Some((places[row as usize]?, self.data.weights.map_or(1.0, |all| all[row as usize])))
        };
        split
            .train
            .iter()
            .filter_map(weighted)
            .for_each(|(row, weight)| weights[row as usize] += weight);
        Fold { weights: weights.into(), test: split.test.iter().filter_map(weighted).unzip() }
    }

    /// Adds to each trial its results on `folds`. Trials differ only in gamma, C, nu and epsilon.
    pub(crate) fn run(
        &self,
        trials: &mut [&mut Trial],
        folds: Range<usize>,
        control: &Control,
    ) -> Result<()> {
        let Some(base) =
            trials.first().filter(|_| !folds.is_empty()).map(|trial| trial.params.clone())
        else {
            return Ok(());
        };
        let key = |trial: &Trial| {
            [
                trial.params.kernel.gamma_value().unwrap_or(0.0),
                -trial.params.epsilon,
                trial.params.nu,
                trial.params.c,
            ]
        };
        trials.sort_by(|left, right| {
            key(left).partial_cmp(&key(right)).unwrap_or(std::cmp::Ordering::Equal)
        });
        control.expect(trials.len() * folds.len());
        let paths: Vec<Vec<Params>> = (trials
            .chunk_by(|left, right| key(left)[0] == key(right)[0]))
        .map(|path| {
            path.iter().map(|trial| Params { probability: false, ..trial.params.clone() }).collect()
        })
        .collect();
        self.each_arena_group(folds, &base, control, |arenas| {
            let mut walks = Vec::new();
            let mut first_trial = 0;
            for points in &paths {
                for arena in arenas {
                    // Where gamma or the landmarks come from the training rows, no two folds share
                    // a kernel.
                    let shared = base.landmarks.is_none() && points[0].kernel.gamma_value().is_ok();
                    let runs = arena.folds.chunks(if shared { arena.folds.len() } else { 1 });
                    walks.extend(runs.map(|folds| Walk {
                        metric: self.metric,
                        arena,
                        folds,
                        first_trial,
                        points,
                        control,
                    }));
                }
                first_trial += points.len();
            }
            let features = arenas[0].data.features;
            let fits = if features.rows() <= SMALL_DATA { walks.len() } else { 1 };
            let budget = Budget::share(&base, fits, features.rows(), features.stored());
            let results = parallel::try_map_at_most(budget.at_once, &walks, |walk| {
                walk.run(budget.cache_bytes)
            })?;
            for (walk, by_fold) in walks.iter().zip(results) {
                for cells in by_fold {
                    let path = trials[walk.first_trial..].iter_mut();
                    path.zip(&cells).for_each(|(trial, cell)| trial.record(cell));
                }
            }
            Ok(())
        })
    }
}

/// The settings that share one gamma, in the order in which each starts from the last.
struct Walk<'a> {
    metric: Metric,
    arena: &'a Arena<'a>,
    folds: &'a [Fold],
    /// The place of the first point among the trials.
    first_trial: usize,
    points: &'a [Params],
    control: &'a Control,
}

impl Walk<'_> {
    /// For each fold, a cell for each point.
    fn run(&self, cache_bytes: usize) -> Result<Vec<Vec<Cell>>> {
        let (Arena { data, plan, .. }, folds) = (self.arena, self.folds);
        let first = &Params { cache_bytes: Some(cache_bytes), ..self.points[0].clone() };
        let kernel = resolve_gamma(*data, plan, &folds[0].weights, first, self.control)?;
        let trainer = match Trainer::new(*data, plan, &folds[0].weights, &kernel, self.control) {
            Err(Error::Data(cause)) => {
                return Ok(vec![vec![Err(cause); self.points.len()]; folds.len()]);
            }
            trainer => trainer?,
        };
        let mut seed = Vec::new();
        let opening = self.step(&trainer, &folds[0], first, &mut seed)?;
        parallel::try_map_at_most(
            trainer.problems_at_once(),
            folds.iter().enumerate(),
            |(place, fold)| {
                let (mut fits, done) = (seed.clone(), usize::from(place == 0));
                let later = self.points[done..]
                    .iter()
                    .map(|point| self.step(&trainer, fold, point, &mut fits));
                std::iter::repeat_n(opening.clone(), done).map(Ok).chain(later).collect()
            },
        )
    }

    /// Fits and scores one point, starting from `fits` and replacing them.
    fn step(
        &self,
        trainer: &Trainer<'_>,
        fold: &Fold,
        point: &Params,
        fits: &mut Vec<Fitted>,
    ) -> Result<Cell> {
        let late = || Ok(Err("the time limit passed".into()));
        self.control.solved(1);
        if self.control.out_of_time() {
            return late();
        }
        *fits = match trainer.fit(&fold.weights, fits, point, self.control) {
            Err(error @ (Error::Parameter { .. } | Error::Impossible(_))) => {
                return Ok(Err(error.to_string()));
            }
            fits => fits?,
        };
        let status =
            widemargin_core::Report::total(fits.iter().map(|fitted| &fitted.report)).status;
        if status == Status::TimeLimit {
            return late();
        }
        let (task, (rows, weights), metric) = (&self.arena.plan.task, &fold.test, self.metric);
        let unit = self.arena.unit;
        let (mut outcomes, mut tally) =
            (Outcomes { weights: weights.clone(), ..Outcomes::default() }, Vec::new());
        for (scores, &row) in trainer.scores(fits, rows, self.control)?.chunks(fits.len()).zip(rows)
        {
            outcomes.truth.push(unit * self.arena.plan.targets[row as usize]);
            outcomes.predicted.push(unit * task.answer(scores, point.rules, &mut tally));
            if metric == Metric::Auc {
                task.class_scores(scores, &mut tally);
                outcomes.class_scores.extend_from_slice(&tally);
            }
        }
        let mut support: Vec<u32> =
            fits.iter().flat_map(|fitted| fitted.terms.iter().map(|term| term.row)).collect();
        support.sort_unstable();
        support.dedup();
        let counted =
            fits.iter().map(|fitted| fitted.report.free + fitted.report.bound).max().unwrap_or(0);
        Ok(Ok((
            outcomes.score(metric),
            if point.is_primal() { counted } else { support.len() },
            status,
        )))
    }
}
