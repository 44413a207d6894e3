//! Raft's values as we store and send them, so that an upgrade of openraft changes no byte.
//!
//! The order of fields and variants is the format.

use std::collections::BTreeSet;

use bytes::Bytes;
use openraft::EntryPayload;
use serde::{Deserialize, Serialize};

use crate::Member;
use crate::raft::{Entry, LogId, Membership, Proposal, RaftVote, SnapshotMeta, StoredMembership};

/// An upper bound on the bytes that frame an entry on disk or on the wire.
pub(crate) const ITEM_OVERHEAD: usize = 48;
/// An upper bound on the encoding of a [`Member`].
const MEMBER_BYTES: usize = 22;

/// An entry's identity. Of two logs, the one whose last position is greater is the more complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub term: u64,
    pub index: u64,
}

/// A member's claim to a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub term: u64,
    pub member: Member,
}

/// The ballot that a member supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Vote {
    Candidate(Ballot),
    Leader(Ballot),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Roster {
    pub voters: BTreeSet<Member>,
    pub former_voters: Option<BTreeSet<Member>>,
    pub learners: BTreeSet<Member>,
}

/// An entry without its index, which follows from where it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Item {
    pub term: u64,
    pub payload: Payload,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Payload {
    /// Opens a term.
    Blank,
    Data(Bytes),
    Roster(Roster),
}

/// A snapshot: the machine's state after `last`, and the members at that time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Image {
    pub last: Option<Position>,
    pub roster_at: Option<Position>,
    pub roster: Roster,
    pub state: Bytes,
}

impl From<LogId> for Position {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term, index: id.index }
    }
}

impl From<Position> for LogId {
    fn from(position: Position) -> Self {
        Self::new(position.term.into(), position.index)
    }
}

impl Ballot {
    pub fn of(vote: RaftVote) -> Self {
        Self { term: vote.leader_id.term, member: vote.leader_id.voted_for }
    }
}

impl Vote {
    pub fn ballot(self) -> Ballot {
        match self {
            Self::Candidate(ballot) | Self::Leader(ballot) => ballot,
        }
    }
}

impl From<RaftVote> for Vote {
    fn from(vote: RaftVote) -> Self {
        let ballot = Ballot::of(vote);
        if vote.committed { Self::Leader(ballot) } else { Self::Candidate(ballot) }
    }
}

impl From<Vote> for RaftVote {
    fn from(vote: Vote) -> Self {
        match vote {
            Vote::Candidate(Ballot { term, member }) => Self::new(term, member),
            Vote::Leader(Ballot { term, member }) => Self::new_committed(term, member),
        }
    }
}

impl Roster {
    /// The sets of which a decision needs a majority each, the oldest first.
    pub fn voter_sets(&self) -> impl Iterator<Item = &BTreeSet<Member>> {
        self.former_voters.iter().chain([&self.voters])
    }

    pub fn can_vote(&self) -> bool {
        self.voter_sets().all(|voters| !voters.is_empty())
    }

    pub fn is_quorum(&self, members: &BTreeSet<Member>) -> bool {
        self.voter_sets().all(|voters| voters.intersection(members).count() > voters.len() / 2)
    }

    /// An upper bound on the encoded size.
    pub fn size(&self) -> usize {
        MEMBER_BYTES * self.voter_sets().chain([&self.learners]).map(BTreeSet::len).sum::<usize>()
    }
}

impl From<&Membership> for Roster {
    fn from(membership: &Membership) -> Self {
        let mut latest_first = membership.get_joint_config().iter().rev().cloned();
        Self {
            voters: latest_first.next().unwrap_or_default(),
            former_voters: latest_first.next(),
            learners: membership.learner_ids().collect(),
        }
    }
}

impl From<&Roster> for Membership {
    fn from(roster: &Roster) -> Self {
        let voter_sets = roster.voter_sets().filter(|voters| !voters.is_empty()).cloned();
        Self::new_with_defaults(voter_sets.collect(), roster.learners.iter().copied())
    }
}

impl Item {
    /// An upper bound on the encoded size.
    pub fn size(&self) -> usize {
        let payload = match &self.payload {
            Payload::Blank => 0,
            Payload::Data(data) => data.len(),
            Payload::Roster(roster) => roster.size(),
        };
        ITEM_OVERHEAD + payload
    }

    pub fn at(&self, index: u64) -> Entry {
        let payload = match &self.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Data(data) => EntryPayload::Normal(Proposal(data.clone())),
            Payload::Roster(roster) => EntryPayload::Membership(roster.into()),
        };
        Entry { log_id: Position { term: self.term, index }.into(), payload }
    }
}

impl From<Entry> for Item {
    fn from(entry: Entry) -> Self {
        let payload = match entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(Proposal(data)) => Payload::Data(data),
            EntryPayload::Membership(membership) => Payload::Roster((&membership).into()),
        };
        Self { term: entry.log_id.leader_id.term, payload }
    }
}

impl Image {
    pub fn new(meta: &SnapshotMeta, state: Bytes) -> Self {
        Self {
            last: meta.last_log_id.map(Into::into),
            roster_at: meta.last_membership.log_id().map(Into::into),
            roster: meta.last_membership.membership().into(),
            state,
        }
    }

    pub fn meta(&self) -> SnapshotMeta {
        let roster_at = self.roster_at.map(Into::into);
        SnapshotMeta {
            last_log_id: self.last.map(Into::into),
            last_membership: StoredMembership::new(roster_at, (&self.roster).into()),
        }
    }
}
