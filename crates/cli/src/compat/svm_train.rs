//! LIBSVM's `svm-train`.

use std::fmt::Write;

use widemargin_core::{Control, Gamma, Kernel, Result, check};
use widemargin_format::{ExportFormat, KERNEL_TYPES, SVM_TYPES};
use widemargin_models::train::Data;
use widemargin_models::{Algorithm, ClassWeight, Compatibility, Equivalent, Params, Svm};
use widemargin_pipeline::Samples;
use widemargin_prep::Input;

use super::options::Options;
use super::training;
use crate::failure::refuse;

pub const USAGE: &str = "[options] training_set_file [model_file]
-s type : 0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
-t kernel : 0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed
-d degree : the polynomial's power (default 3)
-g gamma : the kernel's scale (default 1/features)
-r coef0 : the kernel's constant (default 0)
-c cost : C (default 1)
-n nu : nu (default 0.5)
-p epsilon : the half-width of epsilon-SVR's tube (default 0.1)
-m megabytes : the kernel cache (default: a quarter of the memory, 4000 at most)
-e tolerance : when to stop (default 0.001)
-h shrinking : 0 or 1; accepted, and the solver decides for itself
-b probability : 1 fits probabilities too (default 0)
-wLABEL weight : multiplies C for that class
-v n : scores by n-fold cross-validation, and writes no model
-q : prints nothing
";

/// LIBSVM's megabyte, in ours.
const MEBIBYTE: f64 = 1.048_576;

/// The choice that has this number in one of LIBSVM's lists.
fn numbered<T: Copy>(number: i64, choices: &[(&str, T)], what: &str) -> Result<T> {
    let choice = choices.get(number as usize).map(|&(_, choice)| choice);
    choice.ok_or_else(|| refuse(format!("unknown {what} {number}")))
}

fn params(options: &Options) -> Result<Params> {
    let algorithm = numbered(options.value('s')?.unwrap_or(0), &SVM_TYPES, "svm type")?;
    let gamma = options.value('g')?.filter(|&gamma| gamma != 0.0).map_or(Gamma::Auto, Gamma::Value);
    let degree = options.value('d')?.unwrap_or(3);
    let coef0 = options.value('r')?.unwrap_or(0.0);
    let megabytes: Option<f64> = options.value('m')?;
    megabytes.iter().try_for_each(|&size| check::positive("cache_size", size))?;
    options.switch('h')?;
    let kind = numbered(options.value('t')?.unwrap_or(2), &KERNEL_TYPES, "kernel type")?;
    let mut params = Params {
        kernel: Kernel { kind, gamma, degree, coef0 },
        probability: options.switch('b')?,
        compatibility: Compatibility::Libsvm,
        ..Params::new(algorithm)
    };
    params.solver.cache_mb = megabytes.map(|size| size * MEBIBYTE);
    options.with_numbers(params, &[('c', "C"), ('n', "nu"), ('p', "epsilon"), ('e', "tol")])
}

pub fn run(options: &Options) -> Result<()> {
    options.file(0)?;
    let mut params = params(options)?;
    let dataset = training::read(options, &mut params)?;
    let data = dataset.data();
    if params.algorithm() != Algorithm::Svc {
        params.class_weight = ClassWeight::Uniform;
    }
    if let (Gamma::Auto, Samples::Matrix(matrix, Input::Indexed(0))) =
        (params.kernel.gamma, data.features)
    {
        // LIBSVM counts the features by their highest index.
        params.kernel = params.kernel.resolved(matrix.columns().max(2) - 1, || Ok(1.0))?;
    }
    if let Some(splits) = training::splits(options, data, None)? {
        return training::cross_validate(data, params, splits);
    }
    let pipeline = training::train(options, data, params, ExportFormat::Libsvm, None)?;
    if options.has('q') { Ok(()) } else { options.say(&result_lines(&pipeline.model, data)?) }
}

fn result_lines(model: &Svm, data: Data<'_, Samples<'_>>) -> Result<String> {
    let labels = data.target.labels();
    let mut sizes = vec![0.0; labels.map_or(1, |labels| labels.classes.count())];
    for row in 0..data.features.rows() {
        sizes[labels.map_or(0, |labels| labels.codes[row] as usize)] += data.weight(row);
    }
    let equivalents = model.equivalents(&sizes, &Control::default())?;
    let mut text = String::new();
    for (output, (report, equivalent)) in model.reports().iter().zip(equivalents).enumerate() {
        _ = writeln!(text, "*\noptimization finished, #iter = {}", report.iterations);
        _ = match equivalent {
            Some(Equivalent::Nu(nu)) => writeln!(text, "nu = {nu:.6}"),
            Some(Equivalent::C(c)) => writeln!(text, "C = {c:.6}"),
            Some(Equivalent::Epsilon(epsilon)) => writeln!(text, "epsilon = {epsilon:.6}"),
            None => Ok(()),
        };
        _ = writeln!(
            text,
            "obj = {:.6}, rho = {:.6}",
            report.objective,
            -model.intercepts()[output]
        );
        _ = writeln!(text, "nSV = {}, nBSV = {}", report.free + report.bound, report.bound);
    }
    if labels.is_some() {
        _ = writeln!(text, "Total nSV = {}", model.support_size());
    }
    Ok(text)
}
