//! Metrics of routes, over the partitions of their sources that this node leads.

use carril_broker::routes::RouteFigures;

use super::Snapshot;
use super::family::Kind::{Counter, Gauge};
use super::family::{Family, Sample, Samples, Value};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_route_records_total",
        kind: Counter,
        labels: &["route"],
        help: "Records copied to the target.",
        samples: |s| each(s, |figures| figures.copied.into()),
    },
    Family {
        name: "carril_route_records_per_second",
        kind: Gauge,
        labels: &["route"],
        help: "The rate at which they are copied.",
        samples: |s| each(s, |figures| figures.rate.into()),
    },
    Family {
        name: "carril_route_lag_records",
        kind: Gauge,
        labels: &["route"],
        help: "Records between what has been copied and the source's high watermark.",
        samples: |s| each(s, |figures| figures.lag.into()),
    },
    Family {
        name: "carril_route_spread_keys",
        kind: Gauge,
        labels: &["route"],
        help: "Keys that go to several partitions of the target now.",
        samples: |s| each(s, |figures| figures.spread_keys.into()),
    },
    Family {
        name: "carril_route_paused",
        kind: Gauge,
        labels: &["route"],
        help: "1 while the route is paused, by an operator or by itself. Every node shows the same.",
        samples: |s| each(s, |figures| figures.route.pause.is_some().into()),
    },
];

fn each(snapshot: &Snapshot, figure: fn(&RouteFigures) -> Value<'static>) -> Samples<'_> {
    let routes = snapshot.routes.iter();
    Box::new(routes.map(move |it| Sample::new([Value::Text(&it.route.name)], figure(it))))
}
