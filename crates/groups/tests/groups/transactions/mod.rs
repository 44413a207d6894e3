//! Offsets in transactions.

mod fencing;
mod pending;
mod simulation;

use carril_groups::*;
use carril_wire::batch::Ending;
use carril_wire::{ErrorCode, ProducerId};

use crate::stage::Stage;

fn within(producer: i64, commit: Commit) -> TxnCommit {
    let Commit { group_id, member, generation, offsets, .. } = commit;
    TxnCommit { group_id, producer: ProducerId(producer), member, generation, offsets }
}

impl Stage {
    /// Sends a commit as part of the producer's transaction.
    pub fn send_offsets(&mut self, producer: i64, commit: Commit) -> Outcome {
        self.call(within(producer, commit))?
            .into_values()
            .flat_map(|all| all.into_values())
            .collect()
    }

    pub fn end(&mut self, producer: i64, ending: Ending) {
        self.call(EndTransaction { producer: ProducerId(producer), ending }).unwrap();
    }

    /// What `require_stable` gives for partition 0.
    fn stable(&mut self, group: &str, topic: &str) -> Result<Option<i64>, ErrorCode> {
        let partitions = Some([(topic.to_owned(), [0].into())].into());
        let fetch = FetchOffsets { group_id: group.into(), member: None, partitions };
        let found = self.call(FetchStable(fetch))?[topic][&0].clone()?;
        Ok(found.map(|position| position.offset.0))
    }
}
