//! What an operator should look at now, in plain sentences.

use carril_broker::inspect::GroupFigures;
use carril_broker::routes::RouteAdvice;
use carril_metadata::access::Operation::Read;
use carril_metadata::settings::Quoted;
use carril_metadata::{Image, Pause, Route};
use carril_security::Resource;
use carril_wire::words::count;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cluster, Node};
use crate::access::Visitor;
use crate::groups::GroupSummary;
use crate::topics::{Inspector, PartitionHealth};
use Severity::{Critical, Notice, Warning};

const MAX_OF_A_KIND: usize = 10;
const MAX_NAMED_TOPICS: usize = 3;
/// Well above the five seconds for which clients hold a commit back.
const LATE_SECONDS: f32 = 15.0;
/// The used parts of a disk.
const DISK_TIGHT: f64 = 0.9;
const DISK_FULL: f64 = 0.97;
const UNEVEN_RATIO: f32 = 1.5;
/// Below this, no node is the worse for having more than its share.
const UNEVEN_BYTES_PER_S: f32 = (1 << 20) as f32;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attention {
    pub severity: Severity,
    /// A word for programs, such as `node_down`, `partitions_offline` or `group_lagging`.
    pub cause: String,
    /// What is wrong, and what to do.
    pub message: String,
    /// What it is about, where that is one thing.
    pub node_id: Option<i32>,
    pub topic: Option<String>,
    pub group: Option<String>,
    pub route: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Critical,
    Warning,
    Notice,
}

pub(super) struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub image: &'a Image,
    pub inspector: Inspector<'a>,
    pub visitor: &'a Visitor,
}

impl Scene<'_> {
    /// It names only the topics, groups and routes that the caller may see.
    pub fn attention(&self, groups: Vec<GroupFigures>, advice: Vec<RouteAdvice>) -> Vec<Attention> {
        let mut all = Vec::from_iter(self.controller());
        all.extend(self.cluster.nodes.iter().flat_map(|node| self.node(node)).flatten());
        all.extend(self.partitions().into_iter().flatten());
        all.extend(self.image.routes().filter_map(|it| self.route(it)).take(MAX_OF_A_KIND));
        all.extend(advice.into_iter().filter_map(|it| self.hot_key(it)).take(MAX_OF_A_KIND));
        all.extend(self.late_groups(groups));
        all.extend(self.balancer().into_iter().flatten());
        all.sort_by_key(|item| item.severity);
        all
    }

    fn controller(&self) -> Option<Attention> {
        let message = "No controller answers, so nothing can be created or fail over. \
                       Check that a majority of the voters is running.";
        self.cluster.controller.is_none().then(|| item(Critical, "no_controller", message.into()))
    }

    fn node(&self, node: &Node) -> [Option<Attention>; 5] {
        let id = node.node_id;
        let when = |holds: bool, severity, cause, what: &str| {
            let message = holds.then(|| format!("Node {id} {what}"))?;
            Some(Attention { node_id: Some(id), ..item(severity, cause, message) })
        };
        let disk = node.disk_free_bytes.zip(node.disk_total_bytes);
        let used = disk.map_or(0.0, |(free, total)| 1.0 - free as f64 / total.max(1) as f64);
        let full = format!(
            "has used {:.0}% of its disk. Shorten a topic's retention, or add room.",
            used * 100.0
        );
        let is_silent = self.cluster.silent_nodes.contains(&id) && node.version.is_none();
        let silent = "does not answer, so its figures are missing. Check that it runs.";
        let down = "is down. Start it again, or if it is gone for good, a new one with its id.";
        let damaged = "has found damaged data since it started. Its log names the files.";
        let draining = format!("is draining, with {} left.", count(node.replicas, "replica"));
        [
            when(node.state == "fenced", Warning, "node_down", down),
            when(is_silent, Warning, "node_silent", silent),
            when(
                used >= DISK_TIGHT,
                if used < DISK_FULL { Warning } else { Critical },
                "disk_full",
                &full,
            ),
            when(node.damaged_replicas > Some(0), Warning, "replicas_damaged", damaged),
            when(node.duty.as_deref() == Some("drain"), Notice, "node_draining", &draining),
        ]
    }

    fn partitions(&self) -> [Option<Attention>; 3] {
        let counts = self.cluster.partitions;
        let ailing = |total: usize, health, severity, cause, [what, advice]: [&str; 2]| {
            let topics = (total > 0).then(|| self.topics_with(health))?;
            let (subject, place) = (count(total, "partition"), place(&topics));
            let verb = if total == 1 { "has" } else { "have" };
            let message = format!("{subject} {verb} {what}{place}. {advice}");
            let topic = (topics.len() == 1).then(|| topics[0].to_owned());
            Some(Attention { topic, ..item(severity, cause, message) })
        };
        let offline = ["no leader", "Reads and writes fail until a node with a replica is back."];
        let stalled = [
            "fewer replicas in sync than min.insync.replicas",
            "Writes with acks=all fail until another replica is back.",
        ];
        let thin = ["a replica out of sync", "Check the nodes that are down or behind."];
        use PartitionHealth::{Offline, UnderMinInSync, UnderReplicated};
        [
            ailing(counts.offline, Offline, Critical, "partitions_offline", offline),
            ailing(
                counts.under_min_in_sync,
                UnderMinInSync,
                Critical,
                "under_min_in_sync",
                stalled,
            ),
            ailing(counts.under_replicated, UnderReplicated, Warning, "under_replicated", thin),
        ]
    }

    fn topics_with(&self, health: PartitionHealth) -> Vec<&str> {
        let ailing =
            self.image.topics().filter(|it| self.inspector.healths(it).any(|h| h == health));
        ailing.map(|topic| &*topic.name).filter(|name| self.visitor.sees_topic(name)).collect()
    }

    fn route(&self, route: &Route) -> Option<Attention> {
        let why = route.why_paused(self.image)?;
        let severity = if route.pause == Some(Pause::Operator) { Notice } else { Warning };
        let message = format!("Route {} is paused. {why}", route.name);
        [&route.source, &route.target].iter().all(|end| self.visitor.sees_topic(&end.name)).then(
            || Attention {
                route: Some(route.name.clone()),
                ..item(severity, "route_paused", message)
            },
        )
    }

    fn hot_key(&self, advice: RouteAdvice) -> Option<Attention> {
        let RouteAdvice { group_id, topic, index, rate, handled, command } = advice;
        let message = format!(
            "One key in partition {index} of {topic} brings {rate:.0} records a second, and a \
             member of group {} handles {handled:.0}. Spread it with `{command}`.",
            Quoted(&group_id)
        );
        let may_see = self.visitor.allows(Read, Resource::Topic(&topic))
            && self.visitor.sees_group(&group_id);
        let (topic, group) = (Some(topic), Some(group_id));
        may_see.then(|| Attention { topic, group, ..item(Warning, "hot_key", message) })
    }

    /// A group without members may well be meant to stand still.
    fn late_groups(&self, groups: Vec<GroupFigures>) -> impl Iterator<Item = Attention> {
        let in_use = groups.into_iter().filter(|group| group.members > 0);
        let seen = in_use.filter_map(|group| GroupSummary::of(group, self.image, self.visitor));
        let lags = seen.filter_map(|it| Some((it.lag_seconds?, it.lag_records?, it.group)));
        let mut late: Vec<_> = lags.filter(|(seconds, ..)| *seconds >= LATE_SECONDS).collect();
        late.sort_by(|a, b| b.0.total_cmp(&a.0));
        late.into_iter().take(MAX_OF_A_KIND).map(|(seconds, records, group)| {
            let (name, records) = (Quoted(&group), count(records as usize, "record"));
            let message = format!(
                "Group {name} is {} behind, with {records} waiting. See which member lags.",
                span(seconds as u64)
            );
            Attention { group: Some(group), ..item(Warning, "group_lagging", message) }
        })
    }

    fn balancer(&self) -> [Option<Attention>; 3] {
        let is_busy = self.cluster.traffic.bytes_per_s() >= UNEVEN_BYTES_PER_S;
        let ratio = self.cluster.imbalance.filter(|ratio| is_busy && *ratio >= UNEVEN_RATIO);
        let uneven = ratio.and_then(|ratio| {
            let id = self.cluster.nodes.iter().find(|it| it.load_ratio == Some(ratio))?.node_id;
            let message = format!(
                "Node {id} carries {ratio:.1} times its share of the traffic. \
                 `carril balance plan` says what the balancer makes of it."
            );
            Some(Attention { node_id: Some(id), ..item(Notice, "uneven_load", message) })
        });
        let paused = "The balancer is paused. `carril balance resume` ends that.";
        let is_paused = self.visitor.view().settings.balance_paused;
        let moving = self.image.partitions().filter(|(_, it)| it.is_reassigning()).count();
        let moves = || format!("Replicas of {} are moving.", count(moving, "partition"));
        [
            uneven,
            is_paused.then(|| item(Notice, "balancer_paused", paused.into())),
            (moving > 0).then(|| item(Notice, "replicas_moving", moves())),
        ]
    }
}

fn item(severity: Severity, cause: &str, message: String) -> Attention {
    let (node_id, topic, group, route) = Default::default();
    Attention { severity, cause: cause.to_owned(), message, node_id, topic, group, route }
}

/// ", in a, b, c and 2 more topics"
fn place(topics: &[&str]) -> String {
    match topics.split_at_checked(MAX_NAMED_TOPICS) {
        _ if topics.is_empty() => String::new(),
        Some((named, more @ [_, ..])) => {
            format!(", in {} and {}", named.join(", "), count(more.len(), "more topic"))
        }
        _ => format!(", in {}", topics.join(", ")),
    }
}

fn span(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} seconds"),
        120..7_200 => format!("{} minutes", seconds / 60),
        _ => format!("{} hours", seconds / 3_600),
    }
}
