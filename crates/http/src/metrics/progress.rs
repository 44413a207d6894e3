//! Metrics of how fast the groups that this node coordinates read, and how late they are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carril_broker::{Broker, View};
use carril_groups::GroupStats;
use carril_wire::PartitionId;

use super::Snapshot;
use super::family::Kind::Gauge;
use super::family::{Family, Sample, Samples, Value};
use super::snapshot::{Capped, positions};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_group_consumption_records_per_second",
        kind: Gauge,
        labels: &["group", "topic", "partition"],
        help: "The rate at which the committed offset advances.",
        samples: |s| each(s, |reading| Some(reading.rate.into())),
    },
    Family {
        name: "carril_group_lag_seconds",
        kind: Gauge,
        labels: &["group", "topic", "partition"],
        help: "How long ago the oldest record that the group has not committed arrived.",
        samples: |s| each(s, |reading| reading.lag.map(Value::from)),
    },
    Family {
        name: "carril_group_total_consumption_records_per_second",
        kind: Gauge,
        labels: &["group"],
        help: "The sum of that rate over all the group's partitions.",
        samples: |s| each_group(s, |total| Some(total.rate.into())),
    },
    Family {
        name: "carril_group_max_lag_seconds",
        kind: Gauge,
        labels: &["group"],
        help: "The longest such lag in any of the group's partitions.",
        samples: |s| each_group(s, |total| total.lag.map(Value::from)),
    },
];

pub(super) struct Progress {
    pub latest: Capped<Reader>,
    /// Over all partitions, whatever the cap leaves out.
    totals: BTreeMap<usize, Reading>,
}

/// One group in one partition.
pub(super) struct Reader {
    /// Its place among the snapshot's groups.
    group: usize,
    id: PartitionId,
    reading: Reading,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    rate: f32,
    /// `None` if the partition's leader did not answer.
    lag: Option<Duration>,
}

type Figure = fn(Reading) -> Option<Value<'static>>;

impl Progress {
    pub async fn take(broker: &Arc<Broker>, view: &View, groups: &[GroupStats]) -> Self {
        let (consumption, mut readers, mut asked) = (broker.consumption(), Vec::new(), Vec::new());
        for (group, stats) in groups.iter().enumerate() {
            for at in positions(std::slice::from_ref(stats)).filter(|at| at.offset.0 >= 0) {
                let Some(id) = at.partition(&view.image) else { continue };
                let rate = consumption.rate(at.group, at.topic, at.index);
                readers.push(Reader { group, id, reading: Reading { rate, lag: None } });
                asked.push((id, at.offset));
            }
        }
        for (reader, backlog) in readers.iter_mut().zip(broker.backlogs(&asked).await) {
            reader.reading.lag = backlog.map(|backlog| backlog.age);
        }
        Self::of(readers, view.settings.metrics_max_partitions)
    }

    /// Groups that are in use go first: an abandoned one has the longest lag of all.
    fn of(readers: Vec<Reader>, cap: usize) -> Self {
        let mut totals = BTreeMap::<_, Reading>::new();
        for Reader { group, reading, .. } in &readers {
            let total = totals.entry(*group).or_default();
            *total = Reading { rate: total.rate + reading.rate, lag: total.lag.max(reading.lag) };
        }
        let rank = |reader: &Reader| (totals[&reader.group].rate > 0.0, reader.reading.lag);
        let later = |a: &Reader, b: &Reader| {
            rank(b).cmp(&rank(a)).then(b.reading.rate.total_cmp(&a.reading.rate))
        };
        Self { latest: Capped::new(readers, cap, later), totals }
    }
}

fn each(snapshot: &Snapshot, figure: Figure) -> Samples<'_> {
    Box::new(snapshot.progress.latest.shown.iter().filter_map(move |reader| {
        let group = Value::Text(&snapshot.groups[reader.group].group_id);
        let topic = Value::Text(&snapshot.image.topic(reader.id.topic)?.name);
        Some(Sample::new([group, topic, reader.id.index.into()], figure(reader.reading)?))
    }))
}

fn each_group(snapshot: &Snapshot, figure: Figure) -> Samples<'_> {
    Box::new(snapshot.progress.totals.iter().filter_map(move |(group, total)| {
        Some(Sample::new([Value::Text(&snapshot.groups[*group].group_id)], figure(*total)?))
    }))
}
