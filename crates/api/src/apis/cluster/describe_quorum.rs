//! DescribeQuorum: the voters and learners of the metadata log, as its leader sees them.

use carril_broker::{QuorumMember, QuorumReport, View};
use carril_wire::{ErrorCode, Refusal, Timestamp};
use kafka_protocol::messages::describe_quorum_response::{
    Listener, Node, PartitionData, ReplicaState, TopicData,
};
use kafka_protocol::messages::{DescribeQuorumRequest, DescribeQuorumResponse};
use uuid::Uuid;

use crate::access::{Operation, Rule};
use crate::apis::fields::{code, message, size, text};
use crate::call::{Answer, Call, Handler};

/// Kafka presents its metadata log as partition 0 of this topic.
const METADATA_TOPIC: &str = "__cluster_metadata";
const PEER_LISTENER: &str = "CONTROLLER";
const NODES_SINCE: i16 = 2;

impl Handler for DescribeQuorumRequest {
    const NAME: &str = "DescribeQuorum";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Describe, |_, code, _| {
        DescribeQuorumResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let report = report(&call, &self).await;
        let response = report.as_ref().map(|report| described(&call, report)).unwrap_or_default();
        Answer::Now(response.with_error_code(code(&report)).with_error_message(message(&report)))
    }

    fn codes(response: &DescribeQuorumResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

async fn report(call: &Call, request: &DescribeQuorumRequest) -> Result<QuorumReport, Refusal> {
    if let [topic] = &request.topics[..]
        && topic.topic_name.as_str() == METADATA_TOPIC
        && matches!(&topic.partitions[..], [partition] if partition.partition_index == 0)
    {
        return call.broker().describe_quorum().await;
    }
    let message = format!("The only quorum is that of partition 0 of {METADATA_TOPIC}.");
    Err(Refusal::new(ErrorCode::UnknownTopicOrPartition, message))
}

fn described(call: &Call, report: &QuorumReport) -> DescribeQuorumResponse {
    let (view, now) = (call.view(), call.broker().time_of_day());
    let states = |members: &[QuorumMember]| {
        members.iter().map(|each| state(each, report, now, call.version)).collect()
    };
    let partition = PartitionData::default()
        .with_error_message(None)
        .with_leader_id(report.leader.0.into())
        .with_leader_epoch(report.term.try_into().unwrap_or(i32::MAX))
        .with_high_watermark(offset_after(report.committed))
        .with_current_voters(states(&report.voters))
        .with_observers(states(&report.learners));
    let topic = TopicData::default().with_topic_name(text(METADATA_TOPIC));
    let voters = report.voters.iter().filter(|_| call.version >= NODES_SINCE);
    DescribeQuorumResponse::default()
        .with_topics(vec![topic.with_partitions(vec![partition])])
        .with_nodes(voters.map(|voter| node(&view, voter)).collect())
}

fn state(
    member: &QuorumMember,
    report: &QuorumReport,
    now: Timestamp,
    version: i16,
) -> ReplicaState {
    let heard = member.silence.map(|silence| Timestamp(now.0 - silence.as_millis() as i64));
    let caught_up = heard.filter(|_| member.end >= Some(report.committed));
    ReplicaState::default()
        .with_replica_id(member.node.0.into())
        .with_replica_directory_id(if version >= NODES_SINCE {
            member.directory.0
        } else {
            Uuid::nil()
        })
        .with_log_end_offset(member.end.map_or(-1, offset_after))
        .with_last_fetch_timestamp(Timestamp::to_wire(heard))
        .with_last_caught_up_timestamp(Timestamp::to_wire(caught_up))
}

fn offset_after(index: u64) -> i64 {
    size(index + 1)
}

fn node(view: &View, voter: &QuorumMember) -> Node {
    let listeners = view.image.node(voter.node).and_then(|node| node.peer.as_ref()).map(|peer| {
        let listener = Listener::default().with_name(text(PEER_LISTENER));
        listener.with_host(text(&peer.host)).with_port(peer.port)
    });
    Node::default().with_node_id(voter.node.0.into()).with_listeners(Vec::from_iter(listeners))
}
