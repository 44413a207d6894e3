//! The subcommands that talk to a running node over HTTP.

mod balance;
mod drain;
mod hot;
mod node;
mod route;
mod table;
mod units;
mod voter;

use std::io::{self, Write};
use std::time::Duration;

use carril_metadata::Address;
use hyper::StatusCode;
use serde::Serialize;
use serde_json::json;

pub use self::balance::balance;
pub use self::drain::drain;
pub use self::hot::hot;
use self::node::Node;
pub use self::route::route;
pub use self::voter::voter;
use crate::cli::RemoteArgs;

/// Longer than a node waits for its controller, so that the node's own reason arrives.
const PATIENCE: Duration = Duration::from_secs(20);
/// Shorter than the timeout of the image's health check, so that the reason gets to be printed.
const HEALTH_PATIENCE: Duration = Duration::from_millis(2500);

/// Why a command failed, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("{origin}: expected HOST:PORT, such as localhost:9192, but got {text:?}")]
    BadAddress { origin: &'static str, text: String },
    #[error("cannot reach {0}: {1}; start the node, or pass its HTTP address with --http")]
    Unreachable(Address, io::Error),
    #[error("{0} did not answer within {1:?}; check that node, or ask another with --http")]
    Silent(Address, Duration),
    #[error("{0} gave no proper answer ({1}); check that --http names a node's HTTP port")]
    Garbled(Address, String),
    #[error("{0}")]
    Refused(String),
    #[error("cannot set the process up: {0}")]
    Setup(io::Error),
}

/// `carril health`: succeeds if the node is ready.
pub fn health(args: &RemoteArgs) -> Result<(), RemoteError> {
    let node = Node::locate(args, HEALTH_PATIENCE)?;
    let (status, body) = node.exchange(node.get("/readyz"))?;
    let line = String::from_utf8_lossy(&body);
    let obstacle = match (status, line.trim().strip_prefix("not ready: ")) {
        (StatusCode::OK, _) if line.trim() == "ready" => None,
        (StatusCode::SERVICE_UNAVAILABLE, Some(obstacle)) => Some(obstacle),
        _ => return Err(node.garbled(status)),
    };
    if args.json {
        show(json!({ "ready": obstacle.is_none(), "reason": obstacle }));
    } else if obstacle.is_none() {
        show("ready");
    }
    obstacle.map_or(Ok(()), |obstacle| Err(RemoteError::Refused(format!("not ready: {obstacle}"))))
}

/// Shows an answer as JSON if that was asked for, and otherwise as `text` writes it.
fn present<T: Serialize>(args: &RemoteArgs, answer: &T, text: impl FnOnce(&T) -> String) {
    // Not through a `Value`, which would widen each f32 to a row of noise.
    let json = || serde_json::to_string(answer).expect("the API's types always encode");
    show(if args.json { json() } else { text(answer) });
}

/// A reader that stops early, such as `head`, is no error.
fn show(text: impl std::fmt::Display) {
    _ = writeln!(io::stdout(), "{text}");
}
