//! A flag for each of the engine's parameters.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use widemargin_core::{Error, KernelKind, RangeError, Result, name_of};
use widemargin_models::{Algorithm, Form, Group, PARAMETERS, Parameter, Params, Value};
use widemargin_tune::Grid;

use crate::console;
use crate::failure::Refusal;

/// The values of each parameter that was given. Only a grid's can have several.
pub struct ParameterArgs(Vec<(&'static str, Vec<Value>)>);

fn offered() -> impl Iterator<Item = &'static Parameter> {
    PARAMETERS.iter().filter(|parameter| parameter.group != Group::Internal)
}

fn flag(parameter: &'static Parameter) -> Arg {
    let Parameter { key, group, help, .. } = *parameter;
    let heading = if group == Group::Model { "Model" } else { "Solver" };
    let flag = Arg::new(key).help(help).help_heading(heading).value_name(key.to_uppercase());
    let flag = match key {
        "C" => flag.short('C').short_alias('c').long("cost"),
        _ => flag.long(key.replace('_', "-")),
    };
    let flag = match parameter.form() {
        Form::Flag => {
            flag.action(ArgAction::Set).num_args(0).default_missing_value("true").value_name(None)
        }
        Form::Choice(names) => flag.value_parser(PossibleValuesParser::new(names)),
        Form::Described(form) => flag.value_parser(move |text: &str| {
            parameter.accepts(&text.into()).then(|| text.to_string()).ok_or(format!("give {form}"))
        }),
    };
    if !Grid::KEYS.contains(&key) {
        return flag;
    }
    let help = format!("{help}. With --tune, a list is a grid");
    flag.action(ArgAction::Append).value_delimiter(',').help(help)
}

impl Args for ParameterArgs {
    fn augment_args(command: Command) -> Command {
        command.args(offered().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ParameterArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |&Parameter { key, .. }: &Parameter| {
            Some((key, matches.get_many::<String>(key)?.map(|text| text.as_str().into()).collect()))
        };
        Ok(Self(offered().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl ParameterArgs {
    fn values(&self, key: &str) -> &[Value] {
        self.0.iter().find(|(own, _)| *own == key).map_or(&[], |(_, values)| values)
    }

    pub fn is_precomputed(&self) -> bool {
        self.values("kernel") == [name_of(&KernelKind::NAMES, KernelKind::Precomputed).into()]
    }

    /// The parameters, with the first value of each list.
    pub fn params(&self, algorithm: Algorithm) -> Result<Params> {
        let model = name_of(&Algorithm::NAMES, algorithm);
        let params = Params::from_entries(|key| match key {
            "model" => Some(model.into()),
            _ => self.values(key).first().cloned(),
        })?;
        params.check()?;
        for (key, values) in self.0.iter().filter(|(key, _)| !params.has(key)) {
            params.check_unused(key, &values[0])?;
            console::note(format!("note: this {model} has no {key}, so that value is not used"));
        }
        Ok(params)
    }

    /// The grid that the lists make, if C, gamma or nu was given or anything was listed.
    pub fn grid(&self, tuning: bool) -> Result<Option<Grid>> {
        let mut lists = Vec::new();
        for (key, values) in self.0.iter().filter(|(_, values)| values.len() > 1) {
            if !tuning {
                let cause = Refusal("needs --tune; a decimal mark must be a point".into());
                return Err(Error::parameter(key, format!("{} values", values.len()), cause));
            }
            let number = |value: &Value| {
                value.parsed().ok_or_else(|| Error::parameter(key, value, RangeError::Number))
            };
            lists.push((*key, values.iter().map(number).collect::<Result<Vec<f64>>>()?));
        }
        let fixed = ["C", "gamma", "nu"].iter().any(|key| !self.values(key).is_empty());
        let list = |key| lists.iter().find(|(own, _)| *own == key).map(|(_, list)| list.clone());
        Ok((fixed || !lists.is_empty()).then(|| Grid::from_entries(list)))
    }
}
