//! Metrics of transactions, as their coordinators see them and as partitions' leaders do.

use std::sync::Arc;
use std::time::Duration;

use carril_broker::transactions::{State, TransactionStats};
use carril_broker::{Replica, View};
use carril_wire::Timestamp;

use super::Snapshot;
use super::family::Kind::{Counter, Gauge};
use super::family::{Family, Sample, Samples, Value, if_known, single};
use super::snapshot::Capped;

/// How long past the longest timeout a coordinator may take to end a transaction, as in Kafka.
const GRACE: Duration = Duration::from_mins(5);

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_transactions_open",
        kind: Gauge,
        labels: &[],
        help: "Transactions coordinated here that have begun and not ended.",
        samples: |s| coordinated(s, |stats| stats.census.open().into()),
    },
    Family {
        name: "carril_transactions_oldest_seconds",
        kind: Gauge,
        labels: &[],
        help: "The age of the oldest of them; 0 if there is none.",
        samples: |s| coordinated(s, |stats| stats.census.oldest.unwrap_or_default().into()),
    },
    Family {
        name: "carril_transactional_ids",
        kind: Gauge,
        labels: &["state"],
        help: "Transactional ids coordinated here, by Kafka's name for their state.",
        samples: |s| Box::new(s.transactions.iter().flat_map(ids)),
    },
    Family {
        name: "carril_transactions_committed_total",
        kind: Counter,
        labels: &[],
        help: "Transactions that this node has committed.",
        samples: |s| coordinated(s, |stats| stats.commits.into()),
    },
    Family {
        name: "carril_transactions_aborted_total",
        kind: Counter,
        labels: &[],
        help: "Transactions that this node has aborted, for whatever reason.",
        samples: |s| coordinated(s, |stats| stats.aborts.into()),
    },
    Family {
        name: "carril_transactions_timed_out_total",
        kind: Counter,
        labels: &[],
        help: "Those among them that ran past their timeout.",
        samples: |s| coordinated(s, |stats| stats.timeouts.into()),
    },
    Family {
        name: "carril_partition_open_transactions",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "Transactions that have records in the partition and no marker.",
        samples: |s| each(s, |held| held.open.into()),
    },
    Family {
        name: "carril_partition_oldest_transaction_seconds",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "How long the oldest of them has held up read_committed consumers.",
        samples: |s| each(s, |held| held.age.into()),
    },
    Family {
        name: "carril_hung_transaction_partitions",
        kind: Gauge,
        labels: &[],
        help: "Partitions led here in which that is five minutes more than transaction.max.timeout.ms.",
        samples: |s| single(s.held_up.hung),
    },
];

/// The partitions led here that have an open transaction.
pub(super) struct HeldUp {
    pub longest: Capped<Held>,
    /// Of all, whatever the cap leaves out.
    hung: usize,
}

pub(super) struct Held {
    replica: Arc<Replica>,
    open: usize,
    age: Duration,
}

impl HeldUp {
    pub fn take(view: &View, now: Timestamp) -> Self {
        let settings = &view.settings;
        let all = view.replicas().filter_map(|replica| {
            view.image.partition(replica.id())?.leader.filter(|node| *node == settings.node_id)?;
            let (open, oldest) = replica.open_transactions();
            Some(Held { open, age: now - oldest?.began, replica: replica.clone() })
        });
        let all: Vec<_> = all.collect();
        let hung = all.iter().filter(|held| held.age > settings.transaction_max_timeout + GRACE);
        let (hung, cap) = (hung.count(), settings.metrics_max_partitions);
        Self { longest: Capped::new(all, cap, |a, b| b.age.cmp(&a.age)), hung }
    }
}

fn coordinated(
    snapshot: &Snapshot,
    figure: fn(&TransactionStats) -> Value<'static>,
) -> Samples<'_> {
    if_known(snapshot.transactions.as_ref().map(figure))
}

fn ids(stats: &TransactionStats) -> [Sample<'_>; State::ALL.len()] {
    let count = |state| stats.census.ids.get(&state).copied().unwrap_or(0);
    State::ALL.map(|state| Sample::new([state.name().into()], count(state)))
}

fn each(snapshot: &Snapshot, figure: fn(&Held) -> Value<'static>) -> Samples<'_> {
    Box::new(snapshot.held_up.longest.shown.iter().map(move |held| {
        let labels = [Value::Text(held.replica.topic()), held.replica.id().index.into()];
        Sample::new(labels, figure(held))
    }))
}
