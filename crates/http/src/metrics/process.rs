//! Metrics of the process and its machine. Those that Prometheus has standard names for keep them.

use std::fs;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use super::family::Kind::{Counter, Gauge};
use super::family::{Family, Sample, if_known};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_build_info",
        kind: Gauge,
        labels: &["version"],
        help: "Always 1; the label has the release.",
        samples: |_| Box::new([Sample::new([env!("CARGO_PKG_VERSION").into()], 1)].into_iter()),
    },
    Family {
        name: "carril_disk_size_bytes",
        kind: Gauge,
        labels: &[],
        help: "The size of the data directory's volume.",
        samples: |s| if_known(s.space.map(|space| space.total)),
    },
    Family {
        name: "carril_disk_available_bytes",
        kind: Gauge,
        labels: &[],
        help: "The room on that volume that the broker may still use.",
        samples: |s| if_known(s.space.map(|space| space.usable)),
    },
    Family {
        name: "carril_anonymous_memory_bytes",
        kind: Gauge,
        labels: &[],
        help: "Resident memory without mapped files, which the kernel cannot drop.",
        samples: |s| if_known(s.process.anonymous_bytes),
    },
    Family {
        name: "process_resident_memory_bytes",
        kind: Gauge,
        labels: &[],
        help: "Resident memory, with the mapped pages of logs.",
        samples: |s| if_known(s.process.resident_bytes),
    },
    Family {
        name: "process_cpu_seconds_total",
        kind: Counter,
        labels: &[],
        help: "CPU time, user and system.",
        samples: |s| if_known(s.process.cpu),
    },
    Family {
        name: "process_open_fds",
        kind: Gauge,
        labels: &[],
        help: "Open file descriptors.",
        samples: |s| if_known(s.process.descriptors),
    },
    Family {
        name: "process_max_fds",
        kind: Gauge,
        labels: &[],
        help: "The limit on open file descriptors.",
        samples: |s| if_known(s.process.max_descriptors),
    },
];

/// What is read from `/proc` is `None` on a system that has none.
pub(super) struct Process {
    cpu: Option<Duration>,
    resident_bytes: Option<u64>,
    anonymous_bytes: Option<u64>,
    descriptors: Option<usize>,
    max_descriptors: Option<u64>,
}

impl Process {
    pub fn read() -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        Self {
            cpu: cpu_time(),
            resident_bytes: bytes_of(&status, "VmRSS:"),
            anonymous_bytes: bytes_of(&status, "RssAnon:"),
            descriptors: fs::read_dir("/proc/self/fd").ok().map(Iterator::count),
            max_descriptors: getrlimit(Resource::Nofile).current,
        }
    }
}

fn bytes_of(status: &str, key: &str) -> Option<u64> {
    let line = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

/// The fields are counted from the end of the program's name, which may hold spaces.
fn cpu_time() -> Option<Duration> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: u64 = user_and_system.map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<_>>()?;
    Some(Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()))
}
