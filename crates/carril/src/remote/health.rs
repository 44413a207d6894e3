//! `carril health`: succeeds if the node is ready.

use std::time::Duration;

use clap::Args;
use hyper::StatusCode;
use serde_json::json;

use super::{Client, RemoteArgs, RemoteError};
use crate::printing::{show, show_json};

/// Shorter than the timeout of the image's health check, so that the reason gets to be printed.
const PATIENCE: Duration = Duration::from_millis(2500);

const EXAMPLES: &str = "\
Examples:
  carril health
  carril health --http broker.example.com:9192 --json";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct HealthArgs {
    #[command(flatten)]
    remote: RemoteArgs,
}

pub fn run(HealthArgs { remote }: HealthArgs) -> Result<(), RemoteError> {
    let node = Client::new(&remote)?.with_patience(PATIENCE);
    let (status, body) = node.exchange(node.get("/readyz"))?;
    let line = String::from_utf8_lossy(&body);
    let obstacle = match (status, line.trim().strip_prefix("not ready: ")) {
        (StatusCode::OK, _) if line.trim() == "ready" => None,
        (StatusCode::SERVICE_UNAVAILABLE, Some(obstacle)) => Some(obstacle),
        _ => return Err(node.refusal(status, &body)),
    };
    if remote.json {
        show_json(&json!({ "ready": obstacle.is_none(), "reason": obstacle }));
    } else if obstacle.is_none() {
        show("ready");
    }
    obstacle.map_or(Ok(()), |obstacle| Err(RemoteError::Refused(format!("not ready: {obstacle}"))))
}
