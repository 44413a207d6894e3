//! `carril config check`: goes through what a start would refuse, and starts nothing.

use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;
use std::path::Path;
use std::sync::Arc;

use carril_broker::offline;
use carril_disk::ReadOnlyDisk;
use carril_metadata::Address;
use carril_metadata::settings::Settings;
use clap::Args;
use rustix::fs::{Access, access};
use serde_json::json;

use super::{Acceptors, ServeError};
use crate::cli::ServeArgs;
use crate::exit::{Failure, Status};
use crate::printing::{Escaped, show, show_json};
use crate::remote::units::count;
use crate::{config, jwks};

const EXAMPLES: &str = "\
It takes the flags, variables and file of `carril serve`, and reads the certificates, keys and data
directory that they name. It binds no port and writes nothing, so it can run beside the node.

Examples:
  carril config check --config carril.toml
  carril config check --listen :9092 --advertise broker.example.com:9092 --json";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    serve: ServeArgs,
}

pub fn run(CheckArgs { json, serve }: CheckArgs) -> Result<(), Failure> {
    let loaded = config::load(&serve, std::env::vars_os()).map(|startup| startup.settings());
    let problems = loaded.as_ref().map_or_else(|error| vec![error.to_string()], problems);
    match (&loaded, problems.as_slice()) {
        _ if json => show_json(&json!({ "valid": problems.is_empty(), "problems": problems })),
        (Ok(settings), []) => show(summary(settings)),
        (_, [_]) => {}
        _ => problems.iter().for_each(|problem| show(Escaped(problem))),
    }
    match problems.as_slice() {
        [] => Ok(()),
        [only] => Err(Failure::new(Status::Faulty, only)),
        all => {
            let message =
                format!("{} would keep the node from starting", count(all.len(), "problem"));
            Err(Failure::new(Status::Faulty, message))
        }
    }
}

fn problems(settings: &Settings) -> Vec<String> {
    let kafka = settings.endpoints().into_iter().map(|endpoint| (endpoint.address, "--listen"));
    let peer = settings.peer_listener.clone().map(|address| (address, "--peer-listen"));
    let ports = kafka.chain([(settings.http_listener.clone(), "--http")]).chain(peer);
    let mut checks = vec![Acceptors::open(settings).map(drop)];
    checks.extend(ports.map(|(address, flag)| check_host(address, flag)));
    checks.push(check_data_dir(settings));
    checks.push(jwks::check(settings).map_err(ServeError::Failed));
    checks.into_iter().filter_map(|check| Some(check.err()?.to_string())).collect()
}

fn check_host(address: Address, flag: &'static str) -> Result<(), ServeError> {
    if ["", "localhost"].contains(&&*address.host) {
        return Ok(());
    }
    let (found, fix) = ((&*address.host, 0).to_socket_addrs(), "give this machine that address");
    found.map(drop).map_err(|cause| ServeError::Bind { address, cause, fix, flag })
}

fn check_data_dir(settings: &Settings) -> Result<(), ServeError> {
    let path = &settings.log_dirs;
    check_writable(path).map_err(|cause| ServeError::DataDir { path: path.clone(), cause })?;
    if path.exists() {
        offline::check_start(Arc::new(ReadOnlyDisk), settings)?;
    }
    Ok(())
}

/// The folder itself, or the one in which it would be made.
fn check_writable(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let nearest = path.ancestors().find(|folder| folder.symlink_metadata().is_ok());
    let nearest = nearest.filter(|it| it.is_dir()).ok_or(ErrorKind::NotADirectory)?;
    Ok(access(nearest, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)?)
}

fn summary(settings: &Settings) -> String {
    let endpoints = settings.endpoints().into_iter();
    let listeners: Vec<_> = endpoints.map(|it| format!("{}://{}", it.name, it.address)).collect();
    let text = format!(
        "The configuration is valid: node {} on {}, with its data in {}. Whether its ports can be \
         bound shows only at the start.",
        settings.node_id,
        listeners.join(" and "),
        settings.log_dirs.display(),
    );
    Escaped(text).to_string()
}
