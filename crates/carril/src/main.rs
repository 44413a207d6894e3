//! The `carril` command.

mod cli;
mod config;
mod logging;
mod remote;
mod serve;

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command, ConfigCommand, NodeCommand};
use crate::logging::Escaped;

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "carril: {}", Escaped(error));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    match command {
        Command::Serve(args) => serve::run(config::load(&args, std::env::vars_os())?)?,
        Command::Health(args) => remote::health(&args)?,
        Command::Hot { hot, remote } => remote::hot(hot, &remote)?,
        Command::Voter { command, remote } => remote::voter(command, &remote)?,
        Command::Balance { command, remote } => remote::balance(command, &remote)?,
        Command::Route { command, remote } => remote::route(command, &remote)?,
        Command::Node { command: NodeCommand::Drain(drain), remote } => {
            remote::drain(&drain, &remote)?
        }
        Command::Config(ConfigCommand::Reference) => {
            // A reader that stops early, such as `head`, is no error.
            _ = std::io::stdout().write_all(carril_metadata::settings::reference().as_bytes());
        }
    }
    Ok(())
}
