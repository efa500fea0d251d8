//! What a summary says of a model.

use serde_json::{Value, json};
use widemargin_core::name_of;
use widemargin_format::General;
use widemargin_models::{Group, Method, Origin, Parameter, Params, Scheme, Support, Svm, Task};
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
    if let Some(encoder) = pipeline.preparation.encoder() {
        columns(&mut summary, encoder, frame);
    }
    preparation(&mut summary, &pipeline.preparation);
    let (values, text) = parameters(model.params(), model.history().origin == Origin::Imported);
    summary.json.extend(values);
    summary.line("model", text);
    summary.value("features", model.features);
    summary.value("origin", name_of(&Origin::NAMES, model.history().origin));
    summary.value("approximate", model.history().origin.is_approximate());
    if model.history().origin != Origin::Exact {
        summary.line("kind", name_of(&Origin::NAMES, model.history().origin));
    }
    task(&mut summary, pipeline);
    fit(&mut summary, model);
    summary
}

/// The parameters that a model has, as JSON and as text. A foreign file records only its kernel.
pub fn parameters(params: &Params, imported: bool) -> (serde_json::Map<String, Value>, String) {
    let unknown = |key: &str| {
        imported && !["kernel", "gamma", "degree", "coef0", "loss", "penalty"].contains(&key)
    };
    let mut values = serde_json::Map::new();
    let mut texts = Vec::new();
    for (key, value) in params.entries() {
        let Some(parameter) = Parameter::find(key) else {
            values.insert(key.into(), json!(value.to_string()));
            texts.push(value.to_string());
            continue;
        };
        if parameter.group != Group::Model || unknown(key) || key == "kernel" && params.is_linear()
        {
            continue;
        }
        let (value, text) = match value {
            // Other lines say what a flag has added.
            widemargin_models::Value::Flag(_) => continue,
            widemargin_models::Value::Count(count) => (json!(count), count.to_string()),
            widemargin_models::Value::Number(number) if number.is_finite() => {
                (json!(number), short(number))
            }
            other => (json!(other.to_string()), other.to_string()),
        };
        values.insert(key.into(), value);
        texts.push(format!("{key} = {text}"));
    }
    (values, texts.join(", "))
}

fn columns(summary: &mut Summary, encoder: &Encoder, frame: Option<&Frame>) {
    let decision = |column: usize| {
        let field = encoder
            .fields
            .binary_search_by_key(&column, |field| field.column)
            .map(|at| &encoder.fields[at].encoding);
        let skipped = frame.and_then(|frame| {
            frame
                .skipped
                .binary_search_by_key(&column, |entry| entry.0)
                .ok()
                .map(|at| frame.skipped[at].1)
        });
        match (field, skipped) {
            (Ok(Encoding::Numeric { kind, fill, .. }), _) if *kind == Kind::Date => {
                ("date", format!("as days since 1970; a blank is {}", short(*fill)))
            }
            (Ok(Encoding::Numeric { fill, .. }), _) => {
                ("number", format!("a blank is {}", short(*fill)))
            }
            (Ok(Encoding::OneHot { names, fill }), _) => (
                "category",
                match &*names[*fill as usize] {
                    "" => format!("{} values, one-hot; blank is one of them", names.len()),
                    name => format!("{} values, one-hot; a blank is {name:?}", names.len()),
                },
            ),
            _ if encoder.label == Some(column) => ("label", String::new()),
            _ if encoder.weight == Some(column) => ("weight", String::new()),
            (_, Some(Skipped::Identifier)) => {
                ("left out", "it identifies rows; keep it with --numeric or --categorical".into())
            }
            (_, Some(Skipped::Constant)) => ("left out", "it never varies".into()),
            _ => ("left out", String::new()),
        }
    };
    let rows: Vec<Vec<String>> = (0..encoder.names.len())
        .map(|at| vec![encoder.names[at].clone(), decision(at).0.into(), decision(at).1])
        .collect();
    summary.value(
        "columns",
        rows.iter()
            .map(|row| json!({ "name": row[0], "role": row[1], "detail": row[2] }))
            .collect::<Value>(),
    );
    let mut listed: Vec<_> = rows
        .iter()
        .filter(|row| rows.len() <= MOST_LISTED || row[1] != "number")
        .cloned()
        .collect();
    if listed.len() < rows.len() {
        listed.push(vec![
            format!("{} others", rows.len() - listed.len()),
            "number".into(),
            "a blank is the median".into(),
        ]);
    }
    summary.table("columns", &listed, 3);
    let maps = || {
        encoder.fields.iter().filter_map(|field| {
            if let Encoding::Numeric { map, .. } = field.encoding { Some(map) } else { None }
        })
    };
    summary.value("scaled", maps().any(|map| map != Affine::IDENTITY));
}

fn preparation(summary: &mut Summary, preparation: &Preparation) {
    if let Some(scaler) = &preparation.scaler {
        let name = name_of(&Scaling::NAMES, scaler.rule);
        let shifted = scaler.maps.iter().filter(|map| map.shift != 0.0).count();
        summary.value("scaling", name);
        summary.line("scaling", match scaler.rule {
            Scaling::Auto => format!("a value lies beyond +-10, so features are scaled: {shifted} by min-max, {} by max-abs (--scale none turns this off)", scaler.maps.len() - shifted),
            _ => name.into(),
        });
    } else if preparation.encoder().is_none() {
        summary.value("scaling", "none");
        summary.line("scaling", "none");
    }
    if let Some(pca) = &preparation.pca {
        summary.value("pca", pca.components());
        summary.line(
            "pca",
            format!(
                "{} components, with {} of the variance",
                pca.components(),
                percent(pca.explained.iter().sum())
            ),
        );
    }
}

fn task(summary: &mut Summary, pipeline: &Pipeline) {
    let Pipeline { preparation, model } = pipeline;
    let (name, detail) = match model.task() {
        Task::Classification(classes, scheme) => {
            let names = classes.names();
            let how = name_of(
                &[(" (one-vs-one)", Scheme::Pairs), (" (a score each)", Scheme::PerClass)],
                *scheme,
            );
            let detail = format!(
                " of {} classes{how}: {}{}",
                names.len(),
                names[..names.len().min(MOST_LISTED)].join(", "),
                if names.len() > MOST_LISTED { ", ..." } else { "" }
            );
            summary.value("classes", names);
            ("classification", detail)
        }
        Task::Regression => (
            "regression",
            preparation.target.map_or(String::new(), |map| {
                format!(
                    "; the target is standardised inside the model (mean {}, unit {})",
                    short(map.shift),
                    short(1.0 / map.factor)
                )
            }),
        ),
        Task::Novelty => ("novelty detection", String::new()),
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
        return model
            .support()
            .map(Support::count)
            .into_iter()
            .for_each(|count| summary.line("support vectors", count));
    }
    summary.json.extend(json!({
        "rows": history.rows, "added_rows": history.added_rows, "refit_due": history.refit_due(),
        "converged": report.converged(), "status": report.status.to_string(), "objective": report.objective,
        "kkt_violation": report.violation, "iterations": report.iterations,
        "free_support_vectors": report.free, "bound_support_vectors": report.bound,
    }).as_object().cloned().unwrap_or_default());
    let added = if history.added_rows > 0 {
        format!(", and {} added since", history.added_rows)
    } else {
        String::new()
    };
    summary.line("data", format!("{} rows{added}; {} features", history.rows, model.features));
    let primal = model.params().method != Method::Exact || history.origin == Origin::Compressed;
    let measure = if primal { "duality gap" } else { "KKT violation" };
    let status = if report.converged() { "converged" } else { "NOT CONVERGED" };
    summary.line(
        "fit",
        format!(
            "{status}: {measure} {:.1e}, objective {}, {} iterations",
            report.violation,
            General(report.objective, 8),
            report.iterations
        ),
    );
    let share = vectors as f64 / (history.rows + history.added_rows) as f64;
    let kinds = if primal && !model.params().is_linear() {
        String::new()
    } else {
        format!("; multipliers: {} free, {} at the bound", report.free, report.bound)
    };
    summary.line("support vectors", format!("{vectors} ({} of the rows){kinds}", percent(share)));
    if !report.converged() {
        summary.notes.push(format!("not converged: {}", report.status));
    }
    if share > MANY_SUPPORT_VECTORS && !primal {
        let advice = match () {
            () if model.params().formulation.nu().is_some() => "try a lower nu",
            () if report.free > report.bound => {
                "the kernel may be too narrow: try a lower gamma, or --tune"
            }
            () if *model.task() == Task::Regression => {
                "try a wider --epsilon, --tune, or `widemargin compress`"
            }
            () => "try a higher C, --tune, or `widemargin compress`",
        };
        summary.notes.push(format!(
            "more than 30% of the rows are support vectors, which slows prediction; {advice}"
        ));
    }
    if history.refit_due() {
        summary.notes.push(
            "approximate updates have added more than 20% to the rows: a full refit is due".into(),
        );
    }
}
