//! The current version's payload. Field order, variant order and the code tables are the format.

use serde::{Deserialize, Serialize};
use widemargin_core::{Error, KernelKind, Result, Stall, Status};
use widemargin_data::Decimal;
use widemargin_models::{Origin, Scheme};
use widemargin_prep::{DateOrder, Kind, Scaling};

use super::array::Array;
use crate::FileError;

/// A choice that is stored as one byte: its place in `CODES`. New choices go at the end.
pub(super) trait Coded: Copy + PartialEq + 'static {
    const CODES: &[Self];
}

pub(super) fn code<T: Coded>(choice: T) -> u8 {
    T::CODES.iter().position(|known| *known == choice).map_or(u8::MAX, |at| at as u8)
}

pub(super) fn choice<T: Coded>(code: impl TryInto<usize>) -> Result<T> {
    let known = code.try_into().ok().and_then(|at| T::CODES.get(at).copied());
    known.ok_or_else(|| Error::data(FileError::Unknown(std::any::type_name::<T>())))
}

macro_rules! coded {
    ($($choice:ident: $($variant:expr),+;)*) => {$(
        impl Coded for $choice {
            const CODES: &[Self] = {
                use $choice::*;
                &[$($variant),+]
            };
        }
    )*};
}

coded! {
    KernelKind: Linear, Polynomial, Rbf, Sigmoid, Laplacian, ChiSquared, Precomputed;
    Scheme: Binary, Pairs, PerClass;
    Origin: Exact, Landmarks, Compressed, Updated, Imported;
    Status: Converged, TimeLimit, IterationLimit, Stalled(Stall::Rounding),
        Stalled(Stall::IllConditioned), Stalled(Stall::NoMargin), Unknown;
    Scaling: Auto, Standard, MinMax, MaxAbs, None;
    Kind: Number, Date, Category;
    Decimal: Point, Comma;
    DateOrder: DayFirst, MonthFirst;
}

/// A shift and a factor.
pub(super) type Affine = (f64, f64);

#[derive(Serialize, Deserialize)]
pub(super) struct File<'a> {
    #[serde(borrow)]
    pub preparation: Preparation<'a>,
    pub kernel: Kernel,
    pub model: Svm<'a>,
    pub costs: Array<'a, f64>,
    pub record: Record<'a>,
}

/// How the model was fitted. A reader passes over the keys that it does not know.
pub(super) type Record<'a> = Vec<(&'a str, Entry<'a>)>;

#[derive(Serialize, Deserialize)]
pub(super) enum Entry<'a> {
    Flag(bool),
    Count(u64),
    Number(f64),
    Text(&'a str),
    ByLabel(Vec<(&'a str, f64)>),
    Counts(Array<'a, u64>),
    Numbers(Array<'a, f64>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Preparation<'a> {
    #[serde(borrow)]
    pub input: Input<'a>,
    pub columns: u64,
    /// The rule, the columns, and a shift and a factor for each.
    pub scaler: Option<(u8, Array<'a, u32>, Array<'a, f64>)>,
    pub pca: Option<Pca<'a>>,
    pub target: Option<Affine>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Kernel {
    pub kind: u8,
    pub gamma: f64,
    pub degree: u32,
    pub coef0: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Svm<'a> {
    #[serde(borrow)]
    pub task: Task<'a>,
    pub features: u64,
    pub weights: Option<Weights<'a>>,
    pub support: Option<Support<'a>>,
    pub intercepts: Array<'a, f64>,
    pub calibration: Option<Calibration<'a>>,
    /// Weights, intercepts and thresholds.
    pub gate: Option<(Weights<'a>, Array<'a, f64>, Array<'a, f64>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Input<'a> {
    Matrix,
    Indexed(u32),
    Table {
        #[serde(borrow)]
        names: Vec<&'a str>,
        named: bool,
        fields: Vec<(u32, Encoding<'a>)>,
        label: Option<u32>,
        weight: Option<u32>,
        decimal: Option<u8>,
        dates: Option<u8>,
    },
    Named(Vec<&'a str>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Encoding<'a> {
    Numeric {
        kind: u8,
        fill: f64,
        map: Affine,
    },
    OneHot {
        #[serde(borrow)]
        names: Vec<&'a str>,
        fill: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pca<'a> {
    #[serde(borrow)]
    pub columns: Array<'a, u32>,
    pub loadings: Array<'a, f64>,
    pub offsets: Array<'a, f64>,
    pub explained: Array<'a, f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task<'a> {
    Classification(#[serde(borrow)] Classes<'a>, u8),
    Regression,
    Novelty,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Classes<'a> {
    Numbers(#[serde(borrow)] Array<'a, f64>),
    Integers(Array<'a, i64>),
    Booleans(Vec<bool>),
    Text(Vec<&'a str>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Weights<'a> {
    #[serde(borrow)]
    pub columns: Option<Array<'a, u32>>,
    pub vectors: Vec<Array<'a, f64>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Support<'a> {
    #[serde(borrow)]
    pub vectors: Matrix<'a>,
    pub coefficients: Matrix<'a>,
    pub resolution: f64,
    pub rows: Array<'a, u32>,
    pub targets: Array<'a, f64>,
    pub weights: Array<'a, f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Matrix<'a> {
    pub rows: u64,
    pub columns: u64,
    #[serde(borrow)]
    pub values: Values<'a>,
    /// Row offsets and column indices.
    pub pattern: Option<(Array<'a, u64>, Array<'a, u32>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Values<'a> {
    Single(#[serde(borrow)] Array<'a, f32>),
    Double(Array<'a, f64>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Calibration<'a> {
    /// A slope and an offset for each output.
    Sigmoids(#[serde(borrow)] Array<'a, f64>),
    ErrorScale(f64),
    Density([f64; 10]),
}
