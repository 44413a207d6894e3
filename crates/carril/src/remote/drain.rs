//! `carril node drain`: has a node emptied, and follows that if asked to.

use std::io::{self, Write};
use std::thread::sleep;
use std::time::Duration;

use carril_http::balance::{DRAIN_PATH, Drain, PLAN_PATH, Plan};
use carril_wire::NodeId;
use clap::Args;

use super::nodes::node_id;
use super::units::count;
use super::{Client, RemoteArgs, RemoteError, present};
use crate::printing::Escaped;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
pub(super) struct DrainArgs {
    /// The node's number
    #[arg(value_parser = node_id)]
    id: NodeId,
    /// Show progress, and return once the node is empty
    #[arg(long)]
    wait: bool,
    /// Call the drain off; the node gets its share back
    #[arg(long, conflicts_with = "wait")]
    cancel: bool,
}

pub(super) fn run(drain: &DrainArgs, args: &RemoteArgs) -> Result<(), RemoteError> {
    let node = Client::new(args)?;
    let path = DRAIN_PATH.replace("{id}", &drain.id.to_string());
    let mut state =
        node.call(if drain.cancel { node.delete(&path) } else { node.post(&path, ()) })?;
    if drain.wait {
        state = follow(&node, &path, state)?;
    }
    present(args, &state, summary);
    Ok(())
}

/// Reports each change of what is left, or of what holds it up, on standard error.
fn follow(node: &Client, path: &str, mut state: Drain) -> Result<Drain, RemoteError> {
    let mut shown = String::new();
    while state.replicas > 0 {
        if !state.draining {
            return Err(RemoteError::Refused("the drain was called off".into()));
        }
        let plan = node.call::<Plan>(node.get(PLAN_PATH)).ok();
        let reason = plan.and_then(|plan| Some(plan.decisions.into_iter().next()?.reason));
        let line =
            format!("{} left. {}", count(state.replicas, "replica"), reason.unwrap_or_default());
        if line != shown {
            _ = writeln!(io::stderr(), "{}", Escaped(&line));
            shown = line;
        }
        sleep(POLL_INTERVAL);
        state = node.call(node.get(path))?;
    }
    Ok(state)
}

fn summary(&Drain { node_id, draining, replicas, .. }: &Drain) -> String {
    match (draining, replicas) {
        (false, _) => format!("node {node_id} is not being drained"),
        (true, 0) => format!("node {node_id} holds no replica, and can be stopped"),
        (true, _) => format!(
            "node {node_id} is being drained, with {} left; follow it with --wait",
            count(replicas, "replica")
        ),
    }
}
