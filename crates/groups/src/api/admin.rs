//! The calls of administrators and monitoring.

use bytes::Bytes;
use carril_wire::Offset;

use super::{ByPartition, Client, GroupType, Identity};

/// Where a group stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
    /// With the consumer protocol: the next heartbeat makes a new assignment.
    Assigning,
    /// With the consumer protocol: members are on their way to the assignment.
    Reconciling,
}

impl GroupState {
    /// Kafka's name for the state.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
        }
    }
}

/// DescribeGroups for one group. Answered with `None` for an unknown group, which Kafka shows
/// in state `Dead`, from v6 with GROUP_ID_NOT_FOUND. A consumer group is refused with that code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Describe {
    pub group_id: String,
}

/// The answer to [`Describe`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub state: GroupState,
    /// Empty for a group that has only ever stored offsets.
    pub protocol_type: String,
    /// Empty unless the group is stable.
    pub protocol_name: String,
    pub members: Vec<MemberDescription>,
}

/// A member, with its latest assignment. Its metadata is empty unless the group is stable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberDescription {
    pub member: Identity,
    pub client: Client,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

/// DeleteGroups for one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delete {
    pub group_id: String,
}

/// ListGroups, unfiltered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List;

/// One group in the answer to [`List`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub group_id: String,
    pub group_type: GroupType,
    pub protocol_type: String,
    pub state: GroupState,
}

/// Asks for the figures that metrics are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stats;

/// One group in the answer to [`Stats`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupStats {
    pub group_id: String,
    pub state: GroupState,
    pub members: usize,
    /// Generations formed since this coordinator was loaded.
    pub rebalances: u64,
    pub offsets: ByPartition<Offset>,
}
