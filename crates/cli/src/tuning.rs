//! What a summary says of a search.

use serde_json::{Value, json};
use widemargin_core::name_of;
use widemargin_tune::{Metric, Search, Skip, Trial};

use crate::describe::parameters;
use crate::summary::{Summary, percent, short};

/// Reasons for skipped settings that are listed.
const MOST_CAUSES: usize = 5;

pub fn metric_text(metric: Metric, value: f64) -> String {
    if matches!(metric, Metric::Accuracy | Metric::BalancedAccuracy) {
        percent(value)
    } else {
        short(value)
    }
}

fn trial_json(trial: &Trial) -> Value {
    let mut values = parameters(&trial.params, false).0;
    let results = json!({
        "score": trial.score(), "standard_error": trial.standard_error(), "fold_scores": trial.by_fold,
        "support_vectors": trial.support_vectors(), "converged": trial.converged,
        "skipped": trial.skipped.as_ref().map(Skip::to_string),
    });
    values.extend(results.as_object().cloned().unwrap_or_default());
    values.into()
}

pub fn describe(summary: &mut Summary, search: &Search) {
    let metric = search.metric;
    let name = name_of(&Metric::NAMES, search.metric);
    let (best, chosen) = (&search.trials[search.best], &search.trials[search.chosen]);
    let scored = |trial: &Trial| {
        format!(
            "{name} {} +- {}",
            metric_text(metric, trial.score()),
            metric_text(metric, trial.standard_error())
        )
    };
    let dropped = search.trials.iter().filter(|trial| trial.skipped.is_some()).count();
    summary.line(
        "search",
        format!("{} settings, {dropped} of them dropped or skipped", search.trials.len()),
    );
    summary.line("cross-validated", format!("{} ({} folds)", scored(chosen), chosen.by_fold.len()));
    if search.chosen != search.best {
        summary.line(
            "choice",
            format!(
                "the fewest support vectors ({:.0}) within one standard error of the best",
                chosen.support_vectors()
            ),
        );
        summary.line(
            "best score",
            format!(
                "{} with {:.0} support vectors: {}",
                scored(best),
                best.support_vectors(),
                parameters(&best.params, false).1
            ),
        );
    }
    if let Some(baseline) = &search.baseline {
        summary.line(
            "linear baseline",
            format!("{}: {}", scored(baseline), parameters(&baseline.params, false).1),
        );
    }
    summary.value(&format!("cv_{}", name.replace('-', "_")), chosen.score());
    summary.value("tuning", json!({
        "metric": name, "chosen": trial_json(chosen), "best": trial_json(best),
        "baseline": search.baseline.as_ref().map(trial_json),
        "cut_short": search.cut_short, "trials": search.trials.iter().map(trial_json).collect::<Value>(),
    }));
    if search.cut_short {
        summary
            .notes
            .push("the time limit ended the search, so this is the best setting so far".into());
    }
    let failed = search
        .trials
        .iter()
        .filter(|trial| trial.by_fold.is_empty() && !search.cut_short)
        .filter_map(|trial| trial.skipped.as_ref().map(Skip::to_string));
    let mut causes: Vec<String> = failed.collect();
    causes.sort();
    causes.dedup();
    summary.notes.extend(causes.iter().take(MOST_CAUSES).map(|cause| format!("skipped: {cause}")));
}
