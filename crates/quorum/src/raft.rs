//! The types and settings with which openraft is run.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use openraft::type_config::alias;
use openraft::{Config, SnapshotPolicy, StepDownPolicy};

use crate::applier::Applier;
use crate::message::MAX_ITEMS;
use crate::runtime::Scoped;
use crate::{Member, OpenError, Options};

/// How many calls may wait for openraft before further callers are held up.
const MAX_QUEUED_CALLS: u64 = 1024;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Proposal,
        R = bool,
        NodeId = Member,
        Node = (),
        LeaderId = openraft::impls::leader_id_std::LeaderId<u64, Member>,
        AsyncRuntime = Scoped,
);

pub(crate) type Raft = openraft::Raft<Types, Applier>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;
pub(crate) type Membership = openraft::Membership<Member, ()>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type RaftVote = alias::VoteOf<Types>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
/// Its data is a sealed [`Image`](crate::format::Image), the same on disk and on the wire.
pub(crate) type Snapshot = alias::SnapshotOf<Types, Bytes>;

/// An entry's bytes, kept out of openraft's log lines.
#[derive(Clone)]
pub(crate) struct Proposal(pub Bytes);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) fn config(options: &Options) -> Result<Config, OpenError> {
    let millis = |span: Duration| u64::try_from(span.as_millis()).unwrap_or(u64::MAX);
    let lease = millis(options.timing.lease);
    let config = Config {
        heartbeat_interval: millis(options.timing.heartbeat),
        election_timeout_min: lease / 3 * 2,
        election_timeout_max: lease,
        enable_pre_vote: Some(true),
        // A leader sends entries before it has synced them. If it resumed its term after a power
        // cut, it would give their ids to other entries.
        enable_leader_restore: Some(false),
        // The alternative is a panic of the leader when a follower is restored from a backup.
        allow_log_reversion: Some(true),
        // The steward does both.
        enable_tick: false,
        removed_leader_step_down: StepDownPolicy::Never,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(options.snapshot_every.max(1)),
        max_in_snapshot_log_to_keep: options.snapshot_every / 4,
        max_payload_entries: MAX_ITEMS as u64,
        api_channel_size: Some(MAX_QUEUED_CALLS),
        backoff: "20ms 40ms ...400ms".to_owned(),
        ..Config::default()
    };
    config.validate().map_err(|error| OpenError::Timing(error.to_string()))
}
