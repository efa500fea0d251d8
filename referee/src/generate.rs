//! Data with the flaws that real data has. A failing case shrinks towards fewer rows and columns,
//! plain values and no weights.

use std::ops::Range;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::sample::select;
use widemargin_core::{Kernel, KernelKind};
use widemargin_data::{Matrix, MatrixBuilder};

/// How the features are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Standard normal values.
    Normal,
    /// Few distinct rows, many times each.
    Duplicates,
    /// The same, with each copy moved a little.
    NearDuplicates,
    /// Tight clusters.
    Clusters,
    /// Categories, one column for each level.
    OneHot,
    /// A few cells with values such as 9999.
    Outliers,
    /// Columns of very different sizes, off centre.
    Unscaled,
    /// Hundreds of dense columns.
    Wide,
    /// A few non-zeros among hundreds of columns.
    Sparse,
    /// Tens of non-zeros among thousands of columns, a few of them common.
    Text,
}

impl Shape {
    /// Every shape, the plainest first.
    pub const ALL: &[Self] = &[
        Self::Normal,
        Self::Duplicates,
        Self::NearDuplicates,
        Self::Clusters,
        Self::OneHot,
        Self::Outliers,
        Self::Unscaled,
        Self::Sparse,
        Self::Wide,
        Self::Text,
    ];
    /// Those whose rows are short.
    pub const NARROW: &[Self] = Self::ALL.split_at(7).0;
}

/// How the rows are weighted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weighting {
    /// All 1.
    None,
    /// From 1 to 5.
    Whole,
    /// From 0.01 to 1.
    Fractional,
    /// From 0.001 to 1000.
    Extreme,
}

/// A recipe for a data set.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// The layout of the features.
    pub shape: Shape,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns, which some shapes multiply.
    pub columns: usize,
    /// The layout of the weights.
    pub weighting: Weighting,
    /// Chooses the values.
    pub seed: u64,
}

/// A standard normal value (Box and Muller, 1958).
pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// A number between 10 to these powers, which shrinks towards 1.
pub fn log_uniform(powers: Range<f64>) -> impl Strategy<Value = f64> {
    powers.prop_map(|power| 10f64.powf(power))
}

/// A built-in kernel. Its gamma is a factor for [`Case::features`] to apply to a natural one.
pub fn any_kernel() -> impl Strategy<Value = Kernel> {
    use KernelKind::*;
    let kinds = select(&[Rbf, Rbf, Rbf, Linear, Polynomial, Sigmoid, Laplacian, ChiSquared][..]);
    (kinds, log_uniform(-4.0..3.0), 1..5u32, -1..2i8).prop_map(|(kind, gamma, degree, coef0)| {
        Kernel {
            degree,
            coef0: if kind == Polynomial { coef0.abs() } else { coef0 }.into(),
            ..Kernel::new(kind, gamma)
        }
    })
}

/// The rows as a matrix.
pub fn matrix(rows: &[Vec<f64>], sparse: bool) -> Matrix<'static> {
    let mut builder = MatrixBuilder::new(rows[0].len(), sparse);
    for row in rows {
        row.iter().enumerate().for_each(|(column, &value)| builder.push(column, value));
        builder.end_row();
    }
    builder.finish().expect("the rows have one length")
}

impl Case {
    /// Cases of these shapes, with this many rows.
    pub fn strategy(shapes: &'static [Shape], rows: Range<usize>) -> impl Strategy<Value = Self> {
        use Weighting::*;
        let weightings = select(&[None, None, Whole, Fractional, Extreme][..]);
        (select(shapes), rows, 1..12usize, weightings, 0..1000u64).prop_map(
            |(shape, rows, columns, weighting, seed)| Self {
                shape,
                rows,
                columns,
                weighting,
                seed,
            },
        )
    }

    /// Rows that `kernel` is defined on, and the kernel with its gamma scaled to them.
    pub fn features(&self, kernel: Kernel) -> (Vec<Vec<f64>>, Kernel) {
        let mut rows = self.rows();
        if kernel.kind == KernelKind::ChiSquared {
            rows.iter_mut().flatten().for_each(|value| *value = value.abs());
        }
        let mut lengths: Vec<f64> =
            rows.iter().map(|row| row.iter().map(|value| value * value).sum()).collect();
        lengths.sort_by(f64::total_cmp);
        let gamma =
            kernel.gamma_value().expect("gamma is a number") / lengths[rows.len() / 2].max(1e-3);
        (rows, Kernel { gamma: gamma.into(), ..kernel })
    }

    fn rows(&self) -> Vec<Vec<f64>> {
        let random = &mut Rng::with_seed(self.seed);
        let columns = match self.shape {
            Shape::Wide => 130 + 60 * self.columns,
            Shape::Sparse => 40 * self.columns,
            Shape::Text => 1100 + 100 * self.columns,
            _ => self.columns,
        };
        let draw = |random: &mut Rng, count: usize| -> Vec<Vec<f64>> {
            (0..count).map(|_| (0..columns).map(|_| normal(random)).collect()).collect()
        };
        let copies = |random: &mut Rng, distinct: usize, noise: f64| -> Vec<Vec<f64>> {
            let centres = draw(random, distinct);
            let copy = |_| {
                centres[random.usize(..distinct)]
                    .iter()
                    .map(|at| at + noise * normal(random))
                    .collect()
            };
            (0..self.rows).map(copy).collect()
        };
        let listed = |random: &mut Rng, count: usize, skew: i32| {
            let mut row = vec![0.0; columns];
            (0..count).for_each(|_| {
                row[(random.f64().powi(skew) * columns as f64) as usize] = random.f64()
            });
            row
        };
        let few = 3 + self.rows / (2 + self.seed as usize % 48);
        match self.shape {
            Shape::Normal | Shape::Wide => draw(random, self.rows),
            Shape::Duplicates => copies(random, few, 0.0),
            Shape::NearDuplicates => copies(random, few, 0.1f64.powi(4 + self.seed as i32 % 9)),
            Shape::Clusters => {
                copies(random, 2 + self.seed as usize % 9, 0.1f64.powi(1 + self.seed as i32 % 5))
            }
            Shape::OneHot => {
                let category = |random: &mut Rng, levels: usize| {
                    let level = random.usize(..levels);
                    (0..levels).map(move |at| f64::from(at == level))
                };
                let row =
                    |_| (0..columns.div_ceil(2)).flat_map(|at| category(random, 2 + at)).collect();
                (0..self.rows).map(row).collect()
            }
            Shape::Outliers => {
                let mut rows = draw(random, self.rows);
                let value = [99.0, -999.0, 9999.0, 1e6][self.seed as usize % 4];
                (0..3)
                    .for_each(|_| rows[random.usize(..self.rows)][random.usize(..columns)] = value);
                rows
            }
            Shape::Unscaled => {
                let scales: Vec<f64> =
                    (0..columns).map(|_| 10f64.powf(5.0 * random.f64() - 2.0)).collect();
                let scaled = |row: Vec<f64>| {
                    row.iter().zip(&scales).map(|(at, scale)| (at + 2.0) * scale).collect()
                };
                draw(random, self.rows).into_iter().map(scaled).collect()
            }
            Shape::Sparse => (0..self.rows).map(|_| listed(random, 8, 1)).collect(),
            Shape::Text => (0..self.rows).map(|row| listed(random, 10 + row % 7 * 15, 3)).collect(),
        }
    }

    /// A smooth function of each row, plus noise that equal rows do not share.
    pub fn targets(&self, rows: &[Vec<f64>]) -> Vec<f64> {
        let random = &mut Rng::with_seed(self.seed + 1);
        let direction: Vec<f64> = rows[0].iter().map(|_| normal(random)).collect();
        let noise = [0.0, 0.2, 1.0][self.seed as usize % 3];
        let trend =
            |row: &Vec<f64>| row.iter().zip(&direction).map(|(at, by)| at.tanh() * by).sum::<f64>();
        rows.iter().map(|row| (trend(row) / 2.0).sin() + noise * normal(random)).collect()
    }

    /// A weight for each row.
    pub fn weights(&self) -> Vec<f64> {
        let random = &mut Rng::with_seed(self.seed + 2);
        let weight = |_| match self.weighting {
            Weighting::None => 1.0,
            Weighting::Whole => random.u8(1..=5).into(),
            Weighting::Fractional => 0.01 + 0.99 * random.f64(),
            Weighting::Extreme => 10f64.powf(6.0 * random.f64() - 3.0),
        };
        (0..self.rows).map(weight).collect()
    }
}
