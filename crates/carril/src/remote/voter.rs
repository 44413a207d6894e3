//! `carril voter`: shows and changes who votes in the metadata quorum.

use std::time::Duration;

use carril_http::{Member, QUORUM_PATH, Quorum, VOTERS_PATH, VoterEdit};
use serde_json::json;

use super::table::table;
use super::{Node, RemoteError, show};
use crate::cli::{RemoteArgs, VoterCommand};
use crate::logging::Escaped;

/// Longer than a node waits for its controller, so that the node's own reason arrives.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn voter(command: VoterCommand, args: &RemoteArgs) -> Result<(), RemoteError> {
    let node = Node::locate(args, PATIENCE)?;
    let (add, remove, outcome) = match command {
        VoterCommand::List => return list(&node, args),
        VoterCommand::Add { id } => (Some(id), None, format!("node {id} is now a voter")),
        VoterCommand::Remove { id } => (None, Some(id), format!("node {id} is no longer a voter")),
        VoterCommand::Replace { old, new } => {
            (Some(new), Some(old), format!("node {new} now votes in place of node {old}"))
        }
    };
    let done: VoterEdit = node.call(node.post(VOTERS_PATH, VoterEdit { add, remove }))?;
    show(if args.json { json!(done).to_string() } else { outcome });
    Ok(())
}

fn list(node: &Node, args: &RemoteArgs) -> Result<(), RemoteError> {
    let quorum: Quorum = node.call(node.get(QUORUM_PATH))?;
    show(if args.json { json!(quorum).to_string() } else { members(&quorum) });
    Ok(())
}

fn members(quorum: &Quorum) -> String {
    let role = |voter: &Member| if voter.node_id == quorum.leader { "leader" } else { "voter" };
    let voters = quorum.voters.iter().map(|voter| row(quorum, voter, role(voter)));
    let learners = quorum.learners.iter().map(|learner| row(quorum, learner, "learner"));
    table(["NODE", "ROLE", "LAG", "LAST HEARD", "DIRECTORY"], voters.chain(learners))
}

fn row(quorum: &Quorum, member: &Member, role: &str) -> [String; 5] {
    let lag = member.last_index.map(|last| quorum.committed_index.saturating_sub(last).to_string());
    let heard = member.silence_ms.map(|ms| format!("{:.1}s ago", ms as f64 / 1000.0));
    [
        member.node_id.to_string(),
        role.to_owned(),
        lag.unwrap_or_else(|| "-".to_owned()),
        heard.unwrap_or_else(|| "-".to_owned()),
        Escaped(&member.directory_id).to_string(),
    ]
}
