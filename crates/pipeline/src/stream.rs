//! Reading data through a pipeline's preparation, a chunk at a time.

use std::cell::OnceCell;
use std::path::Path;

use widemargin_core::{Control, Execution, Place, Result};
use widemargin_data::{Batch, Classes, Header, Matrix};
use widemargin_io::{Format, LibsvmRows, Source, reading_cycles, stream_libsvm};
use widemargin_models::{Predictor, Support, Task};
use widemargin_prep::{Column, Encoder, Input, Kind, Matched, Roles, UnseenCategories, respelled};

use crate::{Pipeline, PipelineError, ReadOptions};

/// Text in one chunk of a LIBSVM-format file.
const CHUNK_BYTES: usize = 1 << 22;
/// Predicting a row through this many support vectors takes about as long as reading it.
const VECTORS_PER_READING: f64 = 1000.0;

/// Where rows come from.
#[derive(Debug)]
pub enum Supply<'a> {
    /// A table or a LIBSVM-format file. `-` is standard input.
    File(&'a Path),
    /// A table's cells.
    Cells(Batch),
}

/// Consecutive rows, ready for the model.
pub struct Chunk<'a> {
    /// The model, which the caller's monitor can cancel.
    pub predictor: Predictor<'a>,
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
    pub unseen: Vec<UnseenCategories>,
    /// A classifier's classes, followed by any others that the labels had.
    pub classes: Option<Classes>,
}

type Visit<'a> = dyn FnMut(Chunk<'_>) -> Result<()> + Send + 'a;

impl Pipeline {
    /// Passes `visit` some rows, with their labels if `labelled`. Memory does not grow with them.
    pub fn stream(
        &self,
        supply: Supply<'_>,
        options: &ReadOptions,
        labelled: bool,
        execution: &Execution,
        visit: &mut Visit<'_>,
    ) -> Result<Reading> {
        let vectors = self.model.support().map_or(0, Support::count);
        let cycles = match supply {
            Supply::File(path) => {
                reading_cycles(path) * (1.0 + vectors as f64 / VECTORS_PER_READING)
            }
            Supply::Cells(_) => f64::INFINITY,
        };
        execution.run(cycles, |control| {
            let reading =
                Reading { classes: self.model.task().classes().cloned(), ..Reading::default() };
            let mut stream = Stream { pipeline: self, options, labelled, control, visit, reading };
            match supply {
                Supply::File(path) => stream.file(Source::open(path)?),
                Supply::Cells(batch) => stream.table(|take| take(batch)),
            }?;
            Ok(stream.reading)
        })
    }

    /// The model's own encoder, or for a model trained on a matrix, one that reads plain numbers.
    fn encoder_for(&self, header: &Header, roles: &Roles) -> Result<Encoder> {
        let names = match &self.preparation.input {
            Input::Table(encoder) => return Ok(encoder.clone()),
            Input::Named(names) if header.named => names.clone(),
            _ => {
                let others = roles.label.iter().chain(&roles.weight).chain(&roles.ignore);
                let others = others.map(|name| header.find(name)).collect::<Result<Vec<_>>>()?;
                let kept = (0..header.names.len()).filter(|at| !others.contains(at));
                kept.map(|at| header.names[at].clone()).collect()
            }
        };
        let needed = self.preparation.columns;
        if names.len() != needed {
            let cause = PipelineError::TableWidth { given: names.len(), needed };
            return Err(Place::new(&header.source).error(cause));
        }
        Ok(Encoder::plain(names))
    }
}

struct Stream<'a, 'visit> {
    pipeline: &'a Pipeline,
    options: &'a ReadOptions,
    labelled: bool,
    control: &'a Control,
    visit: &'a mut Visit<'visit>,
    reading: Reading,
}

impl Stream<'_, '_> {
    fn file(&mut self, source: Source<'_>) -> Result<()> {
        let Self { pipeline, options, control, .. } = *self;
        let input = &pipeline.preparation.input;
        if source.format() != Format::Libsvm {
            let names = match input {
                Input::Table(Encoder { names, named: true, .. }) | Input::Named(names) => {
                    &names[..]
                }
                _ => &[],
            };
            return self.table(|take| options.stream_table(source, names, control, take));
        }
        let mut first_index = match input {
            Input::Table(_) => {
                return Err(Place::new(source.name()).error(PipelineError::NeedsTable));
            }
            Input::Indexed(first) => Some(*first),
            _ => None,
        };
        stream_libsvm(source, CHUNK_BYTES, control, |rows| self.libsvm(rows, &mut first_index))
    }

    fn libsvm(&mut self, mut rows: LibsvmRows, first_index: &mut Option<u32>) -> Result<()> {
        let model = &self.pipeline.model;
        if model.params().is_precomputed() {
            rows.remove_index_zero();
        }
        let first_index = *first_index.get_or_insert(rows.first_index());
        let (matrix, labels) = rows.into_parts(first_index)?;
        let truth = match &mut self.reading.classes {
            _ if !self.labelled => Vec::new(),
            Some(classes) => {
                let codes = labels.classes_as_written()?.codes_among(classes);
                codes.into_iter().map(f64::from).collect()
            }
            None if *model.task() == Task::Novelty => labels.numbers,
            None => labels.values()?.to_vec(),
        };
        self.emit(matrix, None, truth, None)
    }

    /// Takes the batches that `supply` passes to its argument. The first one's header is matched.
    fn table(
        &mut self,
        supply: impl FnOnce(&mut dyn FnMut(Batch) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let roles = &self.options.roles;
        let encoder = OnceCell::new();
        let mut matched = None;
        supply(&mut |batch| {
            let matched = match &mut matched {
                Some(matched) => matched,
                none => {
                    let own = self.pipeline.encoder_for(&batch.header, roles)?;
                    none.insert(Matched::new(encoder.get_or_init(|| own), &batch.header, roles)?)
                }
            };
            let batches = std::slice::from_ref(&batch);
            let encoded = matched.encode(batches)?;
            if !self.labelled {
                return self.emit(encoded, Some(&batch), Vec::new(), None);
            }
            let truth = self.truth(&batch, matched)?;
            self.emit(encoded, Some(&batch), truth, matched.weights(batches)?)
        })?;
        self.reading.unseen = matched.map_or(Vec::new(), |matched| matched.unseen());
        Ok(())
    }

    fn truth(&mut self, batch: &Batch, matched: &mut Matched<'_>) -> Result<Vec<f64>> {
        let required = *self.pipeline.model.task() != Task::Novelty;
        let kind = match self.reading.classes {
            Some(Classes::Booleans(_) | Classes::Text(_)) => Kind::Category,
            _ => Kind::Number,
        };
        let column = matched.label(std::slice::from_ref(batch), kind, required)?;
        Ok(match (column, &mut self.reading.classes) {
            (Some(column), Some(classes)) => {
                let (own, present) = column.classes()?;
                let numbers = classes.include(&respelled(own.classes.names(), &classes.names()));
                let class = |(&code, present): (&u32, bool)| {
                    if present { numbers[code as usize].into() } else { f64::NAN }
                };
                own.codes.iter().zip(present).map(class).collect()
            }
            (Some(Column::Numeric(_, values)), None) => values,
            _ => vec![f64::NAN; batch.rows()],
        })
    }

    fn emit(
        &mut self,
        matrix: Matrix<'static>,
        batch: Option<&Batch>,
        truth: Vec<f64>,
        weights: Option<Vec<f64>>,
    ) -> Result<()> {
        let Pipeline { preparation, model } = self.pipeline;
        let mut weights = weights.unwrap_or_else(|| vec![1.0; truth.len()]);
        for (weight, truth) in weights.iter_mut().zip(&truth) {
            if truth.is_nan() && *model.task() != Task::Novelty {
                *weight = 0.0;
                self.reading.unlabelled += 1;
            }
        }
        self.reading.rows += matrix.rows();
        let features = preparation.apply_owned(matrix)?;
        let predictor = model.predictor(self.control);
        (self.visit)(Chunk { predictor, features, batch, truth, weights })
    }
}
