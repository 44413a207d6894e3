//! Metrics of client quotas. They name no client, since clients choose their own ids.

use carril_security::quota::Throttling;

use super::Snapshot;
use super::family::Kind::{Counter, Gauge};
use super::family::{Family, Sample, Samples, Value, single};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_quota_throttled_requests_total",
        kind: Counter,
        labels: &["quota"],
        help: "Requests after which the connection had to pause, by the key of the quota.",
        samples: |s| by_kind(s, |each| each.requests.into()),
    },
    Family {
        name: "carril_quota_throttle_seconds_total",
        kind: Counter,
        labels: &["quota"],
        help: "The sum of those pauses.",
        samples: |s| by_kind(s, |each| each.paused.into()),
    },
    Family {
        name: "carril_quota_queued_seconds_total",
        kind: Counter,
        labels: &["quota"],
        help: "Time that requests and fetched records waited behind others of the same quota.",
        samples: |s| by_kind(s, |each| each.held.into()),
    },
    Family {
        name: "carril_quota_buckets",
        kind: Gauge,
        labels: &[],
        help: "Accounts kept of users' and client ids' use of quotas.",
        samples: |s| single(s.quotas.buckets),
    },
    Family {
        name: "carril_quota_bucket_overflows_total",
        kind: Counter,
        labels: &[],
        help: "Times that a client id had to share an account, because there were too many.",
        samples: |s| single(s.quotas.overflows),
    },
];

fn by_kind(snapshot: &Snapshot, figure: fn(&Throttling) -> Value<'static>) -> Samples<'_> {
    let sample = move |each: &Throttling| Sample::new([each.kind.name().into()], figure(each));
    Box::new(snapshot.quotas.kinds.iter().map(sample))
}
