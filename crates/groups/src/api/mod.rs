//! What goes into a coordinator and what comes out.

mod admin;
mod consumer;
mod membership;
mod offsets;
mod rebalances;
mod steering;

pub use admin::*;
pub use carril_wire::journal::Record;
use carril_wire::journal::fill_batch;
use carril_wire::{ErrorCode, Refusal, TopicId};
pub use consumer::*;
pub use membership::*;
pub use offsets::*;
pub use rebalances::*;
pub use steering::*;

use crate::Timings;

/// What a coordinator needs of the cluster's metadata as it is now.
pub trait Metadata {
    /// The topic's id and its number of partitions.
    fn find(&self, name: &str) -> Option<(TopicId, i32)>;

    fn name_of(&self, topic: TopicId) -> Option<&str>;

    fn topic_names(&self) -> Box<dyn Iterator<Item = &str> + '_>;

    /// For the members of this group that speak the consumer protocol.
    fn timings(&self, group_id: &str) -> Timings;

    fn sight(&self, viewer: &Viewer) -> Sight<'_>;
}

/// Whether a member may describe the topic of this name, and so be given its partitions.
pub type Sight<'a> = Box<dyn Fn(&str) -> bool + 'a>;

/// The driver's name for one request. Each ticket gets exactly one reply, at once or later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// What the driver must do: append the records as one batch, and send the replies once
/// everything appended so far is committed.
#[derive(Debug, Default)]
pub struct Outbox {
    pub records: Vec<Record>,
    pub replies: Vec<(Ticket, Reply)>,
    /// By group id, for the log and the history.
    pub rebalances: Vec<(String, Rebalancing)>,
}

impl Outbox {
    const FULL_BYTES: usize = 4 << 20;

    /// Call it before an append. A consumer resumes from a stable offset, and a stale one would
    /// repeat what is done. So if another node could have become the coordinator unnoticed, that
    /// reply gets a record to wait for, which only the true leader can commit: the tombstone of an
    /// offset that nobody can have.
    pub fn prove_leadership(&mut self, has_rivals: impl FnOnce() -> bool) {
        let is_stable = |(_, reply): &(Ticket, Reply)| matches!(reply, Reply::FetchStable(_));
        if self.records.is_empty() && self.replies.iter().any(is_stable) && has_rivals() {
            self.records.push(crate::records::offset("", "", 0, None));
        }
    }

    /// Whether to append before the next step. A small request can rewrite a record of megabytes,
    /// and a batch of many of those would be more than a follower takes.
    pub fn is_full(&self) -> bool {
        fill_batch(&self.records, Self::FULL_BYTES)
    }
}

/// A request that knows the type of its answer.
pub trait Call: Into<Request> {
    type Answer;

    /// Opens the reply to this call.
    fn answer(reply: Reply) -> Result<Self::Answer, Refusal>;
}

macro_rules! calls {
    ($($call:ident -> $answer:ty,)*) => {
        /// Any [`Call`].
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Request {
            $($call($call),)*
        }

        /// The answer to the [`Request`] of the same name, or the refusal of any.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Reply {
            $($call($answer),)*
            Refused(Refusal),
        }

        $(
            impl From<$call> for Request {
                fn from(call: $call) -> Self {
                    Self::$call(call)
                }
            }

            impl Call for $call {
                type Answer = $answer;

                fn answer(reply: Reply) -> Result<$answer, Refusal> {
                    match reply {
                        Reply::$call(answer) => Ok(answer),
                        Reply::Refused(refusal) => Err(refusal),
                        _ => Err(Refusal::new(
                            ErrorCode::UnknownServerError,
                            "the coordinator answered another request",
                        )),
                    }
                }
            }
        )*
    };
}

calls! {
    Join -> JoinOutcome,
    SyncGroup -> Synced,
    Heartbeat -> (),
    Leave -> Vec<Outcome>,
    ConsumerHeartbeat -> Orders,
    Commit -> ByPartition<Outcome>,
    TxnCommit -> ByPartition<Outcome>,
    EndTransaction -> (),
    FetchOffsets -> ByPartition<Option<Position>>,
    FetchStable -> ByPartition<Result<Option<Position>, ErrorCode>>,
    DeleteOffsets -> ByPartition<Outcome>,
    Describe -> Option<Description>,
    DescribeConsumers -> ConsumersDescription,
    Delete -> (),
    List -> Vec<Listing>,
    Stats -> Vec<GroupStats>,
    Survey -> Vec<Surveyed>,
    Steer -> (),
    Release -> (),
}

/// How one entry of a batched request fared.
pub type Outcome = Result<(), ErrorCode>;

impl Request {
    /// The group whose coordinator serves this request. `None` if it is for every coordinator.
    pub fn group_id(&self) -> Option<&str> {
        match self {
            Self::Join(Join { group_id, .. })
            | Self::SyncGroup(SyncGroup { group_id, .. })
            | Self::Heartbeat(Heartbeat { group_id, .. })
            | Self::Leave(Leave { group_id, .. })
            | Self::ConsumerHeartbeat(ConsumerHeartbeat { group_id, .. })
            | Self::Commit(Commit { group_id, .. })
            | Self::TxnCommit(TxnCommit { group_id, .. })
            | Self::FetchOffsets(FetchOffsets { group_id, .. })
            | Self::FetchStable(FetchStable(FetchOffsets { group_id, .. }))
            | Self::DeleteOffsets(DeleteOffsets { group_id, .. })
            | Self::Steer(Steer { group_id, .. })
            | Self::Release(Release { group_id })
            | Self::Describe(Describe { group_id })
            | Self::DescribeConsumers(DescribeConsumers { group_id })
            | Self::Delete(Delete { group_id }) => Some(group_id),
            Self::EndTransaction(_) | Self::List(_) | Self::Stats(_) | Self::Survey(_) => None,
        }
    }
}
