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
    AbortedRecordIsNeverRead,
    /// Its records and offsets count all together or not at all, and do if its commit was answered.
    TransactionIsWhole,
    /// On every replica. So no deleted key returns.
    CompactionKeepsTheLatest,
    RouteCopiesEachRecordOnce,
    NoNodeFails,
    NothingPanics,
    /// Once the faults have ended.
    ClusterConverges,
    /// Likewise.
    NoTransactionHangs,
}
