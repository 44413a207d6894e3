//! Why something moves, or why nothing does.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    MoveStalled,
    DeadNode,
    Drain,
    NewNode,
    LeaderTraffic,
    ReplicaTraffic,
    DiskUse,

    Balanced,
    LowTraffic,
    SingleNode,
    Off,
    NotPersistent,
    Copying,

    MissingReports,
    StaleReports,
    NodeDown,
    TooManyDown,
    CannotRebuild,
    CannotDrain,
    HotPartition,
    CoolingDown,
    ChurnBudget,
    Pinned,
    NoBetterPlacement,
}

impl Cause {
    /// Programs match on these, so they never change.
    pub fn word(self) -> &'static str {
        match self {
            Self::MoveStalled => "move_stalled",
            Self::DeadNode => "dead_node",
            Self::Drain => "drain",
            Self::NewNode => "new_node",
            Self::LeaderTraffic => "leader_traffic",
            Self::ReplicaTraffic => "replica_traffic",
            Self::DiskUse => "disk_use",
            Self::Balanced => "balanced",
            Self::LowTraffic => "low_traffic",
            Self::SingleNode => "single_node",
            Self::Off => "off",
            Self::NotPersistent => "not_persistent",
            Self::Copying => "copying",
            Self::MissingReports => "missing_reports",
            Self::StaleReports => "stale_reports",
            Self::NodeDown => "node_down",
            Self::TooManyDown => "too_many_down",
            Self::CannotRebuild => "cannot_rebuild",
            Self::CannotDrain => "cannot_drain",
            Self::HotPartition => "hot_partition",
            Self::CoolingDown => "cooling_down",
            Self::ChurnBudget => "churn_budget",
            Self::Pinned => "pinned",
            Self::NoBetterPlacement => "no_better_placement",
        }
    }

    /// Whether an operator may want to know of an abstention with this cause.
    pub fn is_problem(self) -> bool {
        !matches!(
            self,
            Self::Balanced
                | Self::LowTraffic
                | Self::SingleNode
                | Self::Off
                | Self::NotPersistent
                | Self::Copying
        )
    }

    /// Whether a decision with this word moved partitions for load.
    pub fn is_load(word: &str) -> bool {
        [Self::LeaderTraffic, Self::ReplicaTraffic, Self::DiskUse].map(Self::word).contains(&word)
    }
}
