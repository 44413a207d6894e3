//! One partition on this node: its log and its role, under one lock.
//!
//! Every read and append checks the role under that lock, so none outlives the epoch it began in.
//! No method waits for the disk while it holds the lock on a network thread.

mod acks;
mod append;
mod compaction;
mod flaws;
mod following;
mod gate;
mod leading;
mod maintenance;
mod metering;
mod read;
mod role;
mod routed;
mod stats;
mod transactions;
mod tuning;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwap;
use carril_disk::Disk;
use carril_load::{Activity, Timeline};
use carril_log::{Log, LogError};
use carril_replication::{Epochs, Position};
use carril_wire::{EpochEnd, ErrorCode, LeaderEpoch, NodeId, Offset, PartitionId, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, Semaphore};

use crate::agenda::{Agenda, Booking};
use crate::clock::Clock;
use crate::error::Failure;
use crate::load::Meters;
use crate::push::Links;
use crate::tasks::Tasks;
use crate::watch::Watches;
pub use acks::Pending;
use acks::Waiters;
pub use append::{Acks, Receipt};
pub(crate) use compaction::{Cleaning, Step};
use gate::Gate;
pub use gate::{Dispatch, Permit};
use leading::Outbox;
pub(crate) use leading::PROPOSAL_RETRY;
pub use metering::Rates;
pub use read::{Fetched, Isolation, Located, Read, Seek, Source};
pub(crate) use role::Placement;
use role::{Health, Role};
pub(crate) use routed::Extent;
pub use stats::{Leading, ReplicaStats, Traffic};
pub(crate) use tuning::Tuning;

/// What all replicas of a node share.
pub(crate) struct Services {
    pub node: NodeId,
    pub disk: Arc<dyn Disk>,
    pub clock: Clock,
    pub tasks: Arc<Tasks>,
    pub links: Links,
    pub checkpoints: Agenda,
    pub reviews: Agenda,
    pub repairs: Agenda,
    pub compactions: Agenda,
    /// A replica has taken its role again, with no change to the metadata.
    pub mended: Notify,
    /// Bounds the memory and the threads that inflating large batches takes.
    pub inflating: Semaphore,
    pub counts: Counts,
    pub meters: Meters,
    pub failure: Failure,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub isr_expansions: AtomicU64,
    pub isr_shrinks: AtomicU64,
    pub damaged_replicas: AtomicU64,
    pub syncs: AtomicU64,
}

impl Services {
    pub fn new(
        node: NodeId,
        disk: Arc<dyn Disk>,
        clock: Clock,
        tasks: Arc<Tasks>,
        links: Links,
    ) -> Self {
        Self {
            node,
            disk,
            clock,
            tasks,
            links,
            checkpoints: Agenda::default(),
            reviews: Agenda::default(),
            repairs: Agenda::default(),
            compactions: Agenda::default(),
            mended: Notify::new(),
            inflating: Semaphore::new(2),
            counts: Counts::default(),
            meters: Meters::default(),
            failure: Failure::default(),
        }
    }
}

/// This node's copy of one partition.
pub struct Replica {
    id: PartitionId,
    topic: Arc<str>,
    services: Arc<Services>,
    tuning: ArcSwap<Tuning>,
    state: Mutex<State>,
    bytes_out: AtomicU64,
    records_out: AtomicU64,
    /// It may be locked while `state` is, but not the other way round.
    activity: Mutex<Activity>,
}

struct State {
    log: Log,
    /// While it is set, `log` is a stand-in and the replica has no role.
    is_lent: bool,
    /// While it is set, the log has to be cleared before it takes a step from a leader.
    is_outdated: bool,
    role: Role,
    health: Health,
    placement: Option<Placement>,
    watermark: Offset,
    /// As of the last records that were copied.
    leaders_watermark: Option<Offset>,
    gate: Gate,
    /// Parked fetches.
    watches: Watches,
    /// Writes that wait for the watermark.
    awaiting_commit: Waiters,
    /// Writes that wait for this replica's own sync.
    awaiting_sync: Waiters,
    /// Until then another replica may be made leader at any moment.
    handover_until: Option<Timestamp>,
    flush_messages: Option<u64>,
    is_syncing: bool,
    outboxes: Vec<Outbox>,
    checkpoint: Booking,
    retention_checked: Timestamp,
    review: Booking,
    compaction: Booking,
    /// When a storage error was last logged.
    complained: Option<Timestamp>,
    traffic_in: Traffic,
    timeline: Timeline,
    leads_since: Option<Timestamp>,
}

impl Replica {
    pub(crate) fn new(
        id: PartitionId,
        topic: Arc<str>,
        log: Log,
        tuning: Arc<Tuning>,
        services: Arc<Services>,
    ) -> Arc<Self> {
        let state = State {
            watermark: log.committed(),
            leaders_watermark: None,
            log,
            is_lent: false,
            is_outdated: false,
            role: Role::Resting,
            health: Health::Sound,
            placement: None,
            gate: Gate::default(),
            watches: Watches::default(),
            awaiting_commit: Waiters::default(),
            awaiting_sync: Waiters::default(),
            flush_messages: None,
            handover_until: None,
            is_syncing: false,
            outboxes: Vec::new(),
            checkpoint: Booking::default(),
            retention_checked: services.clock.steady(),
            review: Booking::default(),
            compaction: Booking::default(),
            complained: None,
            traffic_in: Traffic::default(),
            timeline: Timeline::new(services.clock.steady()),
            leads_since: None,
        };
        let (tuning, state) = (ArcSwap::new(tuning), Mutex::new(state));
        let (bytes_out, records_out) = Default::default();
        let seed = id.topic.0.as_u64_pair().1 ^ u64::from(id.index.unsigned_abs());
        let activity = Mutex::new(Activity::new(seed));
        let replica =
            Arc::new(Self { id, topic, services, tuning, state, bytes_out, records_out, activity });
        replica.notice_damage(&mut replica.state.lock());
        replica
    }

    pub fn id(&self) -> PartitionId {
        self.id
    }

    pub fn topic(&self) -> &Arc<str> {
        &self.topic
    }

    /// Draws the consequences of any change to the log, the role or a follower's progress.
    fn settle(self: &Arc<Self>, state: &mut State) {
        self.note_role(state);
        self.sync_if_due(state);
        let counted = state.counted();
        state.awaiting_sync.release(counted);
        if let Role::Leading(leader) = &mut state.role {
            let watermark = leader.advance(counted);
            state.raise_watermark(watermark);
            self.call_followers(state);
        }
    }

    /// Lends the log to a job that syncs or copies, and lets go of the lock meanwhile, so that no
    /// network or control thread waits for the disk. Take the role again afterwards. Blocks.
    fn lending_log<T>(
        &self,
        state: &mut MutexGuard<'_, State>,
        job: impl FnOnce(&mut Log) -> T,
    ) -> T {
        let mut log = state.take_log();
        let outcome = MutexGuard::unlocked(state, || job(&mut log));
        log.set_config(self.tuning.load().log);
        state.watermark = state.watermark.clamp(log.start(), log.end());
        (state.log, state.is_lent) = (log, false);
        outcome
    }

    /// Acts on a failure of the log, and names it for a client.
    fn trouble(self: &Arc<Self>, state: &mut State, error: &LogError) -> ErrorCode {
        match error {
            LogError::OutOfRange { .. } => return ErrorCode::OffsetOutOfRange,
            LogError::Closed | LogError::Stale => return ErrorCode::NotLeaderOrFollower,
            LogError::Damaged { .. } => self.notice_damage(state),
            LogError::Failed(cause) => self.services.failure.raise(format!(
                "{cause}; what the disk holds is now unknown, so check it and restart"
            )),
            _ => self.complain(state, error),
        }
        ErrorCode::KafkaStorageError
    }

    fn complain(&self, state: &mut State, error: &dyn std::error::Error) {
        let now = self.services.clock.steady();
        if state.complained.is_none_or(|then| (now - then).as_secs() >= 10) {
            state.complained = Some(now);
            tracing::error!(topic = &*self.topic, partition = self.id.index, %error, "storage error");
        }
    }
}

impl State {
    /// How far this replica's own log counts as written.
    fn counted(&self) -> Offset {
        let (synced, end) = (self.log.synced(), self.log.end());
        let is_sync_due = self.flush_messages.is_some_and(|n| end.0.abs_diff(synced.0) >= n);
        if is_sync_due { synced } else { end }
    }

    fn take_log(&mut self) -> Log {
        self.rest();
        self.is_lent = true;
        let stand_in = self.log.stand_in();
        std::mem::replace(&mut self.log, stand_in)
    }

    fn raise_watermark(&mut self, watermark: Offset) {
        if watermark > self.watermark {
            self.watermark = watermark;
            self.awaiting_commit.release(watermark);
            self.watches.fire();
        }
    }

    fn trim_before(&mut self, start: Offset) {
        if start > self.log.start() {
            self.log.trim_before(start);
            self.watches.fire();
        }
    }
}

/// A log as the replication core sees it.
struct Shape<'a>(&'a Log);

impl Epochs for Shape<'_> {
    fn position(&self) -> Position {
        Position { start: self.0.start(), last: self.0.position() }
    }

    fn epoch_end(&self, epoch: LeaderEpoch) -> EpochEnd {
        self.0.epoch_end(epoch)
    }

    fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.0.epoch_at(offset)
    }
}
