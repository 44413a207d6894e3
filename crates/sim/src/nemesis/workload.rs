//! The two kinds of random run, and what each sets up.

use std::sync::Arc;

use carril_controller::{AlterRoute, CreateRoute, RouteChange};
use carril_metadata::{RouteMode, RouteStart};
use tokio::time::sleep;

use super::Nemesis;
use super::admin::{RETRY, SCRATCH};
use crate::once::{LANES, SOURCE, TABLE, WITNESS};
use crate::{Clients, Cluster};

type Settings = &'static [(&'static str, &'static str)];

const COMMITTED: (&str, i32) = ("plain", 2);
const COMPACTED: Settings = &[
    ("cleanup.policy", "compact"),
    ("segment.bytes", "1024"),
    ("delete.retention.ms", "300"),
    ("min.cleanable.dirty.ratio", "0.1"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Workload {
    /// Idempotent producers, consumers and offset commits, held against every offset of each log.
    Plain,
    /// Transactions, compaction and a route.
    ExactlyOnce,
}

impl Workload {
    /// With their numbers of partitions.
    pub fn topics(self) -> [(&'static str, i32, Settings); 3] {
        match self {
            Self::Plain => [
                (COMMITTED.0, COMMITTED.1, &[]),
                ("synced", 1, &[("flush.messages", "1")]),
                (SCRATCH, 1, &[("retention.bytes", "6000"), ("segment.bytes", "1024")]),
            ],
            Self::ExactlyOnce => {
                [(SOURCE.0, SOURCE.1, &[]), (WITNESS, 1, &[]), (TABLE, 1, COMPACTED)]
            }
        }
    }

    pub fn settings(self) -> Settings {
        match self {
            Self::Plain => &[],
            Self::ExactlyOnce => &[
                ("log.cleaner.enable", "true"),
                ("log.cleaner.backoff.ms", "300"),
                ("log.cleaner.delete.retention.ms", "300"),
            ],
        }
    }

    pub fn start_clients(self, cluster: &Arc<Cluster>) -> Clients {
        let mut clients = Clients::new(cluster);
        match self {
            Self::Plain => {
                self.topics().iter().for_each(|(name, ..)| clients.load(name, 0));
                clients.commit_for(COMMITTED.0, COMMITTED.1);
            }
            Self::ExactlyOnce => clients.transact(),
        }
        clients
    }
}

impl Nemesis {
    pub(super) async fn set_up(self: Arc<Self>) {
        self.create_topics().await;
        let modes = [RouteMode::Fanout, RouteMode::Spread, RouteMode::Spread];
        let mode = modes[self.draw(|rng| rng.usize(..modes.len()))];
        let lacks_route = || self.cluster.image().route_named(LANES).is_none();
        while self.workload == Workload::ExactlyOnce && lacks_route() {
            let route = CreateRoute {
                name: LANES.into(),
                source: SOURCE.0.into(),
                target: LANES.into(),
                mode,
                partitions: 3,
                hot_rate: 1,
                start: RouteStart::Earliest,
                starts: self.cluster.image().topic_named(SOURCE.0).map(|it| (it.id, Vec::new())),
            };
            _ = self.cluster.admin(route).await;
            sleep(RETRY).await;
        }
    }

    /// The widths of hot keys change with it.
    pub(super) async fn change_hot_rate(&self) -> Option<()> {
        self.cluster.image().topic_named(LANES)?;
        let change = RouteChange::HotRate(self.draw(|rng| rng.i64(1..4)));
        self.cluster.admin(AlterRoute { name: LANES.into(), change }).await.ok()
    }
}
