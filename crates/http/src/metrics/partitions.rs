//! Metrics of this node's replicas and of their replication.

use carril_broker::{Leading, ReplicaStats};
use carril_wire::PartitionId;

use super::family::Kind::{Counter, Gauge};
use super::family::{Family, Sample, Samples, Value, single};
use super::snapshot::{Hosted, Snapshot};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_partition_produced_bytes_total",
        kind: Counter,
        labels: &["topic", "partition"],
        help: "Bytes appended as leader.",
        samples: |s| each(s, |stats| stats.traffic_in.bytes.into()),
    },
    Family {
        name: "carril_partition_produced_records_total",
        kind: Counter,
        labels: &["topic", "partition"],
        help: "Records appended as leader.",
        samples: |s| each(s, |stats| stats.traffic_in.records.into()),
    },
    Family {
        name: "carril_partition_consumed_bytes_total",
        kind: Counter,
        labels: &["topic", "partition"],
        help: "Bytes sent to consumers.",
        samples: |s| each(s, |stats| stats.traffic_out.bytes.into()),
    },
    Family {
        name: "carril_partition_consumed_records_total",
        kind: Counter,
        labels: &["topic", "partition"],
        help: "Records sent to consumers.",
        samples: |s| each(s, |stats| stats.traffic_out.records.into()),
    },
    Family {
        name: "carril_partition_size_bytes",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The size of the replica's segments.",
        samples: |s| each(s, |stats| stats.size.into()),
    },
    Family {
        name: "carril_partition_start_offset",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The first offset that the replica keeps.",
        samples: |s| each(s, |stats| stats.start.into()),
    },
    Family {
        name: "carril_partition_end_offset",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The offset of the next record to be appended.",
        samples: |s| each(s, |stats| stats.end.into()),
    },
    Family {
        name: "carril_partition_high_watermark",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "The offset up to which consumers may read.",
        samples: |s| each(s, |stats| stats.watermark.into()),
    },
    Family {
        name: "carril_partition_is_leader",
        kind: Gauge,
        labels: &["topic", "partition"],
        help: "1 if this node leads the partition.",
        samples: |s| each(s, |stats| stats.leading.is_some().into()),
    },
    Family {
        name: "carril_partition_follower_lag_records",
        kind: Gauge,
        labels: &["topic", "partition", "follower"],
        help: "Records that a follower lacks. Shown by the leader.",
        samples: |s| Box::new(s.replicas.iter().flat_map(follower_lags)),
    },
    Family {
        name: "carril_replicas",
        kind: Gauge,
        labels: &[],
        help: "Replicas on this node.",
        samples: |s| single(s.replicas.len()),
    },
    Family {
        name: "carril_leaders",
        kind: Gauge,
        labels: &[],
        help: "Partitions that this node leads.",
        samples: |s| single(leading(s).count()),
    },
    Family {
        name: "carril_under_replicated_partitions",
        kind: Gauge,
        labels: &[],
        help: "Partitions led here with fewer replicas in sync than they should have.",
        samples: |s| single(under_replicated(s)),
    },
    Family {
        name: "carril_under_min_isr_partitions",
        kind: Gauge,
        labels: &[],
        help: "Partitions led here that refuse acks=all for want of in-sync replicas.",
        samples: |s| single(leading(s).filter(|(_, lead)| !lead.has_enough_replicas).count()),
    },
    Family {
        name: "carril_offline_partitions",
        kind: Gauge,
        labels: &[],
        help: "Partitions of the whole cluster that have no leader.",
        samples: |s| single(s.image.partitions().filter(|(_, p)| p.leader.is_none()).count()),
    },
    Family {
        name: "carril_isr_expansions_total",
        kind: Counter,
        labels: &[],
        help: "Times that the in-sync set of a partition led here grew.",
        samples: |s| single(s.node.isr_expansions),
    },
    Family {
        name: "carril_isr_shrinks_total",
        kind: Counter,
        labels: &[],
        help: "Times that the in-sync set of a partition led here shrank.",
        samples: |s| single(s.node.isr_shrinks),
    },
    Family {
        name: "carril_damaged_replicas_total",
        kind: Counter,
        labels: &[],
        help: "Replicas on this node in which damaged data was found.",
        samples: |s| single(s.node.damaged_replicas),
    },
    Family {
        name: "carril_log_syncs_total",
        kind: Counter,
        labels: &[],
        help: "Syncs to disk made for flush.messages.",
        samples: |s| single(s.node.syncs),
    },
    Family {
        name: "carril_bulk_rest_seconds_total",
        kind: Counter,
        labels: &[],
        help: "Time that cold readers, copying and compaction have rested to let live traffic by.",
        samples: |s| single(s.bulk_rested),
    },
];

fn each(snapshot: &Snapshot, figure: fn(&ReplicaStats) -> Value<'static>) -> Samples<'_> {
    Box::new(snapshot.replicas.iter().map(move |Hosted { id, topic, stats }| {
        Sample::new([Value::Text(topic), id.index.into()], figure(stats))
    }))
}

fn follower_lags(Hosted { id, topic, stats }: &Hosted) -> impl Iterator<Item = Sample<'_>> {
    let lags = stats.leading.iter().flat_map(|leading| &leading.followers);
    lags.map(|lag| Sample::new([Value::Text(topic), id.index.into(), lag.node.into()], lag.records))
}

fn leading(snapshot: &Snapshot) -> impl Iterator<Item = (PartitionId, &Leading)> {
    snapshot.replicas.iter().filter_map(|hosted| Some((hosted.id, hosted.stats.leading.as_ref()?)))
}

/// Replicas that a reassignment is still filling do not count as missing.
fn under_replicated(snapshot: &Snapshot) -> usize {
    let led = leading(snapshot).filter_map(|(id, _)| snapshot.image.partition(id));
    led.filter(|partition| partition.isr.len() < partition.replication_factor()).count()
}
