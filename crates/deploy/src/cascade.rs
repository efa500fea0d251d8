//! A linear gate that answers the rows it is sure of, ahead of a kernel classifier.
//!
//! The gate learns the kernel model's own answers, so the data needs no labels. Its class weight
//! and its thresholds are chosen on rows that it was not fitted to.

use widemargin_core::{Control, Error, Result, check, parallel};
use widemargin_data::{Classes, ColumnIndex, Folds, Labels, Matrix, Split};
use widemargin_models::train::{self, Context, Data, Target};
use widemargin_models::{Algorithm, Gate, Params, Svm, TrainError, Weights};

use crate::DeployError;
use crate::quality::costly_support;

/// The weights tried for the second of two classes.
const CLASS_WEIGHTS: [f64; 5] = [1.0, 0.25, 4.0, 16.0, 0.0625];
/// The allowance of disagreements is cut by this many standard deviations, so that the stated
/// agreement also holds on new rows.
const CAUTION: f64 = 2.0;
/// The most steps in which the allowance is shared among the classes.
const MOST_SHARES: usize = 256;
/// The gate's C is high, since it learns answers with no noise, and its gap need not be fine.
const GATE_COST: f64 = 10.0;
const GATE_TOLERANCE: f64 = 1e-3;
/// The score of a class that the gate never saw, so that it never wins.
const ABSENT_SCORE: f64 = -1e30;

/// A model with a gate, and how it did on the held-out rows.
#[derive(Clone, Debug)]
pub struct Cascaded {
    /// The model.
    pub model: Svm,
    /// The share of rows that the gate answers, each of which costs no kernel values.
    pub answered: f64,
    /// The share of rows on which the cascade gives the kernel model's answer.
    pub agreement: f64,
    /// The gate's weight for the second of two classes.
    pub class_weight: f64,
}

/// What a gate thinks of a held-out row.
#[derive(Clone, Copy)]
struct Opinion {
    confidence: f64,
    wrong: bool,
}

/// A gate, with the held-out rows that it answers and how many of those it gets wrong.
struct Candidate {
    gate: Gate,
    answered: usize,
    wrong: usize,
}

/// Adds a gate that leaves at least a share `agreement` of the answers unchanged.
pub fn cascade(
    model: &Svm,
    rows: &Matrix<'_>,
    agreement: f64,
    context: Context<'_>,
) -> Result<Cascaded> {
    costly_support(model, "a cascade")?;
    check::fraction("agreement", agreement)?;
    let classes =
        model.task().classes().ok_or_else(|| Error::impossible(DeployError::NeedsClassifier))?;
    let answers = model.predictor(context.control).predict_ungated(rows)?;
    let answers: Vec<u32> = answers.into_iter().map(|class| class as u32).collect();
    // Thresholds rest on rare events, so they get two thirds of the rows and the fit one third.
    let folds = Folds { count: 3, seed: model.params().solver.seed };
    let Split { test: third, train: rest } = folds.stratified(&answers)?.swap_remove(0);
    let codes = third.iter().map(|&row| answers[row as usize]).collect();
    let taught = Labels { classes: classes.clone(), codes };
    let fitting = rows.select(&third).widened(model.features);
    let held_out = rows.select(&rest);
    let allowed = (1.0 - agreement) * rest.len() as f64;
    let allowed = (allowed - CAUTION * allowed.sqrt()).max(0.0) as usize;

    let class_weights =
        &CLASS_WEIGHTS[..if classes.count() == 2 { CLASS_WEIGHTS.len() } else { 1 }];
    let mut candidates = parallel::try_map(class_weights, |&class_weight| {
        let gate = gate_of(&fit_linear(&fitting, &taught, class_weight, context.control)?, model);
        let mut opinions = vec![Vec::new(); classes.count()];
        for (place, &row) in rest.iter().enumerate() {
            let (class, confidence) = gate.opinion_of(&held_out, place)?;
            let wrong = class != answers[row as usize] as usize;
            opinions[class].push(Opinion { confidence, wrong });
        }
        Ok(set_thresholds(gate, &mut opinions, allowed))
    })?;
    let best = (0..candidates.len()).rev().max_by_key(|&at| candidates[at].answered).unwrap_or(0);
    let Candidate { gate, answered, wrong } = candidates.swap_remove(best);
    let share = |count: usize| count as f64 / rest.len() as f64;
    Ok(Cascaded {
        model: model.clone().with_gate(gate)?,
        answered: share(answered),
        agreement: 1.0 - share(wrong),
        class_weight: class_weights[best],
    })
}

fn fit_linear(
    features: &Matrix<'_>,
    labels: &Labels,
    class_weight: f64,
    control: &Control,
) -> Result<Svm> {
    let weights: Vec<f64> =
        labels.codes.iter().map(|&class| if class == 1 { class_weight } else { 1.0 }).collect();
    let data = Data { features, target: Target::Classes(labels), weights: Some(&weights) };
    let params =
        Params::new(Algorithm::LinearSvc).with("C", GATE_COST)?.with("tol", GATE_TOLERANCE)?;
    train::fit(data, &params, Context::new(control)).map_err(|error| match error.cause() {
        Some(TrainError::OneClass(_)) => Error::data(DeployError::OneAnswer),
        _ => error,
    })
}

/// A linear model's outputs under the kernel model's classes.
fn gate_of(linear: &Svm, model: &Svm) -> Gate {
    let [all, own] =
        [model, linear].map(|model| model.task().classes().map_or(Vec::new(), Classes::names));
    let weights = linear.weights().cloned().unwrap_or_default();
    let width = (0..weights.width()).take_while(|&at| weights.column(at) < model.features).count();
    let copy =
        |output: usize| (weights.vectors[output][..width].to_vec(), linear.intercepts()[output]);
    let output = |name: &String| match (own.iter().position(|known| known == name), own.len()) {
        (None, _) => (vec![0.0; width], ABSENT_SCORE),
        // Two classes share one output, which is the second's lead over the first.
        (Some(0), 2) => (vec![0.0; width], 0.0),
        (Some(_), 2) => copy(0),
        (Some(class), _) => copy(class),
    };
    let (vectors, intercepts) = all[usize::from(all.len() == 2)..].iter().map(output).unzip();
    let columns =
        weights.columns.as_ref().map(|kept| ColumnIndex::new(kept.columns()[..width].to_vec()));
    let thresholds = vec![f64::MAX; all.len()];
    Gate { weights: Weights { columns, vectors }, intercepts, thresholds }
}

/// Shares the allowed disagreements among the classes so that the gate answers the most rows.
fn set_thresholds(gate: Gate, opinions: &mut [Vec<Opinion>], allowed: usize) -> Candidate {
    let unit = allowed / MOST_SHARES + 1;
    let units = allowed / unit;
    // For each number of units: a class's rows above its next disagreement.
    let reach = |rows: &mut Vec<Opinion>| {
        rows.sort_by(|a, b| b.confidence.total_cmp(&a.confidence).then(b.wrong.cmp(&a.wrong)));
        let wrong = (0..rows.len()).filter(|&at| rows[at].wrong).step_by(unit);
        wrong.chain(std::iter::repeat(rows.len())).take(units + 1).collect()
    };
    let reaches: Vec<Vec<usize>> = opinions.iter_mut().map(reach).collect();
    let mut candidate = Candidate { gate, answered: 0, wrong: 0 };
    for (class, share) in best_shares(&reaches, units).into_iter().enumerate() {
        let rows = &opinions[class][..reaches[class][share]];
        // The threshold is the last confidence that was checked, never one beyond it.
        let threshold = rows.last().map_or(f64::MAX, |last| last.confidence);
        candidate.gate.thresholds[class] = threshold;
        for row in rows.iter().filter(|row| row.confidence > threshold) {
            candidate.answered += 1;
            candidate.wrong += usize::from(row.wrong);
        }
    }
    candidate
}

/// The units for each class that reach the most rows in all, by dynamic programming.
fn best_shares(reaches: &[Vec<usize>], units: usize) -> Vec<usize> {
    let mut best = vec![(0, Vec::new()); units + 1];
    for reach in reaches {
        let extend = |units: usize| {
            let rows = |own: usize| best[units - own].0 + reach[own];
            let own = (0..=units).rev().max_by_key(|&own| rows(own)).unwrap_or(0);
            (rows(own), [&best[units - own].1[..], &[own]].concat())
        };
        best = (0..=units).map(extend).collect();
    }
    best.swap_remove(units).1
}
