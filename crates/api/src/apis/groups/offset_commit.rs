//! OffsetCommit: stores a group's positions. Pipelined commits share the wait for replication.

use carril_groups::{ByPartition, Commit, CommitDialect, Outcome, Position};
use carril_wire::{LeaderEpoch, Offset};
use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestPartition;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};

use super::{by_partition, identity, merge, named_in, refuse_each, screen, walk};
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{code, millis, owned};
use crate::call::{Answer, Call, Handler};

const MEMBER_EPOCHS_SINCE: i16 = 9;

impl Handler for OffsetCommitRequest {
    const NAME: &str = "OffsetCommit";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| access.require(Operation::Read, Resource::Group(&request.group_id)),
        |request, code, version| {
            response(refuse_each(named_in(&commit(&request, version).offsets), code))
        },
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        let mut commit = commit(&self, call.version);
        let refused = screen(&call.access(), &mut commit.offsets);
        if commit.offsets.is_empty() {
            return Answer::Now(response(refused));
        }
        let named = named_in(&commit.offsets);
        let committed = call.broker().group(commit);
        Answer::Later(Box::pin(async move {
            let committed = committed.await;
            let outcomes = committed.unwrap_or_else(|refusal| refuse_each(named, refusal.code));
            response(merge(outcomes, refused))
        }))
    }

    fn codes(response: &OffsetCommitResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn commit(request: &OffsetCommitRequest, version: i16) -> Commit {
    let topics = request.topics.iter().map(|topic| {
        (&topic.name, topic.partitions.iter().map(|each| (each.partition_index, position(each))))
    });
    Commit {
        group_id: request.group_id.to_string(),
        member: identity(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id_or_member_epoch,
        dialect: match version {
            MEMBER_EPOCHS_SINCE.. => CommitDialect::MemberEpochs,
            _ => CommitDialect::Generations,
        },
        retention: millis(request.retention_time_ms),
        offsets: by_partition(topics),
    }
}

fn position(partition: &OffsetCommitRequestPartition) -> Position {
    Position {
        offset: Offset(partition.committed_offset),
        leader_epoch: LeaderEpoch::from_wire(partition.committed_leader_epoch),
        metadata: owned(partition.committed_metadata.as_ref()).unwrap_or_default(),
    }
}

fn response(outcomes: ByPartition<Outcome>) -> OffsetCommitResponse {
    OffsetCommitResponse::default().with_topics(walk(outcomes).reply(
        |index, outcome| {
            let partition = OffsetCommitResponsePartition::default().with_partition_index(index);
            partition.with_error_code(code(&outcome))
        },
        |name, all| OffsetCommitResponseTopic::default().with_name(name).with_partitions(all),
    ))
}
