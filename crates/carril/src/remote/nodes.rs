//! `carril node`: acts on one node of the cluster.

use carril_wire::NodeId;
use clap::{Args, Subcommand};

use super::drain::{self, DrainArgs};
use super::{RemoteArgs, RemoteError};

const EXAMPLES: &str = "\
Examples:
  carril node drain 3 --wait";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct NodeArgs {
    #[command(subcommand)]
    command: NodeCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum NodeCommand {
    /// Move every leader and replica off a node, and give it no new ones
    Drain(DrainArgs),
}

pub fn run(NodeArgs { command, remote }: NodeArgs) -> Result<(), RemoteError> {
    match command {
        NodeCommand::Drain(args) => drain::run(&args, &remote),
    }
}

pub(super) fn node_id(text: &str) -> Result<NodeId, &'static str> {
    text.parse().ok().and_then(NodeId::from_wire).ok_or("a node id is a whole number, 0 or more")
}
