//! The `carril` command.

mod cli;
mod config;
mod demo;
mod exit;
mod hosts;
mod jwks;
mod logging;
mod printing;
mod progress;
mod remote;
mod resolver;
mod serve;
mod signals;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use crate::cli::{Command, ConfigCommand, ServeArgs};
use crate::exit::Failure;
use crate::printing::Escaped;

fn main() -> ExitCode {
    resolver::confine();
    match run(cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure { status, message }) => {
            _ = writeln!(std::io::stderr(), "carril: {}", Escaped(message));
            ExitCode::from(status as u8)
        }
    }
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Serve(args) => run_node(&args)?,
        Command::Demo(args) => demo::run(args)?,
        Command::Health(args) => remote::health::run(args).map_err(Failure::plain)?,
        Command::Cluster(args) => remote::cluster::run(args)?,
        Command::Topic(args) => remote::topic::run(args)?,
        Command::Group(args) => remote::group::run(args)?,
        Command::Produce(args) => remote::records::produce::run(args)?,
        Command::Consume(args) => remote::records::consume::run(args)?,
        Command::Hot(args) => remote::hot::run(args).map_err(Failure::plain)?,
        Command::Balance(args) => remote::balance::run(args).map_err(Failure::plain)?,
        Command::Route(args) => remote::route::run(args)?,
        Command::Node(args) => remote::nodes::run(args)?,
        Command::Voter(args) => remote::voter::run(args).map_err(Failure::plain)?,
        Command::User(args) => remote::user::run(args)?,
        Command::Acl(args) => remote::acl::run(args)?,
        Command::Log(args) => verify::run(args)?,
        Command::Completions(args) => cli::complete(args),
        Command::Config(ConfigCommand::Check(args)) => serve::check::run(*args)?,
        Command::Config(ConfigCommand::Reference) => {
            // A reader that stops early, such as `head`, is no error.
            _ = std::io::stdout().write_all(carril_metadata::settings::reference().as_bytes());
        }
    }
    Ok(())
}

fn run_node(args: &ServeArgs) -> Result<(), Failure> {
    let startup = config::load(args, std::env::vars_os()).map_err(Failure::plain)?;
    serve::run(startup).map_err(Failure::plain)
}
