//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use widemargin_format::ExportFormat;

use crate::common_args::{ResourceArgs, TableArgs, choice};
use crate::train_args::TrainArgs;

/// Fast, exact support vector machines.
#[derive(Parser)]
#[command(
    name = "widemargin",
    version,
    after_help = "\
Examples:
  widemargin train penguins.csv --label species -o penguins.wm
  widemargin predict penguins.wm new.csv
  widemargin train data.svm.xz --tune -o model.wm

DATA is a table (CSV, TSV, xlsx, Parquet) or a LIBSVM-format file, compressed or not; \
- is standard input.
Exit codes: 0 done, 1 bad input or failure, 2 bad usage, 3 written but not converged, \
130 interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model
    Train(Box<TrainArgs>),
    /// Write a prediction for each row, as CSV
    Predict(PredictArgs),
    /// Score a model on labelled data
    Evaluate(EvaluateArgs),
    /// Describe a model file
    Inspect {
        /// Our model file, a LIBSVM model or a LIBLINEAR model
        model: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Draw a model and its errors on one HTML page
    Report(ReportArgs),
    /// Continue a model's training with new rows
    Update(UpdateArgs),
    /// Keep fewer support vectors, for faster prediction
    Compress(CompressArgs),
    /// Let a linear model answer the easy rows, for faster prediction
    Cascade(CascadeArgs),
    /// Write a model in another program's format
    Export(ExportArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Stand in for LIBSVM's svm-train
    SvmTrain,
    /// Stand in for LIBSVM's svm-predict
    SvmPredict,
    /// Stand in for LIBSVM's svm-scale
    SvmScale,
    /// Stand in for LIBLINEAR's train
    LiblinearTrain,
    /// Stand in for LIBLINEAR's predict
    LiblinearPredict,
}

/// A model, and data to run through it.
#[derive(Args)]
pub struct Applied {
    /// Our model file, a LIBSVM model or a LIBLINEAR model
    pub model: PathBuf,
    /// A table or a LIBSVM-format file; - is standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub resources: ResourceArgs,
}

#[derive(Args)]
#[command(after_help = "Example:
  widemargin predict penguins.wm new.csv --probability --pass id -o answers.csv")]
pub struct PredictArgs {
    /// Write here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Add the probability of each class
    #[arg(long)]
    pub probability: bool,
    /// Add the decision values
    #[arg(long)]
    pub scores: bool,
    /// Copy these columns of a table to the output, separated by commas
    #[arg(long, visible_alias = "keep", value_name = "COLUMNS", value_delimiter = ',')]
    pub pass: Vec<String>,
    #[command(flatten)]
    pub applied: Applied,
}

#[derive(Args)]
#[command(after_help = "Example:\n  widemargin evaluate penguins.wm test.csv --json")]
pub struct EvaluateArgs {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub applied: Applied,
}

#[derive(Args)]
#[command(after_help = "Example:\n  widemargin report penguins.wm penguins.csv -o penguins.html")]
pub struct ReportArgs {
    /// The page to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub applied: Applied,
}

/// The arguments of a command that makes a model from another.
#[derive(Args)]
pub struct Derived {
    /// The model file to write, which may be the one that was read
    #[arg(short, long, value_name = "MODEL")]
    pub output: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub applied: Applied,
}

#[derive(Args)]
#[command(after_help = "Examples:
  widemargin update model.wm june.csv -o model.wm
  widemargin update model.wm june.csv --earlier may.csv -o model.wm")]
pub struct UpdateArgs {
    /// The data that the model was trained on. With it, the update is exact
    #[arg(long, value_name = "DATA")]
    pub earlier: Option<PathBuf>,
    #[command(flatten)]
    pub derived: Derived,
}

#[derive(Args)]
#[command(after_help = "Example:\n  widemargin compress model.wm train.csv --keep 0.1 -o small.wm")]
pub struct CompressArgs {
    /// The share of the support vectors to keep
    #[arg(
        long,
        value_name = "FRACTION",
        required_unless_present = "max_loss",
        conflicts_with = "max_loss"
    )]
    pub keep: Option<f64>,
    /// Keep as few as lose at most this much accuracy or R2 on DATA; 0.01 is one point
    #[arg(long, value_name = "LOSS")]
    pub max_loss: Option<f64>,
    #[command(flatten)]
    pub derived: Derived,
}

#[derive(Args)]
#[command(after_help = "Example:
  widemargin cascade model.wm train.csv --agreement 0.998 -o fast.wm")]
pub struct CascadeArgs {
    /// The share of rows that must keep the kernel model's answer
    #[arg(long, value_name = "FRACTION", default_value_t = 0.998)]
    pub agreement: f64,
    #[command(flatten)]
    pub derived: Derived,
}

#[derive(Args)]
#[command(after_help = "Example:\n  widemargin export model.wm --to onnx -o model.onnx")]
pub struct ExportArgs {
    /// Our model file, a LIBSVM model or a LIBLINEAR model
    pub model: PathBuf,
    /// The format
    #[arg(long, value_parser = choice(&ExportFormat::NAMES))]
    pub to: ExportFormat,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}
