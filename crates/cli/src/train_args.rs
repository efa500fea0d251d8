//! The arguments of `train`.

use std::path::PathBuf;

use clap::Args;
use widemargin_models::Algorithm;
use widemargin_pipeline::ReadOptions;
use widemargin_prep::{Kind, Scaling};
use widemargin_tune::Metric;

use crate::common_args::{ResourceArgs, TableArgs, choice};
use crate::parameter_args::ParameterArgs;

#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  widemargin train penguins.csv --label species --cv 5
  widemargin train a9a.svm -C 1 --gamma 0.05 -o adult.wm
  widemargin train news.svm.gz --model linear-svc -o news.wm
  widemargin train houses.xlsx --label price --tune --time-limit 60 -o houses.wm
  widemargin train a9a.svm --tune -C 0.5,2,8 --gamma 0.01,0.04 -o adult.wm"
)]
pub struct TrainArgs {
    /// A table or a LIBSVM-format file; - is standard input
    pub data: PathBuf,
    /// The model file to write [default: DATA's name with .wm, here; with --cv alone, none]
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,

    /// The formulation [default: svc or svr, decided from the labels]
    #[arg(long, value_parser = choice(&Algorithm::NAMES), help_heading = "Model")]
    pub model: Option<Algorithm>,
    #[command(flatten)]
    pub parameters: ParameterArgs,

    /// How to scale the features
    #[arg(long, value_parser = choice(&Scaling::NAMES), default_value = "auto")]
    #[arg(help_heading = "Preparation")]
    pub scale: Scaling,
    /// Project onto this many principal components
    #[arg(long, value_name = "N", help_heading = "Preparation")]
    pub pca: Option<usize>,
    /// Use these columns as numbers, whatever they look like
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Preparation")]
    pub numeric: Vec<String>,
    /// Use these columns as categories
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Preparation")]
    pub categorical: Vec<String>,
    /// Use these columns as dates
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Preparation")]
    pub date: Vec<String>,

    /// Score the model by K-fold cross-validation; with --tune, the number of folds
    #[arg(long, value_name = "K", help_heading = "Validation")]
    pub cv: Option<usize>,
    /// Search for parameters. If any are given, only those values are tried
    #[arg(long, help_heading = "Validation")]
    pub tune: bool,
    /// What to tune for [default: accuracy, or rmse]
    #[arg(long, value_parser = choice(&Metric::NAMES), requires = "tune")]
    #[arg(help_heading = "Validation")]
    pub metric: Option<Metric>,
    /// A column whose rows stay together in the folds. It is not a feature
    #[arg(long, value_name = "COLUMN", help_heading = "Validation")]
    pub group: Option<String>,

    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub resources: ResourceArgs,
}

impl TrainArgs {
    pub fn read_options(&self) -> ReadOptions {
        let mut options = self.table.options();
        let mut force = |names: &[String], kind| {
            options.roles.kinds.extend(names.iter().map(|name| (name.clone(), kind)));
        };
        force(&self.numeric, Kind::Number);
        force(&self.categorical, Kind::Category);
        force(&self.date, Kind::Date);
        options.roles.group.clone_from(&self.group);
        options
    }
}
