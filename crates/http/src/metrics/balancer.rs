//! Metrics of the balancer, as this node's metadata has them.

use super::family::Kind::Gauge;
use super::family::{Family, Sample, Value, single};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_balancer_mode",
        kind: Gauge,
        labels: &["mode"],
        help: "1 for the value of carril.balance.mode.",
        samples: |s| Box::new(std::iter::once(Sample::new([Value::Text(&s.balance_mode)], 1))),
    },
    Family {
        name: "carril_balancer_paused",
        kind: Gauge,
        labels: &[],
        help: "1 while the balancer is paused.",
        samples: |s| single(s.is_balancer_paused),
    },
    Family {
        name: "carril_balancer_moving_partitions",
        kind: Gauge,
        labels: &[],
        help: "Partitions of the whole cluster whose replicas the balancer is moving.",
        samples: |s| single(s.image.moving().count()),
    },
    Family {
        name: "carril_balancer_latest_decision",
        kind: Gauge,
        labels: &[],
        help: "The number of the latest decision in the balancer's history; 0 before the first.",
        samples: |s| single(s.image.history().next_id() - 1),
    },
];
