//! What the planners would do now, gathered from the nodes on which they run.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use carril_metadata::Decision;
use carril_wire::NodeId;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::Broker;
use crate::asking::pooled;
use crate::peer::question::{GroupOutlooks, NodeOutlook};

/// The controller first gathers the nodes' load, for which it waits too.
const PATIENCE: Duration = Duration::from_secs(4);
const MAX_GROUPS: usize = 200;

/// The cluster as the balancer sees it.
#[derive(Clone, Debug)]
pub struct Outlook {
    /// `None` if no controller answered.
    pub nodes: Option<Decision>,
    /// Those that lag most first, and only so many.
    pub groups: Vec<GroupOutlook>,
    /// The nodes whose groups are missing.
    pub silent: Vec<NodeId>,
}

/// One watched group. Peers exchange it in a positional encoding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupOutlook {
    pub group_id: String,
    /// Whether its setting and its assignor allow moves, and not only advice.
    pub is_covered: bool,
    pub members: Vec<MemberLoad>,
    pub decision: Decision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberLoad {
    pub member_id: String,
    pub client_id: String,
    pub partitions: usize,
    /// Records a second that arrive in its partitions, and that it commits.
    pub arrivals: f32,
    pub consumed: f32,
    /// In records.
    pub lag: u64,
}

impl GroupOutlook {
    pub fn lag(&self) -> u64 {
        self.members.iter().fold(0, |sum, member| sum.saturating_add(member.lag))
    }
}

impl Broker {
    /// A dry run: it moves nothing.
    pub async fn outlook(self: &Arc<Self>) -> Outlook {
        let (nodes, answers) = tokio::join!(biased;
            timeout(PATIENCE, self.ask_controller(NodeOutlook)),
            self.ask_each(GroupOutlooks(MAX_GROUPS), PATIENCE),
        );
        let (mut groups, silent) = pooled(answers);
        groups.sort_by_cached_key(|group| (Reverse(group.lag()), group.group_id.clone()));
        groups.truncate(MAX_GROUPS);
        Outlook { nodes: nodes.ok().flatten(), groups, silent }
    }
}
