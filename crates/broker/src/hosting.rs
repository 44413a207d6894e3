//! Follows the metadata: opens and removes logs, gives replicas their roles and publishes views.
//!
//! Thousands of logs take seconds to open or remove. That work is done in slices, between which
//! newer metadata is taken up, so that a failover never waits for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use carril_disk::blocking;
use carril_log::{Found, Limits, Log, LogError, Store, folder_name};
use carril_metadata::settings::Settings;
use carril_metadata::{Image, Overrides, Topic};
use carril_wire::{PartitionId, TopicId};
use futures_util::stream::{self, StreamExt};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::replica::{Placement, Tuning};
use crate::{Broker, Replica, View};

const MAX_MAPPINGS: usize = 16_384;
const PARALLEL_OPENS: usize = 8;
/// The logs that are opened, or folders cleared, between two looks at the clock.
const STEP: usize = 32;
const SLICE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// A file or mapping that goes unused for one whole such period is closed.
const IDLE_PERIOD: Duration = Duration::from_secs(30);

pub(crate) struct Hosting {
    broker: Arc<Broker>,
    store: Store,
    removed: Arc<Notify>,
    view: View,
    /// Folders to get rid of. No log is opened under such a name until that has succeeded.
    leftovers: Vec<(String, Fate)>,
    /// Those that could not be cleared, until the next attempt.
    stuck: Vec<(String, Fate)>,
    /// The partitions whose logs are still to be opened.
    missing: BTreeSet<PartitionId>,
    /// Those that could not be, until the next attempt.
    unopened: BTreeSet<PartitionId>,
    /// Whether some had failed at the last attempt too, so that a lasting failure is logged once.
    is_retrying: bool,
}

#[derive(Clone, Copy)]
enum Fate {
    Remove,
    SetAside(&'static str),
}

/// A log to open.
struct Wanted {
    topic: Arc<str>,
    id: PartitionId,
    tuning: Arc<Tuning>,
}

impl Hosting {
    /// Opens every log in the data directory. The replicas have no role yet.
    pub async fn recover(broker: Arc<Broker>, open_files: usize) -> Result<Self, LogError> {
        let limits = Limits { open_files, mappings: MAX_MAPPINGS };
        let store = Store::new(broker.services.disk.clone(), broker.data_dir(), limits);
        let scanning = store.clone();
        let found = blocking(broker.disk(), move || scanning.scan()).await?;
        let view = View::clone(&broker.view());
        let (removed, leftovers, stuck, missing, unopened, is_retrying) = Default::default();
        let mut hosting =
            Self { broker, store, removed, view, leftovers, stuck, missing, unopened, is_retrying };
        let (tuning, mut wanted) = (hosting.tuning(&Overrides::new()), Vec::new());
        for Found { folder, topic, index, topic_id } in found {
            let Some(id) = topic_id.map(|topic| PartitionId { topic, index }) else {
                hosting.leftovers.push((folder, Fate::SetAside("it names no topic id")));
                continue;
            };
            match hosting.view.image.topic(id.topic).filter(|known| *known.name != topic) {
                Some(_) => {
                    hosting.leftovers.push((folder, Fate::SetAside("its topic has another name")))
                }
                None => wanted.push(Wanted { topic: topic.into(), id, tuning: tuning.clone() }),
            }
        }
        let failures = hosting.open(wanted).await;
        hosting.complain(&failures);
        if let Some(newer) =
            failures.into_iter().find(|e| matches!(e, LogError::NewerFormat { .. }))
        {
            return Err(newer);
        }
        hosting.broker.views.set(hosting.view.clone());
        Ok(hosting)
    }

    /// Whether it found each log that the cluster counts on. If not, its last stop was not clean.
    pub fn has_every_log(&self) -> bool {
        let (me, image) = (self.broker.me.id, self.broker.image());
        let mut counted =
            image.partitions().filter(|(_, p)| p.isr.contains(&me) || p.eligible.contains(&me));
        counted.all(|(id, _)| self.view.replicas.contains_key(&id))
    }

    pub async fn run(mut self) {
        let broker = self.broker.clone();
        broker.tasks.on_control(close_idle_files(broker.clone(), self.store.clone()));
        broker.tasks.on_control(broker.clone().sweep(self.store.clone(), self.removed.clone()));
        loop {
            let image = broker.image();
            self.adopt(image.clone());
            let is_done = self.work().await;
            if is_done {
                self.view.hosted = image.version();
            }
            broker.place_coordinators(&self.view);
            broker.views.set(self.view.clone());
            if !is_done {
                continue;
            }
            let has_failures = !self.unopened.is_empty() || !self.stuck.is_empty();
            tokio::select! {
                biased;
                _ = broker.images.after(&image) => {}
                () = broker.services.mended.notified() => {}
                () = sleep(RETRY), if has_failures => {}
            }
            self.is_retrying = !self.unopened.is_empty();
            self.leftovers.append(&mut self.stuck);
            self.missing.append(&mut self.unopened);
        }
    }

    fn adopt(&mut self, image: Arc<Image>) {
        let (me, earlier) = (&self.broker.me, self.view.clone());
        self.view.is_current =
            image.node(me.id).is_some_and(|node| node.incarnation == me.incarnation);
        self.view.image = image.clone();
        self.view.authorizer.follow(image.acls());
        let is_all_new = !earlier.is_current || image.has_other_nodes(&earlier.image);
        if is_all_new {
            self.view.settings = Arc::new(Settings::resolve(&self.broker.startup, &image));
            carril_bulk::set_share(bulk_share(&self.view.settings, &self.broker));
        }
        let has_new_acls = !earlier.is_current || earlier.image.acls().is_empty();
        if self.view.is_current && has_new_acls && !image.acls().is_empty() {
            warn_unless_enforcing(&self.view.settings);
        }
        self.broker.quotas().follow(&image, self.view.settings.quota_window_size);
        if !self.view.is_current {
            return self.view.replicas().for_each(|replica| replica.rest());
        }
        let mut topics = BTreeSet::new();
        if is_all_new {
            topics.extend(image.topics().map(|topic| topic.id));
            topics.extend(self.view.replicas.keys().map(|id| id.topic));
        } else {
            topics.extend(image.changed_topics(&earlier.image));
        }
        for id in topics {
            self.retire_unassigned(id);
            if let Some(topic) = image.topic(id) {
                let before = earlier.image.topic(id).filter(|_| !is_all_new);
                self.assign(topic, before.map(Arc::as_ref));
            }
        }
    }

    /// Data goes only where committed metadata says that it is deleted or has moved away.
    fn retire_unassigned(&mut self, topic: TopicId) {
        let (me, image) = (self.broker.me.id, self.view.image.clone());
        let of_topic =
            PartitionId { topic, index: i32::MIN }..=PartitionId { topic, index: i32::MAX };
        let hosted = self.view.replicas.range(of_topic).map(|(_, replica)| replica);
        let is_mine = |id| image.partition(id).is_some_and(|p| p.replicas.contains(&me));
        let retired: Vec<_> = hosted.filter(|replica| !is_mine(replica.id())).cloned().collect();
        for replica in retired {
            let id = replica.id();
            replica.discard();
            self.view.replicas.remove(&id);
            let fate = if image.is_deleted(topic) || image.partition(id).is_some() {
                Fate::Remove
            } else {
                Fate::SetAside("the cluster does not know its topic")
            };
            self.leftovers.push((folder_name(replica.topic(), id.index), fate));
        }
    }

    fn assign(&mut self, topic: &Topic, before: Option<&Topic>) {
        let before = before.filter(|before| before.overrides == topic.overrides);
        let (me, tuning) = (self.broker.me.id, self.tuning(&topic.overrides));
        for (id, partition) in topic.each_partition().filter(|(_, p)| p.replicas.contains(&me)) {
            let is_same = before
                .and_then(|t| t.partition(id.index))
                .is_some_and(|p| Arc::ptr_eq(p, partition));
            match self.view.replicas.get(&id) {
                Some(_) if is_same => {}
                Some(replica) => {
                    replica.place(Placement::of(partition, &self.view.image), tuning.clone())
                }
                None => _ = self.missing.insert(id),
            }
        }
    }

    /// Clears folders and then opens logs, for one slice of time. Answers whether that was all.
    async fn work(&mut self) -> bool {
        let began = Instant::now();
        while self.view.is_current && !(self.leftovers.is_empty() && self.missing.is_empty()) {
            if began.elapsed() >= SLICE {
                return false;
            } else if self.leftovers.is_empty() {
                self.open_missing().await;
            } else {
                self.clear_leftovers().await;
            }
        }
        true
    }

    async fn open_missing(&mut self) {
        let (me, image) = (self.broker.me.id, self.view.image.clone());
        let ids: Vec<_> = std::iter::from_fn(|| self.missing.pop_first()).take(STEP).collect();
        let (mut tunings, mut wanted, mut placings) = (BTreeMap::new(), Vec::new(), Vec::new());
        for id in ids.into_iter().filter(|id| !self.view.replicas.contains_key(id)) {
            let partition = image.partition(id).filter(|found| found.replicas.contains(&me));
            let Some((topic, partition)) = image.topic(id.topic).zip(partition) else { continue };
            let tuning = tunings.entry(topic.id).or_insert_with(|| self.tuning(&topic.overrides));
            let folder = folder_name(&topic.name, id.index);
            if self.stuck.iter().all(|(taken, _)| *taken != folder) {
                wanted.push(Wanted { topic: topic.name.clone(), id, tuning: tuning.clone() });
            }
            placings.push((id, Placement::of(partition, &image), tuning.clone()));
        }
        let failures = self.open(wanted).await;
        if self.unopened.is_empty() {
            self.complain(&failures);
        }
        for (id, placement, tuning) in placings {
            match self.view.replicas.get(&id) {
                Some(replica) => replica.place(placement, tuning),
                None => _ = self.unopened.insert(id),
            }
        }
    }

    async fn open(&mut self, wanted: Vec<Wanted>) -> Vec<LogError> {
        let services = &self.broker.services;
        let open = |Wanted { topic, id, tuning }| {
            let (store, services) = (self.store.clone(), services.clone());
            blocking(self.broker.disk(), move || {
                let open = || Log::open(&store, &topic, id, tuning.log, services.clock.wall());
                let (log, _) = open().or_else(|error| match error {
                    LogError::OtherTopic { .. } => {
                        store.set_aside(
                            &folder_name(&topic, id.index),
                            "it belongs to another topic",
                        )?;
                        open()
                    }
                    error => Err(error),
                })?;
                Ok(Replica::new(id, topic, log, tuning, services))
            })
        };
        let openings: Vec<_> = wanted.into_iter().map(open).collect();
        let opened: Vec<_> = stream::iter(openings).buffered(PARALLEL_OPENS).collect().await;
        let mut failures = Vec::new();
        for outcome in opened {
            match outcome {
                Ok(replica) => _ = self.view.replicas.insert(replica.id(), replica),
                Err(error) => failures.push(error),
            }
        }
        failures
    }

    fn complain(&self, failures: &[LogError]) {
        if let Some(error) = failures.first().filter(|_| !self.is_retrying) {
            tracing::error!(count = failures.len(), %error, "cannot open logs; trying again");
        }
    }

    async fn clear_leftovers(&mut self) {
        let clear = |(folder, fate): (String, Fate)| {
            let store = self.store.clone();
            blocking(self.broker.disk(), move || {
                let cleared = match fate {
                    Fate::Remove => store.remove(&folder),
                    Fate::SetAside(reason) => store.set_aside(&folder, reason).map(drop),
                };
                let error = cleared.err()?;
                tracing::warn!(%error, "cannot clear a folder away; trying again");
                Some((folder, fate))
            })
        };
        let clearings: Vec<_> =
            self.leftovers.drain(..self.leftovers.len().min(STEP)).map(clear).collect();
        let failed: Vec<_> = stream::iter(clearings).buffered(PARALLEL_OPENS).collect().await;
        self.stuck.extend(failed.into_iter().flatten());
        self.removed.notify_one();
    }

    fn tuning(&self, overrides: &Overrides) -> Arc<Tuning> {
        Arc::new(Tuning::resolve(&self.broker.startup, &self.view, overrides))
    }
}

async fn close_idle_files(broker: Arc<Broker>, store: Store) {
    loop {
        sleep(IDLE_PERIOD).await;
        let store = store.clone();
        blocking(broker.disk(), move || store.close_idle()).await;
    }
}

fn bulk_share(settings: &Settings, broker: &Broker) -> Option<f64> {
    let percent = Some(settings.bulk_cpu_percent).filter(|percent| *percent < 100)?;
    Some((percent * broker.tasks.network_threads()) as f64 / 100.0)
}

fn warn_unless_enforcing(settings: &Settings) {
    if !settings.enforces_acls() {
        let fix = "use a SASL listener, or set authorizer.class.name";
        tracing::warn!(fix, "the cluster has ACLs, but this node lets everyone do everything");
    }
}
