//! The types that settings have once they are read.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use carril_wire::NodeId;
use carril_wire::batch::TimestampType;

use super::form::{Form, Unit, items};
use crate::Address;

/// A type that the canonical text of a setting can be read as.
pub(super) trait Value: Sized {
    fn read(text: &str, unit: Unit) -> Option<Self>;
}

macro_rules! parsed {
    ($($type:ty),+) => {$(
        impl Value for $type {
            fn read(text: &str, _: Unit) -> Option<Self> {
                text.parse().ok()
            }
        }
    )+};
}

parsed!(bool, usize, u64, String, Address);

/// A type whose values are spelled as one of a few words.
pub(super) trait Keyword {
    const WORDS: &[&str];
    const FORM: Form = Form::one_of(Self::WORDS);
    const LIST: Form = Form::AnyOf(Self::WORDS);
}

macro_rules! keywords {
    ($name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        impl Keyword for $name {
            const WORDS: &[&str] = &[$($word),+];
        }

        impl Value for $name {
            fn read(text: &str, _: Unit) -> Option<Self> {
                match text {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
    ($name:ident: Display { $($variant:ident = $word:literal),+ }) => {
        keywords! { $name { $($variant = $word),+ } }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word),+ })
            }
        }
    };
}
pub(super) use keywords;

/// How the node's own log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// The least severe log lines that are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

/// Which replica a consumer is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaSelector {
    RackAware,
    Leader,
}

/// What the balancer may do with leaders and replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BalanceMode {
    Auto,
    Advise,
    Off,
}

/// What the balancer may do with a group's partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssignmentMode {
    Auto,
    Load,
    Advise,
    Off,
}

/// What is shown of hot keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HotKeys {
    Show,
    Hash,
    Off,
}

/// Which way a group with members may change between the classic and the consumer protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MigrationPolicy {
    Bidirectional,
    Upgrade,
    Downgrade,
    Disabled,
}

keywords! { BalanceMode: Display { Auto = "auto", Advise = "advise", Off = "off" } }
keywords! {
    AssignmentMode: Display { Auto = "auto", Load = "load", Advise = "advise", Off = "off" }
}
keywords! { HotKeys { Show = "show", Hash = "hash", Off = "off" } }
keywords! {
    MigrationPolicy {
        Bidirectional = "bidirectional",
        Upgrade = "upgrade",
        Downgrade = "downgrade",
        Disabled = "disabled",
    }
}
keywords! { LogFormat { Text = "text", Json = "json" } }
keywords! {
    LogLevel { Error = "error", Warn = "warn", Info = "info", Debug = "debug", Trace = "trace" }
}
keywords! { TimestampType { Create = "CreateTime", LogAppend = "LogAppendTime" } }
keywords! {
    ReplicaSelector {
        RackAware = "org.apache.kafka.common.replica.RackAwareReplicaSelector",
        Leader = "org.apache.kafka.common.replica.LeaderSelector",
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio(pub f64);

// Its form admits no NaN.
impl Eq for Ratio {}

impl Value for Ratio {
    fn read(text: &str, _: Unit) -> Option<Self> {
        text.parse().ok().map(Self)
    }
}

/// What happens to old records. Retention applies only with `delete`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub compact: bool,
    pub delete: bool,
}

impl Value for CleanupPolicy {
    fn read(text: &str, _: Unit) -> Option<Self> {
        let lists = |word| items(text).any(|item| item == word);
        Some(Self { compact: lists("compact"), delete: lists("delete") })
    }
}

/// The replicas of a topic that a replication throttle applies to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThrottledReplicas {
    All,
    /// Partition indexes with their nodes.
    Listed(BTreeSet<(i32, NodeId)>),
}

impl ThrottledReplicas {
    pub fn covers(&self, partition: i32, node: NodeId) -> bool {
        match self {
            Self::All => true,
            Self::Listed(replicas) => replicas.contains(&(partition, node)),
        }
    }
}

impl Value for ThrottledReplicas {
    fn read(text: &str, unit: Unit) -> Option<Self> {
        if text == "*" {
            return Some(Self::All);
        }
        let replica = |item: &str| {
            let (partition, node) = item.split_once(':')?;
            Some((partition.parse().ok().filter(|index| *index >= 0)?, NodeId::read(node, unit)?))
        };
        items(text).map(replica).collect::<Option<_>>().map(Self::Listed)
    }
}

/// Kafka spells "none" as nothing, as -1 or as the largest long, depending on the setting.
impl<T: Value> Value for Option<T> {
    fn read(text: &str, unit: Unit) -> Option<Self> {
        match text {
            "" | "-1" | "9223372036854775807" => Some(None),
            _ => T::read(text, unit).map(Some),
        }
    }
}

impl Value for Duration {
    fn read(text: &str, unit: Unit) -> Option<Self> {
        let millis = text.parse::<i64>().ok()?.saturating_mul(unit.millis());
        millis.try_into().ok().map(Self::from_millis)
    }
}

impl Value for NodeId {
    fn read(text: &str, _: Unit) -> Option<Self> {
        Self::from_wire(text.parse().ok()?)
    }
}

/// Kafka would take a comma for the start of a second folder.
impl Value for PathBuf {
    fn read(text: &str, _: Unit) -> Option<Self> {
        (!text.is_empty() && !text.contains(',')).then(|| text.into())
    }
}

impl Value for Vec<String> {
    fn read(text: &str, _: Unit) -> Option<Self> {
        Some(items(text).map(str::to_owned).collect()).filter(|all: &Self| !all.is_empty())
    }
}

/// Each word once, in the order given.
impl<T: Keyword + Value + PartialEq> Value for Vec<T> {
    fn read(text: &str, unit: Unit) -> Option<Self> {
        let mut words = Self::new();
        for item in items(text) {
            let word = T::read(item, unit)?;
            if !words.contains(&word) {
                words.push(word);
            }
        }
        Some(words)
    }
}

/// Principals as ACLs spell them: `User:alice`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Principals(pub BTreeSet<String>);

/// Semicolons part them, because a certificate's subject has commas.
impl Value for Principals {
    fn read(text: &str, _: Unit) -> Option<Self> {
        let listed = text.split(';').map(str::trim).filter(|item| !item.is_empty());
        let principal = |item: &str| {
            let is_user = item.strip_prefix("User:").is_some_and(|name| !name.is_empty());
            (is_user && !item.contains(",User:")).then(|| item.to_owned())
        };
        listed.map(principal).collect::<Option<_>>().map(Self)
    }
}

/// A count for each address.
impl Value for BTreeMap<IpAddr, usize> {
    fn read(text: &str, _: Unit) -> Option<Self> {
        let entry = |item: &str| {
            let (host, count) = item.rsplit_once(':')?;
            let address: IpAddr = host.trim().trim_matches(['[', ']']).parse().ok()?;
            Some((address.to_canonical(), count.trim().parse().ok()?))
        };
        items(text).map(entry).collect()
    }
}

impl Value for BTreeMap<NodeId, Address> {
    fn read(text: &str, unit: Unit) -> Option<Self> {
        let voter = |item: &str| {
            let (id, address) = item.split_once('@')?;
            Some((NodeId::read(id.trim(), unit)?, Address::read(address, unit)?))
        };
        let voters: Self = items(text).map(voter).collect::<Option<_>>()?;
        (voters.len() == items(text).count()).then_some(voters)
    }
}
