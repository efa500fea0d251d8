//! `widemargin train`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use widemargin::core::name_of;
use widemargin::io::Source;
use widemargin::models::train::Context;
use widemargin::tune::{Outcomes, Search};
use widemargin::{
    Algorithm, Dataset, KernelKind, Pipeline, Recipe, Result, Samples, Scaling, Tuning,
};

use crate::files::{Output, reading_cycles};
use crate::summary::{Summary, short};
use crate::train_args::TrainArgs;
use crate::{Ending, console, describe, evaluate, tuning};

const LONG_FIT_ADVICE: &str = "note: this exact fit is a long one. --time-limit S keeps the best model so far, \
    --landmarks 2000 approximates it, and --model linear-svc drops the kernel";

pub fn run(args: &TrainArgs) -> Result<Ending> {
    let resources = args.resources.resources()?;
    let path = args
        .output
        .clone()
        .or_else(|| (args.cv.is_none() || args.tune).then(|| default_output(&args.data)));
    path.iter().try_for_each(|path| Output::check(path, &[&args.data]))?;
    let (grid, stated) =
        (args.grid()?, args.model.map(|algorithm| args.params(algorithm)).transpose()?);
    let dataset = resources.execution.run(reading_cycles(&args.data), |control| {
        Dataset::read(
            Source::open(&args.data)?,
            &args.read_options(),
            args.model,
            args.kernel == Some(KernelKind::Precomputed),
            control,
        )
    })?;
    let params = stated.map_or_else(
        || args.params(if dataset.labels.is_some() { Algorithm::Svc } else { Algorithm::Svr }),
        Ok,
    )?;
    let frame = if let Samples::Table(frame) = &dataset.samples { Some(&**frame) } else { None };
    let tuning = Tuning {
        grid,
        metric: args.metric,
        folds: args.cv,
        groups: frame.and_then(|frame| frame.groups.clone()),
        splits: None,
    };
    let recipe = Recipe { params, scaling: args.scale, pca: args.pca };

    let (start, validated) = (Instant::now(), args.tune || args.cv.is_some());
    let advice = (!recipe.params.is_primal() && !validated).then_some(LONG_FIT_ADVICE);
    let cycles = if validated { f64::INFINITY } else { recipe.cycles(&dataset) };
    let (pipeline, validation) = console::with_progress(&resources, cycles, advice, |context| {
        fit(&recipe, &dataset, &tuning, args.tune, context)
    })
    .map_err(|error| name_source(error, &args.data))?;
    let seconds = start.elapsed().as_secs_f64();
    path.iter().try_for_each(|path| Output::put(path, &[&args.data], &pipeline.to_bytes()?))?;

    let mut summary = describe::pipeline(&pipeline, frame);
    if let Some(frame) = frame {
        let rule = if args.scale == Scaling::Auto {
            "numbers are standardised"
        } else {
            name_of(&Scaling::NAMES, args.scale)
        };
        summary.lines.insert(
            summary.lines.iter().position(|line| line.0 == "model").unwrap_or(0),
            ("scaling".into(), rule.into()),
        );
        summary.value("unlabelled_rows", dataset.unlabelled);
        let (titles, unlabelled) = (frame.header.title_lines, dataset.unlabelled);
        summary.notes.extend(
            (titles > 0)
                .then(|| format!("{titles} line(s) above the table were taken for a title")),
        );
        summary.notes.extend((!frame.header.named).then(|| {
            "the table has no header, so columns go by number; --header says otherwise".into()
        }));
        if unlabelled > 0 {
            summary.line("no label", format!("{unlabelled} rows, which were not used"));
        }
    }
    match validation {
        Validation::None => {}
        Validation::Search(search) => tuning::describe(&mut summary, &search),
        Validation::Folds(outcomes, converged) => {
            cross_validated(&mut summary, &outcomes, converged, &pipeline, args.cv.unwrap_or(0))
        }
    }
    finish(summary, seconds, path.as_deref(), &pipeline, args.json)
}

/// Prints the summary of a command that fitted a model.
pub fn finish(
    mut summary: Summary,
    seconds: f64,
    path: Option<&Path>,
    pipeline: &Pipeline,
    json: bool,
) -> Result<Ending> {
    summary.value("seconds", seconds);
    summary.line("time", format!("{} s", short(seconds)));
    summary.value("output", path.map(|path| path.display().to_string()));
    summary.line(
        "saved",
        path.map_or("nothing; give -o MODEL to keep this model".into(), |path| {
            path.display().to_string()
        }),
    );
    if path != Some(Path::new("-")) {
        summary.print(json)?;
    }
    Ok(if pipeline.model.report().converged() { Ending::Done } else { Ending::NotConverged })
}

enum Validation {
    None,
    Folds(Outcomes, bool),
    Search(Box<Search>),
}

fn fit(
    recipe: &Recipe,
    dataset: &Dataset<'_>,
    tuning: &Tuning,
    tune: bool,
    context: Context<'_>,
) -> Result<(Pipeline, Validation)> {
    if tune {
        return recipe
            .tune(dataset, tuning, context)
            .map(|(pipeline, search)| (pipeline, Validation::Search(Box::new(search))));
    }
    let splits = tuning.folds.map(|_| dataset.splits(tuning, recipe.params.seed)).transpose()?;
    let pipeline = recipe.fit(dataset, context)?;
    let folds =
        splits.map(|splits| recipe.cross_validate(dataset, &splits, context)).transpose()?;
    Ok((
        pipeline,
        folds.map_or(Validation::None, |(outcomes, converged)| {
            Validation::Folds(outcomes, converged)
        }),
    ))
}

fn cross_validated(
    summary: &mut Summary,
    outcomes: &Outcomes,
    converged: bool,
    pipeline: &Pipeline,
    folds: usize,
) {
    let mut scores = Summary::default();
    evaluate::headline(&mut scores, outcomes, &pipeline.model.task);
    let texts: Vec<String> =
        scores.lines.iter().map(|(name, value)| format!("{name} {value}")).collect();
    summary.line("cross-validated", format!("{} ({folds} folds)", texts.join(", ")));
    summary.value("cv_folds", folds);
    summary.json.extend(scores.json.into_iter().map(|(key, value)| (format!("cv_{key}"), value)));
    summary.notes.extend(
        (!converged)
            .then(|| "a fold did not converge, so the cross-validated scores are rough".into()),
    );
}

/// Says which file a complaint about the data is about.
fn name_source(error: widemargin::Error, path: &Path) -> widemargin::Error {
    match error {
        widemargin::Error::Data(cause) if path != Path::new("-") => {
            widemargin::Error::input(path.display(), cause)
        }
        other => other,
    }
}

fn default_output(data: &Path) -> PathBuf {
    let stem = data.file_prefix().filter(|_| data != Path::new("-")).unwrap_or("model".as_ref());
    Path::new(stem).with_added_extension("wm")
}
