//! `carril cluster`: shows what needs attention, and the settings that all nodes share.

mod probe;

use carril_http::cluster::{Attention, CLUSTER_PATH, Cluster, Health, Severity};
use carril_http::settings::CLUSTER_SETTINGS_PATH;
use clap::{Args, Subcommand};
use serde::Serialize;

use self::probe::Probe;
use super::settings::{Owner, SettingsArgs};
use super::table::{facts, table};
use super::units::{count, flow, or_dash};
use super::{Client, RemoteArgs, RemoteError, nodes, present, topic};

const EXAMPLES: &str = "\
Examples:
  carril cluster status
  carril cluster status --check --json
  carril cluster status --probe --http broker.example.com:9192
  carril cluster settings --all
  carril cluster settings --set min.insync.replicas=2";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ClusterArgs {
    #[command(subcommand)]
    command: ClusterCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum ClusterCommand {
    /// Show the cluster's health, its nodes, and what needs attention
    Status(StatusArgs),
    /// Show or change the settings of all nodes at once
    Settings(SettingsArgs),
}

#[derive(Debug, Args)]
struct StatusArgs {
    /// Exit with 6 unless the cluster is healthy
    #[arg(long)]
    check: bool,
    /// Connect to each advertised address from here, and exit with 6 if one fails
    #[arg(long)]
    probe: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    cluster: Cluster,
    #[serde(skip_serializing_if = "Option::is_none")]
    probes: Option<Vec<Probe>>,
}

pub fn run(ClusterArgs { command, remote }: ClusterArgs) -> Result<(), RemoteError> {
    let node = &Client::new(&remote)?;
    match command {
        ClusterCommand::Status(status) => status.run(node, &remote),
        ClusterCommand::Settings(settings) => {
            let owner = Owner { path: CLUSTER_SETTINGS_PATH.into(), name: "the cluster".into() };
            settings.run(node, &remote, &owner)
        }
    }
}

impl StatusArgs {
    fn run(self, node: &Client, args: &RemoteArgs) -> Result<(), RemoteError> {
        let cluster: Cluster = node.call(node.get(CLUSTER_PATH))?;
        let probes = self.probe.then(|| probe::all(&cluster.nodes, node.is_local())).transpose()?;
        let report = Report { cluster, probes };
        present(args, &report, text);
        let Report { cluster: Cluster { health, attention, .. }, probes } = report;
        let ill = attention.first().filter(|_| self.check && health != Health::Healthy);
        let ill = ill.map(|worst| format!("the cluster is {}: {}", word(health), worst.message));
        let trouble = probes.iter().flatten().find_map(Probe::advice).or(ill);
        trouble.map_or(Ok(()), |trouble| Err(RemoteError::Faulty(trouble)))
    }
}

fn text(Report { cluster, probes }: &Report) -> String {
    let attention = match cluster.attention.as_slice() {
        [] => "Nothing needs attention.".into(),
        items => table(["SEVERITY", "NEEDS ATTENTION"], items.iter().map(attention_row)),
    };
    let mut sections = vec![summary(cluster), attention, nodes::overview(&cluster.nodes)];
    sections.extend(probes.as_deref().map(probe::text));
    sections.join("\n\n")
}

fn summary(cluster: &Cluster) -> String {
    let active = cluster.nodes.iter().filter(|node| node.state == "active").count();
    let partitions = &cluster.partitions;
    let busiest = |ratio| format!("the busiest node has {ratio:.2} times its share");
    let (topics, groups) = (count(cluster.topics, "topic"), count(cluster.groups, "group"));
    facts([
        ("Health", word(cluster.health).to_owned()),
        ("Cluster", or_dash(cluster.cluster_id.as_ref())),
        ("Nodes", format!("{active} of {} active", cluster.nodes.len())),
        ("Holds", format!("{topics} and {groups}")),
        ("Partitions", format!("{}, {}", partitions.total, topic::text::health(partitions))),
        ("Traffic", flow(&cluster.traffic)),
        ("Load", or_dash(cluster.imbalance.map(busiest))),
    ])
}

fn word(health: Health) -> &'static str {
    match health {
        Health::Healthy => "healthy",
        Health::Degraded => "degraded",
        Health::Critical => "critical",
    }
}

fn attention_row(item: &Attention) -> [String; 2] {
    let severity = match item.severity {
        Severity::Critical => "critical",
        Severity::Warning => "warning",
        Severity::Notice => "notice",
    };
    [severity.to_owned(), item.message.clone()]
}
