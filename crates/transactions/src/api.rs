//! What goes into a coordinator and what comes out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_wire::batch::Ending;
pub use carril_wire::journal::Record;
use carril_wire::journal::fill_batch;
use carril_wire::{ErrorCode, PartitionId, Producer, ProducerId, Refusal, Timestamp, TopicId};
use serde::{Deserialize, Serialize};

use crate::records;

/// What a coordinator needs of its cluster as that is now.
pub trait Cluster {
    fn topic_id(&self, name: &str) -> Option<TopicId>;

    fn topic_name(&self, topic: TopicId) -> Option<&str>;

    /// Takes a producer id that nobody else gets, if one is at hand.
    fn fresh_producer_id(&self) -> Option<ProducerId>;
}

/// Which protocol of transactions a request belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    /// The client adds partitions itself, and keeps its epoch from one transaction to the next.
    V1,
    /// KIP-890: a write adds its partition, and each end bumps the epoch. From Produce v12,
    /// TxnOffsetCommit v5 and EndTxn v5.
    V2,
}

/// InitProducerId. It aborts the id's open transaction, and fences the id's earlier producers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Init {
    pub transactional_id: String,
    /// Zero, which is refused, where the client sent a negative one.
    pub timeout: Duration,
    /// Given by a running producer that wants its next epoch (KIP-360).
    pub current: Option<Producer>,
}

/// AddPartitionsToTxn, for all of the partitions or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddPartitions {
    pub transactional_id: String,
    pub producer: Producer,
    pub partitions: Vec<PartitionId>,
}

/// Asks, for each partition, whether it is part of the producer's open transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verify {
    pub transactional_id: String,
    pub producer: Producer,
    pub partitions: Vec<PartitionId>,
}

/// EndTxn. The answer is the id and epoch for the next transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct End {
    pub transactional_id: String,
    pub producer: Producer,
    pub ending: Ending,
    pub dialect: Dialect,
}

/// DescribeTransactions, for one id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Describe {
    pub transactional_id: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub state: State,
    pub producer: Producer,
    pub timeout: Duration,
    /// When the open transaction began, or else the last.
    pub began: Option<Timestamp>,
    /// Partition indexes per topic name.
    pub partitions: BTreeMap<String, Vec<i32>>,
}

/// ListTransactions. A filter that is `None` lets all through.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List {
    pub states: Option<BTreeSet<State>>,
    pub producers: Option<Arc<BTreeSet<ProducerId>>>,
    /// Only transactions that are open, and have been for longer than this.
    pub longer_than: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub transactional_id: Arc<str>,
    pub producer: ProducerId,
    pub state: State,
}

/// Asks for a [`Census`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// The number of transactional ids in each state that has any.
    pub ids: BTreeMap<State, usize>,
    /// The age of the oldest open transaction.
    pub oldest: Option<Duration>,
}

impl Census {
    /// The transactions that have begun and still lack a marker.
    pub fn open(&self) -> usize {
        self.ids.iter().filter(|(state, _)| state.is_open()).map(|(_, count)| count).sum()
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (state, count) in other.ids {
            *self.ids.entry(state).or_default() += count;
        }
        Self { oldest: self.oldest.max(other.oldest), ..self }
    }
}

/// Where a transactional id stands. The numbers are those of Kafka's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Empty = 0,
    Ongoing = 1,
    PrepareCommit = 2,
    PrepareAbort = 3,
    CompleteCommit = 4,
    CompleteAbort = 5,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::PrepareCommit,
        Self::PrepareAbort,
        Self::CompleteCommit,
        Self::CompleteAbort,
    ];

    /// As Kafka's tools spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::Ongoing => "Ongoing",
            Self::PrepareCommit => "PrepareCommit",
            Self::PrepareAbort => "PrepareAbort",
            Self::CompleteCommit => "CompleteCommit",
            Self::CompleteAbort => "CompleteAbort",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == name)
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Ongoing | Self::PrepareCommit | Self::PrepareAbort)
    }
}

/// A transaction whose ending is decided, and whose partitions need their markers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decided {
    pub transactional_id: Arc<str>,
    /// As the markers name it.
    pub producer: Producer,
    pub ending: Ending,
    /// Whether that epoch is higher than the one in which the transaction ran.
    pub is_bumped: bool,
    pub partitions: Vec<PartitionId>,
}

/// What the driver must do: append the records as one batch, and send the replies and the markers
/// once everything appended so far is committed. `T` is the driver's ticket for one request.
#[derive(Debug)]
pub struct Outbox<T> {
    pub records: Vec<Record>,
    pub replies: Vec<(T, Reply)>,
    pub decided: Vec<Decided>,
    /// The ids whose transactions were aborted for taking too long.
    pub timed_out: Vec<Arc<str>>,
}

impl<T> Outbox<T> {
    const FULL_BYTES: usize = 1 << 20;

    /// Call it before each append. A coordinator that has been replaced unawares would answer from
    /// a state that is out of date. So a reply that a producer acts on for good gets a record to
    /// wait for, which only the true leader can commit: the tombstone of an id that nobody can have.
    pub fn prove_leadership(&mut self) {
        if self.records.is_empty() && self.replies.iter().any(|(_, reply)| reply.is_final()) {
            self.records.push(records::tombstone(""));
        }
    }

    /// Whether to append before the next step, so that a batch stays one that a follower takes.
    pub fn is_full(&self) -> bool {
        fill_batch(&self.records, Self::FULL_BYTES)
    }
}

impl<T> Default for Outbox<T> {
    fn default() -> Self {
        let (records, replies, decided, timed_out) = Default::default();
        Self { records, replies, decided, timed_out }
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
            /// Nothing was done, for want of a fresh producer id. Get some, and ask again.
            OutOfProducerIds,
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
                        other => Err(other.into_refusal()),
                    }
                }
            }
        )*
    };
}

calls! {
    Init -> Producer,
    AddPartitions -> (),
    Verify -> Vec<bool>,
    End -> Producer,
    Describe -> Description,
    List -> Vec<Listing>,
    Count -> Census,
}

impl Request {
    /// The id whose coordinator serves this request. `None` if it is for every coordinator.
    pub fn transactional_id(&self) -> Option<&str> {
        match self {
            Self::Init(Init { transactional_id, .. })
            | Self::AddPartitions(AddPartitions { transactional_id, .. })
            | Self::Verify(Verify { transactional_id, .. })
            | Self::End(End { transactional_id, .. })
            | Self::Describe(Describe { transactional_id }) => Some(transactional_id),
            Self::List(_) | Self::Count(_) => None,
        }
    }
}

impl Reply {
    /// A successful [`Verify`] is not, as it would cost each first write a round of replication.
    fn is_final(&self) -> bool {
        use ErrorCode::{InvalidProducerIdMapping, InvalidTxnState, ProducerFenced};
        match self {
            Self::Init(_) | Self::AddPartitions(()) | Self::End(_) => true,
            Self::Verify(included) => included.contains(&false),
            Self::Refused(Refusal { code, .. }) => {
                matches!(code, ProducerFenced | InvalidProducerIdMapping | InvalidTxnState)
            }
            Self::Describe(_) | Self::List(_) | Self::Count(_) | Self::OutOfProducerIds => false,
        }
    }

    fn into_refusal(self) -> Refusal {
        match self {
            Self::Refused(refusal) => refusal,
            Self::OutOfProducerIds => Refusal::new(
                ErrorCode::CoordinatorLoadInProgress,
                "the controller has not granted producer ids; try again",
            ),
            _ => Refusal::new(
                ErrorCode::UnknownServerError,
                "the coordinator answered another request",
            ),
        }
    }
}
