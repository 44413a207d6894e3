//! The loader, driven as a user drives it.

mod file;
mod manual;
mod security;
mod sources;

use clap::Parser;

use super::*;
use crate::cli::{Cli, Command};

/// `carril serve` with these space-separated flags and `NAME=VALUE` variables.
fn serve(flags: &str, variables: &[&str]) -> Result<Startup, String> {
    let words =
        ["carril", "serve"].into_iter().chain(flags.split(' ').filter(|word| !word.is_empty()));
    let Command::Serve(args) = Cli::parse_from(words).command else { panic!("not serve") };
    let pairs = variables.iter().map(|pair| pair.split_once('=').unwrap());
    load(&args, pairs.map(|(name, value)| (name.into(), value.into())))
        .map_err(|error| error.to_string())
}

/// The same with a config file, which errors call `carril.toml`.
fn serve_with(file: impl AsRef<[u8]>, flags: &str, variables: &[&str]) -> Result<Startup, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("carril.toml");
    std::fs::write(&path, file).unwrap();
    let path = path.to_str().unwrap();
    let config = format!("CARRIL_CONFIG={path}");
    serve(flags, &[variables, &[&config]].concat())
        .map_err(|error| error.replace(path, "carril.toml"))
}

fn file(bytes: impl AsRef<[u8]>) -> Result<Startup, String> {
    serve_with(bytes, "", &[])
}

fn startup(settings: &[(&str, &str)]) -> Result<Startup, String> {
    let owned = settings.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Ok(Startup::new(owned.collect()).unwrap())
}

#[track_caller]
fn assert_refused(outcome: Result<Startup, String>, place: &str, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.starts_with(&format!("{place}: ")) && error.contains(cause), "{error}");
    assert!(!error.contains(char::is_control), "{error:?}");
}
