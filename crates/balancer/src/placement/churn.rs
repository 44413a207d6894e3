//! What has lately moved for load. It is read from the history, so a new controller knows it too.

use std::collections::BTreeMap;

use carril_metadata::{Decision, Subject, Verdict};
use carril_wire::{PartitionId, Timestamp};

use super::cause::Cause;
use super::{Round, Step};

/// Within one cool-down, this many moves for each node, and this part of all partitions on top.
const MOVES_PER_NODE: usize = 4;
const PARTITIONS_PER_MOVE: usize = 10;

#[derive(Clone, Default)]
pub(super) struct Churn {
    /// The history before this decision has been read.
    unread: u64,
    /// The partitions that are cooling down, and since when.
    moved: BTreeMap<PartitionId, Timestamp>,
    /// The size of each plan within the cool-down.
    spent: Vec<(Timestamp, usize)>,
}

fn is_for_load(decision: &Decision) -> bool {
    (&decision.subject, decision.verdict) == (&Subject::Nodes, Verdict::Move)
        && Cause::is_load(&decision.cause)
}

impl Churn {
    pub fn update(&mut self, round: &Round) {
        let (history, unread) = (round.image.history(), self.unread);
        let new: Vec<_> = history.iter().rev().take_while(|(id, _)| *id >= unread).collect();
        for (_, decision) in new.into_iter().rev().filter(|(_, decision)| is_for_load(decision)) {
            self.read(round, decision);
        }
        self.unread = history.next_id();
        // A copy may take longer than the cool-down, which begins when it ends.
        let copying =
            round.image.moving().filter(|(_, by)| history.get(*by).is_some_and(is_for_load));
        self.moved.extend(copying.map(|(id, _)| (id, round.now)));
        let is_recent = |at: Timestamp| round.now - at < round.settings.balance_cooldown;
        self.moved.retain(|_, at| is_recent(*at));
        self.spent.retain(|(at, _)| is_recent(*at));
    }

    /// The history lists only the first moves of a long plan.
    pub fn remember(&mut self, decision: &Decision, steps: &[Step], now: Timestamp) {
        if is_for_load(decision) {
            self.moved.extend(steps.iter().map(|step| (step.partition, now)));
        }
    }

    pub fn is_cooling(&self, id: PartitionId) -> bool {
        self.moved.contains_key(&id)
    }

    /// How many more partitions may move for load now.
    pub fn budget(&self, round: &Round) -> usize {
        let whole = round.image.nodes().count() * MOVES_PER_NODE
            + round.image.partition_count() / PARTITIONS_PER_MOVE;
        whole.saturating_sub(self.spent.iter().map(|(_, moves)| moves).sum())
    }

    fn read(&mut self, round: &Round, decision: &Decision) {
        let age = round.time_of_day - decision.at;
        if age >= round.settings.balance_cooldown {
            return;
        }
        let at = Timestamp(round.now.0 - age.as_millis() as i64);
        self.spent.push((at, decision.moves.len() + decision.unlisted_moves));
        for listed in &decision.moves {
            if let Some(topic) = round.image.topic_named(&listed.topic) {
                self.moved.insert(PartitionId { topic: topic.id, index: listed.partition }, at);
            }
        }
    }
}
