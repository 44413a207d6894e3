//! The `carril` command.

mod cli;
mod config;
mod jwks;
mod logging;
mod remote;
mod serve;

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command, ConfigCommand};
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
        Command::Health(args) => remote::health::run(args)?,
        Command::Hot(args) => remote::hot::run(args)?,
        Command::Balance(args) => remote::balance::run(args)?,
        Command::Route(args) => remote::route::run(args)?,
        Command::Node(args) => remote::nodes::run(args)?,
        Command::Voter(args) => remote::voter::run(args)?,
        Command::User(args) => remote::user::run(args)?,
        Command::Acl(args) => remote::acl::run(args)?,
        Command::Config(ConfigCommand::Reference) => {
            // A reader that stops early, such as `head`, is no error.
            _ = std::io::stdout().write_all(carril_metadata::settings::reference().as_bytes());
        }
    }
    Ok(())
}
