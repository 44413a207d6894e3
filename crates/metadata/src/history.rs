//! The balancer's latest decisions. They are metadata so that they outlive a controller.

use std::sync::Arc;

use imbl::OrdMap;

use crate::{Decision, Measurement, Verdict};

/// For moves, and again for the rest, so that abstentions never push a move out.
const MAX_DECISIONS: usize = 500;
const MAX_BYTES: usize = 1 << 20;

/// Decisions by their numbers, which rise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History(OrdMap<u64, Arc<Decision>>);

impl History {
    pub fn get(&self, id: u64) -> Option<&Decision> {
        self.0.get(&id).map(Arc::as_ref)
    }

    /// The oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, &Decision)> {
        self.0.iter().map(|(id, decision)| (*id, decision.as_ref()))
    }

    pub fn next_id(&self) -> u64 {
        self.0.get_max().map_or(1, |(id, _)| id + 1)
    }

    pub(crate) fn add(&mut self, id: u64, decision: Decision) {
        let is_move = decision.verdict == Verdict::Move;
        let (mut count, mut bytes) = (1, text_bytes(&decision));
        let alike = self.iter().filter(|(_, older)| (older.verdict == Verdict::Move) == is_move);
        let surplus = alike.rev().skip_while(|(_, older)| {
            (count, bytes) = (count + 1, bytes + text_bytes(older));
            count <= MAX_DECISIONS && bytes <= MAX_BYTES
        });
        for id in surplus.map(|(id, _)| id).collect::<Vec<_>>() {
            self.0.remove(&id);
        }
        self.0.insert(id, Arc::new(decision));
    }

    pub(crate) fn measure(&mut self, id: u64, measurement: Measurement) {
        if let Some(decision) = self.0.get_mut(&id) {
            Arc::make_mut(decision).measured = Some(measurement);
        }
    }
}

fn text_bytes(decision: &Decision) -> usize {
    let moves = decision.moves.iter();
    let listed = moves.map(|m| m.topic.len() + m.from.len() + m.to.len() + m.reason.len());
    decision.reason.len() + listed.sum::<usize>()
}
