//! Class labels of any common type, and their sorted numbering.

use std::cmp::Ordering;
use std::collections::HashMap;

use widemargin_core::{Error, Result};

use crate::DataError;

/// The distinct labels of a classifier. Position `i` names class `i`.
#[derive(Clone, Debug, PartialEq)]
pub enum Classes {
    /// Floating-point labels.
    Numbers(Vec<f64>),
    /// Whole-number labels.
    Integers(Vec<i64>),
    /// True and false.
    Booleans(Vec<bool>),
    /// Text labels.
    Text(Vec<String>),
}

macro_rules! each_kind {
    ($classes:expr, $labels:ident => $body:expr) => {
        match $classes {
            Classes::Numbers($labels) => $body,
            Classes::Integers($labels) => $body,
            Classes::Booleans($labels) => $body,
            Classes::Text($labels) => $body,
        }
    };
}

impl Classes {
    /// The number of classes.
    pub fn count(&self) -> usize {
        each_kind!(self, labels => labels.len())
    }

    /// The label of a class, as text.
    pub fn name(&self, class: usize) -> String {
        each_kind!(self, labels => labels[class].to_string())
    }

    /// Every label, as text.
    pub fn names(&self) -> Vec<String> {
        (0..self.count()).map(|class| self.name(class)).collect()
    }

    /// The label of a class as a number, if it is one or spells one.
    pub fn number(&self, class: usize) -> Option<f64> {
        match self {
            Self::Booleans(labels) => Some(f64::from(labels[class])),
            _ => self.name(class).parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    /// The class whose label is `name`. Numbers, true and false match however they are spelled.
    pub fn find(&self, name: &str) -> Option<usize> {
        let number = name.parse::<f64>().ok();
        let is_boolean = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(name));
        let same_number = |class| number.is_some() && self.number(class) == number;
        let same_boolean = |class| is_boolean && self.name(class).eq_ignore_ascii_case(name);
        let exact = (0..self.count()).find(|&class| self.name(class) == name);
        exact.or_else(|| (0..self.count()).find(|&class| same_number(class) || same_boolean(class)))
    }

    /// The class of each name. New ones are added, and may widen the label type.
    pub fn include(&mut self, names: &[String]) -> Vec<u32> {
        let mut known: HashMap<String, usize> = self.names().into_iter().zip(0..).collect();
        let mut more: Vec<String> = Vec::new();
        let class = |name: &String| {
            let class = known.get(name).copied().or_else(|| self.find(name));
            class.unwrap_or_else(|| {
                more.push(name.clone());
                *known.entry(name.clone()).or_insert(self.count() + more.len() - 1)
            }) as u32
        };
        let classes = names.iter().map(class).collect();
        if !more.is_empty() {
            *self = self.extended(&more);
        }
        classes
    }

    fn extended(&self, more: &[String]) -> Classes {
        fn parsed<T: std::str::FromStr>(names: &[String]) -> Option<Vec<T>> {
            names.iter().map(|name| name.parse().ok()).collect()
        }
        let names = [self.names(), more.to_vec()].concat();
        let finite = |numbers: &Vec<f64>| numbers.iter().all(|number| number.is_finite());
        let numbers = || parsed(&names).filter(finite).map(Self::Numbers);
        let narrow = match self {
            Self::Integers(_) => parsed(&names).map(Self::Integers).or_else(numbers),
            Self::Numbers(_) => numbers(),
            Self::Booleans(_) => parsed(&names).map(Self::Booleans),
            Self::Text(_) => None,
        };
        narrow.unwrap_or(Self::Text(names))
    }

    /// The classes' numbers in the sorted order of their labels.
    pub fn sorted_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.count()).collect();
        each_kind!(self, labels => order.sort_by(|&a, &b| labels[a].order(&labels[b])));
        order
    }

    /// The listed classes, in that order.
    pub fn select(&self, classes: &[usize]) -> Classes {
        fn pick<T: Clone>(labels: &[T], classes: &[usize]) -> Vec<T> {
            classes.iter().map(|&class| labels[class].clone()).collect()
        }
        match self {
            Self::Numbers(labels) => Self::Numbers(pick(labels, classes)),
            Self::Integers(labels) => Self::Integers(pick(labels, classes)),
            Self::Booleans(labels) => Self::Booleans(pick(labels, classes)),
            Self::Text(labels) => Self::Text(pick(labels, classes)),
        }
    }
}

/// A type that class labels can have: an integer, a float, `bool` or text.
pub trait Label: Clone + Send + Sync + std::fmt::Display {
    /// The type that predictions have.
    type Owned: Label<Owned = Self::Owned>;

    /// Turns a regression's prediction into this type, if it is a float.
    const FROM_VALUE: Option<fn(f64) -> Self::Owned>;

    /// The order of classes.
    fn order(&self, other: &Self) -> Ordering;

    /// Stores distinct labels.
    fn store(labels: Vec<Self>) -> Result<Classes>;

    /// The label of a class, if this type can hold it.
    fn restore(classes: &Classes, class: usize) -> Option<Self::Owned>;
}

macro_rules! labels {
    ($($kind:ty),* => $owned:ty, $order:expr, $store:expr, $from_value:expr) => {$(
        impl Label for $kind {
            type Owned = $owned;

            const FROM_VALUE: Option<fn(f64) -> Self::Owned> = $from_value;

            fn order(&self, other: &Self) -> Ordering {
                $order(self, other)
            }

            fn store(labels: Vec<Self>) -> Result<Classes> {
                $store(labels)
            }

            fn restore(classes: &Classes, class: usize) -> Option<Self::Owned> {
                classes.name(class).parse().ok()
            }
        }
    )*};
}

fn store_integers<T: TryInto<i64>>(labels: Vec<T>) -> Result<Classes> {
    let integers = labels.into_iter().map(|label| label.try_into().ok()).collect::<Option<_>>();
    integers.map(Classes::Integers).ok_or_else(|| Error::data(DataError::HugeLabel))
}

fn store_numbers<T: Into<f64>>(labels: Vec<T>) -> Result<Classes> {
    let numbers: Vec<f64> = labels.into_iter().map(|label| label.into() + 0.0).collect();
    match numbers.iter().find(|number| !number.is_finite()) {
        Some(number) => Err(Error::data(DataError::LabelNotFinite(*number))),
        None => Ok(Classes::Numbers(numbers)),
    }
}

fn order_numbers<T: Copy + Into<f64>>(left: &T, right: &T) -> Ordering {
    // Adding zero makes -0 and 0 one class.
    ((*left).into() + 0.0).total_cmp(&((*right).into() + 0.0))
}

labels!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => Self, Ord::cmp, store_integers, None);
labels!(f32, f64 => Self, order_numbers, store_numbers, Some(|value| value as Self));
labels!(bool => Self, Ord::cmp, |labels| Ok(Classes::Booleans(labels)), None);
labels!(String, &str => String, Ord::cmp, store_text, None);

fn store_text<T: Into<String>>(labels: Vec<T>) -> Result<Classes> {
    Ok(Classes::Text(labels.into_iter().map(Into::into).collect()))
}

/// The class of each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// The distinct labels.
    pub classes: Classes,
    /// Each row's position in `classes`.
    pub codes: Vec<u32>,
}

impl Labels {
    /// Numbers the distinct labels in sorted order.
    pub fn new<L: Label>(labels: &[L]) -> Result<Self> {
        // Labels usually repeat, so only those not seen yet are collected, and sorted in batches.
        let mut distinct: Vec<&L> = Vec::new();
        let mut sorted: usize = 0;
        for (row, label) in labels.iter().enumerate() {
            if distinct[..sorted].binary_search_by(|known| known.order(label)).is_err() {
                distinct.push(label);
            }
            if distinct.len() > 2 * sorted || row + 1 == labels.len() {
                distinct.sort_by(|left, right| left.order(right));
                distinct.dedup_by(|left, right| left.order(right).is_eq());
                sorted = distinct.len();
            }
        }
        let code = |label| distinct.partition_point(|known| known.order(label).is_lt()) as u32;
        let codes = labels.iter().map(code).collect();
        Ok(Self { classes: L::store(distinct.into_iter().cloned().collect())?, codes })
    }

    /// Each row's class among `classes`, which gain the labels that they lack.
    pub fn codes_among(&self, classes: &mut Classes) -> Vec<u32> {
        let numbers = classes.include(&self.classes.names());
        self.codes.iter().map(|&code| numbers[code as usize]).collect()
    }

    /// The same rows with the classes in another order: new class `i` is old class `order[i]`.
    ///
    /// A row whose class is left out gets class 0.
    pub fn reordered(&self, order: &[usize]) -> Labels {
        let mut renumbered = vec![0; self.classes.count()];
        for (new, &old) in order.iter().enumerate() {
            renumbered[old] = new as u32;
        }
        let codes = self.codes.iter().map(|&code| renumbered[code as usize]).collect();
        Labels { classes: self.classes.select(order), codes }
    }
}
