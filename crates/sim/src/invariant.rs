//! What must hold in every run.

/// A failure names the one that broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    AcknowledgedRecordIsNeverLost,
    RecordIsNeverDoubled,
    RecordsKeepTheirOrder,
    OffsetShowsOneRecord,
    NothingReadIsLost,
    LatestOffsetNeverGoesBack,
    AcknowledgedCommitIsNeverLost,
    CoordinatorEqualsItsLog,
    /// Of the in-sync and the eligible ones.
    ReplicasHoldAllCommittedRecords,
    ProducerIdIsGrantedOnce,
    NoNodeFails,
    NothingPanics,
    /// Once the faults have ended.
    ClusterConverges,
}
