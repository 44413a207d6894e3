//! TxnOffsetCommit: stores a group's positions, to take effect if a transaction commits.

use carril_groups::{ByPartition, Outcome, Position, TxnCommit};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, ProducerId};
use kafka_protocol::messages::txn_offset_commit_request::TxnOffsetCommitRequestPartition;
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use super::{by_partition, identity, merge, named_in, refuse_each, screen, walk};
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::fields::{code, owned};
use crate::apis::transactions::{dialect, older_code};
use crate::call::{Answer, Call, Handler};

/// Clients of earlier versions give up on COORDINATOR_LOAD_IN_PROGRESS.
const LOADING_SINCE: i16 = 2;
const ABORTABLE_SINCE: i16 = 4;
const V2_SINCE: i16 = 5;

impl Handler for TxnOffsetCommitRequest {
    const NAME: &str = "TxnOffsetCommit";
    const ACCESS: Rule<Self> = Rule::Whole(check, |request, code, _| {
        response(refuse_each(named_in(&commit(&request).offsets), code))
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let (mut commit, dialect) = (commit(&self), dialect(call.version, V2_SINCE));
        let screened = screen(&call.access(), &mut commit.offsets);
        if commit.offsets.is_empty() {
            return Answer::Now(response(screened));
        }
        let named = named_in(&commit.offsets);
        let (id, epoch) = (&self.transactional_id, self.producer_epoch);
        let stored = call.broker().commit_in_transaction(id, dialect, epoch, commit);
        let refused = |code| refuse_each(named, understood(code, call.version));
        let outcomes = stored.await.unwrap_or_else(|refusal| refused(refusal.code));
        Answer::Now(response(merge(outcomes, screened)))
    }

    fn codes(response: &TxnOffsetCommitResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn check(request: &TxnOffsetCommitRequest, access: &Access) -> Result<(), ErrorCode> {
    access.require(Operation::Write, Resource::TransactionalId(&request.transactional_id))?;
    access.require(Operation::Read, Resource::Group(&request.group_id))
}

fn commit(request: &TxnOffsetCommitRequest) -> TxnCommit {
    let topics = request.topics.iter().map(|it| (&it.name, it.partitions.iter().map(position)));
    TxnCommit {
        group_id: request.group_id.to_string(),
        producer: ProducerId(request.producer_id.0),
        member: identity(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id,
        offsets: by_partition(topics),
    }
}

fn position(partition: &TxnOffsetCommitRequestPartition) -> (i32, Position) {
    let position = Position {
        offset: Offset(partition.committed_offset),
        leader_epoch: LeaderEpoch::from_wire(partition.committed_leader_epoch),
        metadata: owned(partition.committed_metadata.as_ref()).unwrap_or_default(),
    };
    (partition.partition_index, position)
}

fn understood(code: ErrorCode, version: i16) -> ErrorCode {
    match code {
        ErrorCode::CoordinatorLoadInProgress if version < LOADING_SINCE => {
            ErrorCode::CoordinatorNotAvailable
        }
        code if version < ABORTABLE_SINCE => older_code(code),
        code => code,
    }
}

fn response(outcomes: ByPartition<Outcome>) -> TxnOffsetCommitResponse {
    TxnOffsetCommitResponse::default().with_topics(walk(outcomes).reply(
        |index, outcome| {
            let partition = TxnOffsetCommitResponsePartition::default().with_partition_index(index);
            partition.with_error_code(code(&outcome))
        },
        |name, all| TxnOffsetCommitResponseTopic::default().with_name(name).with_partitions(all),
    ))
}
