//! The list of commands. Each command's arguments lie with its code.

mod serve;

use clap::{Parser, Subcommand};

pub use self::serve::ServeArgs;
use crate::remote::{acl, balance, health, hot, nodes, route, user, voter};

const EXAMPLES: &str = "\
Examples:
  carril serve                  Run a broker on localhost:9092
  carril serve --help           Show the broker's flags
  carril hot                    Show the busiest partitions and keys
  carril balance history        Show what the balancer did, and why
  carril route list             Show the routes that spread topics over more partitions
  carril voter list             Show who votes in the local node's cluster
  carril acl list               Show who may do what
  carril config reference       List every setting";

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
    Health(health::HealthArgs),
    /// Show the partitions and keys that get the most records
    Hot(hot::HotArgs),
    /// Show what the balancer sees, plans and did, or pause it
    Balance(balance::BalanceArgs),
    /// Copy a topic into one with more partitions, and spread its hot keys
    Route(route::RouteArgs),
    /// Act on one node of the cluster
    Node(nodes::NodeArgs),
    /// Show or change the nodes that vote on metadata
    Voter(voter::VoterArgs),
    /// Create, list and delete users, and change their passwords
    User(user::UserArgs),
    /// Show or change who may do what
    Acl(acl::AclArgs),
    /// Learn about settings
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(Debug, Subcommand)]
pub enum ConfigCommand {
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
