//! A parameter's value in the one form that Python, the command and the model file all use.

use std::str::FromStr;

use widemargin_core::{Gamma, Intercept, KernelKind, Penalty, Selection, name_of};

use crate::{Algorithm, ClassWeight, Compatibility, LinearLoss, Multiclass};

/// A parameter's value. Any parameter also takes its value written as text.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Yes or no.
    Flag(bool),
    /// A whole number.
    Count(u64),
    /// Any number.
    Number(f64),
    /// The name of a choice.
    Text(String),
    /// A number for each of some labels.
    ByLabel(Vec<(String, f64)>),
}

impl Value {
    /// The value as a number or a flag, if it is one or spells one.
    pub fn parsed<T: FromStr>(&self) -> Option<T> {
        self.to_string().parse().ok()
    }

    fn named<T: Copy>(&self, names: &[(&str, T)]) -> Option<T> {
        let Self::Text(text) = self else { return None };
        names.iter().find(|(name, _)| name == text).map(|&(_, choice)| choice)
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(formatter),
            Self::Count(count) => count.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::ByLabel(all) => {
                let entries: Vec<_> =
                    all.iter().map(|(label, number)| format!("{label}={number}")).collect();
                entries.join(",").fmt(formatter)
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

/// The values that a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// Yes or no.
    Flag,
    /// One of these names.
    Choice(Vec<&'static str>),
    /// What these words say.
    Described(&'static str),
}

/// A type that a parameter can have.
pub(crate) trait Convert: Sized {
    fn form() -> Form;
    /// `None` if it stands for "not set".
    fn to_value(&self) -> Option<Value>;
    fn from_value(value: &Value) -> Option<Self>;
}

impl<T: Convert> Convert for Option<T> {
    fn form() -> Form {
        T::form()
    }

    fn to_value(&self) -> Option<Value> {
        self.as_ref()?.to_value()
    }

    fn from_value(value: &Value) -> Option<Self> {
        T::from_value(value).map(Some)
    }
}

macro_rules! convert {
    ($($kind:ty: $form:expr, $to_value:expr, $from_value:expr;)*) => {$(
        impl Convert for $kind {
            fn form() -> Form {
                $form
            }

            fn to_value(&self) -> Option<Value> {
                ($to_value as fn(&Self) -> _)(self)
            }

            fn from_value(value: &Value) -> Option<Self> {
                ($from_value as fn(&Value) -> _)(value)
            }
        }
    )*};
}

macro_rules! choices {
    ($($choice:ident),*) => {$(
        convert! {
            $choice: Form::Choice($choice::NAMES.map(|(name, _)| name).into()),
                |&choice| Some(name_of(&$choice::NAMES, choice).into()),
                |value| value.named(&$choice::NAMES);
        }
    )*};
}

const COUNT: Form = Form::Described("a whole number, 0 or more");
const INTERCEPTS: [(&str, Intercept); 2] = [("free", Intercept::Free), ("none", Intercept::None)];

choices!(Algorithm, Compatibility, KernelKind, LinearLoss, Multiclass, Penalty, Selection);

convert! {
    bool: Form::Flag, |&flag| Some(Value::Flag(flag)), Value::parsed;
    u32: COUNT, |&count| Some(Value::Count(count.into())), Value::parsed;
    u64: COUNT, |&count| Some(Value::Count(count)), Value::parsed;
    usize: COUNT, |&count| Some(Value::Count(count as u64)), Value::parsed;
    f64: Form::Described("a number"), |&number| Some(Value::Number(number)), Value::parsed;
    Gamma: Form::Described("a number, scale or auto"),
        |&gamma| Some(match gamma {
            Gamma::Value(number) => Value::Number(number),
            rule => name_of(&Gamma::NAMES, rule).into(),
        }),
        |value| value.named(&Gamma::NAMES).or(value.parsed().map(Gamma::Value));
    Intercept: Form::Described("free, none or a number"),
        |&intercept| Some(match intercept {
            Intercept::Penalised(number) => Value::Number(number),
            other => name_of(&INTERCEPTS, other).into(),
        }),
        |value| value.named(&INTERCEPTS).or(value.parsed().map(Intercept::Penalised));
    ClassWeight: Form::Described("balanced, or LABEL=WEIGHT,..."),
        |weights| match weights {
            ClassWeight::Uniform => None,
            ClassWeight::Balanced => Some("balanced".into()),
            ClassWeight::Given(all) => Some(Value::ByLabel(all.clone())),
        },
        class_weight;
}

fn class_weight(value: &Value) -> Option<ClassWeight> {
    let entry = |entry: &str| {
        let (label, weight) = entry.rsplit_once(['=', ':'])?;
        Some((label.trim().into(), weight.trim().parse().ok()?))
    };
    match value {
        Value::ByLabel(all) => Some(ClassWeight::Given(all.clone())),
        Value::Text(text) if text == "balanced" => Some(ClassWeight::Balanced),
        Value::Text(text) => {
            text.split(',').map(entry).collect::<Option<_>>().map(ClassWeight::Given)
        }
        _ => None,
    }
}
