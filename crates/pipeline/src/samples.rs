//! Training data as it was read, before any step is fitted to it.

use std::path::Path;

use widemargin_core::{Error, Execution, Place, Result};
use widemargin_data::{Matrix, MatrixBuilder};
use widemargin_io::{Format, LibsvmRows, Source, read_libsvm, reading_cycles};
use widemargin_models::Formulation;
use widemargin_models::train::{Data, Dataset, Targets};
use widemargin_prep::{Column, Frame, Input, Kind, Roles};

use crate::{PipelineError, ReadOptions};

/// Numeric labels with at most this many values are classes.
const FEW_VALUES: usize = 20;
/// Whole-number labels of a LIBSVM-format file are classes up to this many, if they repeat.
const MANY_CLASSES: usize = 1000;
/// They repeat if each has this many rows on average.
const REPEATS: usize = 5;

/// Rows before any step is fitted to them.
#[derive(Debug)]
pub enum Samples<'a> {
    /// Numbers, with where they came from.
    Matrix(Matrix<'a>, Input),
    /// A table.
    Table {
        /// Its columns.
        frame: Box<Frame>,
        /// The number of its rows that have no label, and so no weight.
        unlabelled: usize,
    },
}

impl<'a> From<Matrix<'a>> for Samples<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Matrix(matrix, Input::Matrix)
    }
}

impl Samples<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Matrix(matrix, _) => matrix.rows(),
            Self::Table { frame, .. } => frame.rows,
        }
    }

    /// The number of values that they hold.
    pub fn stored(&self) -> usize {
        match self {
            Self::Matrix(matrix, _) => matrix.stored(),
            Self::Table { frame, .. } => frame.rows * frame.features.len(),
        }
    }

    /// The rows if they are numbers already; otherwise as many rows with no columns.
    pub fn outline(&self) -> Result<Matrix<'_>> {
        match self {
            Self::Matrix(matrix, _) => Ok(matrix.view()),
            Self::Table { frame, .. } => Matrix::dense::<f64>(Vec::new(), frame.rows, 0),
        }
    }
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
    let count = distinct.len();
    let whole = distinct.iter().all(|value| value.fract() == 0.0);
    count <= 2
        || whole && (count <= FEW_VALUES && count < values.len() || REPEATS * count <= values.len())
}

/// Reads a table or a LIBSVM-format file to fit a `formulation` to. With none, the labels decide
/// between classes and quantities. `precomputed` says that the rows are kernel values.
pub fn read_dataset(
    path: &Path,
    options: &ReadOptions,
    formulation: Option<Formulation>,
    precomputed: bool,
    execution: &Execution,
) -> Result<Dataset<Samples<'static>>> {
    execution.run(reading_cycles(path), |control| {
        let source = Source::open(path)?;
        let place = Place::new(source.name());
        let Roles { label, weight, group, ignore, kinds, .. } = &options.roles;
        if source.format() == Format::Libsvm {
            let rows = read_libsvm(source, control)?;
            let named = [label, weight, group].iter().any(|role| role.is_some());
            if named || !ignore.is_empty() || !kinds.is_empty() {
                return Err(place.error(PipelineError::NoNamedColumns));
            }
            return libsvm_dataset(rows, formulation, precomputed);
        }
        let mut batches = Vec::new();
        options.stream_table(source, &[], control, &mut |batch| {
            batches.push(batch);
            Ok(())
        })?;
        if precomputed {
            return Err(place.error(PipelineError::KernelInTable));
        }
        if label.is_none() && formulation.is_none_or(Formulation::is_supervised) {
            return Err(place.error(PipelineError::NeedsLabel(batches[0].header.names.clone())));
        }
        let mut roles = options.roles.clone();
        if formulation.is_some_and(Formulation::is_regressor) {
            roles.kinds.extend(label.clone().map(|label| (label, Kind::Number)));
        }
        table_dataset(Frame::new(&batches, &roles)?, formulation)
    })
}

/// Like [`read_dataset`], for the rows of a LIBSVM-format file that has been read.
pub fn libsvm_dataset(
    mut rows: LibsvmRows,
    formulation: Option<Formulation>,
    precomputed: bool,
) -> Result<Dataset<Samples<'static>>> {
    let serials = precomputed.then(|| rows.remove_index_zero());
    let first_index = rows.first_index();
    let (features, raw) = rows.into_parts(first_index)?;
    let targets = match formulation {
        Some(given) if given.is_regressor() => Targets::Values(raw.values()?.to_vec()),
        Some(given) if !given.is_supervised() => Targets::None,
        None if raw.words.is_empty() && !look_like_classes(&raw.numbers, MANY_CLASSES) => {
            Targets::Values(raw.numbers)
        }
        _ => Targets::Classes(raw.classes()?),
    };
    let given = Dataset { features, targets, weights: None };
    let Dataset { features, targets, weights } = match serials {
        Some(serials) => order_by_serial(given.data(), &serials)?,
        None => given,
    };
    let features = Samples::Matrix(features, Input::Indexed(first_index));
    Ok(Dataset { features, targets, weights })
}

/// Puts each row of kernel values at its serial number. Serials that have no row get no weight.
fn order_by_serial(data: Data<'_>, serials: &[Option<f64>]) -> Result<Dataset> {
    let matrix = data.features;
    let count = matrix.columns();
    if matrix.stored() < count {
        return Err(Error::data(PipelineError::SparseKernel));
    }
    let mut rows = vec![None; count];
    for (row, serial) in serials.iter().enumerate() {
        let serial = serial.filter(|serial| serial.fract() == 0.0 && *serial >= 1.0);
        let Some(place @ None) = serial.and_then(|serial| rows.get_mut(serial as usize - 1)) else {
            return Err(Error::data(PipelineError::Serial { row: row + 1, count }));
        };
        *place = Some(row);
    }
    let mut builder = MatrixBuilder::new(count, 2 * matrix.stored() < count * count);
    for row in &rows {
        row.iter()
            .for_each(|&row| matrix.for_each(row, |column, value| builder.push(column, value)));
        builder.end_row();
    }
    let sources: Vec<u32> = rows.iter().map(|row| row.unwrap_or(0) as u32).collect();
    let weights = Some(rows.iter().map(|row| f64::from(row.is_some())).collect());
    Ok(Dataset { features: builder.finish()?, targets: data.target.select(&sources), weights })
}

fn table_dataset(
    frame: Frame,
    formulation: Option<Formulation>,
) -> Result<Dataset<Samples<'static>>> {
    let label = frame.label.as_ref().filter(|_| formulation.is_none_or(Formulation::is_supervised));
    let are_values = |own: &[f64]| {
        formulation.map_or_else(|| !look_like_classes(own, FEW_VALUES), Formulation::is_regressor)
    };
    let (targets, present) = match label {
        Some((_, Column::Numeric(_, own))) if are_values(own) => {
            let values = own.iter().map(|&value| if value.is_nan() { 0.0 } else { value });
            (Targets::Values(values.collect()), own.iter().map(|value| !value.is_nan()).collect())
        }
        Some((_, column)) => {
            column.classes().map(|(labels, present)| (Targets::Classes(labels), present))?
        }
        None => (Targets::None, vec![true; frame.rows]),
    };
    let unlabelled = present.iter().filter(|&&present| !present).count();
    if unlabelled == frame.rows {
        return Err(Place::new(&frame.header.source).error(PipelineError::BlankLabels));
    }
    let given = frame.weights.as_ref().map(|(_, weights)| weights);
    let weight = |row: usize| f64::from(present[row]) * given.map_or(1.0, |all| all[row]);
    let weights =
        (unlabelled > 0 || given.is_some()).then(|| (0..frame.rows).map(weight).collect());
    let features = Samples::Table { frame: Box::new(frame), unlabelled };
    Ok(Dataset { features, targets, weights })
}
