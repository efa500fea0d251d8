//! `widemargin train`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use widemargin_core::{Error, Place, Result, name_of};
use widemargin_data::Header;
use widemargin_models::{Algorithm, Method, Task};
use widemargin_pipeline::{CrossValidation, Recipe, Samples, Tuning, read_dataset};
use widemargin_prep::Scaling;

use crate::files::Output;
use crate::summary::{Ending, Summary};
use crate::train_args::TrainArgs;
use crate::{console, describe, evaluate, tuning};

const LONG_FIT_ADVICE: &str = "note: this exact fit is a long one. --time-limit S keeps the \
    best model so far, --landmarks 2000 approximates it, and --model linear-svc drops the kernel";

pub fn run(args: &TrainArgs) -> Result<Ending> {
    let execution = args.resources.execution()?;
    let saves = args.cv.is_none() || args.tune;
    let path = args.output.clone().or_else(|| saves.then(|| default_output(&args.data)));
    path.iter().try_for_each(|path| Output::check(path, &[&args.data]))?;
    let grid = args.parameters.grid(args.tune)?;
    // Where the model is named, a mistake in its parameters shows before a long file is read.
    let stated = args.model.map(|algorithm| args.parameters.params(algorithm)).transpose()?;
    let formulation = args.model.map(Algorithm::formulation);
    let precomputed = args.parameters.is_precomputed();
    let dataset =
        read_dataset(&args.data, &args.read_options(), formulation, precomputed, &execution)?;
    let data = dataset.data();
    let params = match (stated, data.target.labels()) {
        (Some(params), _) => params,
        (None, Some(_)) => args.parameters.params(Algorithm::Svc)?,
        (None, None) => args.parameters.params(Algorithm::Svr)?,
    };
    let frame =
        if let Samples::Table { frame, .. } = data.features { Some(&**frame) } else { None };
    let groups = frame.and_then(|frame| frame.groups.clone());
    let tuning = Tuning { grid, metric: args.metric, folds: args.cv, groups, splits: None };

    let start = Instant::now();
    let is_one_exact_fit = params.method == Method::Exact && !args.tune && args.cv.is_none();
    let advice = is_one_exact_fit.then_some(LONG_FIT_ADVICE);
    let mut validation = Summary::default();
    let fitted = console::with_progress(execution, advice, |execution| {
        let recipe = Recipe { scaling: args.scale, pca: args.pca, execution, ..params.into() };
        if args.tune {
            let (pipeline, search) = recipe.tune(data, &tuning)?;
            tuning::describe(&mut validation, &search);
            Ok(pipeline)
        } else if let Some(folds) = args.cv {
            let (pipeline, held_out) = recipe.fit_and_validate(data, &tuning)?;
            describe_folds(&mut validation, &held_out, pipeline.model.task(), folds);
            Ok(pipeline)
        } else {
            recipe.fit(data)
        }
    });
    let pipeline = fitted.map_err(|error| name_source(error, &args.data))?;
    let seconds = start.elapsed().as_secs_f64();
    path.iter().try_for_each(|path| Output::put(path, &[&args.data], &pipeline.to_bytes()?))?;

    let mut summary = describe::pipeline(&pipeline, frame);
    if let Samples::Table { frame, unlabelled } = data.features {
        describe_table(&mut summary, &frame.header, *unlabelled, args.scale);
    }
    summary.append(validation);
    summary.finish(&pipeline.model, seconds, path.as_deref(), args.json)
}

fn describe_table(summary: &mut Summary, header: &Header, unlabelled: usize, scaling: Scaling) {
    let rule = match scaling {
        Scaling::Auto => "numbers are standardised",
        _ => name_of(&Scaling::NAMES, scaling),
    };
    let place = summary.lines.iter().position(|(heading, _)| heading == "model").unwrap_or(0);
    summary.lines.insert(place, ("scaling".into(), rule.into()));
    summary.value("unlabelled_rows", unlabelled);
    if header.title_lines > 0 {
        summary
            .note(format!("{} line(s) above the table were taken for a title", header.title_lines));
    }
    if !header.named {
        summary.note("the table has no header, so columns go by number; --header says otherwise");
    }
    if unlabelled > 0 {
        summary.line("no label", format!("{unlabelled} rows, which were not used"));
    }
}

fn describe_folds(summary: &mut Summary, validation: &CrossValidation, task: &Task, folds: usize) {
    let mut metrics = Summary::default();
    evaluate::headline(&mut metrics, &validation.outcomes, task);
    let texts: Vec<String> =
        metrics.lines.iter().map(|(name, value)| format!("{name} {value}")).collect();
    summary.line("cross-validated", format!("{} ({folds} folds)", texts.join(", ")));
    summary.value("cv_folds", folds);
    summary.json.extend(metrics.json.into_iter().map(|(key, value)| (format!("cv_{key}"), value)));
    if !validation.converged {
        summary.note("a fold did not converge, so the cross-validated scores are rough");
    }
}

/// Says which file a complaint about the data is about.
fn name_source(error: Error, path: &Path) -> Error {
    match error {
        Error::Data(cause) if path != Path::new("-") => {
            Error::Input { place: Place::new(path.display()), cause }
        }
        other => other,
    }
}

fn default_output(data: &Path) -> PathBuf {
    let stem = data.file_prefix().filter(|_| data != Path::new("-")).unwrap_or("model".as_ref());
    Path::new(stem).with_added_extension("wm")
}
