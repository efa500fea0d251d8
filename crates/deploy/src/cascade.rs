//! A linear gate that answers the rows it is sure of, ahead of a kernel classifier.
//!
//! The gate learns the kernel model's own answers, so the data needs no labels. Its class weight
//! and its thresholds are chosen on rows that it was not fitted to.

use widemargin_core::{Error, Result, check, parallel};
use widemargin_data::{Folds, Labels, Matrix};
use widemargin_models::train::{self, Context, Data, Target};
use widemargin_models::{Algorithm, Gate, Model, Params};

/// The weights tried for the second of two classes.
const CLASS_WEIGHTS: [f64; 5] = [1.0, 0.25, 4.0, 16.0, 0.0625];
/// The allowance of disagreements is cut by this many standard deviations, so that the stated
/// agreement also holds on new rows.
const CAUTION: f64 = 2.0;
/// The most steps in which the allowance is shared among the classes.
const MOST_SHARES: usize = 256;

/// A model with a gate, and how it did on the held-out rows.
#[derive(Clone, Debug)]
pub struct Cascaded {
    /// The model.
    pub model: Model,
    /// The share of rows that the gate answers, each of which costs no kernel values.
    pub answered: f64,
    /// The share of rows on which the cascade gives the kernel model's answer.
    pub agreement: f64,
    /// The gate's weight for the second of two classes.
    pub class_weight: f64,
}

/// Adds a gate that leaves at least a share `agreement` of the answers unchanged.
pub fn cascade(
    model: &Model,
    rows: &Matrix<'_>,
    agreement: f64,
    context: Context<'_>,
) -> Result<Cascaded> {
    crate::costly_support(model, "a cascade")?;
    check::fraction("agreement", agreement)?;
    let classes = model
        .task
        .classes()
        .ok_or_else(|| Error::Impossible("a cascade needs a classifier".into()))?;
    let answers = model.predictor(context.control).predict_ungated(rows)?;
    let labels = Labels {
        classes: classes.clone(),
        codes: answers.iter().map(|&class| class as u32).collect(),
    };
    // Thresholds rest on rare events, so they get two thirds of the rows and the fit one third.
    let split =
        Folds { count: 3, seed: model.params.seed }.stratified(&labels.codes)?.swap_remove(0);
    let (fitting, held_out) =
        (rows.select(&split.test).widened(model.features), rows.select(&split.train));
    let pick =
        |rows: &[u32]| rows.iter().map(|&row| labels.codes[row as usize]).collect::<Vec<u32>>();
    let (taught, truth) =
        (Labels { classes: classes.clone(), codes: pick(&split.test) }, pick(&split.train));
    let allowed = (1.0 - agreement) * truth.len() as f64;
    let allowed = (allowed - CAUTION * allowed.sqrt()).max(0.0) as usize;

    let candidates = &CLASS_WEIGHTS[..if classes.count() == 2 { CLASS_WEIGHTS.len() } else { 1 }];
    let gates = parallel::try_map(candidates, |&class_weight| {
        let weights: Vec<f64> =
            taught.codes.iter().map(|&class| if class == 1 { class_weight } else { 1.0 }).collect();
        let data =
            Data { features: &fitting, target: Target::Classes(&taught), weights: Some(&weights) };
        let params = Params { c: 10.0, tolerance: Some(1e-3), ..Params::new(Algorithm::LinearSvc) };
        let linear = train::fit(data, &params, Context::new(context.control)).map_err(|error| {
            if matches!(error, Error::Data(_)) {
                Error::Data(
                    "a cascade needs rows on which the model gives two or more answers".into(),
                )
            } else {
                error
            }
        })?;
        let mut gate = gate_of(&linear, model);
        let mut opinions = vec![Vec::new(); classes.count()];
        for (row, &truth) in truth.iter().enumerate() {
            let (class, confidence) = gate.opinion_of(&held_out, row)?;
            opinions[class].push((confidence, class != truth as usize));
        }
        let (answered, wrong) = set_thresholds(&mut gate, &mut opinions, allowed);
        Ok((answered, wrong, class_weight, gate))
    })?;
    let best = gates.into_iter().rev().max_by_key(|gate| gate.0);
    let (answered, wrong, class_weight, gate) =
        best.ok_or_else(|| Error::Impossible("no gate could be fitted".into()))?;
    let share = |count: usize| count as f64 / truth.len() as f64;
    Ok(Cascaded {
        model: Model { gate: Some(gate), ..model.clone() },
        answered: share(answered),
        agreement: 1.0 - share(wrong),
        class_weight,
    })
}

/// A linear model's outputs under the kernel model's classes. One that it lacks never wins.
fn gate_of(linear: &Model, model: &Model) -> Gate {
    let (all, own) = [model, linear]
        .map(|model| model.task.classes().map_or(Vec::new(), |classes| classes.names()))
        .into();
    let mut weights = linear.weights.clone().unwrap_or_default();
    let width = (0..weights.width()).take_while(|&at| weights.column(at) < model.features).count();
    weights.columns = weights
        .columns
        .map(|kept| widemargin_data::ColumnIndex::new(kept.columns()[..width].to_vec()));
    let output = |class: usize| match (own.iter().position(|name| *name == all[class]), own.len()) {
        (Some(0), 2) | (None, _) => {
            (vec![0.0; width], if own.contains(&all[class]) { 0.0 } else { -1e30 })
        }
        (Some(_), 2) => (weights.vectors[0][..width].to_vec(), linear.intercepts[0]),
        (Some(at), _) => (weights.vectors[at][..width].to_vec(), linear.intercepts[at]),
    };
    let (vectors, intercepts) = (usize::from(all.len() == 2)..all.len()).map(output).unzip();
    Gate {
        weights: widemargin_models::Weights { vectors, ..weights },
        intercepts,
        thresholds: vec![f64::MAX; all.len()],
    }
}

/// Shares the allowed disagreements among the classes so that the gate answers the most rows.
/// Returns the rows answered, and how many of them disagree.
fn set_thresholds(
    gate: &mut Gate,
    opinions: &mut [Vec<(f64, bool)>],
    allowed: usize,
) -> (usize, usize) {
    let unit = allowed / MOST_SHARES + 1;
    // For each class and each number of units: the rows above its next disagreement.
    let reach: Vec<Vec<usize>> = (opinions.iter_mut())
        .map(|rows| {
            rows.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
            let wrong = (0..rows.len()).filter(|&at| rows[at].1).step_by(unit);
            wrong.chain(std::iter::repeat(rows.len())).take(allowed / unit + 1).collect()
        })
        .collect();
    // The best coverage for each number of units, with the units that each class took.
    let mut best = vec![(0, Vec::new()); allowed / unit + 1];
    for reach in &reach {
        let extend = |units: usize| {
            let own =
                (0..=units).rev().max_by_key(|&own| best[units - own].0 + reach[own]).unwrap_or(0);
            (best[units - own].0 + reach[own], [&best[units - own].1[..], &[own]].concat())
        };
        best = (0..best.len()).map(extend).collect();
    }
    let (mut answered, mut wrong) = (0, 0);
    for (class, &units) in best[best.len() - 1].1.iter().enumerate() {
        let rows = &opinions[class][..reach[class][units]];
        // The threshold is the last confidence that was checked, never one beyond it.
        gate.thresholds[class] = rows.last().map_or(f64::MAX, |last| last.0);
        for row in rows.iter().filter(|row| row.0 > gate.thresholds[class]) {
            (answered, wrong) = (answered + 1, wrong + usize::from(row.1));
        }
    }
    (answered, wrong)
}
