//! LIBSVM's `svm-train`.

use std::fmt::Write;

use widemargin::format::{KERNEL_TYPES, SVM_TYPES, Target};
use widemargin::models::{Model, Rules, Scheme, Task, pairs};
use widemargin::{
    Algorithm, ClassWeight, Control, Dataset, Error, Gamma, Kernel, Params, Result, Samples,
};

use super::options::Options;
use super::training;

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

fn numbered<T: Copy>(
    options: &Options,
    letter: char,
    default: usize,
    choices: &[(&str, T)],
    what: &str,
) -> Result<T> {
    let number = options.value::<i64>(letter)?.unwrap_or(default as i64);
    choices
        .get(number as usize)
        .map(|entry| entry.1)
        .ok_or_else(|| Error::Data(format!("unknown {what} {number}")))
}

fn params(options: &Options) -> Result<Params> {
    let algorithm = numbered(options, 's', 0, &SVM_TYPES, "svm type")?;
    let gamma = options.value('g')?.filter(|&gamma| gamma != 0.0).map_or(Gamma::Auto, Gamma::Value);
    let (degree, coef0) = (options.value('d')?.unwrap_or(3), options.value('r')?.unwrap_or(0.0));
    let megabytes: Option<f64> = options.value('m')?;
    megabytes.iter().try_for_each(|&size| widemargin::core::check::positive("cache_size", size))?;
    options.switch('h')?;
    let params = Params {
        kernel: Kernel {
            kind: numbered(options, 't', 2, &KERNEL_TYPES, "kernel type")?,
            gamma,
            degree,
            coef0,
        },
        c: options.value('c')?.unwrap_or(1.0),
        nu: options.value('n')?.unwrap_or(0.5),
        epsilon: options.value('p')?.filter(|_| algorithm == Algorithm::Svr).unwrap_or(0.1),
        tolerance: options.value('e')?,
        probability: options.switch('b')?,
        cache_bytes: megabytes.map(|size| (size * f64::from(1 << 20)) as usize),
        rules: Rules::Original,
        ..Params::new(algorithm)
    };
    params.check().map(|()| params)
}

pub fn run(options: &Options) -> Result<()> {
    options.file(0)?;
    let mut params = params(options)?;
    let dataset = training::read(options, &mut params)?;
    if params.algorithm != Algorithm::Svc {
        params.class_weight = ClassWeight::Uniform;
    }
    if let (Gamma::Auto, Samples::Matrix(matrix, widemargin::prep::Input::Indexed(0))) =
        (params.kernel.gamma, &dataset.samples)
    {
        params.kernel.gamma = Gamma::Value(1.0 / (matrix.columns().max(2) - 1) as f64);
    }
    if let Some(splits) = training::splits(options, &dataset, None)? {
        return training::cross_validate(&dataset, params, &splits);
    }
    let pipeline = training::train(options, &dataset, params, Target::Libsvm, None)?;
    if options.has('q') { Ok(()) } else { options.say(&result_lines(&pipeline.model, &dataset)?) }
}

fn result_lines(model: &Model, dataset: &Dataset<'_>) -> Result<String> {
    let (Some(support), params, mut text) = (&model.support, &model.params, String::new()) else {
        return Ok(String::new());
    };
    let mut sizes = vec![0.0; model.history.class_weights.len()];
    dataset
        .labels
        .iter()
        .flat_map(|labels| &labels.codes)
        .for_each(|&class| sizes[class as usize] += 1.0);
    let sides: Vec<(usize, usize)> = match model.task {
        Task::Classification(_, Scheme::Pairs | Scheme::Binary) => pairs(sizes.len()).collect(),
        _ => Vec::new(),
    };
    for (output, (report, (_, coefficients))) in
        model.reports.iter().zip(support.by_output()).enumerate()
    {
        let factors = sides.get(output).map_or([1.0; 2], |&(first, second)| {
            [first, second].map(|class| model.history.class_weights[class])
        });
        let rows = sides
            .get(output)
            .map_or(dataset.rows() as f64, |&(first, second)| sizes[first] + sizes[second]);
        let mass = coefficients.iter().fold(0.0, |sum, coefficient| sum + coefficient.abs()) / rows;
        _ = writeln!(text, "*\noptimization finished, #iter = {}", report.iterations);
        _ = match params.algorithm {
            Algorithm::Svc | Algorithm::Svr if factors[0] == factors[1] => {
                writeln!(text, "nu = {:.6}", mass / (params.c * factors[0]))
            }
            Algorithm::NuSvc => writeln!(text, "C = {:.6}", mass / params.nu),
            Algorithm::NuSvr => writeln!(text, "epsilon = {:.6}", tube(model)?),
            _ => Ok(()),
        };
        _ = writeln!(text, "obj = {:.6}, rho = {:.6}", report.objective, -model.intercepts[output]);
        _ = writeln!(text, "nSV = {}, nBSV = {}", report.free + report.bound, report.bound);
    }
    if model.task.classes().is_some() {
        _ = writeln!(text, "Total nSV = {}", support.count());
    }
    Ok(text)
}

/// The half-width that nu-SVR found: no support vector lies inside the tube, and some lie on it.
fn tube(model: &Model) -> Result<f64> {
    let Some(support) = model.support.as_ref().filter(|_| !model.params.is_precomputed()) else {
        return Ok(f64::NAN);
    };
    let fitted = model.predictor(&Control::default()).scores(support.expansion.vectors())?;
    Ok(fitted
        .iter()
        .zip(&support.targets)
        .map(|(fitted, target)| (fitted - target).abs())
        .reduce(f64::min)
        .unwrap_or(0.0))
}
