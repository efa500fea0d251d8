//! From the schema to a model. The caller checks that the parts fit together.

use widemargin_core::{Error, Intercept, Kernel, Report, Result};
use widemargin_data::{Classes, ColumnIndex};
use widemargin_models::{Calibration, ClassWeight, Gate, History, Model, Params, Task, Weights};
use widemargin_platt::{DensityMarks, Sigmoid};
use widemargin_prep::{
    Affine, Conventions, Encoder, Encoding, Field, Input, Pca, Preparation, Scaler,
};

use super::schema::{self, Coded};

fn choice<T: Coded>(code: u8) -> Result<T> {
    let unknown = || Error::Data(format!("{code} is not a known {}", std::any::type_name::<T>()));
    T::CODES.get(usize::from(code)).copied().ok_or_else(unknown)
}

fn optional<T: Coded>(code: Option<u8>) -> Result<Option<T>> {
    code.map(choice).transpose()
}

fn texts(texts: Vec<&str>) -> Vec<String> {
    texts.into_iter().map(String::from).collect()
}

fn affine((shift, factor): schema::Affine) -> Affine {
    Affine { shift, factor }
}

pub(super) fn file(
    schema::File { first: file, costs }: schema::File<'_>,
) -> Result<(Preparation, Model)> {
    let scaler = file.scaler.map(|(rule, columns, maps)| {
        let maps = maps.values().chunks_exact(2).map(|map| affine((map[0], map[1]))).collect();
        Ok(Scaler { rule: choice(rule)?, columns: ColumnIndex::new(columns.values()), maps })
    });
    let pca = file.pca.map(|pca| Pca {
        columns: ColumnIndex::new(pca.columns.values()),
        loadings: pca.loadings.values(),
        offsets: pca.offsets.values(),
        explained: pca.explained.values(),
    });
    let (target, columns) = (file.target.map(affine), file.columns as usize);
    let preparation = Preparation {
        input: input(file.input)?,
        scaler: scaler.transpose()?,
        pca,
        target,
        columns,
    };

    let mut model = Model::new(
        params(file.params)?,
        task(file.task)?,
        file.features as usize,
        file.intercepts.values(),
    );
    model.weights = file.weights.map(weights);
    if let Some(stored) = file.support {
        attach_support(&mut model, stored)?;
    }
    model.calibration = file.calibration.map(|calibration| match calibration {
        schema::Calibration::Sigmoids(all) => Calibration::Sigmoids(
            all.values().chunks_exact(2).map(|one| Sigmoid { a: one[0], b: one[1] }).collect(),
        ),
        schema::Calibration::ErrorScale(scale) => Calibration::ErrorScale(scale),
        schema::Calibration::Density(marks) => Calibration::Density(DensityMarks(marks)),
    });
    model.costs = costs.values();
    model.gate = file.gate.map(|(own, intercepts, thresholds)| Gate {
        weights: weights(own),
        intercepts: intercepts.values(),
        thresholds: thresholds.values(),
    });
    model.reports = file.reports.into_iter().map(report).collect::<Result<_>>()?;
    let (origin, class_weights) = (choice(file.origin)?, file.class_weights.values());
    model.history = History { origin, rows: file.rows, added_rows: file.added_rows, class_weights };
    Ok((preparation, model))
}

fn input(input: schema::Input<'_>) -> Result<Input> {
    let field = |(column, encoding): (u32, schema::Encoding<'_>)| {
        let encoding = match encoding {
            schema::Encoding::Figure { kind, fill, map } => {
                Encoding::Figure { kind: choice(kind)?, fill, map: affine(map) }
            }
            schema::Encoding::OneHot { names, fill } => {
                Encoding::OneHot { names: texts(names), fill }
            }
        };
        Ok(Field { column: column as usize, encoding })
    };
    Ok(match input {
        schema::Input::Matrix => Input::Matrix,
        schema::Input::Named(names) => Input::Named(texts(names)),
        schema::Input::Indexed(first) => Input::Indexed(first),
        schema::Input::Table { names, named, fields, label, weight, decimal, dates } => {
            Input::Table(Encoder {
                names: texts(names),
                named,
                fields: fields.into_iter().map(field).collect::<Result<_>>()?,
                label: label.map(|place| place as usize),
                weight: weight.map(|place| place as usize),
                conventions: Conventions { decimal: optional(decimal)?, dates: optional(dates)? },
            })
        }
    })
}

fn params(stored: schema::Params<'_>) -> Result<Params> {
    let schema::Params {
        degree,
        coef0,
        c,
        nu,
        epsilon,
        tolerance,
        max_iterations,
        probability,
        seed,
        ..
    } = stored;
    let given = stored.class_weights.iter().map(|&(name, weight)| (name.into(), weight));
    Ok(Params {
        kernel: Kernel { degree, coef0, ..Kernel::new(choice(stored.kernel)?, stored.gamma) },
        c,
        nu,
        epsilon,
        tolerance,
        max_iterations,
        class_weight: match (stored.balanced, given.len()) {
            (true, _) => ClassWeight::Balanced,
            (false, 0) => ClassWeight::Uniform,
            (false, _) => ClassWeight::Given(given.collect()),
        },
        multiclass: optional(stored.multiclass)?,
        probability,
        seed,
        loss: optional(stored.loss)?,
        penalty: choice(stored.penalty)?,
        intercept: match stored.intercept {
            schema::Intercept::Free => Intercept::Free,
            schema::Intercept::Penalised(value) => Intercept::Penalised(value),
            schema::Intercept::None => Intercept::None,
        },
        landmarks: stored.landmarks.map(|count| count as usize),
        rules: choice(stored.rules)?,
        ..Params::new(choice(stored.algorithm)?)
    })
}

fn task(task: schema::Task<'_>) -> Result<Task> {
    let (classes, scheme) = match task {
        schema::Task::Regression => return Ok(Task::Regression),
        schema::Task::Novelty => return Ok(Task::Novelty),
        schema::Task::Classification(classes, scheme) => (classes, scheme),
    };
    let classes = match classes {
        schema::Classes::Numbers(labels) => Classes::Numbers(labels.values()),
        schema::Classes::Integers(labels) => Classes::Integers(labels.values()),
        schema::Classes::Booleans(labels) => Classes::Booleans(labels),
        schema::Classes::Text(labels) => Classes::Text(texts(labels)),
    };
    Ok(Task::Classification(classes, choice(scheme)?))
}

fn weights(stored: schema::Weights<'_>) -> Weights {
    let vectors = stored.vectors.iter().map(|vector| vector.values()).collect();
    Weights { columns: stored.columns.map(|kept| ColumnIndex::new(kept.values())), vectors }
}

#[cfg(feature = "kernel")]
fn attach_support(model: &mut Model, stored: schema::Support<'_>) -> Result<()> {
    use widemargin_data::{Matrix, Pattern, Values};
    let matrix = |matrix: schema::Matrix<'_>| {
        let values = match matrix.values {
            schema::Values::Single(values) => Values::Single(values.values().into()),
            schema::Values::Double(values) => Values::Double(values.values().into()),
        };
        let pattern = matrix.pattern.map(|(offsets, indices)| Pattern {
            offsets: offsets.values().into_iter().map(|offset| offset as usize).collect(),
            indices: indices.values().into(),
        });
        Matrix::new(matrix.rows as usize, matrix.columns as usize, values, pattern)
    };
    let (vectors, coefficients) = (matrix(stored.vectors)?, matrix(stored.coefficients)?);
    model.support = Some(widemargin_models::Support {
        expansion: widemargin_kernel::Expansion::new(
            model.params.kernel,
            vectors,
            coefficients,
            stored.resolution,
        )?,
        rows: stored.rows.values(),
        targets: stored.targets.values(),
        weights: stored.weights.values(),
    });
    Ok(())
}

#[cfg(not(feature = "kernel"))]
fn attach_support(_: &mut Model, _: schema::Support<'_>) -> Result<()> {
    Err(Error::Impossible(
        "it is a kernel model, and this build lacks the Cargo feature for those".into(),
    ))
}

fn report(stored: schema::Report) -> Result<Report> {
    let schema::Report { status, objective, violation, iterations, free, bound } = stored;
    Ok(Report {
        status: choice(status)?,
        objective,
        violation,
        iterations,
        free: free as usize,
        bound: bound as usize,
    })
}
