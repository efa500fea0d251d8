//! What a summary says of a model.

use serde_json::json;
use widemargin_core::name_of;
use widemargin_format::General;
use widemargin_models::{Group, Method, Origin, Parameter, Params, Scheme, Svm, Task, Value};
use widemargin_pipeline::Pipeline;
use widemargin_prep::{Affine, Encoder, Encoding, Frame, Kind, Preparation, Scaling, Skipped};

use crate::summary::{Summary, percent, short};

/// Above this share of support vectors, the summary says what to try.
const MANY_SUPPORT_VECTORS: f64 = 0.3;
/// Classes and columns that are listed for people. JSON has them all.
const MOST_LISTED: usize = 40;

/// Describes a pipeline. `frame` is its training table, which knows why columns were left out.
pub fn pipeline(pipeline: &Pipeline, frame: Option<&Frame>) -> Summary {
    let mut summary = Summary::default();
    let model = &pipeline.model;
    let origin = model.history().origin;
    if let Some(encoder) = pipeline.preparation.encoder() {
        columns(&mut summary, encoder, frame);
    }
    preparation(&mut summary, &pipeline.preparation);
    let (values, text) = parameters(model.params(), origin == Origin::Imported);
    summary.values(values);
    summary.line("model", text);
    summary.value("features", model.features);
    summary.value("origin", name_of(&Origin::NAMES, origin));
    summary.value("approximate", origin.is_approximate());
    if origin != Origin::Exact {
        summary.line("kind", name_of(&Origin::NAMES, origin));
    }
    task(&mut summary, pipeline);
    fit(&mut summary, model);
    summary
}

/// The parameters that a model has, as JSON and as text. A foreign file records only its kernel.
pub fn parameters(params: &Params, imported: bool) -> (serde_json::Value, String) {
    let unknown = |key: &str| {
        imported && !["kernel", "gamma", "degree", "coef0", "loss", "penalty"].contains(&key)
    };
    let mut values = json!({});
    let mut texts = Vec::new();
    for (key, value) in params.entries() {
        let Some(parameter) = Parameter::find(key) else {
            values[key] = json!(value.to_string());
            texts.push(value.to_string());
            continue;
        };
        let unused = key == "kernel" && params.is_linear();
        if parameter.group != Group::Model || unknown(key) || unused {
            continue;
        }
        let (value, text) = match value {
            // Other lines say what a flag has added.
            Value::Flag(_) => continue,
            Value::Count(count) => (json!(count), count.to_string()),
            Value::Number(number) if number.is_finite() => (json!(number), short(number)),
            other => (json!(other.to_string()), other.to_string()),
        };
        values[key] = value;
        texts.push(format!("{key} = {text}"));
    }
    (values, texts.join(", "))
}

/// A column's role, and how it is encoded or why it is left out.
fn role(column: usize, encoder: &Encoder, frame: Option<&Frame>) -> (&'static str, String) {
    let field = encoder.fields.binary_search_by_key(&column, |field| field.column);
    let skipped = frame.map_or(&[][..], |frame| &frame.skipped);
    let skip = skipped.binary_search_by_key(&column, |&(column, _)| column);
    match (field.map(|at| &encoder.fields[at].encoding), skip.map(|at| skipped[at].1)) {
        (Ok(Encoding::Numeric { kind: Kind::Date, fill, .. }), _) => {
            ("date", format!("as days since 1970; a blank is {}", short(*fill)))
        }
        (Ok(Encoding::Numeric { fill, .. }), _) => {
            ("number", format!("a blank is {}", short(*fill)))
        }
        (Ok(Encoding::OneHot { names, fill }), _) => {
            let blank = match &*names[*fill as usize] {
                "" => "blank is one of them".into(),
                name => format!("a blank is {name:?}"),
            };
            ("category", format!("{} values, one-hot; {blank}", names.len()))
        }
        _ if encoder.label == Some(column) => ("label", String::new()),
        _ if encoder.weight == Some(column) => ("weight", String::new()),
        (_, Ok(Skipped::Identifier)) => {
            ("left out", "it identifies rows; keep it with --numeric or --categorical".into())
        }
        (_, Ok(Skipped::Constant)) => ("left out", "it never varies".into()),
        _ => ("left out", String::new()),
    }
}

fn columns(summary: &mut Summary, encoder: &Encoder, frame: Option<&Frame>) {
    let mut entries = Vec::new();
    let mut listed = Vec::new();
    for (column, name) in encoder.names.iter().enumerate() {
        let (role, detail) = role(column, encoder, frame);
        entries.push(json!({ "name": name, "role": role, "detail": detail }));
        if encoder.names.len() <= MOST_LISTED || role != "number" {
            listed.push(vec![name.clone(), role.into(), detail]);
        }
    }
    if listed.len() < entries.len() {
        let others = format!("{} others", entries.len() - listed.len());
        listed.push(vec![others, "number".into(), "a blank is the median".into()]);
    }
    summary.value("columns", entries);
    summary.table("columns", &listed, 3);
    let scaled = encoder.fields.iter().any(|field| field.encoding.map() != Affine::IDENTITY);
    summary.value("scaled", scaled);
}

fn preparation(summary: &mut Summary, preparation: &Preparation) {
    if let Some(scaler) = &preparation.scaler {
        let name = name_of(&Scaling::NAMES, scaler.rule);
        let shifted = scaler.maps.iter().filter(|map| map.shift != 0.0).count();
        let automatic = format!(
            "a value lies beyond +-10, so features are scaled: {shifted} by min-max, {} by max-abs \
             (--scale none turns this off)",
            scaler.maps.len() - shifted
        );
        summary.value("scaling", name);
        summary.line("scaling", if scaler.rule == Scaling::Auto { &automatic } else { name });
    } else if preparation.encoder().is_none() {
        summary.value("scaling", "none");
        summary.line("scaling", "none");
    }
    if let Some(pca) = &preparation.pca {
        let count = pca.components();
        let share = percent(pca.explained.iter().sum());
        summary.value("pca", count);
        summary.line("pca", format!("{count} components, with {share} of the variance"));
    }
}

fn task(summary: &mut Summary, pipeline: &Pipeline) {
    let Pipeline { preparation, model } = pipeline;
    let (name, detail) = match (model.task(), preparation.target) {
        (Task::Classification(classes, scheme), _) => {
            let names = classes.names();
            let how = match scheme {
                Scheme::Binary => "",
                Scheme::Pairs => " (one-vs-one)",
                Scheme::PerClass => " (a score each)",
            };
            let listed = names[..names.len().min(MOST_LISTED)].join(", ");
            let more = if names.len() > MOST_LISTED { ", ..." } else { "" };
            summary.value("classes", names);
            ("classification", format!(" of {} classes{how}: {listed}{more}", classes.count()))
        }
        (Task::Regression, Some(map)) => {
            let units = format!("mean {}, unit {}", short(map.shift), short(1.0 / map.factor));
            ("regression", format!("; the target is standardised inside the model ({units})"))
        }
        (Task::Regression, None) => ("regression", String::new()),
        (Task::Novelty, _) => ("novelty detection", String::new()),
    };
    summary.value("task", name);
    summary.line("task", format!("{name}{detail}"));
    summary.value("probability", model.probability_columns().is_some());
    if let Some(scale) = pipeline.error_scale() {
        summary.value("error_scale", scale);
        summary.line("error scale", format!("{} (Laplace)", short(scale)));
    } else if model.calibration().is_some() {
        summary.line("probabilities", "yes");
    }
    summary.value("cascade", model.gate().is_some());
    if model.gate().is_some() {
        summary.line("cascade", "a linear model answers the rows it is sure of");
    }
}

fn fit(summary: &mut Summary, model: &Svm) {
    let report = model.report();
    let history = model.history();
    let vectors = model.support_size();
    summary.value("support_vectors", vectors);
    if model.reports().is_empty() {
        summary.line("features", model.features);
        if let Some(support) = model.support() {
            summary.line("support vectors", support.count());
        }
        return;
    }
    summary.values(json!({
        "rows": history.rows, "added_rows": history.added_rows, "refit_due": history.refit_due(),
        "converged": report.converged(), "status": report.status.to_string(),
        "objective": report.objective, "kkt_violation": report.violation,
        "iterations": report.iterations,
        "free_support_vectors": report.free, "bound_support_vectors": report.bound,
    }));
    let added = match history.added_rows {
        0 => String::new(),
        rows => format!(", and {rows} added since"),
    };
    summary.line("data", format!("{} rows{added}; {} features", history.rows, model.features));
    let primal = model.params().method != Method::Exact || history.origin == Origin::Compressed;
    let measure = if primal { "duality gap" } else { "KKT violation" };
    let status = if report.converged() { "converged" } else { "NOT CONVERGED" };
    let violation = format!("{measure} {:.1e}", report.violation);
    let objective = General(report.objective, 8);
    let work = format!("{} iterations", report.iterations);
    summary.line("fit", format!("{status}: {violation}, objective {objective}, {work}"));
    let share = vectors as f64 / (history.rows + history.added_rows) as f64;
    let kinds = if primal && !model.params().is_linear() {
        String::new()
    } else {
        format!("; multipliers: {} free, {} at the bound", report.free, report.bound)
    };
    summary.line("support vectors", format!("{vectors} ({} of the rows){kinds}", percent(share)));
    if !report.converged() {
        summary.note(format!("not converged: {}", report.status));
    }
    if share > MANY_SUPPORT_VECTORS && !primal {
        let advice = match model.task() {
            _ if model.params().formulation.nu().is_some() => "try a lower nu",
            _ if report.free > report.bound => {
                "the kernel may be too narrow: try a lower gamma, or --tune"
            }
            Task::Regression => "try a wider --epsilon, --tune, or `widemargin compress`",
            _ => "try a higher C, --tune, or `widemargin compress`",
        };
        let trouble = "more than 30% of the rows are support vectors, which slows prediction";
        summary.note(format!("{trouble}; {advice}"));
    }
    if history.refit_due() {
        summary
            .note("approximate updates have added more than 20% to the rows: a full refit is due");
    }
}
