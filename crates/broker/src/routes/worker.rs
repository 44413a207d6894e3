//! One route's work on one source partition, for one leader epoch.
//!
//! Four loops share a task: one copies, one looks out for hot keys, and two keep checkpoints. A
//! worker lasts through pauses, because only it knows of the rules that it has proposed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use carril_controller::{AmendFeed, Amendment};
use carril_load::{Key, Meter};
use carril_metadata::{Checkpoint, Feed, Route};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Refusal, TopicId};
use parking_lot::Mutex;

use crate::backoff::Backoff;
use crate::latest::Latest;
use crate::replica::Extent;
use crate::{Broker, Replica, View, Watch, Watcher};

const AMEND_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Worker {
    pub replica: Arc<Replica>,
    pub target: TopicId,
    pub epoch: LeaderEpoch,
    /// What the lanes have committed. `None` until that is known.
    pub progress: Latest<Option<Checkpoint>>,
    /// Where a rule would start whose fate is unknown. Nothing is routed from there on.
    pub fence: Latest<Option<Offset>>,
    pub copied: Arc<AtomicU64>,
    pub figures: Mutex<Figures>,
}

/// What a worker keeps only to report it.
#[derive(Default)]
pub(super) struct Figures {
    pub meter: Meter,
    /// The keys that are spread or about to be, each with its records a second.
    pub keys: BTreeMap<u64, (Key, f32)>,
    /// Why the last attempt to copy failed, until one succeeds.
    pub hindrance: Option<String>,
}

/// A worker with its node, as its loops see it.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub broker: &'a Arc<Broker>,
    pub worker: &'a Worker,
}

/// The metadata at a moment when the worker was due.
pub(super) struct Orders {
    pub view: Arc<View>,
    pub route: Arc<Route>,
    index: i32,
}

/// One loop's way to learn that the source has changed.
pub(super) struct Alarm {
    watcher: Watcher,
    pub watch: Watch,
}

impl Worker {
    pub fn new(
        replica: &Arc<Replica>,
        target: TopicId,
        epoch: LeaderEpoch,
        copied: &Arc<AtomicU64>,
    ) -> Arc<Self> {
        let (replica, copied) = (replica.clone(), copied.clone());
        let (progress, fence, figures) = Default::default();
        Arc::new(Self { replica, target, epoch, progress, fence, copied, figures })
    }

    /// The source's partition.
    pub fn index(&self) -> i32 {
        self.replica.id().index
    }

    pub fn is_due(&self, view: &View) -> bool {
        let (image, source) = (&view.image, view.image.partition(self.replica.id()));
        view.is_current
            && source.is_some_and(|source| source.leader_epoch == self.epoch)
            && image.route_into(self.target).is_some()
            && image.topic(self.target).is_some()
    }

    pub async fn run(self: Arc<Self>, broker: Arc<Broker>) {
        let job = Job { broker: &broker, worker: &self };
        let work = async {
            tokio::join!(biased; job.keep_copying(), job.look_out(), job.keep_group(), job.keep_floor())
        };
        tokio::select! {
            biased;
            _ = broker.views.wait_for(|view| !self.is_due(view)) => {}
            _ = work => {}
        }
    }
}

impl Job<'_> {
    /// Never resolves once the worker is no longer due, which is then about to be dropped.
    pub async fn orders(self) -> Orders {
        let view = self.broker.view();
        match view.image.route_into(self.worker.target).filter(|_| self.worker.is_due(&view)) {
            Some(route) => Orders { route: route.clone(), view, index: self.worker.index() },
            None => std::future::pending().await,
        }
    }

    pub fn extent(self, alarm: &Alarm) -> Result<Extent, ErrorCode> {
        alarm.watcher.take_fired(&mut Vec::new());
        self.worker.replica.extent(self.worker.epoch, &alarm.watch)
    }

    /// Returns once the node's view has the amendment, or it is sure never to take effect.
    pub async fn amend(self, orders: &Orders, amendment: Amendment) {
        let (Worker { target, epoch, .. }, revision) = (self.worker, orders.feed().revision);
        let index = orders.index;
        let call = AmendFeed { target: *target, index, leader_epoch: *epoch, revision, amendment };
        let mut backoff = Backoff::default();
        loop {
            match self.broker.forwarder.submit(call.clone(), AMEND_PATIENCE).await {
                Ok((version, ())) => break self.broker.reach(version).await,
                Err(refusal) => self.note_hindrance(&refusal),
            }
            backoff.wait().await;
        }
        self.worker.figures.lock().hindrance = None;
    }

    pub fn note_hindrance(self, refusal: &Refusal) {
        let (route, partition) = (self.worker.target, self.worker.index());
        tracing::debug!(%route, partition, cause = %refusal, "a route will try again");
        self.worker.figures.lock().hindrance = Some(refusal.to_string());
    }
}

impl Orders {
    pub fn feed(&self) -> &Feed {
        self.view.image.feed(self.route.target.id, self.index)
    }
}

impl Alarm {
    pub fn new() -> Self {
        let watcher = Watcher::default();
        Self { watch: watcher.watch(0), watcher }
    }

    /// Resolves when the source has changed since its extent was last taken with this alarm.
    pub async fn rung(&self) {
        self.watcher.fired().await;
    }
}
