//! The arguments of `train`.

use std::path::PathBuf;

use clap::Args;
use widemargin::prep::Kind;
use widemargin::tune::{Grid, Metric};
use widemargin::{
    Algorithm, ClassWeight, Error, Gamma, Intercept, Kernel, KernelKind, LinearLoss, Multiclass,
    Params, Penalty, ReadOptions, Result, Scaling,
};

use crate::args::{ResourceArgs, TableArgs, choice};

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
    /// The kernel [default: rbf]
    #[arg(long, value_parser = choice(&KernelKind::NAMES), help_heading = "Model")]
    pub kernel: Option<KernelKind>,
    /// The cost of an error; inf is a hard margin. With --tune, a list is a grid [default: 1]
    #[arg(
        short = 'C',
        short_alias = 'c',
        long = "cost",
        value_delimiter = ',',
        value_name = "C",
        help_heading = "Model"
    )]
    pub c: Vec<f64>,
    /// The kernel's scale: a number, scale or auto (1/features); or a list [default: scale]
    #[arg(long, value_delimiter = ',', value_parser = gamma, help_heading = "Model")]
    pub gamma: Vec<Gamma>,
    /// The polynomial kernel's power
    #[arg(long, default_value_t = 3, help_heading = "Model")]
    pub degree: u32,
    /// The constant of the polynomial and sigmoid kernels
    #[arg(long, default_value_t = 0.0, help_heading = "Model")]
    pub coef0: f64,
    /// The bound on the share of errors of nu and one-class models; or a list [default: 0.5]
    #[arg(long, value_delimiter = ',', help_heading = "Model")]
    pub nu: Vec<f64>,
    /// The half-width of the regression tube; or a list [default: 0.1, or 0 for linear-svr]
    #[arg(long, value_delimiter = ',', help_heading = "Model")]
    pub epsilon: Vec<f64>,
    /// "balanced", or factors such as fraud=10,ok=1
    #[arg(long, value_parser = class_weight, value_name = "WEIGHTS", help_heading = "Model")]
    pub class_weight: Option<ClassWeight>,
    /// The scheme for several classes [default: ovo, or ovr for linear and landmark models]
    #[arg(long, value_parser = choice(&Multiclass::NAMES), help_heading = "Model")]
    pub multiclass: Option<Multiclass>,
    /// Fit probabilities too
    #[arg(long, help_heading = "Model")]
    pub probability: bool,
    /// Approximate the kernel through this many rows, for very large data
    #[arg(long, value_name = "N", help_heading = "Model")]
    pub landmarks: Option<usize>,
    /// The loss of a linear or landmark model [default: squared-hinge, or epsilon-insensitive]
    #[arg(long, value_parser = choice(&LinearLoss::NAMES), help_heading = "Model")]
    pub loss: Option<LinearLoss>,
    /// The regulariser of a linear model
    #[arg(long, value_parser = choice(&Penalty::NAMES), default_value = "l2", help_heading = "Model")]
    pub penalty: Penalty,
    /// A linear model's constant: free, none, or a number for LIBLINEAR's penalised bias
    #[arg(long, value_parser = intercept, default_value = "free", help_heading = "Model")]
    pub intercept: Intercept,

    /// How to scale the features
    #[arg(long, value_parser = choice(&Scaling::NAMES), default_value = "auto", help_heading = "Preparation")]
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
    #[arg(long, value_parser = choice(&Metric::NAMES), requires = "tune", help_heading = "Validation")]
    pub metric: Option<Metric>,
    /// A column whose rows stay together in the folds. It is not a feature
    #[arg(long, value_name = "COLUMN", help_heading = "Validation")]
    pub group: Option<String>,

    /// The stopping tolerance [default: 0.001, or a gap of 0.0001 for linear models]
    #[arg(long, help_heading = "Solver")]
    pub tol: Option<f64>,
    /// The most solver iterations
    #[arg(long, value_name = "N", help_heading = "Solver")]
    pub max_iter: Option<u64>,
    /// How SMO picks pairs; platt is the original rule, for study
    #[arg(long, value_parser = ["second-order", "platt"], default_value = "second-order", help_heading = "Solver")]
    pub selection: String,
    /// The kernel cache's budget [default: a quarter of the memory, 4000 at most]
    #[arg(long, value_name = "N", help_heading = "Solver")]
    pub cache_mb: Option<usize>,
    /// Chooses folds, landmarks and the order of coordinate descent
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Solver")]
    pub seed: u64,

    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub resources: ResourceArgs,
}

fn gamma(text: &str) -> Result<Gamma, &'static str> {
    match text {
        "scale" => Ok(Gamma::Scale),
        "auto" => Ok(Gamma::Auto),
        _ => text.parse().map(Gamma::Value).map_err(|_| "give a number, scale or auto"),
    }
}

fn intercept(text: &str) -> Result<Intercept, &'static str> {
    match text {
        "free" => Ok(Intercept::Free),
        "none" => Ok(Intercept::None),
        _ => text.parse().map(Intercept::Penalised).map_err(|_| "give free, none or a number"),
    }
}

fn class_weight(text: &str) -> Result<ClassWeight, &'static str> {
    let entry = |entry: &str| {
        let (name, weight) = entry.rsplit_once(['=', ':'])?;
        Some((name.trim().to_string(), weight.trim().parse().ok()?))
    };
    match text {
        "balanced" => Ok(ClassWeight::Balanced),
        _ => text
            .split(',')
            .map(entry)
            .collect::<Option<_>>()
            .map(ClassWeight::Given)
            .ok_or("give balanced, or LABEL=WEIGHT,..."),
    }
}

impl TrainArgs {
    pub fn read_options(&self) -> ReadOptions {
        let mut options = self.table.options();
        for (names, kind) in [
            (&self.numeric, Kind::Number),
            (&self.categorical, Kind::Category),
            (&self.date, Kind::Date),
        ] {
            options.roles.kinds.extend(names.iter().map(|name| (name.clone(), kind)));
        }
        options.roles.group.clone_from(&self.group);
        options
    }

    /// The parameters, with the first value of each list.
    pub fn params(&self, algorithm: Algorithm) -> Result<Params> {
        let (defaults, linear) = (Params::new(algorithm), algorithm.is_linear());
        let kind = self.kernel.unwrap_or(defaults.kernel.kind);
        let lists = [
            ("C", self.c.len(), algorithm.has_c()),
            ("gamma", self.gamma.len(), true),
            ("nu", self.nu.len(), algorithm.has_nu()),
            ("epsilon", self.epsilon.len(), algorithm.has_epsilon()),
        ];
        if let Some((name, count, _)) = lists.iter().find(|list| list.1 > 1 && !self.tune) {
            return Err(Error::parameter(
                name,
                format!("{count} values"),
                "needs --tune; a decimal mark must be a point",
            ));
        }
        if linear && kind != KernelKind::Linear {
            return Err(Error::Impossible(
                "a linear model has no kernel; leave out --kernel, or choose a kernel model".into(),
            ));
        }
        for (name, ..) in lists.iter().filter(|&&(_, count, applies)| count > 0 && !applies) {
            crate::console::note(format_args!(
                "note: {} has no {name}, so that value is not used",
                widemargin::core::name_of(&Algorithm::NAMES, algorithm)
            ));
        }
        let first = |values: &[f64], default| values.first().copied().unwrap_or(default);
        let params = Params {
            kernel: Kernel {
                kind,
                gamma: self.gamma.first().copied().unwrap_or_default(),
                degree: self.degree,
                coef0: self.coef0,
            },
            c: first(&self.c, defaults.c),
            nu: first(&self.nu, defaults.nu),
            epsilon: first(&self.epsilon, defaults.epsilon),
            tolerance: self.tol,
            max_iterations: self.max_iter,
            class_weight: self.class_weight.clone().unwrap_or_default(),
            multiclass: self.multiclass,
            probability: self.probability,
            seed: self.seed,
            cache_bytes: self.cache_mb.map(|megabytes| megabytes.saturating_mul(1_000_000)),
            platt_pairs: self.selection == "platt",
            loss: self.loss,
            penalty: self.penalty,
            intercept: self.intercept,
            landmarks: self.landmarks,
            ..defaults
        };
        params.check().map(|()| params)
    }

    /// The grid that the lists make, if any value was given.
    pub fn grid(&self) -> Result<Option<Grid>> {
        let axis = |values: &[f64]| (values.len() > 1).then(|| values.to_vec());
        let numbers = self
            .gamma
            .iter()
            .filter(|_| self.gamma.len() > 1)
            .map(|&gamma| Kernel::rbf(gamma).gamma_value());
        let grid = Grid {
            c: axis(&self.c),
            gamma: axis(&numbers.collect::<Result<Vec<_>>>()?),
            nu: axis(&self.nu),
            epsilon: axis(&self.epsilon),
        };
        let listed =
            [&grid.c, &grid.gamma, &grid.nu, &grid.epsilon].iter().any(|axis| axis.is_some());
        Ok((listed || self.c.len() + self.gamma.len() + self.nu.len() > 0).then_some(grid))
    }
}
