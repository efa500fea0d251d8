//! The command's own errors, and the flags that mend the engine's.

use widemargin_core::Error;
use widemargin_format::Unexportable;
use widemargin_io::TableError;
use widemargin_pipeline::PipelineError;
use widemargin_prep::{Kind, PrepError};

/// What the command itself will not do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub fn refuse(text: impl Into<String>) -> Error {
    Error::data(Refusal(text.into()))
}

/// An error's message, with the command's advice.
pub fn explain(error: &Error) -> String {
    let advice = error.cause().and_then(preparing).or_else(|| error.cause().and_then(reading));
    let advice = advice
        .or_else(|| error.cause().and_then(matching))
        .or_else(|| error.cause().and_then(exporting));
    format!("{error}{}", advice.unwrap_or_default())
}

fn preparing(cause: &PrepError) -> Option<&'static str> {
    Some(match cause {
        PrepError::Unreadable { training: true, .. } => {
            ", or name the column in --categorical or --ignore"
        }
        PrepError::Ambiguous { kind: Kind::Date, .. } => "; give --dates dmy or --dates mdy",
        PrepError::Ambiguous { .. } => "; give --decimal point or --decimal comma",
        PrepError::NoFeatures => "; name one in --numeric or --categorical to keep it",
        PrepError::TooManyCategories { .. } => "; name it in --ignore",
        PrepError::MissingLabel(_) => "; name it with --label",
        _ => return None,
    })
}

fn reading(cause: &TableError) -> Option<&'static str> {
    matches!(cause, TableError::AmbiguousHeader).then_some("; give --header or --no-header")
}

fn matching(cause: &PipelineError) -> Option<&'static str> {
    match cause {
        PipelineError::NeedsLabel(_) => Some("; name it with --label"),
        PipelineError::TableWidth { .. } => Some("; name the others in --label or --ignore"),
        _ => None,
    }
}

fn exporting(cause: &Unexportable) -> Option<&'static str> {
    match cause {
        Unexportable::Scaling => Some(", with --scale none"),
        Unexportable::OneVsOne => Some("; train with --multiclass ovr"),
        _ => None,
    }
}
