//! Writes consumer groups for people.

use std::collections::BTreeMap;
use std::time::Duration;

use carril_http::groups::{
    Group, GroupHistory, GroupMember, GroupPartition, GroupSummary, Groups, Rebalance,
};

use crate::remote::table::{facts, table};
use crate::remote::time::stamp;
use crate::remote::units::{count, figure, joined, or_dash, silence, span};

pub(in crate::remote) fn list(found: &Groups, is_filtered: bool) -> String {
    let headings = ["GROUP", "STATE", "MEMBERS", "LAG", "BEHIND", "RECORDS/S", "TOPICS"];
    let mut sections = vec![match found.groups.as_slice() {
        [] if is_filtered => "No group matches.".into(),
        [] => "There is no group; a consumer with a group.id makes one.".into(),
        groups => table(headings, groups.iter().map(row)),
    }];
    sections.extend(silence(&found.silent_nodes));
    sections.join("\n\n")
}

fn row(group: &GroupSummary) -> [String; 7] {
    [
        group.group.clone(),
        group.state.clone(),
        group.members.to_string(),
        or_dash(group.lag_records),
        behind(group.lag_seconds),
        figure(group.consumed_per_s.into()),
        joined(&group.topics),
    ]
}

fn behind(seconds: Option<f32>) -> String {
    or_dash(seconds.and_then(|seconds| Duration::try_from_secs_f32(seconds).ok()).map(span))
}

/// Members are numbered, because their ids are too long to repeat beside each partition.
pub(super) fn description(group: &Group) -> String {
    let mut sections = vec![summary(group)];
    let numbered = || (1..).zip(&group.members);
    if !group.members.is_empty() {
        let headings =
            ["MEMBER", "CLIENT", "HOST", "PARTITIONS", "LAG", "BEHIND", "RECORDS/S", "ID"];
        sections.push(table(headings, numbered().map(member_row)));
    }
    if !group.partitions.is_empty() {
        let numbers: BTreeMap<_, _> = numbered().map(|(n, it)| (&it.member_id, n)).collect();
        let owner = |it: &GroupPartition| numbers.get(it.member_id.as_ref()?).copied();
        let headings =
            ["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "RECORDS/S", "MEMBER"];
        let rows = group.partitions.iter().map(|it| partition_row(it, owner(it)));
        sections.push(table(headings, rows));
    }
    sections.join("\n\n")
}

fn summary(Group { summary, coordinator, assignor, .. }: &Group) -> String {
    let assignor = assignor.as_ref().map_or(String::new(), |name| format!(", assignor {name}"));
    let lag = match summary.lag_records {
        Some(0) => "none".into(),
        Some(lag) => {
            format!("{}, {} behind", count(lag as usize, "record"), behind(summary.lag_seconds))
        }
        None => "unknown, because a partition has no leader that answers".into(),
    };
    facts([
        ("Group", summary.group.clone()),
        ("State", format!("{}, with {}", summary.state, count(summary.members, "member"))),
        ("Protocol", format!("{}{assignor}", summary.protocol)),
        ("Coordinator", format!("node {coordinator}")),
        ("Lag", lag),
    ])
}

fn member_row((number, member): (usize, &GroupMember)) -> [String; 8] {
    let instance = member.instance_id.as_ref().map(|id| format!(" (instance {id})"));
    [
        number.to_string(),
        member.client_id.clone(),
        member.host.clone(),
        member.partitions.to_string(),
        or_dash(member.lag_records),
        behind(member.lag_seconds),
        figure(member.consumed_per_s.into()),
        format!("{}{}", member.member_id, instance.unwrap_or_default()),
    ]
}

fn partition_row(partition: &GroupPartition, owner: Option<usize>) -> [String; 8] {
    [
        partition.topic.clone(),
        partition.partition.to_string(),
        or_dash(partition.committed_offset),
        or_dash(partition.end_offset),
        or_dash(partition.lag_records),
        behind(partition.lag_seconds),
        figure(partition.consumed_per_s.into()),
        or_dash(owner),
    ]
}

pub(super) fn history(GroupHistory { rebalances, .. }: &GroupHistory) -> String {
    if rebalances.is_empty() {
        return "The group's coordinator has seen no rebalance since it took over.".into();
    }
    table(["BEGAN", "TOOK", "MEMBERS", "CLIENT", "WHY"], rebalances.iter().map(rebalance_row))
}

fn rebalance_row(rebalance: &Rebalance) -> [String; 5] {
    [
        stamp(rebalance.time_ms),
        or_dash(rebalance.duration_ms.map(|ms| format!("{:.1} s", ms as f64 / 1000.0))),
        or_dash(rebalance.members),
        or_dash(rebalance.client_id.as_ref()),
        rebalance.reason.clone(),
    ]
}
