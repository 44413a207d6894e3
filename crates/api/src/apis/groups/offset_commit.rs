//! OffsetCommit: stores a group's positions. Pipelined commits share the wait for replication.

use carril_groups::{ByPartition, Commit, CommitDialect, Outcome, Partitions, Position};
use carril_wire::{ErrorCode, LeaderEpoch, Offset};
use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestPartition;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};

use super::{identity, walk};
use crate::apis::fields::{code, millis, owned};
use crate::call::{Answer, Call, Handler};

const MEMBER_EPOCHS_SINCE: i16 = 9;

impl Handler for OffsetCommitRequest {
    const NAME: &str = "OffsetCommit";

    async fn serve(self, call: Call) -> Answer<Self> {
        let commit = commit(&self, call.version);
        let named = commit.offsets.iter();
        let named: Partitions =
            named.map(|(name, all)| (name.clone(), all.keys().copied().collect())).collect();
        let committed = call.broker().group(commit);
        Answer::Later(Box::pin(async move {
            response(committed.await.unwrap_or_else(|refusal| refuse_each(named, refusal.code)))
        }))
    }

    fn codes(response: &OffsetCommitResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn commit(request: &OffsetCommitRequest, version: i16) -> Commit {
    let mut offsets = ByPartition::new();
    for topic in &request.topics {
        let positions = offsets.entry(topic.name.to_string()).or_default();
        positions
            .extend(topic.partitions.iter().map(|each| (each.partition_index, position(each))));
    }
    Commit {
        group_id: request.group_id.to_string(),
        member: identity(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id_or_member_epoch,
        dialect: match version {
            MEMBER_EPOCHS_SINCE.. => CommitDialect::MemberEpochs,
            _ => CommitDialect::Generations,
        },
        retention: millis(request.retention_time_ms),
        offsets,
    }
}

fn position(partition: &OffsetCommitRequestPartition) -> Position {
    Position {
        offset: Offset(partition.committed_offset),
        leader_epoch: LeaderEpoch::from_wire(partition.committed_leader_epoch),
        metadata: owned(partition.committed_metadata.as_ref()).unwrap_or_default(),
    }
}

/// The response has no error code of its own.
fn refuse_each(named: Partitions, code: ErrorCode) -> ByPartition<Outcome> {
    let refuse = |index| (index, Err(code));
    named.into_iter().map(|(name, all)| (name, all.into_iter().map(refuse).collect())).collect()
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
