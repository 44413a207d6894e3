//! Runs the routes whose source partitions this node leads.
//!
//! A [`Worker`] serves one such partition for one leader epoch. The lane of each record follows from
//! committed rules, and each lane appends compare-and-set on its mark, so a worker may start over
//! at any time, from any checkpoint, and beside a deposed one.

mod admin;
mod checkpoints;
mod copier;
mod delivery;
#[cfg(test)]
mod golden;
mod handover;
mod lookout;
mod offsets;
mod report;
mod resuming;
mod stretch;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use carril_metadata::{Pause, Route};
use carril_wire::TopicId;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use crate::balance::RouteAdvice;
use crate::{Broker, View};
pub use admin::NewRoute;
pub use carril_controller::RouteChange;
pub(crate) use delivery::{AppendRouted, RoutedAppended};
pub use handover::{GroupMove, Landing};
pub(crate) use offsets::{CommitRouted, RoutedCommitted};
pub use report::{FeedStatus, Progress, RouteFigures, RouteStatus, SpreadKey};
pub(crate) use report::{ReportRoutes, RoutesReported};
use worker::Worker;

/// The most that all of a node's workers hold of the records that they copy.
const MAX_HELD_BYTES: usize = 32 << 20;
const TURNS: usize = 64;

/// What a node's workers and lanes share.
pub(crate) struct Routes {
    /// By the route's target.
    crews: Mutex<BTreeMap<TopicId, Crew>>,
    /// One permit for each byte.
    memory: Arc<Semaphore>,
    /// Keep the rounds of a source partition in order while one of them waits for the disk.
    turns: [tokio::sync::Mutex<()>; TURNS],
}

/// This node's workers for one route.
#[derive(Clone, Default)]
struct Crew {
    /// By source partition.
    workers: BTreeMap<i32, Arc<Worker>>,
    /// The records that these and earlier ones have copied.
    copied: Arc<AtomicU64>,
    /// As it was last logged.
    pause: Option<Pause>,
}

impl Default for Routes {
    fn default() -> Self {
        Self {
            crews: Mutex::default(),
            memory: Arc::new(Semaphore::new(MAX_HELD_BYTES)),
            turns: std::array::from_fn(|_| Default::default()),
        }
    }
}

impl Broker {
    /// Starts workers so that they match the leaderships. Each ends by itself.
    pub(crate) async fn run_routes(self: Arc<Self>) {
        let mut view = self.view();
        loop {
            self.place_crews(&view);
            view = self.views.after(&view).await;
        }
    }

    fn place_crews(self: &Arc<Self>, view: &View) {
        let mut crews = self.routes.crews.lock();
        crews.retain(|target, _| view.image.route_into(*target).is_some());
        for route in view.image.routes() {
            let crew = crews.entry(route.target.id).or_default();
            if std::mem::replace(&mut crew.pause, route.pause) != route.pause {
                announce(route, view);
            }
            self.place_workers(view, route, crew);
        }
    }

    fn place_workers(self: &Arc<Self>, view: &View, route: &Route, crew: &mut Crew) {
        crew.workers.retain(|_, worker| worker.is_due(view));
        let (target, Some(source)) = (route.target.id, view.image.topic(route.source.id)) else {
            return;
        };
        for (id, partition) in source.each_partition() {
            if partition.leader == Some(self.me.id)
                && !crew.workers.contains_key(&id.index)
                && let Ok(replica) = view.replica(id)
                && let worker = Worker::new(replica, target, partition.leader_epoch, &crew.copied)
                && worker.is_due(view)
            {
                crew.workers.insert(id.index, worker.clone());
                self.tasks.on_data(id.index, worker.run(self.clone()));
            }
        }
    }
}

fn announce(route: &Route, view: &View) {
    let (name, reason) = (route.name.as_str(), route.why_paused(&view.image));
    match route.pause {
        None => tracing::info!(route = name, "a route goes on"),
        Some(Pause::Operator) => tracing::info!(route = name, reason, "a route is paused"),
        Some(_) => tracing::error!(route = name, reason, "a route is paused"),
    }
}
