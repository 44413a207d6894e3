//! Metrics of the cluster and its metadata quorum, as this node sees them.

use carril_metadata::NodeState;

use super::Snapshot;
use super::family::Kind::Gauge;
use super::family::{Family, Sample, Samples, Value, single};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "carril_ready",
        kind: Gauge,
        labels: &[],
        help: "1 if this node is ready for clients.",
        samples: |s| single(s.is_ready),
    },
    Family {
        name: "carril_nodes",
        kind: Gauge,
        labels: &["state"],
        help: "Registered nodes that are active, stopping or fenced.",
        samples: nodes,
    },
    Family {
        name: "carril_topics",
        kind: Gauge,
        labels: &[],
        help: "Topics in the cluster.",
        samples: |s| single(s.image.topics().count()),
    },
    Family {
        name: "carril_partitions",
        kind: Gauge,
        labels: &[],
        help: "Partitions in the cluster.",
        samples: |s| single(s.image.partition_count()),
    },
    Family {
        name: "carril_quorum_is_controller",
        kind: Gauge,
        labels: &[],
        help: "1 if this node believes that it leads the quorum.",
        samples: |s| single(s.node.quorum.leader.is_some_and(|leader| leader.node == s.me)),
    },
    Family {
        name: "carril_quorum_has_leader",
        kind: Gauge,
        labels: &[],
        help: "1 if a controller that has a majority answers this node.",
        samples: |s| single(s.reaches_controller),
    },
    Family {
        name: "carril_quorum_term",
        kind: Gauge,
        labels: &[],
        help: "The quorum's term, which rises with every election.",
        samples: |s| single(s.node.quorum.term),
    },
    Family {
        name: "carril_quorum_voters",
        kind: Gauge,
        labels: &[],
        help: "Members of the quorum that have a vote.",
        samples: |s| single(s.node.quorum.voters.len()),
    },
    Family {
        name: "carril_quorum_committed_index",
        kind: Gauge,
        labels: &[],
        help: "The last metadata entry that this node knows to be committed.",
        samples: |s| single(s.node.quorum.committed),
    },
    Family {
        name: "carril_quorum_applied_index",
        kind: Gauge,
        labels: &[],
        help: "The last metadata entry that this node has applied.",
        samples: |s| single(s.node.quorum.applied),
    },
    Family {
        name: "carril_quorum_member_lag_entries",
        kind: Gauge,
        labels: &["member", "directory", "role"],
        help: "Metadata entries that a voter or learner lacks. Shown by the controller.",
        samples: member_lags,
    },
];

fn nodes(snapshot: &Snapshot) -> Samples<'_> {
    let states = [
        ("active", NodeState::Active),
        ("stopping", NodeState::Stopping),
        ("fenced", NodeState::Fenced),
    ];
    Box::new(states.into_iter().map(|(name, state)| {
        let count = snapshot.image.nodes().filter(|node| node.state == state).count();
        Sample::new([name.into()], count)
    }))
}

/// A node whose disk was replaced is a member twice for a while, so the directory is a label.
fn member_lags(snapshot: &Snapshot) -> Samples<'_> {
    let quorum = &snapshot.node.quorum;
    Box::new(quorum.progress.iter().map(|(member, progress)| {
        let role = if quorum.voters.contains(member) { "voter" } else { "learner" };
        let lag = quorum.last_index.saturating_sub(progress.matched.unwrap_or(0));
        Sample::new([member.node.into(), Value::Directory(member.directory), role.into()], lag)
    }))
}
