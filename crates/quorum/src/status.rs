//! What one member knows about the quorum.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::{Instant, LogIdOptionExt};

use crate::Member;
use crate::format::Roster;
use crate::raft::Metrics;

/// A leader and its term. A term has at most one leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leadership {
    pub member: Member,
    pub term: u64,
}

/// One member's view. Indexes also count the quorum's own entries, and are 0 before it is founded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// The latest leader heard of, which may since have died or been cut off.
    pub leader: Option<Member>,
    pub term: u64,
    /// The latest voters in the log, committed or not.
    pub voters: BTreeSet<Member>,
    /// During a change of voters, the earlier ones, of whom a majority is needed too.
    pub former_voters: Option<BTreeSet<Member>>,
    /// The voters as of the last change that is complete and committed.
    pub settled_voters: BTreeSet<Member>,
    pub learners: BTreeSet<Member>,
    pub committed: u64,
    pub applied: u64,
    pub last_index: u64,
    /// Every member, this one included, on the leader; empty elsewhere.
    pub progress: BTreeMap<Member, Progress>,
}

/// What the leader knows of a member. Both parts are `None` until it answers in this term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The last index that the member has on disk.
    pub matched: Option<u64>,
    /// The age of the last message that the member acknowledged.
    pub silence: Option<Duration>,
}

impl Leadership {
    pub(crate) fn of(metrics: &Metrics) -> Option<Self> {
        metrics.current_leader.map(|member| Self { member, term: metrics.current_term })
    }
}

impl Status {
    pub(crate) fn of(metrics: &Metrics) -> Self {
        let roster = Roster::from(metrics.membership_config.membership());
        let committed = Roster::from(metrics.committed_membership_config.membership());
        let matched = metrics.replication.iter().flatten();
        Self {
            leader: metrics.current_leader,
            term: metrics.current_term,
            voters: roster.voters,
            former_voters: roster.former_voters,
            settled_voters: committed.former_voters.unwrap_or(committed.voters),
            learners: roster.learners,
            committed: metrics.local_committed.index().unwrap_or(0),
            applied: metrics.last_applied.index().unwrap_or(0),
            last_index: metrics.last_log_index.unwrap_or(0),
            progress: matched
                .map(|(&member, last)| {
                    (member, Progress { matched: last.index(), silence: silence(metrics, member) })
                })
                .collect(),
        }
    }
}

fn silence(metrics: &Metrics, member: Member) -> Option<Duration> {
    if member == metrics.id {
        return Some(Duration::ZERO);
    }
    let acknowledged = metrics.heartbeat.as_ref()?.get(&member)?.as_ref()?;
    Some(acknowledged.elapsed())
}
