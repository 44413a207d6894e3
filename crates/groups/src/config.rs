//! A coordinator's settings and bounds.

use std::time::Duration;

use crate::ServerAssignor;

/// The longest group id, instance id, protocol type or protocol name. Client ids are cut to it.
pub const MAX_ID_BYTES: usize = carril_wire::MAX_GROUP_ID_BYTES;

/// The most protocols that one member may offer.
pub const MAX_PROTOCOLS: usize = 64;

/// Kafka's group settings. The defaults are Kafka's, except for the initial delay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// `group.min.session.timeout.ms`
    pub min_session_timeout: Duration,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout: Duration,
    /// `group.max.size`
    pub max_group_size: usize,
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay: Duration,
    /// `offsets.retention.minutes`
    pub offsets_retention: Duration,
    /// `offsets.retention.check.interval.ms`
    pub retention_check_interval: Duration,
    /// `offset.metadata.max.bytes`
    pub max_offset_metadata_bytes: usize,
    pub consumer: ConsumerConfig,
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_mins(30),
            max_group_size: usize::MAX,
            initial_rebalance_delay: Duration::ZERO,
            offsets_retention: Duration::from_hours(7 * 24),
            retention_check_interval: Duration::from_mins(10),
            max_offset_metadata_bytes: 4096,
            consumer: ConsumerConfig::default(),
            limits: Limits::default(),
        }
    }
}

/// The settings of all groups with the consumer protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerConfig {
    /// `group.consumer.max.size`
    pub max_size: usize,
    /// `group.consumer.assignors`. The first is the default.
    pub assignors: Vec<ServerAssignor>,
    /// `group.consumer.migration.policy`
    pub migration: Migration,
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self {
            max_size: usize::MAX,
            assignors: vec![ServerAssignor::Uniform, ServerAssignor::Range],
            migration: Migration { upgrades: true, downgrades: true },
        }
    }
}

/// Which ways a group with members may change its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Migration {
    /// From classic to consumer.
    pub upgrades: bool,
    pub downgrades: bool,
}

/// The settings of the consumer protocol that each group may have for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timings {
    /// `consumer.session.timeout.ms`
    pub session_timeout: Duration,
    /// `consumer.heartbeat.interval.ms`
    pub heartbeat_interval: Duration,
}

/// Bounds on what clients can make one coordinator hold. Replay ignores them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Groups, including those that only store offsets.
    pub groups: usize,
    /// Per group, ids handed out with MEMBER_ID_REQUIRED and not yet used.
    pub pending_members: usize,
    /// Per group, the members with their metadata and assignments. Bounds the group's record.
    pub group_bytes: usize,
    /// The same over all groups. A member parks at most one request, so this bounds those too.
    pub member_bytes: usize,
    /// The records of one commit.
    pub commit_bytes: usize,
    /// The committed offsets of all groups.
    pub offset_bytes: usize,
    /// The offsets in open transactions, of all groups.
    pub pending_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            groups: 20_000,
            pending_members: 2_000,
            group_bytes: 8 << 20,
            member_bytes: 64 << 20,
            commit_bytes: 8 << 20,
            offset_bytes: 128 << 20,
            pending_bytes: 32 << 20,
        }
    }
}
