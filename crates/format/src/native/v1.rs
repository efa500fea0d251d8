//! Format version 1, in which the parameters and the reports had fixed places.

use serde::Deserialize;
use widemargin_core::{Report, Result};
use widemargin_models::History;

use super::array::{Array, array};
use super::record;
use super::schema::{self, Entry, Label, Record, choice};

const MODELS: &[&str] = &[
    "svc",
    "nu-svc",
    "svr",
    "nu-svr",
    "one-class",
    "linear-svc",
    "linear-svr",
    "linear-one-class",
];
const CLASSIFIER_LOSSES: &[&str] = &["hinge", "squared-hinge", "logistic"];
const REGRESSION_LOSSES: &[&str] = &["epsilon-insensitive", "squared-epsilon-insensitive"];

#[derive(Deserialize)]
pub(super) struct File<'a> {
    #[serde(borrow)]
    preparation: schema::Preparation<'a>,
    algorithm: u8,
    kernel: schema::Kernel,
    params: Params<'a>,
    model: schema::Svm<'a>,
    /// The status, objective, violation, iterations, and free and bound multipliers.
    reports: Vec<(u8, f64, f64, u64, u64, u64)>,
    origin: u8,
    rows: u64,
    added_rows: u64,
    class_weights: Array<'a, f64>,
}

#[derive(Deserialize)]
struct Params<'a> {
    c: f64,
    nu: f64,
    epsilon: f64,
    tolerance: Option<f64>,
    max_iterations: Option<u64>,
    balanced: bool,
    #[serde(borrow)]
    class_weights: Vec<(Label<'a>, f64)>,
    multiclass: Option<u8>,
    probability: bool,
    seed: u64,
    loss: Option<u8>,
    penalty: u8,
    intercept: Intercept,
    landmarks: Option<u64>,
    compatibility: u8,
}

#[derive(Deserialize)]
enum Intercept {
    Free,
    Penalised(f64),
    None,
}

fn text(name: &'static str) -> Entry<'static> {
    Entry::Text(name.into())
}

/// The name of a choice. An unknown code gets one that no parameter accepts.
fn name(names: &[&'static str], code: u8) -> Entry<'static> {
    text(names.get(usize::from(code)).unwrap_or(&"unknown"))
}

impl<'a> File<'a> {
    pub fn migrate(self) -> Result<schema::File<'a>> {
        let report = |(status, objective, violation, iterations, free, bound)| {
            Ok(Report {
                status: choice(status)?,
                objective,
                violation,
                iterations,
                free: free as usize,
                bound: bound as usize,
            })
        };
        let reports = self.reports.into_iter().map(report).collect::<Result<Vec<_>>>()?;
        let Self { preparation, kernel, model, rows, added_rows, .. } = self;
        let class_weights = self.class_weights.values();
        let history = History { origin: choice(self.origin)?, rows, added_rows, class_weights };
        let mut record = self.params.into_record(matches!(model.task, schema::Task::Regression));
        record.push(("model", name(MODELS, self.algorithm)));
        record.extend(record::of_outcome(&reports, &history));
        // Version 1 put the class weights into the sigmoids, so it picks the most probable class.
        Ok(schema::File { preparation, kernel, model, costs: array(&[]), record })
    }
}

impl<'a> Params<'a> {
    fn into_record(self, regression: bool) -> Record<'a> {
        let losses = if regression { REGRESSION_LOSSES } else { CLASSIFIER_LOSSES };
        let intercept = match self.intercept {
            Intercept::Free => text("free"),
            Intercept::Penalised(value) => Entry::Number(value),
            Intercept::None => text("none"),
        };
        let given = (!self.class_weights.is_empty()).then_some(Entry::ByLabel(self.class_weights));
        let entries = [
            ("C", Some(Entry::Number(self.c))),
            ("nu", Some(Entry::Number(self.nu))),
            ("epsilon", Some(Entry::Number(self.epsilon))),
            ("tol", self.tolerance.map(Entry::Number)),
            ("max_iter", self.max_iterations.map(Entry::Count)),
            ("class_weight", if self.balanced { Some(text("balanced")) } else { given }),
            (
                "multiclass",
                self.multiclass.map(|code| name(&["ovo", "ovr", "crammer-singer"], code)),
            ),
            ("probability", Some(Entry::Flag(self.probability))),
            ("seed", Some(Entry::Count(self.seed))),
            ("loss", self.loss.map(|code| name(losses, code))),
            ("penalty", Some(name(&["l2", "l1"], self.penalty))),
            ("intercept", Some(intercept)),
            ("landmarks", self.landmarks.map(Entry::Count)),
            ("compatibility", Some(name(&["native", "libsvm"], self.compatibility))),
        ];
        entries.into_iter().filter_map(|(key, entry)| Some((key, entry?))).collect()
    }
}
