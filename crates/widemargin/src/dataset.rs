//! Training data as it was read, before any step is fitted to it.

use widemargin_core::{Control, Error, Result};
use widemargin_data::{Labels, Matrix, MatrixBuilder};
use widemargin_io::{Format, LibsvmRows, Source, read_libsvm};
use widemargin_models::Algorithm;
use widemargin_models::train::Target;
use widemargin_prep::{Column, Frame, Input};

use crate::ReadOptions;

/// Numeric labels with at most this many values are classes.
const FEW_VALUES: usize = 20;
/// Whole-number labels of a LIBSVM-format file are classes up to this many, if they repeat.
const MANY_CLASSES: usize = 1000;

/// The rows of a [`Dataset`].
#[derive(Debug)]
pub enum Samples<'a> {
    /// Numbers, with where they came from.
    Matrix(Matrix<'a>, Input),
    /// A table.
    Table(Box<Frame>),
}

/// Rows with their labels and weights.
#[derive(Debug)]
pub struct Dataset<'a> {
    /// The rows.
    pub samples: Samples<'a>,
    /// The classes, for a classifier.
    pub labels: Option<Labels>,
    /// The targets, for a regression.
    pub values: Option<Vec<f64>>,
    /// The sample weights. A row without a label has zero.
    pub weights: Option<Vec<f64>>,
    /// The rows without a label.
    pub unlabelled: usize,
}

/// Whether numeric labels are better taken for classes than for quantities.
fn look_like_classes(values: &[f64], most_whole: usize) -> bool {
    let mut distinct = Vec::new();
    for value in values.iter().filter(|value| !value.is_nan()) {
        if let Err(place) = distinct.binary_search_by(|known: &f64| known.total_cmp(value)) {
            distinct.insert(place, *value);
        }
        if distinct.len() > most_whole {
            return false;
        }
    }
    let (count, whole) = (distinct.len(), distinct.iter().all(|value| value.fract() == 0.0));
    count <= 2
        || whole && (count <= FEW_VALUES && count < values.len() || 5 * count <= values.len())
}

impl<'a> Dataset<'a> {
    /// Unlabelled rows from a program.
    pub fn new(matrix: Matrix<'a>) -> Self {
        Self {
            samples: Samples::Matrix(matrix, Input::Matrix),
            labels: None,
            values: None,
            weights: None,
            unlabelled: 0,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.samples {
            Samples::Matrix(matrix, _) => matrix.rows(),
            Samples::Table(frame) => frame.rows,
        }
    }

    /// What there is to predict.
    pub fn target(&self) -> Target<'_> {
        match (&self.labels, &self.values) {
            (Some(labels), _) => Target::Classes(labels),
            (_, Some(values)) => Target::Values(values),
            _ => Target::None,
        }
    }

    /// Reads a table or a LIBSVM-format file for `algorithm`. With none, the labels decide between
    /// classes and quantities. `precomputed` says that the rows are kernel values.
    pub fn read(
        source: Source<'_>,
        options: &ReadOptions,
        algorithm: Option<Algorithm>,
        precomputed: bool,
        control: &Control,
    ) -> Result<Self> {
        let (name, roles) = (source.name().to_string(), &options.roles);
        if source.format() == Format::Libsvm {
            let rows = read_libsvm(source, control)?;
            if roles.label.is_some()
                || roles.weight.is_some()
                || roles.group.is_some()
                || !roles.ignore.is_empty()
                || !roles.kinds.is_empty()
            {
                return Err(Error::input(
                    name,
                    "this is LIBSVM-format data, which has no named columns; leave out the options for tables",
                ));
            }
            return Self::of_libsvm(rows, algorithm, precomputed);
        }
        let mut batches = Vec::new();
        options.stream_table(source, &[], control, &mut |batch| {
            batches.push(batch);
            Ok(())
        })?;
        let needs_label =
            algorithm.is_none_or(|given| given.is_classifier() || given.is_regressor());
        if precomputed {
            return Err(Error::input(
                name,
                "a precomputed kernel must be in LIBSVM format, with 0:serial first on each line",
            ));
        }
        if needs_label && roles.label.is_none() {
            let names = &batches[0].header.names;
            let cause = format!(
                "this is a table, so --label must name the column to predict: one of {}",
                names[..names.len().min(30)].join(", ")
            );
            return Err(Error::input(name, cause));
        }
        let mut roles = roles.clone();
        if algorithm.is_some_and(Algorithm::is_regressor) {
            roles
                .kinds
                .extend(roles.label.clone().map(|label| (label, widemargin_prep::Kind::Number)));
        }
        Self::of_frame(Frame::new(&batches, &roles)?, algorithm)
    }

    /// The rows of a LIBSVM-format file.
    pub fn of_libsvm(
        mut rows: LibsvmRows,
        algorithm: Option<Algorithm>,
        precomputed: bool,
    ) -> Result<Self> {
        let serials = precomputed.then(|| rows.remove_index_zero());
        let first_index = rows.first_index();
        let (mut matrix, raw) = rows.into_parts(first_index)?;
        let mut data = Self::new(Matrix::dense::<f64>(Vec::new(), 0, 0)?);
        match algorithm {
            Some(given) if given.is_regressor() => data.values = Some(raw.values()?.to_vec()),
            Some(given) if !given.is_classifier() => {}
            None if raw.words.is_empty() && !look_like_classes(&raw.numbers, MANY_CLASSES) => {
                data.values = Some(raw.numbers)
            }
            _ => data.labels = Some(raw.classes()?),
        }
        if let Some(serials) = serials {
            matrix = data.order_by_serial(&matrix, &serials)?;
        }
        Ok(Self { samples: Samples::Matrix(matrix, Input::Indexed(first_index)), ..data })
    }

    /// Puts each row of kernel values at its serial number. Serials that have no row get no weight.
    fn order_by_serial(
        &mut self,
        matrix: &Matrix<'_>,
        serials: &[Option<f64>],
    ) -> Result<Matrix<'static>> {
        let count = matrix.columns();
        if matrix.stored() < count {
            return Err(Error::Data(
                "a precomputed kernel must list every value of each row, zeros included".into(),
            ));
        }
        let mut rows = vec![None; count];
        for (row, serial) in serials.iter().enumerate() {
            let place = serial
                .filter(|serial| serial.fract() == 0.0 && *serial >= 1.0)
                .and_then(|serial| rows.get_mut(serial as usize - 1));
            let Some(place @ None) = place else {
                return Err(Error::Data(format!(
                    "row {} of a precomputed kernel must begin with 0:serial, a number from 1 to {count} that no other row has",
                    row + 1
                )));
            };
            *place = Some(row);
        }
        let mut builder = MatrixBuilder::new(count, 2 * matrix.stored() < count * count);
        for row in &rows {
            row.iter()
                .for_each(|&row| matrix.for_each(row, |column, value| builder.push(column, value)));
            builder.end_row();
        }
        let sources = || rows.iter().map(|row| row.unwrap_or(0));
        self.labels
            .iter_mut()
            .for_each(|labels| labels.codes = sources().map(|row| labels.codes[row]).collect());
        self.values
            .iter_mut()
            .for_each(|values| *values = sources().map(|row| values[row]).collect());
        self.weights = Some(rows.iter().map(|row| f64::from(row.is_some())).collect());
        builder.finish()
    }

    fn of_frame(frame: Frame, algorithm: Option<Algorithm>) -> Result<Self> {
        let (mut labels, mut values, mut present) = (None, None, vec![true; frame.rows]);
        match (frame.label.as_ref().map(|label| &label.1), algorithm) {
            (Some(_), Some(given)) if !given.is_classifier() && !given.is_regressor() => {}
            (Some(Column::Figures(_, own)), _)
                if algorithm
                    .map_or(!look_like_classes(own, FEW_VALUES), Algorithm::is_regressor) =>
            {
                present = own.iter().map(|value| !value.is_nan()).collect();
                values = Some(
                    own.iter().map(|&value| if value.is_nan() { 0.0 } else { value }).collect(),
                );
            }
            (Some(column), _) => {
                (labels, present) =
                    column.classes().map(|(labels, present)| (Some(labels), present))?
            }
            (None, _) => {}
        }
        let unlabelled = present.iter().filter(|&&present| !present).count();
        if unlabelled == frame.rows {
            return Err(Error::input(
                &frame.header.source,
                "the label column is blank in every row",
            ));
        }
        let weight = |(row, &present): (usize, &bool)| {
            f64::from(present) * frame.weights.as_ref().map_or(1.0, |own| own.1[row])
        };
        let weights = (unlabelled > 0 || frame.weights.is_some())
            .then(|| present.iter().enumerate().map(weight).collect());
        Ok(Self { samples: Samples::Table(Box::new(frame)), labels, values, weights, unlabelled })
    }
}
