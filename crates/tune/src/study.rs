//! Scoring many settings on the same folds, with as much shared between the fits as is sound.
//!
//! A fold is the whole problem with zero weight on its held-out rows. So all folds use one kernel
//! operator and its cache, and the solver scores the held-out rows as it goes.

use std::ops::Range;
use std::sync::Arc;

use widemargin_core::{Control, Error, Gamma, Result, Status, parallel};
use widemargin_data::{Folds, Matrix, Split};
use widemargin_models::Params;
use widemargin_models::train::{Data, Fitted, Plan, Target, Trainer, resolve_gamma};

use crate::{Metric, Outcomes, Trial};

/// Up to this many rows, several gammas run at once, each with its share of the cache.
const SMALL_DATA: usize = 10_000;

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

/// Data that one or more folds share.
struct Arena<'a> {
    prepared: Prepared<'a>,
    folds: Range<usize>,
}

/// Data and folds on which settings are compared.
pub struct Study<'a> {
    data: Data<'a>,
    splits: &'a [Split],
    arenas: Vec<Arena<'a>>,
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
        let whole = Arena {
            prepared: Prepared { features: data.features.view(), values: None },
            folds: 0..splits.len(),
        };
        Ok(Self { data, splits, arenas: vec![whole], metric })
    }

    /// Prepares the data anew for each fold. `prepare` gets weights that are zero on held-out rows.
    pub fn prepared_by(
        mut self,
        prepare: impl Fn(&[f64]) -> Result<Prepared<'a>> + Sync,
    ) -> Result<Self> {
        self.arenas = parallel::try_map(self.splits.iter().enumerate(), |(fold, split)| {
            let weights = split.training_weights(self.data.features.rows(), self.data.weights);
            Ok(Arena { prepared: prepare(&weights)?, folds: fold..fold + 1 })
        })?;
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

    fn data_of<'b>(&'b self, arena: &'b Arena<'_>) -> Data<'b> {
        let target = arena
            .prepared
            .values
            .as_ref()
            .map_or(self.data.target, |(values, _)| Target::Values(values));
        Data { features: &arena.prepared.features, target, weights: self.data.weights }
    }

    /// The gamma that the rule "scale" gives on the first fold.
    pub(crate) fn natural_gamma(&self, params: &Params) -> Result<f64> {
        let (data, mut params) = (self.data_of(&self.arenas[0]), params.clone());
        params.kernel.gamma = Gamma::Scale;
        let plan = Plan::new(data, &params)?;
        resolve_gamma(data, &plan, &self.fold(&plan, 0).weights, &params)?.kernel.gamma_value()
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
        let Some(mut base) = trials.first().map(|trial| trial.params.clone()) else {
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
        let paths: Vec<&[&mut Trial]> =
            trials.chunk_by(|left, right| key(left)[0] == key(right)[0]).collect();
        let arenas = self.arenas.iter().map(|arena| {
            (arena, arena.folds.start.max(folds.start)..arena.folds.end.min(folds.end))
        });
        let arenas =
            parallel::try_map(arenas.filter(|(_, folds)| !folds.is_empty()), |(arena, folds)| {
                let plan = Plan::new(self.data_of(arena), &base)?;
                let folds: Vec<Fold> = folds.map(|fold| self.fold(&plan, fold)).collect();
                Ok((arena, plan, folds))
            })?;
        let jobs: Vec<_> =
            paths.iter().flat_map(|path| arenas.iter().map(move |arena| (*path, arena))).collect();
        let small = self.data.features.rows() <= SMALL_DATA;
        base.cache_bytes =
            base.cache_bytes.map(|bytes| if small { bytes / jobs.len() } else { bytes });
        let run =
            |(path, (arena, plan, folds)): (&[&mut Trial], &(&Arena<'_>, Plan, Vec<Fold>))| {
                let points: Vec<Params> = path
                    .iter()
                    .map(|trial| Params {
                        probability: false,
                        cache_bytes: base.cache_bytes,
                        ..trial.params.clone()
                    })
                    .collect();
                Walk { study: self, arena, plan, points: &points, control }.along(folds)
            };
        let results =
            if small { parallel::try_map(jobs, run) } else { jobs.into_iter().map(run).collect() }?;
        let lengths: Vec<usize> = paths.iter().map(|path| path.len()).collect();
        let mut rest = trials;
        for (length, by_arena) in lengths.into_iter().zip(results.chunks(arenas.len().max(1))) {
            let path = rest.split_off_mut(..length).unwrap_or_default();
            for cells in by_arena.iter().flatten() {
                path.iter_mut().zip(cells).for_each(|(trial, cell)| trial.record(cell));
            }
        }
        Ok(())
    }
}

/// The settings that share one gamma, in the order in which each starts from the last.
struct Walk<'a> {
    study: &'a Study<'a>,
    arena: &'a Arena<'a>,
    plan: &'a Plan,
    points: &'a [Params],
    control: &'a Control,
}

impl Walk<'_> {
    /// For each fold, a cell for each point.
    fn along(&self, folds: &[Fold]) -> Result<Vec<Vec<Cell>>> {
        let (data, first) = (self.study.data_of(self.arena), &self.points[0]);
        if folds.len() > 1 && (first.landmarks.is_some() || first.kernel.gamma_value().is_err()) {
            // Gamma or the landmarks come from the training rows, so no two folds share a kernel.
            return Ok(parallel::try_map(folds.chunks(1), |fold| self.along(fold))?.concat());
        }
        let kernel = resolve_gamma(data, self.plan, &folds[0].weights, first)?;
        let trainer = match Trainer::new(data, self.plan, &folds[0].weights, &kernel) {
            Err(Error::Data(cause)) => {
                return Ok(vec![vec![Err(cause); self.points.len()]; folds.len()]);
            }
            trainer => trainer?,
        };
        let mut seed = Vec::new();
        let opening = self.step(&trainer, &folds[0], first, &mut seed)?;
        parallel::try_map(folds.iter().enumerate(), |(place, fold)| {
            let (mut fits, done) = (seed.clone(), usize::from(place == 0));
            let later =
                self.points[done..].iter().map(|point| self.step(&trainer, fold, point, &mut fits));
            std::iter::repeat_n(opening.clone(), done).map(Ok).chain(later).collect()
        })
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
        let (task, (rows, weights), metric) = (&self.plan.task, &fold.test, self.study.metric);
        let unit = self.arena.prepared.values.as_ref().map_or(1.0, |&(_, factor)| 1.0 / factor);
        let (mut outcomes, mut tally) =
            (Outcomes { weights: weights.clone(), ..Outcomes::default() }, Vec::new());
        for (scores, &row) in trainer.scores(fits, rows, self.control)?.chunks(fits.len()).zip(rows)
        {
            outcomes.truth.push(unit * self.plan.targets[row as usize]);
            outcomes.predicted.push(unit * task.answer(scores, point.rules, &mut tally));
            if metric == Metric::Auc {
                task.class_scores(scores, &mut tally);
                outcomes.class_scores.extend_from_slice(&tally);
            }
        }
        let mut support: Vec<u32> =
            fits.iter().flat_map(|fitted| fitted.terms.iter().map(|term| term.0)).collect();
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
