//! What travels on a replication connection. The encoding is positional, so these types never change.

use carril_replication::{Position, Step};
use carril_wire::{LeaderEpoch, Offset, PartitionId};
use serde::{Deserialize, Serialize};

/// From a leader. The frame's payload is the items' payloads, back to back.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Push {
    /// The metadata version that the leader acts on.
    pub version: u64,
    pub items: Vec<Item>,
}

/// One step for one partition.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub partition: PartitionId,
    pub epoch: LeaderEpoch,
    pub step: Step,
    pub watermark: Offset,
    pub start: Offset,
    /// Batches for an append, the state of producers and epochs for a reset.
    pub payload_len: usize,
    /// Whether the payload counts against the follower's throttle.
    pub is_throttled: bool,
}

/// The answer to a [`Push`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// One for each item.
    pub verdicts: Vec<Verdict>,
    /// The throttled bytes that the follower will take next.
    pub allowance: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    At(Position),
    /// The replica does not follow this leader in this epoch, or cannot write now.
    Declined,
    /// The batches were not valid, so the leader's copy may be damaged.
    Corrupt,
}

#[cfg(test)]
mod tests {
    use carril_wire::EpochEnd;

    use super::*;
    use crate::peer::golden::{check, id};

    const AT: EpochEnd = EpochEnd { epoch: Some(LeaderEpoch(3)), end: Offset(4) };

    #[test]
    fn a_push_keeps_its_bytes() {
        let item = Item {
            partition: PartitionId { topic: id(), index: 2 },
            epoch: LeaderEpoch(5),
            step: Step::Probe,
            watermark: Offset(6),
            start: Offset(7),
            payload_len: 300,
            is_throttled: true,
        };
        check(Push { version: 9, items: vec![item] }, "09 01 ID 04 0a 00 0c 0e ac 02 01");
        check(Step::Append { after: AT }, "01 01 06 08");
        let leader = EpochEnd { epoch: None, end: Offset(1) };
        check(Step::Truncate { at: AT, leader }, "02 01 06 08 00 02");
        check(Step::Reset { at: AT }, "03 01 06 08");
    }

    #[test]
    fn a_receipt_keeps_its_bytes() {
        let at = Verdict::At(Position { start: Offset(1), last: AT });
        let verdicts = vec![at, Verdict::Declined, Verdict::Corrupt];
        check(Receipt { verdicts, allowance: 9 }, "03 00 02 01 06 08 01 02 09");
    }
}
