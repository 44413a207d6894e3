//! What a coordinator tells of its groups' rebalances.

/// Why a rebalance began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Joined,
    Left,
    SessionExpired,
    /// A member did not do its part of an earlier rebalance in time.
    Overdue,
    Resubscribed,
    /// A classic member joined again with the same topics.
    Rejoined,
    TopicsChanged,
    Balancer,
    /// A coordinator found the group in a state that it cannot go on from.
    Resumed,
    ProtocolChanged,
    AssignmentRefused,
}

/// The first cause of a rebalance. Later ones join the rebalance that is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub cause: Cause,
    /// The member id and the client id of whoever caused it.
    pub member: Option<(String, String)>,
}

/// A group's rebalance begins or ends. The two alternate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rebalancing {
    Began(Trigger),
    Ended { members: usize },
}
