//! `carril log verify`: checks all that a stopped node has stored.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use carril_broker::offline::{self, Finding, Verdict};
use carril_disk::ReadOnlyDisk;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::cli::ServeArgs;
use crate::config;
use crate::exit::{Failure, Status};
use crate::printing::{Escaped, show, show_json};
use crate::progress::Progress;
use crate::remote::units::{count, size};
use crate::serve::LOCK_FILE;

const EXAMPLES: &str = "\
`verify` reads every batch, checkpoint and index, and the metadata. It changes nothing, and exits
with 6 if it finds damage. What a crash leaves, and the next start mends, is only a notice.

Examples:
  carril log verify --data-dir /var/lib/carril
  carril log verify --config carril.toml --json";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct LogArgs {
    #[command(subcommand)]
    command: LogCommand,
}

#[derive(Debug, Subcommand)]
enum LogCommand {
    /// Check a stopped node's data, and name what is damaged
    #[command(after_help = EXAMPLES)]
    Verify(VerifyArgs),
}

#[derive(Debug, Args)]
struct VerifyArgs {
    /// The node's data [default: where `carril serve` would look]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Find the folder in this TOML file of `carril serve`
    #[arg(long, value_name = "FILE", conflicts_with = "data_dir")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(LogArgs { command: LogCommand::Verify(args) }: LogArgs) -> Result<(), Failure> {
    let path = args.data_dir.map_or_else(|| configured_dir(args.config), Ok)?;
    let verdict = verify(&path)?;
    if args.json {
        show_json(&as_json(&verdict))
    } else {
        show(text(&verdict))
    }
    match verdict.findings.iter().filter(|finding| finding.is_damage).count() {
        0 => Ok(()),
        places => {
            let message = format!(
                "the data is damaged in {}; copy the folder before a start, which fetches damaged \
                 records from another replica, or else gives them up",
                count(places, "place")
            );
            Err(Failure::new(Status::Faulty, message))
        }
    }
}

fn configured_dir(config: Option<PathBuf>) -> Result<PathBuf, Failure> {
    let startup = config::load(&ServeArgs { config, ..ServeArgs::default() }, std::env::vars_os());
    Ok(startup.map_err(|error| Failure::new(Status::Usage, error))?.settings().log_dirs)
}

fn verify(path: &Path) -> Result<Verdict, Failure> {
    let (_lock, mut progress) = (keep_nodes_out(path)?, Progress::begin());
    let mut step = |done: u64, total: u64| {
        let share = || (100 * done / total.max(1)).min(100);
        progress.show(|| format!("Checked {} of {} ({}%)", size(done), size(total), share()));
    };
    let verdict = offline::verify(Arc::new(ReadOnlyDisk), path, &mut step);
    verdict.map_err(Failure::plain)?.ok_or_else(|| {
        let message = format!("{path:?} has no node.properties; pass a node's --data-dir");
        Failure::new(Status::NotFound, message)
    })
}

/// A copy of a directory may lack the lock's file, and then no node has it open.
fn keep_nodes_out(dir: &Path) -> Result<Option<File>, Failure> {
    let path = dir.join(LOCK_FILE);
    let unusable = |cause| Failure::plain(format!("cannot lock {path:?}: {cause}"));
    let lock = match File::open(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(unusable)?,
    };
    match lock.try_lock_shared() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::Error(cause)) => Err(unusable(cause)),
        Err(TryLockError::WouldBlock) => Err(Failure::plain(format!(
            "a node is running on {dir:?}; stop it first, or see `carril cluster status` for the \
             damage that it has found itself"
        ))),
    }
}

fn text(verdict: &Verdict) -> String {
    let mut lines: Vec<_> =
        verdict.findings.iter().map(|it| Escaped(line(it)).to_string()).collect();
    let is_damaged = verdict.findings.iter().any(|finding| finding.is_damage);
    lines.push(format!(
        "Node {}: checked the metadata and {}. Intact batches: {} ({}).{}",
        verdict.node,
        count(verdict.partitions, "partition"),
        verdict.batches,
        size(verdict.bytes),
        if is_damaged { "" } else { " No damage." },
    ));
    lines.join("\n")
}

fn line(finding: &Finding) -> String {
    let Finding { path, position, offset, problem, .. } = finding;
    let place =
        position.zip(*offset).map(|(byte, offset)| format!(", byte {byte}, offset {offset}"));
    format!("{}: {}{}: {problem}", severity(finding), path.display(), place.unwrap_or_default())
}

fn severity(finding: &Finding) -> &'static str {
    if finding.is_damage { "damage" } else { "notice" }
}

fn as_json(verdict: &Verdict) -> Value {
    let finding = |finding: &Finding| {
        json!({
            "severity": severity(finding),
            "file": finding.path.to_string_lossy(),
            "position": finding.position,
            "offset": finding.offset,
            "problem": finding.problem,
        })
    };
    json!({
        "node_id": verdict.node.0,
        "stopped_cleanly": verdict.stopped_cleanly,
        "partitions": verdict.partitions,
        "batches": verdict.batches,
        "bytes": verdict.bytes,
        "metadata_entries": verdict.metadata_entries,
        "findings": Vec::from_iter(verdict.findings.iter().map(finding)),
    })
}
