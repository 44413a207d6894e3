//! The recent past of this node's groups, in bounded memory. It does not follow a group to another
//! coordinator.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use carril_groups::{Cause, Rebalancing, Trigger};
use carril_wire::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Census, Lag};

const LAG_WINDOW: Duration = Duration::from_hours(1);
/// Of all groups together, at 24 bytes each.
const MAX_POINTS: usize = 200_000;
const MAX_REBALANCES: usize = 2048;
const MAX_REBALANCES_OF_GROUP: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LagPoint {
    pub at: Timestamp,
    pub lag: Lag,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rebalance {
    pub began: Timestamp,
    /// When it ended, and with how many members.
    pub ended: Option<(Timestamp, usize)>,
    /// A word for programs, and a sentence for people.
    pub cause: String,
    pub reason: String,
    /// The member id and the client id of whoever caused it.
    pub member: Option<(String, String)>,
}

#[derive(Default)]
pub(super) struct Lags(BTreeMap<String, VecDeque<LagPoint>>);

impl Lags {
    pub fn note(&mut self, at: Timestamp, census: &Census) {
        let mut earlier = std::mem::take(&mut self.0);
        let room = (MAX_POINTS / census.groups.len().max(1)).max(2);
        for group in &census.groups {
            let (id, mut points) = earlier
                .remove_entry(&group.group_id)
                .unwrap_or_else(|| (group.group_id.clone(), VecDeque::new()));
            let lag = Lag::total(group.topics.iter().map(|(_, lag, _)| *lag));
            if let Some(lag) = lag.filter(|_| !group.topics.is_empty()) {
                add(&mut points, LagPoint { at, lag }, room);
            }
            self.0.insert(id, points);
        }
        // The missing groups may only be loading.
        if !census.is_complete {
            earlier.retain(|_, points| points.back().is_some_and(|it| at - it.at < LAG_WINDOW));
            self.0.append(&mut earlier);
        }
    }

    pub fn of(&self, group: &str) -> Vec<LagPoint> {
        self.0.get(group).into_iter().flatten().copied().collect()
    }

    pub fn forget(&mut self, group: &str) {
        self.0.remove(group);
    }
}

/// Of a run of equal points, the first and the last are kept.
fn add(points: &mut VecDeque<LagPoint>, point: LagPoint, room: usize) {
    if points.iter().rev().take(2).filter(|it| it.lag == point.lag).count() == 2 {
        points.pop_back();
    }
    let is_old = |it: &LagPoint| point.at - it.at > LAG_WINDOW;
    while points.len() >= room || points.get(1).is_some_and(is_old) {
        points.pop_front();
    }
    if let Some(first) = points.front_mut().filter(|it| is_old(it)) {
        first.at = Timestamp(point.at.0 - LAG_WINDOW.as_millis() as i64);
    }
    points.push_back(point);
    points.shrink_to(room);
}

#[derive(Default)]
pub(super) struct Rebalances(VecDeque<(String, Rebalance)>);

impl Rebalances {
    pub fn note(&mut self, at: Timestamp, group: &str, event: Rebalancing) {
        match event {
            Rebalancing::Began(trigger) => self.begin(at, group, trigger),
            Rebalancing::Ended { members } => {
                let latest = self.0.iter_mut().rev().find(|(id, _)| id == group);
                let took_ms = latest.map(|(_, rebalance)| {
                    rebalance.ended = Some((at, members));
                    at.0 - rebalance.began.0
                });
                tracing::info!(group, members, took_ms, "a group has rebalanced");
            }
        }
    }

    fn begin(&mut self, began: Timestamp, group: &str, Trigger { cause, member }: Trigger) {
        let (cause, reason) = explain(cause);
        let (member_id, client_id) = member.as_ref().map(|(id, client)| (id, client)).unzip();
        tracing::info!(group, cause, member_id, client_id, "a group is rebalancing");
        let own: Vec<_> = (0..self.0.len()).filter(|place| self.0[*place].0 == group).collect();
        if own.len() >= MAX_REBALANCES_OF_GROUP {
            self.0.remove(own[0]);
        } else if self.0.len() >= MAX_REBALANCES {
            self.0.pop_front();
        }
        let (cause, reason) = (cause.to_owned(), reason.to_owned());
        let rebalance = Rebalance { began, ended: None, cause, reason, member };
        self.0.push_back((group.to_owned(), rebalance));
    }

    pub fn of(&self, group: &str) -> Vec<Rebalance> {
        self.0.iter().filter(|(id, _)| id == group).map(|(_, it)| it.clone()).collect()
    }

    pub fn forget(&mut self, group: &str) {
        self.0.retain(|(id, _)| id != group);
    }
}

fn explain(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::Joined => ("member_joined", "A member joined."),
        Cause::Left => (
            "member_left",
            "A member left: it was closed, or did not poll within max.poll.interval.ms.",
        ),
        Cause::SessionExpired => {
            ("session_expired", "A member sent no heartbeat within its session timeout.")
        }
        Cause::Overdue => {
            ("member_overdue", "A member did not finish the last rebalance within its timeout.")
        }
        Cause::Resubscribed => {
            ("subscription_changed", "A member changed its topics or its assignor.")
        }
        Cause::Rejoined => (
            "member_rejoined",
            "A member joined again: it had given up partitions, restarted, or seen a topic change.",
        ),
        Cause::TopicsChanged => {
            ("topics_changed", "One of the group's topics was created, deleted or grown.")
        }
        Cause::Balancer => ("balancer", "The balancer moved partitions to other members."),
        Cause::Resumed => {
            ("coordinator_changed", "A new coordinator took over an unfinished rebalance.")
        }
        Cause::ProtocolChanged => ("protocol_changed", "The group changed its protocol."),
        Cause::AssignmentRefused => {
            ("assignment_refused", "The leader's assignment was larger than a group may hold.")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::GroupFigures;
    use crate::peer::golden::id;

    fn census(groups: usize, records: u64) -> Census {
        let group = |number: usize| GroupFigures {
            group_id: number.to_string(),
            state: String::new(),
            group_type: String::new(),
            members: 1,
            topics: vec![(id(), Some(Lag { records, seconds: 0.0 }), 0.0)],
        };
        Census { groups: (0..groups).map(group).collect(), is_complete: true }
    }

    fn points(lags: &Lags) -> Vec<(i64, u64)> {
        lags.of("0").iter().map(|point| (point.at.0, point.lag.records)).collect()
    }

    #[test]
    fn a_flat_stretch_is_its_two_ends_and_stays_within_the_window() {
        let mut lags = Lags::default();
        for (at, records) in (0..).zip([1, 5, 5, 5, 5, 2, 0, 0, 0]) {
            lags.note(Timestamp(at), &census(1, records));
        }
        assert_eq!(points(&lags), [(0, 1), (1, 5), (4, 5), (5, 2), (6, 0), (8, 0)]);
        lags.note(Timestamp(4_000_000), &census(1, 0));
        assert_eq!(points(&lags), [(400_000, 0), (4_000_000, 0)]);
    }

    #[test]
    fn many_groups_share_the_points_and_a_vanished_one_frees_its_own() {
        let mut lags = Lags::default();
        (0..12).for_each(|at| lags.note(Timestamp(at), &census(20_000, at as u64)));
        assert_eq!(lags.0.values().map(VecDeque::len).sum::<usize>(), MAX_POINTS);
        lags.note(Timestamp(12), &Census::default());
        assert_eq!(lags.0.len(), 20_000);
        lags.note(Timestamp(13), &census(1, 0));
        assert_eq!(lags.0.len(), 1);
    }

    #[test]
    fn a_group_that_keeps_rebalancing_pushes_out_only_its_own_past() {
        let mut past = Rebalances::default();
        let began = || Rebalancing::Began(Trigger { cause: Cause::Joined, member: None });
        past.note(Timestamp(0), "calm", began());
        (0..3000).for_each(|at| past.note(Timestamp(at), "restless", began()));
        assert_eq!(past.of("calm").len(), 1);
        assert_eq!(past.of("restless")[0].began.0, 3000 - MAX_REBALANCES_OF_GROUP as i64);
        (0..3000).for_each(|at| past.note(Timestamp(at), &at.to_string(), began()));
        assert_eq!(past.0.len(), MAX_REBALANCES);
    }
}
