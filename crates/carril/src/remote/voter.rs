//! `carril voter`: shows and changes who votes in the metadata quorum.

use carril_http::{Member, QUORUM_PATH, Quorum, VOTERS_PATH, VoterEdit};
use carril_wire::NodeId;
use clap::{Args, Subcommand};

use super::nodes::node_id;
use super::table::table;
use super::units::or_dash;
use super::{Client, RemoteArgs, RemoteError, present};

const EXAMPLES: &str = "\
Examples:
  carril voter list
  carril voter add 2
  carril voter remove 2
  carril voter replace 3 4";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct VoterArgs {
    #[command(subcommand)]
    command: VoterCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Clone, Copy, Debug, Subcommand)]
enum VoterCommand {
    /// Show the voters and learners, and how far each is behind
    List,
    /// Give a running node a vote
    Add {
        /// The node's number
        #[arg(value_parser = node_id)]
        id: NodeId,
    },
    /// Take a node's vote away
    Remove {
        /// The node's number
        #[arg(value_parser = node_id)]
        id: NodeId,
    },
    /// Move a vote from one node to another in one step
    Replace {
        /// The node that loses its vote
        #[arg(value_parser = node_id)]
        old: NodeId,
        /// The running node that gets it
        #[arg(value_parser = node_id)]
        new: NodeId,
    },
}

pub fn run(VoterArgs { command, remote }: VoterArgs) -> Result<(), RemoteError> {
    let (node, args) = (Client::new(&remote)?, &remote);
    let (add, remove, outcome) = match command {
        VoterCommand::List => return list(&node, args),
        VoterCommand::Add { id } => (Some(id), None, format!("node {id} is now a voter")),
        VoterCommand::Remove { id } => (None, Some(id), format!("node {id} is no longer a voter")),
        VoterCommand::Replace { old, new } => {
            (Some(new), Some(old), format!("node {new} now votes in place of node {old}"))
        }
    };
    let done: VoterEdit = node.call(node.post(VOTERS_PATH, VoterEdit { add, remove }))?;
    present(args, &done, |_| outcome);
    Ok(())
}

fn list(node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
    let quorum: Quorum = node.call(node.get(QUORUM_PATH))?;
    present(args, &quorum, members);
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
        or_dash(lag),
        or_dash(heard),
        member.directory_id.clone(),
    ]
}
