//! Arguments that several commands share.

use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use widemargin_core::{Error, Execution, RangeError, Result, named};
use widemargin_data::Decimal;
use widemargin_pipeline::ReadOptions;
use widemargin_prep::{Conventions, DateOrder, Roles};

const DATE_ORDERS: [(&str, DateOrder); 2] =
    [("dmy", DateOrder::DayFirst), ("mdy", DateOrder::MonthFirst)];

/// A parser of one of the names in a table.
pub fn choice<T: Copy + Send + Sync + 'static>(
    names: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names.iter().map(|entry| entry.0))
        .try_map(|name| named("the value", names, &name))
}

#[derive(Args)]
#[command(next_help_heading = "Reading a table")]
pub struct TableArgs {
    /// The column to predict, by name or by number from 1
    #[arg(long, value_name = "COLUMN")]
    pub label: Option<String>,
    /// The column that says how many times each row counts
    #[arg(long, value_name = "COLUMN")]
    pub weight: Option<String>,
    /// Columns to leave out, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// The first row names the columns [default: decided from the cells]
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,
    /// The first row is data
    #[arg(long)]
    pub no_header: bool,
    /// The character between cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    pub separator: Option<u8>,
    /// The decimal mark [default: decided from the cells]
    #[arg(long, value_parser = choice(&[("point", Decimal::Point), ("comma", Decimal::Comma)]))]
    pub decimal: Option<Decimal>,
    /// The order of day and month [default: decided from the cells]
    #[arg(long, value_parser = choice(&DATE_ORDERS))]
    pub dates: Option<DateOrder>,
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, or \"tab\""),
    }
}

impl TableArgs {
    pub fn options(&self) -> ReadOptions {
        let roles = Roles {
            label: self.label.clone(),
            weight: self.weight.clone(),
            ignore: self.ignore.clone(),
            conventions: Conventions { decimal: self.decimal, dates: self.dates },
            ..Roles::default()
        };
        let header = (self.header || self.no_header).then_some(self.header);
        ReadOptions { roles, header, separator: self.separator }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub struct ResourceArgs {
    /// The number of threads [default: every core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// Stop fitting after this many seconds, with the best model so far
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    pub time_limit: Option<f64>,
}

impl ResourceArgs {
    pub fn execution(&self) -> Result<Execution> {
        let limit = |seconds: f64| {
            let out_of_range = |_| Error::parameter("time-limit", seconds, RangeError::NonNegative);
            Duration::try_from_secs_f64(seconds).map_err(out_of_range)
        };
        let time_limit = self.time_limit.map(limit).transpose()?;
        Ok(Execution { threads: self.threads, time_limit, monitor: None })
    }
}
