//! Metrics of the consumer groups that this node coordinates.

use carril_groups::GroupStats;

use super::family::Kind::{Counter, Gauge};
use super::family::{Family, Sample, Samples, Value};
use super::snapshot::{Position, Snapshot, positions};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_group_state",
        kind: Gauge,
        labels: &["group", "state"],
        help: "1 for the state that the group is in.",
        samples: |s| Box::new(s.groups.iter().map(state)),
    },
    Family {
        name: "carril_group_members",
        kind: Gauge,
        labels: &["group"],
        help: "Members of the group.",
        samples: |s| each(s, |group| group.members.into()),
    },
    Family {
        name: "carril_group_rebalances_total",
        kind: Counter,
        labels: &["group"],
        help: "Rebalances completed since this node became the coordinator.",
        samples: |s| each(s, |group| group.rebalances.into()),
    },
    Family {
        name: "carril_group_committed_offset",
        kind: Gauge,
        labels: &["group", "topic", "partition"],
        help: "The offset that the group has committed.",
        samples: |s| Box::new(positions(&s.groups).map(|at| sample(&at, at.offset))),
    },
    Family {
        name: "carril_group_lag_records",
        kind: Gauge,
        labels: &["group", "topic", "partition"],
        help: "Records between the committed offset and the high watermark.",
        samples: |s| Box::new(positions(&s.groups).filter_map(|at| lag(s, &at))),
    },
];

fn each(snapshot: &Snapshot, figure: fn(&GroupStats) -> Value<'static>) -> Samples<'_> {
    let groups = snapshot.groups.iter();
    Box::new(groups.map(move |group| Sample::new([Value::Text(&group.group_id)], figure(group))))
}

fn state(group: &GroupStats) -> Sample<'_> {
    Sample::new([Value::Text(&group.group_id), group.state.name().into()], 1)
}

fn sample<'a>(position: &Position<'a>, value: impl Into<Value<'a>>) -> Sample<'a> {
    Sample::new([position.group.into(), position.topic.into(), position.index.into()], value)
}

/// A client may commit any number: a negative one is no position, and one past the end no lag.
fn lag<'a>(snapshot: &Snapshot, position: &Position<'a>) -> Option<Sample<'a>> {
    let watermark = snapshot.watermarks.get(&position.partition(&snapshot.image)?)?;
    (position.offset.0 >= 0).then(|| sample(position, (watermark.0 - position.offset.0).max(0)))
}
