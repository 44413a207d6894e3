//! What one node asks another.
//!
//! The encoding is positional: a type here never changes, and a new question goes last in the table.
//! Those after `VoterChange` need protocol 2, and those after `PrepareHandover` protocol 3.

use std::sync::Arc;

use bytes::Bytes;
use carril_controller::{Command, Outcome, Register};
use carril_load::{Backlog, Heat, LoadReport};
use carril_metadata::Decision;
use carril_wire::{EpochEnd, Incarnation, NodeId, Offset, PartitionId, Refusal, TopicId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Purpose;
use crate::cleaner::{Cleaned, CleanedOffsets};
use crate::inspect::{
    AlterGroup, Browse, Census, CountGroups, ExamineGroup, Examined, Locate, NodeFigures, Page,
    PartitionFigures, ReportNode, ReportPartitions, ReportSettings, ReportTopics, ShownSetting,
    TopicFigures,
};
use crate::routes::{
    AppendRouted, CommitRouted, ReportRoutes, RoutedAppended, RoutedCommitted, RoutesReported,
};
use crate::transactions::{Enlist, Enlisted, MarkersWritten, WriteMarkers};
use crate::{GroupOutlook, HotTopics, QuorumReport, Rates, VoterChange};

/// A request that knows the type of its answer.
pub(crate) trait Question: Into<Request> {
    type Answer: Serialize + DeserializeOwned;
}

macro_rules! questions {
    ($($name:ident -> $answer:ty,)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub(crate) enum Request {
            $($name($name),)*
        }

        $(
            impl From<$name> for Request {
                fn from(question: $name) -> Self {
                    Self::$name(question)
                }
            }

            impl Question for $name {
                type Answer = $answer;
            }
        )*
    };
}

// A question for the controller is answered with `None` by any other node, which then did nothing.
questions! {
    Ping -> (),
    Raft -> Option<Bytes>,
    Enrol -> Result<u64, Refusal>,
    Beat -> Option<Registration>,
    Decide -> Option<Result<Decisions, Refusal>>,
    Reach -> (),
    Positions -> (Incarnation, Vec<Option<Vec<EpochEnd>>>),
    Watermarks -> Vec<Option<Offset>>,
    DescribeQuorum -> Option<QuorumReport>,
    VoterChange -> Option<Result<(), Refusal>>,
    NodeOutlook -> Option<Decision>,
    GroupOutlooks -> Vec<GroupOutlook>,
    ReportLoad -> Option<LoadReport>,
    Backlogs -> Vec<Option<Backlog>>,
    LedTraffic -> Rates,
    HotTopics -> Vec<Heat>,
    PrepareHandover -> bool,
    WriteMarkers -> MarkersWritten,
    Enlist -> Enlisted,
    CleanedOffsets -> Cleaned,
    AppendRouted -> RoutedAppended,
    CommitRouted -> RoutedCommitted,
    ReportRoutes -> RoutesReported,
    ReportNode -> NodeFigures,
    ReportTopics -> Vec<(TopicId, TopicFigures)>,
    ReportPartitions -> Vec<(i32, PartitionFigures)>,
    ReportSettings -> Vec<ShownSetting>,
    Browse -> Vec<Page>,
    CountGroups -> Arc<Census>,
    ExamineGroup -> Result<Examined, Refusal>,
    AlterGroup -> Result<(), Refusal>,
    Locate -> Vec<(PartitionId, [Offset; 3])>,
}

impl Request {
    /// The first peer protocol that has it. An older node would close the connection on it.
    pub fn protocol(&self) -> u16 {
        match self {
            Self::Decide(Decide(commands)) => {
                commands.iter().map(Command::format).max().unwrap_or(1)
            }
            Self::Ping(_)
            | Self::Raft(_)
            | Self::Enrol(_)
            | Self::Beat(_)
            | Self::Reach(_)
            | Self::Positions(_)
            | Self::Watermarks(_)
            | Self::DescribeQuorum(_)
            | Self::VoterChange(_) => 1,
            Self::NodeOutlook(_)
            | Self::GroupOutlooks(_)
            | Self::ReportLoad(_)
            | Self::Backlogs(_)
            | Self::LedTraffic(_)
            | Self::HotTopics(_)
            | Self::PrepareHandover(_) => 2,
            _ => 3,
        }
    }

    /// The connection that it travels on.
    pub fn purpose(&self) -> Purpose {
        match self {
            Self::WriteMarkers(_)
            | Self::Enlist(_)
            | Self::AppendRouted(_)
            | Self::CommitRouted(_)
            | Self::ReportNode(_)
            | Self::ReportTopics(_)
            | Self::ReportPartitions(_)
            | Self::ReportSettings(_)
            | Self::Browse(_)
            | Self::CountGroups(_)
            | Self::ExamineGroup(_)
            | Self::AlterGroup(_)
            | Self::Locate(_) => Purpose::Data,
            _ => Purpose::Control,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ping;

/// A message of the metadata quorum.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Raft(pub Bytes);

/// Asks any member to register a starting node, which may not know the controller. The answer is
/// a metadata version that has the registration.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Enrol(pub Register);

/// A node's heartbeat.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Beat {
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// Which run of a node the controller knows.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Registration {
    pub version: u64,
    pub incarnation: Option<Incarnation>,
}

/// Commands for the controller, decided in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Decide(pub Vec<Command>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Decisions {
    /// The metadata version that has them.
    pub version: u64,
    /// For the leading commands. The rest did not fit in one change, and must be sent again.
    pub outcomes: Vec<Result<Outcome, Refusal>>,
}

/// Is answered once the node serves clients from this metadata version or a later one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reach(pub u64);

/// Where the logs of partitions without a leader end, once the node has this metadata version.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Positions {
    pub version: u64,
    pub partitions: Vec<PartitionId>,
}

/// The high watermarks of partitions that the node leads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Watermarks(pub Vec<PartitionId>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct DescribeQuorum;

/// What the controller would do with leaders and replicas now.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct NodeOutlook;

/// What the node makes of the groups that it coordinates: at most this many, the worst first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct GroupOutlooks(pub usize);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ReportLoad;

/// What waits after each offset, in partitions that the node leads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Backlogs(pub Vec<(PartitionId, Offset)>);

/// The traffic of all the partitions that the node leads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct LedTraffic;

/// These partitions are about to get other leaders. Answers whether all that the node has
/// acknowledged of them is committed, as all that it acknowledges in the next seconds will be.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PrepareHandover(pub Vec<PartitionId>);
