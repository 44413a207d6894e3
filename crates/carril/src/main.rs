//! The `carril` command.

mod cli;
mod config;
mod logging;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command, ConfigCommand};

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Serve(args) => match config::load(&args, std::env::vars_os()) {
            Ok(startup) => {
                logging::init(&startup.settings());
                tracing::info!(?startup, "configuration read");
            }
            Err(error) => {
                eprintln!("carril: {error}");
                return ExitCode::FAILURE;
            }
        },
        Command::Config(ConfigCommand::Reference) => {
            print!("{}", carril_metadata::settings::reference());
        }
    }
    ExitCode::SUCCESS
}
