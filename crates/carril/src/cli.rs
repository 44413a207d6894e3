//! The command line. Values stay text here: `config` checks them with those from other sources.

use std::path::PathBuf;

use carril_wire::NodeId;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  carril serve                  Run a broker on localhost:9092
  carril serve --help           Show the broker's flags
  carril hot                    Show the busiest partitions and keys
  carril balance history        Show what the balancer did, and why
  carril route list             Show the routes that spread topics over more partitions
  carril voter list             Show who votes in the local node's cluster
  carril config reference       List every setting";

const SERVE_EXAMPLES: &str = "\
Flags beat CARRIL_* variables, which beat the file. The variable for --data-dir is
CARRIL_DATA_DIR, and the one for the setting num.partitions is CARRIL_NUM_PARTITIONS.

Examples:
  A broker for this machine, with its data in ./carril-data:
    carril serve

  A broker that other machines reach as broker.example.com:
    carril serve --listen :9092 --advertise broker.example.com:9092

  Four partitions for each new topic, kept for a day:
    carril serve --set num.partitions=4 --set log.retention.hours=24

  The first node of three:
    carril serve --node-id 1 --listen a:9092 --peer-listen a:9093 \\
      --voters 1@a:9093,2@b:9093,3@c:9093";

/// A Kafka-compatible broker in one binary
#[derive(Debug, Parser)]
#[command(name = "carril", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a broker
    Serve(Box<ServeArgs>),
    /// Exit with 0 if a node is ready for clients
    Health(RemoteArgs),
    /// Show the partitions and keys that get the most records
    Hot {
        #[command(flatten)]
        hot: HotArgs,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Show what the balancer sees, plans and did, or pause it
    Balance {
        #[command(subcommand)]
        command: BalanceCommand,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Copy a topic into one with more partitions, and spread its hot keys
    Route {
        #[command(subcommand)]
        command: RouteCommand,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Act on one node of the cluster
    Node {
        #[command(subcommand)]
        command: NodeCommand,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Show or change the nodes that vote on metadata
    Voter {
        #[command(subcommand)]
        command: VoterCommand,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// Learn about settings
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(Debug, Subcommand)]
pub enum ConfigCommand {
    /// Print every setting with its default and meaning, as Markdown
    Reference,
}

#[derive(Debug, Args)]
pub struct HotArgs {
    /// Look only at this topic, which may be an internal one
    #[arg(long, value_name = "NAME")]
    pub topic: Option<String>,
    /// Show at most N partitions and N keys [default: 20]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Debug, Subcommand)]
pub enum BalanceCommand {
    /// Show the load of nodes and groups, and the moves under way
    Status,
    /// Show what it would do now and why, without doing it
    Plan,
    /// Show past moves and abstentions, with their predicted and measured effects
    History {
        /// Show only the latest N decisions
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Show only those about this consumer group
        #[arg(long, value_name = "ID")]
        group: Option<String>,
    },
    /// Begin no new move, of consumers, leaders or replicas
    Pause,
    /// End a pause
    Resume,
}

#[derive(Debug, Subcommand)]
pub enum RouteCommand {
    /// Create a target topic, and keep copying a source topic into it
    Create(CreateRouteArgs),
    /// Show every route
    List,
    /// Show a route's progress and lag, the keys that it spreads, and why it is paused
    Describe(RouteName),
    /// Change a route while it runs
    Set {
        #[command(flatten)]
        route: RouteName,
        /// Spread each key that brings more than N records a second
        #[arg(long, value_name = "N")]
        hot_rate: u32,
    },
    /// Stop copying
    Pause(RouteName),
    /// Go on where it stopped
    Resume {
        #[command(flatten)]
        route: RouteName,
        /// Go on although the source has lost records that were not copied
        #[arg(long)]
        skip_gap: bool,
    },
    /// End a route, and keep both topics
    Delete(RouteName),
    /// Give a stopped consumer group its place in the target, so that it skips no record
    MoveGroup {
        #[command(flatten)]
        route: RouteName,
        /// The group that has been reading the source
        #[arg(long, value_name = "ID")]
        group: String,
        /// Commit the target's offsets for this group instead
        #[arg(long, value_name = "ID")]
        to_group: Option<String>,
        /// Say how many records would be read again, and commit nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Debug, Args)]
pub struct RouteName {
    /// The route's name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub name: String,
}

#[derive(Debug, Args)]
pub struct CreateRouteArgs {
    #[command(flatten)]
    pub route: RouteName,
    /// The topic that producers write to
    #[arg(long, value_name = "SOURCE")]
    pub from: String,
    /// The topic to create for consumers
    #[arg(long, value_name = "TARGET")]
    pub to: String,
    /// fanout keeps each key's order; spread gives it up for keys while they are hot
    #[arg(long, value_parser = ["fanout", "spread"])]
    pub mode: String,
    /// The target's partitions [default: 64]
    #[arg(long, value_name = "N")]
    pub partitions: Option<u32>,
    /// Copy what the source already holds, or only what comes [default: earliest]
    #[arg(long, value_parser = ["earliest", "latest"])]
    pub start: Option<String>,
    /// Spread each key that brings more than N records a second [default: 1000]
    #[arg(long, value_name = "N")]
    pub hot_rate: Option<u32>,
}

#[derive(Debug, Subcommand)]
pub enum NodeCommand {
    /// Move every leader and replica off a node, and give it no new ones
    Drain(DrainArgs),
}

#[derive(Debug, Args)]
pub struct DrainArgs {
    /// The node's number
    #[arg(value_parser = node_id)]
    pub id: NodeId,
    /// Show progress, and return once the node is empty
    #[arg(long)]
    pub wait: bool,
    /// Call the drain off; the node gets its share back
    #[arg(long, conflicts_with = "wait")]
    pub cancel: bool,
}

#[derive(Clone, Copy, Debug, Subcommand)]
pub enum VoterCommand {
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

#[derive(Debug, Args)]
pub struct RemoteArgs {
    /// Ask the node with this HTTP address [default: CARRIL_HTTP, or 127.0.0.1:9192]
    #[arg(long, value_name = "HOST:PORT", global = true)]
    pub http: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

fn node_id(text: &str) -> Result<NodeId, &'static str> {
    text.parse().ok().and_then(NodeId::from_wire).ok_or("a node id is a whole number, 0 or more")
}

// A flag that is repeated takes its last value, so that a wrapper's flags can be overridden.
#[derive(Debug, Default, Args)]
#[command(after_help = SERVE_EXAMPLES, args_override_self = true)]
pub struct ServeArgs {
    /// Read settings from this TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Keep all data in this folder [default: carril-data]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<String>,
    /// Accept Kafka clients here; port 0 picks a free one [default: localhost:9092]
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Tell clients to use this address [default: derived from --listen]
    #[arg(long, value_name = "HOST:PORT")]
    pub advertise: Option<String>,
    /// Serve metrics and health checks here [default: 127.0.0.1:9192]
    #[arg(long, value_name = "HOST:PORT")]
    pub http: Option<String>,
    /// Change any setting; can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,

    /// This node's number, unique in its cluster [default: 1]
    #[arg(long, value_name = "N", help_heading = "Cluster", allow_negative_numbers = true)]
    pub node_id: Option<String>,
    /// Accept other nodes here
    #[arg(long, value_name = "HOST:PORT", help_heading = "Cluster")]
    pub peer_listen: Option<String>,
    /// Tell other nodes to use this address [default: derived from --peer-listen]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Cluster")]
    pub peer_advertise: Option<String>,
    /// The nodes that vote on metadata, with their peer addresses
    #[arg(long, value_name = "ID@HOST:PORT,...", help_heading = "Cluster")]
    pub voters: Option<String>,
    /// This node's rack or zone, for spreading replicas
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub rack: Option<String>,

    /// text or json [default: text]
    #[arg(long, value_name = "FORMAT", help_heading = "Logging")]
    pub log_format: Option<String>,
    /// error, warn, info, debug or trace [default: info]
    #[arg(long, value_name = "LEVEL", help_heading = "Logging")]
    pub log_level: Option<String>,
}
