//! The calls of the classic group protocol. The coordinator keeps their strings and bytes, so
//! none may alias a request's frame.

use std::time::Duration;

use bytes::Bytes;

use crate::MAX_ID_BYTES;

/// Who a request claims to come from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// Empty for a client that has none yet, and for an administrator.
    pub member_id: String,
    /// `group.instance.id`, which makes a member static.
    pub instance_id: Option<String>,
}

/// The connection that a member joined over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Client {
    pub id: String,
    /// As Kafka's tools print it, such as `/127.0.0.1`.
    pub host: String,
    /// Set if ACLs are enforced. A classic group does not store it.
    pub user: Option<String>,
}

/// All by which ACLs tell one [`Client`] from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Viewer {
    pub user: String,
    pub host: String,
}

impl Client {
    /// The client as a group keeps it.
    pub(crate) fn bounded(&self) -> Self {
        let cut = |text: &str| text[..text.floor_char_boundary(MAX_ID_BYTES)].to_owned();
        Self { id: cut(&self.id), host: cut(&self.host), user: self.user.clone() }
    }

    pub(crate) fn viewer(&self) -> Option<Viewer> {
        Some(Viewer { user: self.user.clone()?, host: self.host.clone() })
    }
}

/// An assignor that a member can use, with its subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub name: String,
    pub metadata: Bytes,
}

/// What a joining client understands. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// JoinGroup v0 to v3.
    Original,
    /// From v4: it joins again with the id of [`JoinOutcome::MemberIdRequired`].
    MemberIdRequired,
    /// From v9: it can lead without assigning.
    SkipAssignment,
}

/// JoinGroup. Answered when the next generation forms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub group_id: String,
    pub member: Identity,
    pub client: Client,
    /// Zero where the wire's is negative.
    pub session_timeout: Duration,
    /// `None` in v0, where the session timeout serves for both.
    pub rebalance_timeout: Option<Duration>,
    pub protocol_type: String,
    /// Most preferred first.
    pub protocols: Vec<Protocol>,
    pub dialect: Dialect,
}

/// The answer to [`Join`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JoinOutcome {
    /// Error MEMBER_ID_REQUIRED, with the member id to join with.
    MemberIdRequired(String),
    Joined(Joined),
}

/// A member's place in a generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Joined {
    pub generation: i32,
    pub protocol_type: String,
    pub protocol_name: String,
    pub leader: String,
    pub member_id: String,
    pub skip_assignment: bool,
    /// Empty unless this member leads.
    pub members: Vec<Subscription>,
}

/// What the leader is told about a member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub member: Identity,
    pub metadata: Bytes,
}

/// SyncGroup. Answered once the leader has sent the assignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyncGroup {
    pub group_id: String,
    pub member: Identity,
    pub generation: i32,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    /// Member ids and their assignments. Only the leader's list counts.
    pub assignments: Vec<(String, Bytes)>,
}

/// The answer to [`SyncGroup`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synced {
    pub protocol_type: String,
    pub protocol_name: String,
    pub assignment: Bytes,
}

/// Heartbeat. A rebalance shows as the refusal REBALANCE_IN_PROGRESS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    pub group_id: String,
    pub member: Identity,
    pub generation: i32,
}

/// LeaveGroup. Answered with one outcome per member, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leave {
    pub group_id: String,
    pub members: Vec<Identity>,
}
