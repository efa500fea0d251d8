//! The steps between a user's data and a model.

use widemargin_core::{Error, Result};
use widemargin_data::{ColumnIndex, DataError, Matrix};

use crate::{Affine, Encoder, Encoding, Field, Kind, Pca, PrepError, Scaler};

/// What kind of data a model was trained on.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Input {
    /// A matrix from a program.
    #[default]
    Matrix,
    /// A matrix from a program that named its columns.
    Named(Vec<String>),
    /// A LIBSVM-format file whose first feature had this index.
    Indexed(u32),
    /// A table.
    Table(Encoder),
}

/// The fitted steps, in the order that they apply. The default has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preparation {
    /// The training data's kind, with its encoding if it was a table.
    pub input: Input,
    /// The scaling of a matrix. A table's is in its encoder.
    pub scaler: Option<Scaler>,
    /// The projection.
    pub pca: Option<Pca>,
    /// The scaling of a regression's target.
    pub target: Option<Affine>,
    /// The number of columns before `scaler` and `pca`.
    pub columns: usize,
}

impl Preparation {
    /// The encoder of a table.
    pub fn encoder(&self) -> Option<&Encoder> {
        match &self.input {
            Input::Table(encoder) => Some(encoder),
            _ => None,
        }
    }

    /// The name of each column before `scaler` and `pca`, if they have names.
    pub fn input_names(&self) -> Option<Vec<String>> {
        match &self.input {
            Input::Table(encoder) => Some(encoder.feature_names()),
            Input::Named(names) => Some(names.clone()),
            _ => None,
        }
    }

    /// The features for rows in the user's own units.
    ///
    /// After training on a table of numbers, the columns are that table's features, in order, and
    /// NaN is a blank.
    pub fn prepare<'a>(&self, rows: &'a Matrix<'_>) -> Result<Matrix<'a>> {
        let Some(encoder) = self.encoder() else { return self.apply(rows) };
        self.apply_owned(encoder.encode_numbers(rows)?)
    }

    /// A regression's target as the model sees it.
    pub fn scale_target(&self, value: f64) -> f64 {
        self.target.map_or(value, |map| map.apply(value))
    }

    /// Turns a regression's outputs into the target's own units. Other outputs are unchanged.
    pub fn restore(&self, mut outputs: Vec<f64>) -> Vec<f64> {
        if let Some(map) = self.target {
            outputs.iter_mut().for_each(|output| *output = map.invert(*output));
        }
        outputs
    }

    /// Scales and projects a matrix, or a table's encoded features.
    pub fn apply<'a>(&self, matrix: &'a Matrix<'_>) -> Result<Matrix<'a>> {
        self.apply_owned(matrix.view())
    }

    /// The same, for a matrix that is no longer needed as it is.
    pub fn apply_owned<'a>(&self, mut matrix: Matrix<'a>) -> Result<Matrix<'a>> {
        if self.scaler.is_some() || self.pca.is_some() {
            if matrix.pattern().is_none() {
                self.check_width(matrix.columns())?;
            }
            matrix.check_finite()?;
        }
        if let Some(scaler) = &self.scaler {
            matrix = scaler.apply(&matrix)?;
        }
        if let Some(pca) = &self.pca {
            matrix = pca.apply(&matrix)?;
        }
        Ok(matrix)
    }

    pub(crate) fn check_width(&self, given: usize) -> Result<()> {
        match self.columns {
            needed if needed == given => Ok(()),
            needed => Err(Error::data(DataError::Width { given, needed })),
        }
    }

    /// Checks that the steps fit together and give `features` columns.
    pub fn check(&self, features: usize) -> Result<()> {
        let within = |kept: &ColumnIndex| {
            kept.columns().last().is_none_or(|&last| (last as usize) < self.columns)
        };
        let input = match &self.input {
            Input::Matrix => true,
            Input::Named(names) => names.len() == self.columns,
            Input::Indexed(first) => *first <= 1,
            Input::Table(encoder) => encoder_is_sound(encoder) && encoder.width() == self.columns,
        };
        let scaler = |Scaler { columns, maps, .. }: &Scaler| {
            maps.len() == columns.columns().len() && maps.iter().all(invertible) && within(columns)
        };
        let pca = |pca: &Pca| {
            features > 0
                && [pca.components(), pca.explained.len()] == [features; 2]
                && within(&pca.columns)
                && Some(pca.loadings.len()) == features.checked_mul(pca.columns.columns().len())
        };
        let sound = input
            && u32::try_from(self.columns).is_ok()
            && self.target.as_ref().is_none_or(invertible)
            && self.scaler.as_ref().is_none_or(scaler)
            && self.pca.as_ref().map_or(self.columns == features, pca);
        if sound { Ok(()) } else { Err(Error::data(PrepError::Inconsistent)) }
    }
}

fn invertible(map: &Affine) -> bool {
    map.shift.is_finite() && map.factor.is_finite() && map.factor != 0.0
}

fn encoder_is_sound(encoder: &Encoder) -> bool {
    let sound = |field: &Field| match &field.encoding {
        Encoding::Numeric { kind: Kind::Category, .. } => false,
        Encoding::Numeric { fill, map, .. } => fill.is_finite() && invertible(map),
        Encoding::OneHot { names, fill } => (*fill as usize) < names.len() && names.is_sorted(),
    };
    let places = encoder.fields.iter().map(|field| field.column);
    places.clone().is_sorted_by(|earlier, later| earlier < later)
        && places.chain(encoder.label).chain(encoder.weight).all(|at| at < encoder.names.len())
        && encoder.fields.iter().all(sound)
}
