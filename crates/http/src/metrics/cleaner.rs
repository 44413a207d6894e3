//! Metrics of the compaction of this node's replicas.

use super::family::Kind::{Counter, Gauge};
use super::family::{Family, single};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_cleaner_backlog_bytes",
        kind: Gauge,
        labels: &[],
        help: "Bytes of segments that may be compacted and have not been.",
        samples: |s| single(s.cleaner.backlog_bytes),
    },
    Family {
        name: "carril_cleaner_waiting_partitions",
        kind: Gauge,
        labels: &[],
        help: "Replicas that are due for compaction.",
        samples: |s| single(s.cleaner.partitions_waiting),
    },
    Family {
        name: "carril_cleaner_read_bytes_total",
        kind: Counter,
        labels: &[],
        help: "Bytes that the cleaner has read.",
        samples: |s| single(s.cleaner.bytes_read),
    },
    Family {
        name: "carril_cleaner_removed_bytes_total",
        kind: Counter,
        labels: &[],
        help: "Bytes by which it has shrunk logs.",
        samples: |s| single(s.cleaner.bytes_removed),
    },
    Family {
        name: "carril_cleaner_runs_total",
        kind: Counter,
        labels: &[],
        help: "Compactions of a replica that it has completed.",
        samples: |s| single(s.cleaner.runs),
    },
    Family {
        name: "carril_cleaner_failures_total",
        kind: Counter,
        labels: &[],
        help: "Compactions that a storage error ended.",
        samples: |s| single(s.cleaner.failures),
    },
];
