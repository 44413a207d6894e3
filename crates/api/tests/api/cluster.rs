//! Nodes, the quorum, and where partitions lie.

use carril_wire::ErrorCode::*;
use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};
use crate::requests::{Topic, batch, metadata};

crate::scenarios! {
    api_versions_lists_produce_from_version_zero,
    the_cluster_is_described_as_in_metadata,
    log_dirs_count_the_data_of_the_named_partitions,
    elections_are_answered_by_partition,
    reassignments_are_answered_by_partition,
    the_only_node_leads_the_quorum,
    the_only_node_stays_a_voter_and_registered,
}

fn api_versions_lists_produce_from_version_zero(client: &mut Client) {
    for version in versions::<ApiVersionsRequest>() {
        let apis = client.call(version, &ApiVersionsRequest::default()).api_keys;
        assert_eq!((apis[0].api_key, apis[0].min_version), (0, 0));
        assert!(apis.is_sorted_by(|one, next| one.api_key < next.api_key));
    }
}

fn the_cluster_is_described_as_in_metadata(client: &mut Client) {
    let id = client.ask(&metadata(&[])).cluster_id.unwrap();
    for version in versions::<DescribeClusterRequest>() {
        let request =
            DescribeClusterRequest::default().with_include_cluster_authorized_operations(true);
        let reply = client.call(version, &request.with_include_fenced_brokers(version >= 2));
        assert_eq!((&reply.cluster_id, reply.controller_id.0, reply.brokers.len()), (&id, 1, 1));
        assert_eq!(reply.cluster_authorized_operations, 8096);
    }
    let of_controllers = DescribeClusterRequest::default().with_endpoint_type(2);
    assert_eq!(error(client.ask(&of_controllers).error_code), Some(MismatchedEndpointType));
}

fn log_dirs_count_the_data_of_the_named_partitions(client: &mut Client) {
    let topic = Topic::create(client, "sized", 2);
    topic.append(client, 1, b"a");
    let named =
        DescribableLogDirTopic::default().with_topic(topic.name).with_partitions(vec![1, 1, 5]);
    for version in versions::<DescribeLogDirsRequest>() {
        let mut describe =
            |topics| client.call(version, &DescribeLogDirsRequest::default().with_topics(topics));
        let folder = describe(Some(vec![named.clone()])).results.remove(0);
        let sizes: Vec<_> =
            folder.topics[0].partitions.iter().map(|each| each.partition_size).collect();
        assert_eq!((sizes, folder.total_bytes > 0), (vec![batch(b"a").len() as i64], version >= 4));
        assert!(describe(None).results[0].topics.iter().any(|topic| topic.partitions.len() == 2));
    }
}

fn elections_are_answered_by_partition(client: &mut Client) {
    let topic = Topic::create(client, "elected", 1);
    let named = TopicPartitions::default().with_topic(topic.name).with_partitions(vec![0, 1]);
    for version in versions::<ElectLeadersRequest>() {
        let mut elect = |topics| {
            let request = ElectLeadersRequest::default().with_election_type((version == 2).into());
            let topics = client
                .call(version, &request.with_topic_partitions(topics))
                .replica_election_results;
            let partitions = topics.into_iter().flat_map(|topic| topic.partition_result);
            partitions.map(|each| error(each.error_code)).collect::<Vec<_>>()
        };
        assert_eq!(
            elect(Some(vec![named.clone()])),
            [Some(ElectionNotNeeded), Some(UnknownTopicOrPartition)]
        );
        assert_eq!(elect(None), []);
    }
}

fn reassignments_are_answered_by_partition(client: &mut Client) {
    let topic = Topic::create(client, "moved", 3);
    let moves = (0..).zip([Some(1), Some(2), None, Some(1)]).map(|(index, node)| {
        let replicas = node.map(|node| vec![BrokerId(node)]);
        ReassignablePartition::default().with_partition_index(index).with_replicas(replicas)
    });
    let moves = ReassignableTopic::default().with_name(topic.name).with_partitions(moves.collect());
    let request = AlterPartitionReassignmentsRequest::default().with_topics(vec![moves]);
    for version in versions::<AlterPartitionReassignmentsRequest>() {
        let partitions = client.call(version, &request).responses.remove(0).partitions;
        let codes: Vec<_> = partitions.iter().map(|each| error(each.error_code)).collect();
        let refusals =
            [InvalidReplicaAssignment, NoReassignmentInProgress, UnknownTopicOrPartition];
        assert_eq!((codes[0], &codes[1..]), (None, &refusals.map(Some)[..]));
    }
    let listed = client.ask(&ListPartitionReassignmentsRequest::default());
    assert_eq!((listed.error_code, listed.topics.len()), (0, 0));
}

fn the_only_node_leads_the_quorum(client: &mut Client) {
    for version in versions::<DescribeQuorumRequest>() {
        let [quorum, other] = ["__cluster_metadata", "other"].map(|name| {
            let topic = TopicData::default().with_topic_name(text(name));
            let topics = vec![topic.with_partitions(vec![PartitionData::default()])];
            client.call(version, &DescribeQuorumRequest::default().with_topics(topics))
        });
        let log = &quorum.topics[0].partitions[0];
        assert_eq!((log.leader_id.0, log.current_voters.len(), log.observers.len()), (1, 1, 0));
        assert!(log.current_voters[0].log_end_offset >= log.high_watermark);
        assert_eq!(quorum.nodes.len(), usize::from(version >= 2));
        assert_eq!(error(other.error_code), Some(UnknownTopicOrPartition));
    }
}

fn the_only_node_stays_a_voter_and_registered(client: &mut Client) {
    let (own, other) = (client.ask(&metadata(&[])).cluster_id, Some(text("other")));
    let add =
        |id, cluster| AddRaftVoterRequest::default().with_voter_id(id).with_cluster_id(cluster);
    assert_eq!(error(client.ask(&add(1, own)).error_code), Some(DuplicateVoter));
    assert_eq!(error(client.ask(&add(1, other)).error_code), Some(InconsistentClusterId));
    let remove = |id| RemoveRaftVoterRequest::default().with_voter_id(id).with_cluster_id(None);
    assert_eq!(error(client.ask(&remove(2)).error_code), Some(VoterNotFound));
    assert_eq!(error(client.ask(&remove(1)).error_code), Some(InvalidRequest));
    let unregister = |id| UnregisterBrokerRequest::default().with_broker_id(BrokerId(id));
    assert_eq!(error(client.ask(&unregister(2)).error_code), Some(BrokerIdNotRegistered));
    assert_eq!(error(client.ask(&unregister(1)).error_code), Some(InvalidRequest));
}
