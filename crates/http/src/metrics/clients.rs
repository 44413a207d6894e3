//! Metrics of Kafka clients' requests and connections.

use carril_broker::{ApiStats, LATENCY_BOUNDS, ListenerStats};

use super::family::Kind::{Counter, Gauge, Histogram};
use super::family::{Family, Sample, single};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_requests_total",
        kind: Counter,
        labels: &["api"],
        help: "Requests served.",
        samples: |s| Box::new(s.clients.apis.iter().map(requests)),
    },
    Family {
        name: "carril_request_errors_total",
        kind: Counter,
        labels: &["api", "error"],
        help: "Error codes in replies, by Kafka's name. A reply may hold one per partition.",
        samples: |s| Box::new(s.clients.apis.iter().flat_map(errors)),
    },
    Family {
        name: "carril_denials_total",
        kind: Counter,
        labels: &[],
        help: "Operations that the ACLs did not allow, on Kafka listeners and over HTTP.",
        samples: |s| single(s.node.denials),
    },
    Family {
        name: "carril_request_duration_seconds",
        kind: Histogram,
        labels: &["api", "le"],
        help: "Time taken to answer, with any wait for records, replicas or members.",
        samples: |s| Box::new(s.clients.apis.iter().flat_map(latency)),
    },
    Family {
        name: "carril_connections",
        kind: Gauge,
        labels: &[],
        help: "Open connections of Kafka clients.",
        samples: |s| single(s.clients.open_connections),
    },
    Family {
        name: "carril_connections_refused_total",
        kind: Counter,
        labels: &[],
        help: "Connections turned away at max.connections.",
        samples: |s| single(s.clients.refused_connections),
    },
    Family {
        name: "carril_connections_refused_per_ip_total",
        kind: Counter,
        labels: &[],
        help: "Connections turned away at max.connections.per.ip.",
        samples: |s| single(s.clients.refused_by_address),
    },
    Family {
        name: "carril_connections_displaced_total",
        kind: Counter,
        labels: &[],
        help: "Connections closed at max.connections to make room, since they had not authenticated.",
        samples: |s| single(s.clients.displaced_connections),
    },
    Family {
        name: "carril_connections_faulted_total",
        kind: Counter,
        labels: &[],
        help: "Connections closed for a client's fault, such as a malformed request.",
        samples: |s| single(s.clients.faulted_connections),
    },
    Family {
        name: "carril_authentications_total",
        kind: Counter,
        labels: &["listener", "outcome"],
        help: "On listeners with TLS or SASL: succeeded, renewed, refused, tls_failed, out_of_turn, \
               timed_out, unavailable, and sessions that were used after they had expired.",
        samples: |s| Box::new(s.clients.listeners.iter().flat_map(authentications)),
    },
    Family {
        name: "carril_tls_certificate_expiry_timestamp_seconds",
        kind: Gauge,
        labels: &["listener"],
        help: "When the certificate of a listener for Kafka clients expires.",
        samples: |s| Box::new(s.clients.listeners.iter().filter_map(certificate_expiry)),
    },
    Family {
        name: "carril_request_memory_bytes",
        kind: Gauge,
        labels: &[],
        help: "The part of queued.max.request.bytes that is in use.",
        samples: |s| single(s.clients.request_bytes),
    },
    Family {
        name: "carril_fetch_sessions",
        kind: Gauge,
        labels: &[],
        help: "Open incremental fetch sessions.",
        samples: |s| single(s.clients.fetch_sessions),
    },
];

fn requests(api: &ApiStats) -> Sample<'_> {
    Sample::new([api.name.into()], api.requests)
}

fn errors(api: &ApiStats) -> impl Iterator<Item = Sample<'_>> {
    api.errors.iter().map(|(code, n)| Sample::new([api.name.into(), code.as_str().into()], *n))
}

fn authentications(listener: &ListenerStats) -> impl Iterator<Item = Sample<'_>> {
    let name = listener.name.as_str().into();
    listener.authentications.iter().map(move |&(how, count)| Sample::new([name, how.into()], count))
}

fn certificate_expiry(listener: &ListenerStats) -> Option<Sample<'_>> {
    Some(Sample::new([listener.name.as_str().into()], listener.certificate_expiry?))
}

/// Most APIs are never called on a given node, and their buckets would be most of a small page.
fn latency(api: &ApiStats) -> impl Iterator<Item = Sample<'_>> {
    let name = api.name.into();
    let bounded = LATENCY_BOUNDS.into_iter().map(Into::into).zip(api.latency_buckets);
    let buckets = bounded.chain([("+Inf".into(), api.requests)]);
    let totals =
        [Sample::new([name], api.latency_sum).suffixed("_sum"), requests(api).suffixed("_count")];
    buckets
        .map(move |(bound, count)| Sample::new([name, bound], count).suffixed("_bucket"))
        .chain(totals)
        .filter(|_| api.requests > 0)
}
