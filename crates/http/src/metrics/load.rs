//! Metrics of the traffic on this node's busiest partitions, and on the node as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use carril_broker::{Rates, Replica, View};
use carril_wire::NodeId;

use super::Snapshot;
use super::family::Kind::Gauge;
use super::family::{Family, Sample, Samples, Value, if_known};
use super::snapshot::Capped;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_partition_write_records_per_second",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The rate of records from producers.",
        samples: |s| each(s, |busy| Some(busy.rates.written.records)),
    },
    Family {
        name: "carril_partition_write_bytes_per_second",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The rate of bytes from producers.",
        samples: |s| each(s, |busy| Some(busy.rates.written.bytes)),
    },
    Family {
        name: "carril_partition_read_records_per_second",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The rate of records to consumers.",
        samples: |s| each(s, |busy| Some(busy.rates.read.records)),
    },
    Family {
        name: "carril_partition_read_bytes_per_second",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The rate of bytes to consumers.",
        samples: |s| each(s, |busy| Some(busy.rates.read.bytes)),
    },
    Family {
        name: "carril_partition_hottest_key_share",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The part of the partition's new records, from 0 to 1, that its most frequent key has.",
        samples: |s| each(s, |busy| busy.replica.top_key_share()),
    },
    Family {
        name: "carril_node_write_records_per_second",
        kind: Gauge,
        labels: &[],
        help: "The rate of records into the partitions that this node leads.",
        samples: |s| own(s, |rates| rates.written.records),
    },
    Family {
        name: "carril_node_write_bytes_per_second",
        kind: Gauge,
        labels: &[],
        help: "The rate of bytes into the partitions that this node leads.",
        samples: |s| own(s, |rates| rates.written.bytes),
    },
    Family {
        name: "carril_node_read_records_per_second",
        kind: Gauge,
        labels: &[],
        help: "The rate of records out of the partitions that this node leads.",
        samples: |s| own(s, |rates| rates.read.records),
    },
    Family {
        name: "carril_node_read_bytes_per_second",
        kind: Gauge,
        labels: &[],
        help: "The rate of bytes out of the partitions that this node leads.",
        samples: |s| own(s, |rates| rates.read.bytes),
    },
    Family {
        name: "carril_node_imbalance_ratio",
        kind: Gauge,
        labels: &[],
        help: "Those bytes in and out, over the mean of the nodes that are not fenced. 1 is an even share.",
        samples: |s| if_known(imbalance(s.me, &s.led_traffic)),
    },
    Family {
        name: "carril_metrics_omitted",
        kind: Gauge,
        labels: &["kind"],
        help: "The partitions, group_partitions and transaction_partitions that carril.metrics.max.partitions left out.",
        samples: omitted,
    },
];

/// A replica that leads, or that has traffic all the same.
pub(super) struct Busy {
    replica: Arc<Replica>,
    rates: Rates,
}

pub(super) fn busiest(view: &View) -> Capped<Busy> {
    let all = view.replicas().filter_map(|replica| {
        let leader = view.image.partition(replica.id())?.leader;
        let at_rest = (leader == Some(view.settings.node_id)).then(Rates::default);
        Some(Busy { rates: replica.rates().or(at_rest)?, replica: replica.clone() })
    });
    let busier = |a: &Busy, b: &Busy| bytes(&b.rates).total_cmp(&bytes(&a.rates));
    Capped::new(all.collect(), view.settings.metrics_max_partitions, busier)
}

fn bytes(rates: &Rates) -> f32 {
    rates.written.bytes + rates.read.bytes
}

fn each(snapshot: &Snapshot, figure: fn(&Busy) -> Option<f32>) -> Samples<'_> {
    Box::new(snapshot.busiest.shown.iter().filter_map(move |busy| {
        let labels = [Value::Text(busy.replica.topic()), busy.replica.id().index.into()];
        Some(Sample::new(labels, figure(busy)?))
    }))
}

fn own(snapshot: &Snapshot, figure: fn(Rates) -> f32) -> Samples<'_> {
    if_known(snapshot.led_traffic.get(&snapshot.me).copied().flatten().map(figure))
}

/// The mean is unknown while a node is silent.
fn imbalance(me: NodeId, nodes: &BTreeMap<NodeId, Option<Rates>>) -> Option<f32> {
    let total: f32 = nodes.values().map(|rates| rates.as_ref().map(bytes)).sum::<Option<_>>()?;
    let own = bytes(nodes.get(&me)?.as_ref()?);
    Some(if total > 0.0 { own / total * nodes.len() as f32 } else { 1.0 })
}

fn omitted(snapshot: &Snapshot) -> Samples<'_> {
    let counts = [
        ("partitions", snapshot.busiest.omitted),
        ("group_partitions", snapshot.progress.latest.omitted),
        ("transaction_partitions", snapshot.held_up.longest.omitted),
    ];
    Box::new(counts.into_iter().map(|(kind, count)| Sample::new([kind.into()], count)))
}
