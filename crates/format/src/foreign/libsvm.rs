//! Reading a LIBSVM model.

use widemargin_core::{Error, Kernel, KernelKind, Result};
use widemargin_data::{Matrix, MatrixBuilder};
use widemargin_models::{
    Algorithm, Calibration, Compatibility, Params, Scheme, Support, Svm, Task, TrainingRows,
    pair_output,
};
use widemargin_platt::{DensityMarks, Sigmoid};

use super::sections::{Sections, at, numbers};
use crate::FileError;

/// The names of the `-s` choices, in their order.
pub const SVM_TYPES: [(&str, Algorithm); 5] = [
    ("c_svc", Algorithm::Svc),
    ("nu_svc", Algorithm::NuSvc),
    ("one_class", Algorithm::OneClass),
    ("epsilon_svr", Algorithm::Svr),
    ("nu_svr", Algorithm::NuSvr),
];

/// The names of the `-t` choices, in their order.
pub const KERNEL_TYPES: [(&str, KernelKind); 5] = [
    ("linear", KernelKind::Linear),
    ("polynomial", KernelKind::Polynomial),
    ("rbf", KernelKind::Rbf),
    ("sigmoid", KernelKind::Sigmoid),
    ("precomputed", KernelKind::Precomputed),
];

const KEYWORDS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
];

/// The model, and the index of its first feature.
pub(crate) fn read(bytes: &[u8]) -> Result<(Svm, u32)> {
    let file = Sections::new(bytes, &KEYWORDS, "SV")?;
    let algorithm = file.choice("svm_type", &SVM_TYPES)?;
    let task = match algorithm {
        Algorithm::OneClass => Task::Novelty,
        _ if algorithm.formulation().is_regressor() => Task::Regression,
        _ => file.classification(true, Scheme::Pairs)?,
    };
    let intercepts = file.list::<f64>("rho", task.outputs())?.iter().map(|rho| -rho).collect();
    let calibration = calibration(&file, &task)?;
    let kernel = kernel(&file)?;
    let probability = calibration.is_some();
    let compatibility = Compatibility::Libsvm;
    let params = Params { kernel, probability, compatibility, ..Params::new(algorithm) };
    let (support, first_index) = support(&file, &task, kernel)?;
    let serials = support.training().rows.iter().filter(|_| params.is_precomputed());
    let features = serials.max().map_or(support.vectors().columns(), |&last| last as usize + 1);
    let model = Svm::new(params, task, features, support.into(), intercepts)?;
    Ok((model.with_calibration(calibration, Vec::new())?.imported(), first_index))
}

fn kernel(file: &Sections<'_>) -> Result<Kernel> {
    let kind = file.choice("kernel_type", &KERNEL_TYPES)?;
    Ok(Kernel {
        degree: if kind == KernelKind::Polynomial { file.one("degree")? } else { 3 },
        coef0: if kind.has_coef0() { file.one("coef0")? } else { 0.0 },
        ..Kernel::new(kind, if kind.has_gamma() { file.one("gamma")? } else { 1.0 })
    })
}

fn calibration(file: &Sections<'_>, task: &Task) -> Result<Option<Calibration>> {
    let keyword = if *task == Task::Novelty { "prob_density_marks" } else { "probA" };
    let read = |_| match task {
        Task::Novelty => {
            let marks = file.list(keyword, 10)?;
            Ok(Calibration::Density(DensityMarks(std::array::from_fn(|at| marks[at]))))
        }
        Task::Regression => file.one(keyword).map(Calibration::ErrorScale),
        Task::Classification(..) => {
            let slopes = file.list("probA", task.outputs())?;
            let both = slopes.into_iter().zip(file.list("probB", task.outputs())?);
            Ok(Calibration::Sigmoids(both.map(|(a, b)| Sigmoid { a, b }).collect()))
        }
    };
    file.find(keyword).map(read).transpose()
}

fn support(file: &Sections<'_>, task: &Task, kernel: Kernel) -> Result<(Support, u32)> {
    let lines = file.rows(file.one("total_sv")?, "support vectors")?;
    if task.outputs() == 0 && !lines.is_empty() {
        // A single class has no pairs, so no output for a support vector to serve.
        return Err(at(lines[0].0, FileError::ExtraRows { what: "support vectors", count: 0 }));
    }
    let listed = task.classes().map(|classes| file.list("nr_sv", classes.count()));
    let counts: Vec<usize> = listed.unwrap_or_else(|| Ok(vec![lines.len()]))?;
    if counts.iter().try_fold(0usize, |sum, &count| sum.checked_add(count)) != Some(lines.len()) {
        return Err(at(file.require("nr_sv")?.0, FileError::ClassSizes));
    }
    let paired = matches!(task, Task::Classification(_, Scheme::Pairs));
    let classes =
        counts.iter().enumerate().flat_map(|(class, &count)| std::iter::repeat_n(class, count));
    let mut order: Vec<(usize, u32)> = classes.zip(0..).collect();
    if counts.len() == 2 {
        order.iter_mut().for_each(|entry| entry.0 = 1 - entry.0);
        order.rotate_left(counts[0]);
    }
    let mut offsets = vec![0];
    let mut indices = Vec::new();
    let mut values = Vec::new();
    let mut coefficients = MatrixBuilder::new(task.outputs(), true);
    let columns = if paired { counts.len() - 1 } else { 1 };
    for &(class, place) in &order {
        let (line, text) = lines[place as usize];
        let first_pair = |colon: usize| text[..colon].rfind([' ', '\t']).unwrap_or(0);
        let split = text.find(':').map_or(text.len(), first_pair);
        let own: Vec<f64> = numbers(line, &text[..split], columns, "coefficients")?;
        for (column, coefficient) in own.into_iter().enumerate() {
            let other = column + usize::from(column >= class);
            let output = if paired { pair_output(class, other, counts.len()) } else { 0 };
            coefficients.push(output, coefficient);
        }
        coefficients.end_row();
        widemargin_io::parse_entries(&text.as_bytes()[split..], &mut indices, &mut values)
            .map_err(|cause| at(line, cause))?;
        offsets.push(indices.len());
    }
    let mut rows: Vec<u32> = order.iter().map(|entry| entry.1).collect();
    let mut first_index = u32::from(!indices.contains(&0));
    let vectors = if kernel.kind == KernelKind::Precomputed {
        let serial =
            |value: &f64| (1.0..=f64::from(u32::MAX)).contains(value) && value.fract() == 0.0;
        if !offsets.iter().copied().eq(0..=rows.len()) || !values.iter().all(serial) {
            return Err(Error::data(FileError::Serials));
        }
        rows = values.iter().map(|&serial| serial as u32 - 1).collect();
        first_index = 1;
        Matrix::dense::<f64>(Vec::new(), rows.len(), 0)?
    } else {
        indices.iter_mut().for_each(|index| *index -= first_index);
        let columns = indices.iter().max().map_or(0, |&last| last as usize + 1);
        Matrix::sparse(offsets, indices, values, columns)?
    };
    let targets = order.iter().map(|&(class, _)| class as f64).collect();
    let training = TrainingRows { targets, weights: vec![1.0; rows.len()], rows };
    // The file does not say how exact the model is, and the original predicts in f64.
    Ok((Support::new(kernel, vectors, coefficients.finish()?, 0.0, training)?, first_index))
}
