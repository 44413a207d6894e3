//! Before a transaction's first write to a partition, its leader asks the coordinator.
//!
//! A write that the coordinator does not know of would never get a marker (KIP-890).

use std::sync::Arc;
use std::time::Duration;

use carril_metadata::TRANSACTIONS_TOPIC;
use carril_transactions::{AddPartitions, Dialect, MAX_WAIT, Verify};
use carril_wire::batch::Sequenced;
use carril_wire::{ErrorCode, PartitionId, Producer, Refusal};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::{Broker, Permit, Replica};

const PATIENCE: Duration = Duration::from_secs(5);

/// Has the coordinator add the partitions to the producer's transaction or, if the client does that
/// itself, look for them there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enlist {
    /// A metadata version that has the partitions.
    version: u64,
    transactional_id: String,
    producer: Producer,
    dialect: Dialect,
    partitions: Vec<PartitionId>,
}

/// For each partition, whether it is in the transaction.
pub(crate) type Enlisted = Result<Vec<bool>, Refusal>;

type Vetted = Result<Option<Permit>, Refusal>;

impl Broker {
    /// Gets what [`Replica::produce_with`] needs for each of a request's transactional batches,
    /// with at most one question to the coordinator. Nothing has been written after a refusal, and
    /// NOT_ENOUGH_REPLICAS, which every client retries, stands for any trouble on the way.
    pub async fn enlist(
        self: &Arc<Self>,
        transactional_id: &str,
        dialect: Dialect,
        batches: &[(Arc<Replica>, Sequenced)],
    ) -> Vec<Result<Option<Permit>, Refusal>> {
        let Some(producer) = batches.first().map(|(_, batch)| batch.producer()) else {
            return Vec::new();
        };
        let mut vetted: Vec<_> =
            batches.iter().map(|(to, batch)| vet(to, *batch, producer, dialect)).collect();
        let (partitions, unconfirmed): (Vec<_>, Vec<_>) = (batches.iter().zip(&mut vetted))
            .filter(|(_, vetted)| matches!(vetted, Ok(Some(_))))
            .map(|((replica, _), vetted)| (replica.id(), vetted))
            .unzip();
        if !partitions.is_empty() {
            let (version, transactional_id) =
                (self.view().image.version(), transactional_id.into());
            let question = Enlist { version, transactional_id, producer, dialect, partitions };
            confirm(unconfirmed, &self.ask_to_enlist(question).await.map_err(for_producer));
        }
        vetted
    }

    pub(crate) async fn enlist_here(self: &Arc<Self>, asked: Enlist) -> Enlisted {
        let Enlist { version, transactional_id, producer, dialect, partitions } = asked;
        if dialect == Dialect::V1 {
            return self.transaction(Verify { transactional_id, producer, partitions }).await;
        }
        // A partition that this node has not heard of would be taken for deleted, and get no marker.
        let view = self.view();
        if partitions.iter().any(|id| view.image.partition(*id).is_none()) {
            let caught_up = timeout(MAX_WAIT, self.reach(version)).await;
            caught_up.or(Err(ErrorCode::CoordinatorLoadInProgress))?;
        }
        let all = vec![true; partitions.len()];
        self.transaction(AddPartitions { transactional_id, producer, partitions })
            .await
            .map(|()| all)
    }

    async fn ask_to_enlist(self: &Arc<Self>, question: Enlist) -> Enlisted {
        let view = self.view();
        let home = view.home_of(TRANSACTIONS_TOPIC, &question.transactional_id);
        let node = home.and_then(|home| view.image.partition(home)?.leader);
        let node = node.ok_or(ErrorCode::CoordinatorNotAvailable)?;
        let answer = self.ask_within(node, question, PATIENCE).await;
        answer.ok_or(ErrorCode::CoordinatorNotAvailable)?
    }
}

fn vet(replica: &Replica, batch: Sequenced, producer: Producer, dialect: Dialect) -> Vetted {
    if batch.producer() != producer {
        let cause = "the batches of one request must have the same producer id and epoch";
        return Err(Refusal::new(ErrorCode::InvalidProducerIdMapping, cause));
    }
    // Each transaction has its own epoch there, and so begins at 0. That batch may have gone to
    // another leader, and could never follow one that had overtaken it.
    let first_sequence = if dialect == Dialect::V2 { 0 } else { batch.first_sequence };
    replica.vet(Sequenced { first_sequence, ..batch })
}

/// Takes back each permit that the coordinator has not confirmed.
fn confirm(permits: Vec<&mut Vetted>, answer: &Enlisted) {
    for (index, permit) in permits.into_iter().enumerate() {
        match answer {
            Ok(enlisted) if enlisted.get(index) == Some(&true) => {}
            Ok(_) => {
                let cause = "the partition was not added to the transaction";
                *permit = Err(Refusal::new(ErrorCode::TransactionAbortable, cause));
            }
            Err(refusal) => *permit = Err(refusal.clone()),
        }
    }
}

fn for_producer(refusal: Refusal) -> Refusal {
    match refusal.code {
        ErrorCode::ProducerFenced => Refusal { code: ErrorCode::InvalidProducerEpoch, ..refusal },
        ErrorCode::InvalidProducerIdMapping
        | ErrorCode::InvalidRequest
        | ErrorCode::PolicyViolation => refusal,
        _ => {
            let cause = format!("the coordinator has not confirmed the transaction: {refusal}");
            Refusal::new(ErrorCode::NotEnoughReplicas, cause)
        }
    }
}

#[cfg(test)]
mod tests {
    use carril_wire::ProducerId;

    use super::*;
    use crate::peer::golden::{check, id};
    use crate::peer::question::Request;

    #[test]
    fn the_question_and_its_answer_keep_their_bytes() {
        let question = Enlist {
            version: 9,
            transactional_id: "t".into(),
            producer: Producer { id: ProducerId(7), epoch: 2 },
            dialect: Dialect::V2,
            partitions: vec![PartitionId { topic: id(), index: 1 }],
        };
        check(Request::from(question), "12 09 01 74 0e 04 01 01 ID 02");
        check::<Enlisted>(Ok(vec![true, false]), "00 02 01 00");
    }
}
