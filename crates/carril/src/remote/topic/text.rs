//! Writes topics for people.

use carril_http::groups::Groups;
use carril_http::settings::Settings;
use carril_http::topics::{
    Partition, PartitionCounts, PartitionHealth, Topic, TopicSummary, Topics,
};

use crate::remote::table::{facts, table};
use crate::remote::units::{bytes_per_s, figure, flow, joined, or_dash, silence, size};
use crate::remote::{group, settings};

pub(super) fn list(Topics { topics, silent_nodes, .. }: &Topics, is_filtered: bool) -> String {
    let headings = ["TOPIC", "PARTITIONS", "REPLICAS", "SIZE", "RECORDS/S", "IN", "OUT", "HEALTH"];
    let mut sections = vec![match topics.as_slice() {
        [] if is_filtered => "No topic matches.".into(),
        [] => "There is no topic; `carril topic create` makes one.".into(),
        _ => table(headings, topics.iter().map(row)),
    }];
    sections.extend(silence(silent_nodes));
    sections.join("\n\n")
}

fn row(topic: &TopicSummary) -> [String; 8] {
    [
        topic.topic.clone(),
        topic.partitions.total.to_string(),
        topic.replication_factor.to_string(),
        known_size(topic),
        figure(topic.traffic.records_in_per_s.into()),
        bytes_per_s(topic.traffic.bytes_in_per_s.into()),
        bytes_per_s(topic.traffic.bytes_out_per_s.into()),
        health(&topic.partitions),
    ]
}

fn known_size(topic: &TopicSummary) -> String {
    format!("{}{}", size(topic.size_bytes), if topic.complete { "" } else { " or more" })
}

pub(in crate::remote) fn health(counts: &PartitionCounts) -> String {
    let ills = [
        (counts.offline, PartitionHealth::Offline),
        (counts.under_min_in_sync, PartitionHealth::UnderMinInSync),
        (counts.under_replicated, PartitionHealth::UnderReplicated),
    ];
    let ills = ills.into_iter().filter(|(count, _)| *count > 0);
    let ills: Vec<_> = ills.map(|(count, ill)| format!("{count} {}", word(ill))).collect();
    if ills.is_empty() { word(PartitionHealth::Healthy).into() } else { ills.join(", ") }
}

fn word(health: PartitionHealth) -> &'static str {
    match health {
        PartitionHealth::Healthy => "healthy",
        PartitionHealth::UnderReplicated => "under-replicated",
        PartitionHealth::UnderMinInSync => "under min.insync.replicas",
        PartitionHealth::Offline => "offline",
    }
}

pub(super) fn description(topic: &Topic, own: Option<Settings>, groups: Option<Groups>) -> String {
    let headings = [
        "PARTITION",
        "LEADER",
        "REPLICAS",
        "IN SYNC",
        "START",
        "END",
        "SIZE",
        "RECORDS/S",
        "HEALTH",
    ];
    let mut sections = vec![summary(&topic.summary)];
    sections.extend(own.filter(|own| !own.settings.is_empty()).as_ref().map(settings::list));
    sections.push(table(headings, topic.partitions.iter().map(partition_row)));
    sections.extend(groups.filter(|it| it.total > 0).map(|it| group::text::list(&it, true)));
    sections.extend(silence(&topic.silent_nodes));
    sections.join("\n\n")
}

fn summary(topic: &TopicSummary) -> String {
    let fixed = [
        ("Topic", topic.topic.clone()),
        ("Id", topic.id.clone()),
        ("Partitions", format!("{}, {}", topic.partitions.total, health(&topic.partitions))),
        ("Replicas", topic.replication_factor.to_string()),
        ("Size", known_size(topic)),
        ("Traffic", flow(&topic.traffic)),
    ];
    facts(fixed.into_iter().chain(topic.route.clone().map(|route| ("Route", route))))
}

fn partition_row(partition: &Partition) -> [String; 9] {
    let mut health = word(partition.health).to_owned();
    for (what, nodes) in [("adding", &partition.adding), ("removing", &partition.removing)] {
        if !nodes.is_empty() {
            health += &format!(", {what} {}", joined(nodes));
        }
    }
    if let Some(stable) = partition.stable_offset.filter(|it| Some(*it) < partition.end_offset) {
        health += &format!(", transaction open since {stable}");
    }
    [
        partition.partition.to_string(),
        or_dash(partition.leader),
        joined(&partition.replicas),
        joined(&partition.in_sync),
        or_dash(partition.start_offset),
        or_dash(partition.end_offset),
        or_dash(partition.size_bytes.map(size)),
        or_dash(partition.traffic.map(|it| figure(it.records_in_per_s.into()))),
        health,
    ]
}
