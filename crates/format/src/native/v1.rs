//! Format version 1, in which the parameters and the reports had fixed places.

use serde::Deserialize;
use widemargin_core::{KernelKind, Result};
use widemargin_models::History;

use super::array::{Array, array};
use super::record::{self, StoredReport};
use super::schema::{self, Entry, Record, choice, code};

/// A model's code is its place among these, with the kernel models first.
const KERNEL_MODELS: &[&str] = &["svc", "nu-svc", "svr", "nu-svr", "one-class"];
const LINEAR_MODELS: &[&str] = &["linear-svc", "linear-svr", "linear-one-class"];
const CLASSIFIER_LOSSES: &[&str] = &["hinge", "squared-hinge", "logistic"];
const SCHEMES: &[&str] = &["ovo", "ovr", "crammer-singer"];
const REGRESSION_LOSSES: &[&str] = &["epsilon-insensitive", "squared-epsilon-insensitive"];

#[derive(Deserialize)]
pub(super) struct File<'a> {
    #[serde(borrow)]
    preparation: schema::Preparation<'a>,
    algorithm: u8,
    kernel: schema::Kernel,
    params: Params<'a>,
    model: schema::Svm<'a>,
    reports: Vec<StoredReport<u8>>,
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
    class_weights: Vec<(&'a str, f64)>,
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

/// The name of a choice. An unknown code gets one that no parameter accepts.
fn name(names: &[&'static str], code: u8) -> Entry<'static> {
    Entry::Text(names.get(usize::from(code)).unwrap_or(&"unknown"))
}

impl<'a> File<'a> {
    pub fn migrate(self) -> Result<schema::File<'a>> {
        let reports = self.reports.into_iter().map(record::report).collect::<Result<Vec<_>>>()?;
        let Self { preparation, mut kernel, model, rows, added_rows, .. } = self;
        if usize::from(self.algorithm) >= KERNEL_MODELS.len() {
            // Version 1 let a linear model name any kernel, and ignored it.
            kernel.kind = code(KernelKind::Linear);
        }
        let class_weights = self.class_weights.values();
        let history = History { origin: choice(self.origin)?, rows, added_rows, class_weights };
        let mut record = self.params.into_record(matches!(model.task, schema::Task::Regression));
        record.push(("model", name(&[KERNEL_MODELS, LINEAR_MODELS].concat(), self.algorithm)));
        record.extend(record::of_outcome(&reports, &history));
        // Version 1 put the class weights into the sigmoids, so it picks the most probable class.
        Ok(schema::File { preparation, kernel, model, costs: array(&[]), record })
    }
}

impl<'a> Params<'a> {
    fn into_record(self, regression: bool) -> Record<'a> {
        let losses = if regression { REGRESSION_LOSSES } else { CLASSIFIER_LOSSES };
        let intercept = match self.intercept {
            Intercept::Free => Entry::Text("free"),
            Intercept::Penalised(value) => Entry::Number(value),
            Intercept::None => Entry::Text("none"),
        };
        let given = (!self.class_weights.is_empty()).then_some(Entry::ByLabel(self.class_weights));
        let class_weight = self.balanced.then_some(Entry::Text("balanced")).or(given);
        let entries = [
            ("C", Some(Entry::Number(self.c))),
            ("nu", Some(Entry::Number(self.nu))),
            ("epsilon", Some(Entry::Number(self.epsilon))),
            ("tol", self.tolerance.map(Entry::Number)),
            ("max_iter", self.max_iterations.map(Entry::Count)),
            ("class_weight", class_weight),
            ("multiclass", self.multiclass.map(|code| name(SCHEMES, code))),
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
