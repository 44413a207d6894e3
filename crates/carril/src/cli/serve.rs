//! The flags of `carril serve`. Values stay text here: `config` checks them with those from other
//! sources.

use std::path::PathBuf;

use clap::Args;

const SERVE_EXAMPLES: &str = "\
Flags beat CARRIL_* variables, which beat the file. The variable for --data-dir is
CARRIL_DATA_DIR, and the one for the setting num.partitions is CARRIL_NUM_PARTITIONS.

Examples:
  A broker for this machine, with its data in ./carril-data:
    carril serve

  A broker that other machines reach as broker.example.com:
    carril serve --listen :9092 --advertise broker.example.com:9092

  The same with TLS, client certificates and ACLs:
    carril serve --listen SSL://:9092 --advertise SSL://broker.example.com:9092 \\
      --set ssl.keystore.location=broker.pem --set ssl.truststore.location=ca.pem \\
      --set ssl.client.auth=required --set super.users=User:CN=admin

  Four partitions for each new topic, kept for a day:
    carril serve --set num.partitions=4 --set log.retention.hours=24

  The first node of three:
    carril serve --node-id 1 --listen a:9092 --peer-listen a:9093 \\
      --voters 1@a:9093,2@b:9093,3@c:9093";

// A flag that is repeated takes its last value, so that a wrapper's flags can be overridden.
// `--set`, `--listen` and `--advertise` take the last for each name.
#[derive(Debug, Default, Args)]
#[command(after_help = SERVE_EXAMPLES, args_override_self = true)]
pub struct ServeArgs {
    /// Read settings from this TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Keep all data in this folder [default: carril-data]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<String>,
    /// Accept Kafka clients here; port 0 picks a free one. Repeat it with the names PLAINTEXT, SSL,
    /// SASL_PLAINTEXT or SASL_SSL for more listeners [default: localhost:9092]
    #[arg(long, value_name = "[NAME://]HOST:PORT")]
    pub listen: Vec<String>,
    /// Tell that listener's clients to use this address [default: derived from --listen]
    #[arg(long, value_name = "[NAME://]HOST:PORT")]
    pub advertise: Vec<String>,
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
