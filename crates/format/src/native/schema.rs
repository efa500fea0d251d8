//! The payload of the current format version. Field order, variant order and the code tables are the format.

use serde::{Deserialize, Serialize};
use widemargin_core::{KernelKind, Penalty, Stall, Status};
use widemargin_data::Decimal;
use widemargin_models::{Algorithm, LinearLoss, Multiclass, Origin, Rules, Scheme};
use widemargin_prep::{DateOrder, Kind, Scaling};

use super::array::Array;

/// A choice that is stored as one byte: its place in `CODES`. New choices go at the end.
pub(super) trait Coded: Copy + PartialEq + 'static {
    const CODES: &[Self];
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
    Algorithm: Svc, NuSvc, Svr, NuSvr, OneClass, LinearSvc, LinearSvr, LinearOneClass;
    KernelKind: Linear, Polynomial, Rbf, Sigmoid, Laplacian, ChiSquared, Precomputed;
    Multiclass: OneVsOne, OneVsRest, CrammerSinger;
    LinearLoss: Plain, Squared, Logistic;
    Penalty: L2, L1;
    Rules: Own, Original;
    Scheme: Binary, Pairs, PerClass;
    Origin: Exact, Landmarks, Compressed, Updated, Imported;
    Status: Converged, TimeLimit, IterationLimit, Stalled(Stall::Rounding), Stalled(Stall::IllConditioned),
        Stalled(Stall::NoMargin), Unknown;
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
    pub first: FileV1<'a>,
    pub costs: Array<'a, f64>,
}

impl<'a> From<FileV1<'a>> for File<'a> {
    /// Version 1 put the class weights into the sigmoids, so it picks the most probable class.
    fn from(first: FileV1<'a>) -> Self {
        Self { first, costs: (&[][..]).into() }
    }
}

/// The whole payload of version 1.
#[derive(Serialize, Deserialize)]
pub(super) struct FileV1<'a> {
    #[serde(borrow)]
    pub input: Input<'a>,
    pub columns: u64,
    /// The rule, the columns, and a shift and a factor for each.
    pub scaler: Option<(u8, Array<'a, u32>, Array<'a, f64>)>,
    pub pca: Option<Pca<'a>>,
    pub target: Option<Affine>,
    pub params: Params<'a>,
    pub task: Task<'a>,
    pub features: u64,
    pub weights: Option<Weights<'a>>,
    pub support: Option<Support<'a>>,
    pub intercepts: Array<'a, f64>,
    pub calibration: Option<Calibration<'a>>,
    /// Weights, intercepts and thresholds.
    pub gate: Option<(Weights<'a>, Array<'a, f64>, Array<'a, f64>)>,
    pub reports: Vec<Report>,
    pub origin: u8,
    pub rows: u64,
    pub added_rows: u64,
    pub class_weights: Array<'a, f64>,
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
    Figure {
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
pub(super) struct Params<'a> {
    pub algorithm: u8,
    pub kernel: u8,
    pub gamma: f64,
    pub degree: u32,
    pub coef0: f64,
    pub c: f64,
    pub nu: f64,
    pub epsilon: f64,
    pub tolerance: Option<f64>,
    pub max_iterations: Option<u64>,
    pub balanced: bool,
    #[serde(borrow)]
    pub class_weights: Vec<(&'a str, f64)>,
    pub multiclass: Option<u8>,
    pub probability: bool,
    pub seed: u64,
    pub loss: Option<u8>,
    pub penalty: u8,
    pub intercept: Intercept,
    pub landmarks: Option<u64>,
    pub rules: u8,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Intercept {
    Free,
    Penalised(f64),
    None,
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

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub status: u8,
    pub objective: f64,
    pub violation: f64,
    pub iterations: u64,
    pub free: u64,
    pub bound: u64,
}
