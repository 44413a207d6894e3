//! The list of commands. Each command's arguments lie with its code.

mod help;
mod serve;

use clap::{Parser, Subcommand};

pub use self::help::{complete, parse};
pub use self::serve::ServeArgs;
use crate::remote::records::{consume, produce};
use crate::remote::{acl, balance, cluster, group, health, hot, nodes, route, topic, user, voter};
use crate::serve::check;
use crate::{demo, verify};

const EXAMPLES: &str = "\
Examples:
  carril demo                   Watch a throw-away broker clear a jam
  carril serve                  Run a broker on localhost:9092
  carril cluster status         Show what needs attention
  carril topic create orders    Create a topic
  carril group describe app     Show who reads what, and how far behind
  carril hot                    Show the busiest partitions and keys
  carril balance history        Show what the balancer did, and why
  carril topic --help           Show a command's flags and examples";

const CONFIG_EXAMPLES: &str = "\
Examples:
  carril config check --config carril.toml
  carril config reference | less";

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
    /// Run a throw-away broker with skewed traffic, and watch it clear a jam
    Demo(demo::DemoArgs),
    /// Exit with 0 if a node is ready for clients
    Health(health::HealthArgs),
    /// Show what needs attention, or the settings of all nodes
    Cluster(cluster::ClusterArgs),
    /// List, describe, create, change and delete topics
    Topic(topic::TopicArgs),
    /// Show consumer groups and their lag, or reset their offsets
    Group(group::GroupArgs),
    /// Write each line of standard input to a topic
    Produce(produce::ProduceArgs),
    /// Print a topic's records
    Consume(consume::ConsumeArgs),
    /// Show the partitions and keys that get the most records
    Hot(hot::HotArgs),
    /// Show what the balancer sees, plans and did, or pause it
    Balance(balance::BalanceArgs),
    /// Copy a topic into one with more partitions, and spread its hot keys
    Route(route::RouteArgs),
    /// Show the cluster's nodes, or drain one
    Node(nodes::NodeArgs),
    /// Show or change the nodes that vote on metadata
    Voter(voter::VoterArgs),
    /// Create, list and delete users, and change their passwords
    User(user::UserArgs),
    /// Show or change who may do what
    Acl(acl::AclArgs),
    /// Check a node's configuration, or list every setting
    #[command(subcommand, after_help = CONFIG_EXAMPLES)]
    Config(ConfigCommand),
    /// Check a stopped node's data
    Log(verify::LogArgs),
    /// Print the script that lets a shell complete these commands
    Completions(help::CompletionArgs),
}

#[derive(Debug, Subcommand)]
pub enum ConfigCommand {
    /// Say whether `carril serve` would start with these settings
    Check(Box<check::CheckArgs>),
    /// Print every setting with its default and meaning, as Markdown
    Reference,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_command_has_clashing_arguments() {
        super::Cli::command().debug_assert();
    }
}
