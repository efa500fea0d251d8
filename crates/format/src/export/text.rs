//! Writing LIBSVM and LIBLINEAR models, with every digit.

use std::fmt::{Display, Write};

use widemargin_core::{Intercept, KernelKind, Result, name_of, parallel};
use widemargin_models::{Calibration, Scheme, Task};
use widemargin_prep::Input;

use super::subject::Subject;
use crate::foreign::liblinear::{SOLVERS, solver_number};
use crate::foreign::libsvm::{KERNEL_TYPES, SVM_TYPES};
use crate::{General, Unexportable};

/// The support vectors, and the rows of weights, that one thread turns into text.
const TASK_VECTORS: usize = 256;
const TASK_FEATURES: usize = 4096;

fn exact(value: f64) -> General {
    General(value, 17)
}

fn line<T: Display>(text: &mut String, keyword: &str, values: impl IntoIterator<Item = T>) {
    text.push_str(keyword);
    values.into_iter().for_each(|value| _ = write!(text, " {value}"));
    text.push('\n');
}

impl Subject<'_> {
    fn refuse_tables_and_projections(&self) -> Result<()> {
        match (self.preparation.encoder(), &self.preparation.pca) {
            (Some(_), _) => self.refuse(Unexportable::Table),
            (_, Some(_)) => self.refuse(Unexportable::Pca),
            _ => Ok(()),
        }
    }

    /// The classes in the originals' order, each with its label.
    fn labels(&self) -> Result<Vec<(usize, i32)>> {
        let Task::Classification(classes, scheme) = self.model.task() else {
            return Ok(Vec::new());
        };
        let label = |place: usize| {
            let class = if *scheme == Scheme::Binary { 1 - place } else { place };
            match classes.number(class).filter(|&number| f64::from(number as i32) == number) {
                Some(number) => Ok((class, number as i32)),
                None => self.refuse(Unexportable::Label(classes.name(class))),
            }
        };
        (0..classes.count()).map(label).collect()
    }

    fn first_index(&self) -> usize {
        usize::from(self.preparation.input != Input::Indexed(0))
    }
}

pub(super) fn libsvm(subject: &Subject<'_>) -> Result<String> {
    subject.refuse_tables_and_projections()?;
    let model = subject.model;
    let kernel = model.params().kernel;
    let Some(support) = model.support() else {
        return subject.refuse(Unexportable::LinearModel);
    };
    if subject.preparation.scaler.is_some() {
        return subject.refuse(Unexportable::Scaling);
    }
    if name_of(&KERNEL_TYPES, kernel.kind).is_empty() {
        return subject.refuse(Unexportable::Kernel(name_of(&KernelKind::NAMES, kernel.kind)));
    }
    let Some(coefficients) = support.paired_coefficients(model.task()) else {
        return subject.refuse(Unexportable::OneVsRest);
    };
    let labels = subject.labels()?;
    let (scale, intercepts) = subject.output_scale();
    let mut text = String::new();
    line(&mut text, "svm_type", [name_of(&SVM_TYPES, model.params().algorithm())]);
    line(&mut text, "kernel_type", [name_of(&KERNEL_TYPES, kernel.kind)]);
    let parameters = [
        ("degree", kernel.kind == KernelKind::Polynomial, kernel.degree.into()),
        ("gamma", kernel.kind.has_gamma(), kernel.gamma_value()?),
        ("coef0", kernel.kind.has_coef0(), kernel.coef0),
    ];
    for (keyword, _, value) in parameters.into_iter().filter(|&(_, used, _)| used) {
        line(&mut text, keyword, [exact(value)]);
    }
    line(&mut text, "nr_class", [if labels.is_empty() { 2 } else { labels.len() }]);
    line(&mut text, "total_sv", [support.count()]);
    line(&mut text, "rho", intercepts.iter().map(|intercept| exact(-intercept)));
    if !labels.is_empty() {
        line(&mut text, "label", labels.iter().map(|label| label.1));
    }
    match model.calibration() {
        Some(Calibration::Sigmoids(all)) => {
            line(&mut text, "probA", all.iter().map(|one| exact(one.a)));
            line(&mut text, "probB", all.iter().map(|one| exact(one.b)));
        }
        Some(Calibration::ErrorScale(sigma)) => line(&mut text, "probA", [exact(sigma * scale)]),
        Some(Calibration::Density(marks)) => {
            line(&mut text, "prob_density_marks", marks.0.map(exact))
        }
        None => {}
    }
    let mut order: Vec<usize> = (0..support.count()).collect();
    if !labels.is_empty() {
        let targets = &support.training().targets;
        let start = |class: usize| targets.partition_point(|&own| own < class as f64);
        let of_class = |class: usize| start(class)..start(class + 1);
        line(&mut text, "nr_sv", labels.iter().map(|label| of_class(label.0).len()));
        order = labels.iter().flat_map(|label| of_class(label.0)).collect();
    }
    text.push_str("SV\n");
    let first_index = subject.first_index();
    let pieces = parallel::map(order.chunks(TASK_VECTORS), |vectors| {
        let mut text = String::new();
        for &vector in vectors {
            coefficients.iter().for_each(|row| _ = write!(text, "{} ", exact(scale * row[vector])));
            if model.params().is_precomputed() {
                _ = write!(text, "0:{} ", support.training().rows[vector] + 1);
            }
            // The shortest text that reads back exactly keeps the file small.
            support.vectors().for_each(vector, |column, value| match value.abs() {
                0.0 => {}
                1e-5..1e15 => _ = write!(text, "{}:{value} ", column + first_index),
                _ => _ = write!(text, "{}:{value:e} ", column + first_index),
            });
            text.push('\n');
        }
        text
    });
    Ok(text + &pieces.concat())
}

pub(super) fn liblinear(subject: &Subject<'_>, solver: Option<u32>) -> Result<String> {
    subject.refuse_tables_and_projections()?;
    let model = subject.model;
    let Some(weights) = model.weights() else {
        return subject.refuse(Unexportable::KernelModel);
    };
    if matches!(model.task(), Task::Classification(_, Scheme::Pairs)) {
        return subject.refuse(Unexportable::OneVsOne);
    }
    if subject.first_index() == 0 {
        return subject.refuse(Unexportable::IndexZero);
    }
    let labels = subject.labels()?;
    let (scale, mut intercepts) = subject.output_scale();
    let maps = subject.maps()?;
    // Scaling is linear, so it folds into the weights.
    let factor = |column: usize| scale * maps.as_ref().map_or(1.0, |maps| maps[column].factor);
    let rows = subject.dense(model.features, intercepts.len(), |column, output| {
        factor(column) * weights.get(output, column)
    })?;
    for (row, map) in rows.chunks(intercepts.len()).zip(maps.iter().flatten()) {
        for (intercept, weight) in intercepts.iter_mut().zip(row) {
            *intercept -= weight * map.shift;
        }
    }
    let bias = match model.params().method.primal().intercept {
        _ if *model.task() == Task::Novelty => -1.0,
        Intercept::Penalised(value) => value,
        Intercept::None if intercepts.iter().all(|&intercept| intercept == 0.0) => -1.0,
        _ => 1.0,
    };
    let number = solver.unwrap_or_else(|| solver_number(model));
    let Some(solver) = SOLVERS.iter().find(|solver| solver.number == number) else {
        return subject.refuse(Unexportable::Solver(number));
    };
    let mut text = String::new();
    line(&mut text, "solver_type", [solver.name]);
    line(&mut text, "nr_class", [if labels.is_empty() { 2 } else { labels.len() }]);
    if !labels.is_empty() {
        line(&mut text, "label", labels.iter().map(|label| label.1));
    }
    line(&mut text, "nr_feature", [model.features]);
    line(&mut text, "bias", [exact(bias)]);
    if *model.task() == Task::Novelty {
        line(&mut text, "rho", [exact(-intercepts[0])]);
    }
    text.push_str("w\n");
    let constants: Vec<f64> =
        intercepts.iter().filter(|_| bias > 0.0).map(|intercept| intercept / bias).collect();
    let tasks = rows.chunks(TASK_FEATURES * intercepts.len()).chain([&constants[..]]);
    let pieces = parallel::map(tasks, |rows| {
        let mut text = String::new();
        for row in rows.chunks(intercepts.len()) {
            row.iter().for_each(|&weight| _ = write!(text, "{} ", exact(weight)));
            text.push('\n');
        }
        text
    });
    Ok(text + &pieces.concat())
}
