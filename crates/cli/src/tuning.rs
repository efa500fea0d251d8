//! What a summary says of a search.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use widemargin_core::name_of;
use widemargin_tune::{Metric, Search, Skip, Trial};

use crate::describe::parameters;
use crate::summary::{Summary, percent, short};

/// Reasons for skipped settings that are listed.
const MOST_CAUSES: usize = 5;

pub fn metric_text(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Accuracy | Metric::BalancedAccuracy => percent(value),
        _ => short(value),
    }
}

fn trial_json(trial: &Trial) -> Value {
    let (mut values, _) = parameters(&trial.params, false);
    values["score"] = json!(trial.score());
    values["standard_error"] = json!(trial.standard_error());
    values["fold_scores"] = json!(trial.by_fold);
    values["support_vectors"] = json!(trial.support_vectors());
    values["converged"] = json!(trial.converged);
    values["skipped"] = json!(trial.skipped.as_ref().map(Skip::to_string));
    values
}

pub fn describe(summary: &mut Summary, search: &Search) {
    let Search { trials, metric, .. } = search;
    let name = name_of(&Metric::NAMES, *metric);
    let [best, chosen] = [search.best, search.chosen].map(|place| &trials[place]);
    let text = |value| metric_text(*metric, value);
    let scored = |trial: &Trial| {
        format!("{name} {} +- {}", text(trial.score()), text(trial.standard_error()))
    };
    let setting = |trial: &Trial| parameters(&trial.params, false).1;
    let dropped = trials.iter().filter(|trial| trial.skipped.is_some()).count();
    let count = trials.len();
    summary.line("search", format!("{count} settings, {dropped} of them dropped or skipped"));
    summary.line("cross-validated", format!("{} ({} folds)", scored(chosen), chosen.by_fold.len()));
    if search.chosen != search.best {
        let fewest = format!("the fewest support vectors ({:.0})", chosen.support_vectors());
        summary.line("choice", format!("{fewest} within one standard error of the best"));
        let size = format!("{:.0} support vectors", best.support_vectors());
        summary.line("best score", format!("{} with {size}: {}", scored(best), setting(best)));
    }
    if let Some(baseline) = &search.baseline {
        summary.line("linear baseline", format!("{}: {}", scored(baseline), setting(baseline)));
    }
    summary.value(&format!("cv_{}", name.replace('-', "_")), chosen.score());
    summary.values(json!({ "tuning": {
        "metric": name, "chosen": trial_json(chosen), "best": trial_json(best),
        "baseline": search.baseline.as_ref().map(trial_json),
        "cut_short": search.cut_short, "trials": trials.iter().map(trial_json).collect::<Value>(),
    }}));
    if search.cut_short {
        summary.note("the time limit ended the search, so this is the best setting so far");
    }
    let failed = trials.iter().filter(|trial| trial.by_fold.is_empty() && !search.cut_short);
    let causes: BTreeSet<String> =
        failed.flat_map(|trial| &trial.skipped).map(Skip::to_string).collect();
    summary.notes.extend(causes.iter().take(MOST_CAUSES).map(|cause| format!("skipped: {cause}")));
}
