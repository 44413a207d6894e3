//! `carril node`: shows the cluster's nodes, and acts on one.

use carril_http::cluster::{NODE_PATH, NODES_PATH, Node, Nodes};
use carril_http::settings::NODE_SETTINGS_PATH;
use carril_wire::NodeId;
use clap::{Args, Subcommand};

use super::drain::{self, DrainArgs};
use super::settings::{Owner, SettingsArgs};
use super::table::{facts, table};
use super::units::{bytes_per_s, count, flow, joined, node_state, or_dash, silence, size};
use super::{Client, RemoteArgs, RemoteError, fill, present};
use crate::exit::Failure;

const EXAMPLES: &str = "\
Examples:
  carril node list
  carril node describe 3
  carril node settings 3 --all
  carril node settings 3 --set log.cleaner.backoff.ms=5000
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
    /// Show the nodes with their roles, load and disks
    List,
    /// Show all that is known of one node
    Describe {
        /// The node's number
        #[arg(value_parser = node_id)]
        id: NodeId,
    },
    /// Show or change one node's settings
    Settings {
        /// The node's number
        #[arg(value_parser = node_id)]
        id: NodeId,
        #[command(flatten)]
        settings: SettingsArgs,
    },
    /// Move every leader and replica off a node, and give it no new ones
    Drain(DrainArgs),
}

pub fn run(NodeArgs { command, remote }: NodeArgs) -> Result<(), Failure> {
    let (node, args) = (|| Client::new(&remote), &remote);
    match command {
        NodeCommand::List => list(&node()?, args)?,
        NodeCommand::Describe { id } => describe(&node()?, args, id)?,
        NodeCommand::Settings { id, settings } => {
            let path = fill(NODE_SETTINGS_PATH, &id.to_string());
            settings.run(&node()?, args, &Owner { path, name: format!("node {id}") })?
        }
        NodeCommand::Drain(drain) => drain::run(&drain, args).map_err(Failure::plain)?,
    }
    Ok(())
}

pub(super) fn node_id(text: &str) -> Result<NodeId, &'static str> {
    text.parse().ok().and_then(NodeId::from_wire).ok_or("a node id is a whole number, 0 or more")
}

fn list(node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
    present(args, &node.call(node.get(NODES_PATH))?, |Nodes { nodes, silent_nodes }| {
        let sections = [overview(nodes)].into_iter().chain(silence(silent_nodes));
        sections.collect::<Vec<_>>().join("\n\n")
    });
    Ok(())
}

fn describe(node: &Client, args: &RemoteArgs, id: NodeId) -> Result<(), RemoteError> {
    present(args, &node.call(node.get(&fill(NODE_PATH, &id.to_string())))?, description);
    Ok(())
}

pub(super) fn overview(nodes: &[Node]) -> String {
    let headings =
        ["NODE", "STATE", "ROLE", "RACK", "LEADERS", "REPLICAS", "IN", "OUT", "DISK", "ADDRESS"];
    table(headings, nodes.iter().map(row))
}

fn row(node: &Node) -> [String; 10] {
    [
        node.node_id.to_string(),
        node_state(&node.state, node.duty.as_deref()),
        role(node).to_owned(),
        or_dash(node.rack.as_ref()),
        node.leaders.to_string(),
        node.replicas.to_string(),
        or_dash(node.traffic.map(|it| bytes_per_s(it.bytes_in_per_s.into()))),
        or_dash(node.traffic.map(|it| bytes_per_s(it.bytes_out_per_s.into()))),
        or_dash(disk(node).map(|(used, ..)| used)),
        or_dash(node.listeners.first().map(|listener| &listener.address)),
    ]
}

fn description(node: &Node) -> String {
    let listeners = node.listeners.iter().map(|it| format!("{}://{}", it.name, it.address));
    let held = format!("{}, of which it leads {}", count(node.replicas, "replica"), node.leaders);
    let room = |(used, free, total)| format!("{used} used, {} free of {}", size(free), size(total));
    let damaged = node.damaged_replicas.filter(|replicas| *replicas > 0);
    let fixed = [
        ("Node", node.node_id.to_string()),
        ("State", node_state(&node.state, node.duty.as_deref())),
        ("Role", role(node).to_owned()),
        ("Rack", or_dash(node.rack.as_ref())),
        ("Version", or_dash(node.version.as_ref())),
        ("Listeners", joined(&listeners.collect::<Vec<_>>())),
        ("Peer address", or_dash(node.peer_address.as_ref())),
        ("Holds", held),
        ("Size", or_dash(node.size_bytes.map(size))),
        ("Disk", or_dash(disk(node).map(room))),
        ("Traffic", or_dash(node.traffic.as_ref().map(flow))),
        ("Load", or_dash(node.load_ratio.map(|ratio| format!("{ratio:.2} times its share")))),
    ];
    facts(fixed.into_iter().chain(damaged.map(|it| ("Damaged", count(it as usize, "replica")))))
}

fn role(node: &Node) -> &'static str {
    match (node.controller, node.voter) {
        (true, _) => "controller",
        (false, true) => "voter",
        (false, false) => "learner",
    }
}

/// The used part in per cent, the free bytes and all of them.
fn disk(node: &Node) -> Option<(String, u64, u64)> {
    let (free, total) = (node.disk_free_bytes?, node.disk_total_bytes.filter(|it| *it > 0)?);
    Some((format!("{:.0}%", 100.0 * (1.0 - free as f64 / total as f64)), free, total))
}
