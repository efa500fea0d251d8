//! The `widemargin` command.

mod args;
mod common_args;
mod compat;
mod console;
mod deploy;
mod describe;
mod evaluate;
mod export;
mod failure;
mod files;
mod parameter_args;
mod predict;
mod report;
mod summary;
mod train;
mod train_args;
mod tuning;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use widemargin_core::{Error, Result};
use widemargin_pipeline::Pipeline;

use crate::args::{Cli, Command};
use crate::summary::Ending;

fn main() -> ExitCode {
    console::handle_interrupts();
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(code) = compat::run(&arguments) {
        return code;
    }
    match run(Cli::parse_from(arguments).command) {
        Ok(ending) => ExitCode::from(ending as u8),
        Err(error) => {
            console::note(format_args!("error: {}", failure::explain(&error)));
            let interrupted = matches!(error, Error::Interrupted);
            ExitCode::from(if interrupted { console::INTERRUPTED } else { 1 })
        }
    }
}

fn run(command: Command) -> Result<Ending> {
    match command {
        Command::Train(args) => return train::run(&args),
        Command::Update(args) => return deploy::update(&args),
        Command::Compress(args) => return deploy::compress(&args),
        Command::Cascade(args) => deploy::cascade(&args),
        Command::Predict(args) => predict::run(&args),
        Command::Evaluate(args) => evaluate::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Inspect { model, json } => {
            describe::pipeline(&Pipeline::load(model)?, None).print(json)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "widemargin", &mut script);
            console::print(&script)
        }
        Command::SvmTrain
        | Command::SvmPredict
        | Command::SvmScale
        | Command::LiblinearTrain
        | Command::LiblinearPredict => {
            unreachable!("these parse their own arguments before this point")
        }
    }?;
    Ok(Ending::Done)
}
