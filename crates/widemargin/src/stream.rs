//! Reading data through a pipeline's preparation, a chunk at a time.

use widemargin_core::{Control, Error, Result};
use widemargin_data::{Batch, Classes, Header, Labels, Matrix};
use widemargin_io::{Format, LibsvmRows, Source, stream_libsvm};
use widemargin_models::Task;
use widemargin_prep::{Column, Encoder, Input, Kind, Matched, Roles, Tally};

use crate::Pipeline;

/// Text in one chunk of a LIBSVM-format file.
const CHUNK_BYTES: usize = 1 << 22;

/// How to read a table. A LIBSVM-format file needs none of it.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// What the columns are for.
    pub roles: Roles,
    /// Whether the first row names the columns. `None` decides from the cells.
    pub header: Option<bool>,
    /// The separator of a text table. `None` detects it.
    pub separator: Option<u8>,
}

impl ReadOptions {
    /// Passes `visit` the batches of a table whose header probably has the `expected` names.
    #[cfg_attr(not(feature = "tables"), allow(unused_variables, clippy::needless_pass_by_value))]
    pub(crate) fn stream_table(
        &self,
        source: Source<'_>,
        expected: &[String],
        control: &Control,
        visit: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let expected: Vec<String> = expected.iter().chain(&self.roles.label).cloned().collect();
        #[cfg(feature = "tables")]
        return widemargin_io::stream_table(
            source,
            &widemargin_io::TableOptions {
                header: self.header,
                separator: self.separator,
                expected,
            },
            control,
            visit,
        );
        #[cfg(not(feature = "tables"))]
        Err(Error::input(
            source.name(),
            "this is a table, and this build lacks the Cargo feature \"tables\"",
        ))
    }
}

/// Consecutive rows, ready for the model.
#[derive(Debug)]
pub struct Chunk<'a> {
    /// The prepared features.
    pub features: Matrix<'static>,
    /// The cells, if the data is a table.
    pub batch: Option<&'a Batch>,
    /// If labels were asked for: each row's class number or value, or NaN if it has none.
    pub truth: Vec<f64>,
    /// If labels were asked for: each row's weight, which is zero if it has no label.
    pub weights: Vec<f64>,
}

/// What reading showed.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The number of rows.
    pub rows: usize,
    /// Rows without a label, if labels were asked for.
    pub unlabelled: usize,
    /// The columns that had categories which training did not.
    pub unseen: Vec<Tally>,
    /// A classifier's classes, followed by any others that the labels had.
    pub classes: Option<Classes>,
}

/// All rows of some data, ready to continue a model's training.
#[derive(Debug)]
pub struct Labelled {
    /// The prepared features.
    pub features: Matrix<'static>,
    /// A classifier's labels.
    pub labels: Option<Labels>,
    /// Each row's class number, or its value in the model's units.
    pub truth: Vec<f64>,
    /// Each row's weight.
    pub weights: Vec<f64>,
    /// What reading showed.
    pub reading: Reading,
}

impl Labelled {
    /// The rows as training data.
    #[cfg(feature = "train")]
    pub fn data(&self) -> widemargin_models::train::Data<'_> {
        use widemargin_models::train::{Data, Target};
        let target = self.labels.as_ref().map_or(Target::Values(&self.truth), Target::Classes);
        Data { features: &self.features, target, weights: Some(&self.weights) }
    }
}

type Visit<'a> = dyn FnMut(Chunk<'_>) -> Result<()> + 'a;

struct Stream<'a> {
    pipeline: &'a Pipeline,
    labelled: bool,
    reading: Reading,
}

impl Pipeline {
    /// Passes `visit` the rows of a table or a LIBSVM-format file, with their labels if `labelled`.
    ///
    /// Memory does not grow with the data.
    pub fn stream(
        &self,
        source: Source<'_>,
        options: &ReadOptions,
        labelled: bool,
        control: &Control,
        visit: &mut Visit<'_>,
    ) -> Result<Reading> {
        if source.format() != Format::Libsvm {
            let names = match &self.preparation.input {
                Input::Table(encoder) if encoder.named => &encoder.names[..],
                Input::Named(names) => names,
                _ => &[],
            };
            return self.stream_batches(options, labelled, visit, |take| {
                options.stream_table(source, names, control, take)
            });
        }
        let (mut stream, name, mut first_index) =
            (Stream::new(self, labelled), source.name().to_string(), None);
        stream_libsvm(source, CHUNK_BYTES, control, |rows| {
            stream.libsvm(rows, &name, &mut first_index, visit)
        })?;
        Ok(stream.reading)
    }

    /// Like [`stream`](Self::stream), for the batches that `supply` passes to its argument.
    pub fn stream_batches(
        &self,
        options: &ReadOptions,
        labelled: bool,
        visit: &mut Visit<'_>,
        supply: impl FnOnce(&mut dyn FnMut(Batch) -> Result<()>) -> Result<()>,
    ) -> Result<Reading> {
        let (mut stream, encoder, mut matched) =
            (Stream::new(self, labelled), std::cell::OnceCell::new(), None);
        supply(&mut |batch| {
            let matched = match &mut matched {
                Some(matched) => matched,
                none => {
                    let own = self.encoder_for(&batch.header, &options.roles)?;
                    none.insert(Matched::new(
                        encoder.get_or_init(|| own),
                        &batch.header,
                        &options.roles,
                    )?)
                }
            };
            stream.table(&batch, matched, visit)
        })?;
        Ok(Reading {
            unseen: matched.map_or(Vec::new(), |matched| matched.unseen()),
            ..stream.reading
        })
    }

    /// Reads all rows, with their labels if `labelled`.
    pub fn read(
        &self,
        source: Source<'_>,
        options: &ReadOptions,
        labelled: bool,
        control: &Control,
    ) -> Result<Labelled> {
        let (mut parts, mut truth, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        let reading = self.stream(source, options, labelled, control, &mut |chunk| {
            let scaled = |&value: &f64| {
                if value.is_nan() {
                    0.0
                } else {
                    self.preparation.target.map_or(value, |map| map.apply(value))
                }
            };
            truth.extend(chunk.truth.iter().map(scaled));
            weights.extend(chunk.weights);
            parts.push(chunk.features);
            Ok(())
        })?;
        truth.resize(reading.rows, 0.0);
        weights.resize(reading.rows, 1.0);
        let labels = reading.classes.clone().map(|classes| Labels {
            classes,
            codes: truth.iter().map(|&class| class as u32).collect(),
        });
        let features = if parts.len() == 1 {
            parts.remove(0)
        } else {
            Matrix::stack(&parts.iter().collect::<Vec<_>>())?
        };
        Ok(Labelled {
            features: features.widened(self.model.features),
            labels,
            truth,
            weights,
            reading,
        })
    }

    /// The model's own encoder, or for a model trained on a matrix, one that reads plain numbers.
    fn encoder_for(&self, header: &Header, roles: &Roles) -> Result<Encoder> {
        let names = match &self.preparation.input {
            Input::Table(encoder) => return Ok(encoder.clone()),
            Input::Named(names) if header.named => names.clone(),
            _ => {
                let others = roles.label.iter().chain(&roles.weight).chain(&roles.ignore);
                let others: Vec<usize> =
                    others.map(|name| header.find(name)).collect::<Result<_>>()?;
                (0..header.names.len())
                    .filter(|at| !others.contains(at))
                    .map(|at| header.names[at].clone())
                    .collect()
            }
        };
        if names.len() != self.preparation.columns {
            let (given, wanted) = (names.len(), self.preparation.columns);
            let cause = format!(
                "the table has {given} columns and the model needs {wanted} numbers; name the others in --label or --ignore"
            );
            return Err(Error::input(&header.source, cause));
        }
        Ok(Encoder::plain(names))
    }
}

impl<'a> Stream<'a> {
    fn new(pipeline: &'a Pipeline, labelled: bool) -> Self {
        Self {
            pipeline,
            labelled,
            reading: Reading {
                classes: pipeline.model.task.classes().cloned(),
                ..Reading::default()
            },
        }
    }

    fn libsvm(
        &mut self,
        mut rows: LibsvmRows,
        name: &str,
        first_index: &mut Option<u32>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let Pipeline { preparation, model } = self.pipeline;
        if model.params.is_precomputed() {
            rows.remove_index_zero();
        }
        let first_index = match preparation.input {
            Input::Table(_) => {
                return Err(Error::input(
                    name,
                    "this is LIBSVM-format data, but the model was trained on a table",
                ));
            }
            Input::Indexed(first) => first,
            _ => *first_index.get_or_insert(rows.first_index()),
        };
        let (matrix, labels) = rows.into_parts(first_index)?;
        let truth = match &mut self.reading.classes {
            _ if !self.labelled => Vec::new(),
            Some(classes) => {
                let own = labels.classes_as_written()?;
                let numbers = classes.include(&own.classes.names());
                own.codes.iter().map(|&code| numbers[code as usize].into()).collect()
            }
            None if model.task == Task::Novelty => labels.numbers,
            None => labels.values()?.to_vec(),
        };
        self.emit(matrix, None, truth, None, visit)
    }

    fn table(
        &mut self,
        batch: &Batch,
        matched: &mut Matched<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let (batches, mut truth, mut weights) = (std::slice::from_ref(batch), Vec::new(), None);
        let encoded = matched.encode(batches)?;
        if self.labelled {
            let novelty = self.pipeline.model.task == Task::Novelty;
            truth = match (
                matched.label(
                    batches,
                    self.reading.classes.as_ref().map_or(Kind::Number, |classes| {
                        if matches!(classes, Classes::Numbers(_) | Classes::Integers(_)) {
                            Kind::Number
                        } else {
                            Kind::Category
                        }
                    }),
                    !novelty,
                )?,
                &mut self.reading.classes,
            ) {
                (Some(column), Some(classes)) => {
                    let (own, present) = column.classes()?;
                    let numbers = classes.include(&widemargin_prep::respelled(
                        own.classes.names(),
                        &classes.names(),
                    ));
                    own.codes
                        .iter()
                        .zip(present)
                        .map(
                            |(&code, present)| {
                                if present { numbers[code as usize].into() } else { f64::NAN }
                            },
                        )
                        .collect()
                }
                (Some(Column::Figures(_, values)), None) => values,
                _ => vec![f64::NAN; batch.rows()],
            };
            weights = matched.weights(batches)?;
        }
        self.emit(encoded, Some(batch), truth, weights, visit)
    }

    fn emit(
        &mut self,
        matrix: Matrix<'static>,
        batch: Option<&Batch>,
        truth: Vec<f64>,
        weights: Option<Vec<f64>>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let mut weights = weights.unwrap_or_else(|| vec![1.0; truth.len()]);
        for (weight, _) in weights
            .iter_mut()
            .zip(&truth)
            .filter(|(_, truth)| truth.is_nan() && self.pipeline.model.task != Task::Novelty)
        {
            (*weight, self.reading.unlabelled) = (0.0, self.reading.unlabelled + 1);
        }
        self.reading.rows += matrix.rows();
        visit(Chunk {
            features: self.pipeline.preparation.apply_owned(matrix)?,
            batch,
            truth,
            weights,
        })
    }
}
