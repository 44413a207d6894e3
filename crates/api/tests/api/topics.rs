//! Describing, creating, widening and deleting topics.

use carril_wire::ErrorCode::*;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text, versions};
use crate::node::Node;
use crate::requests::{Topic, batch, configured, creatable, metadata, only};

crate::scenarios! {
    metadata_creates_a_topic_once_however_often_it_is_named,
    metadata_tells_all_from_none,
    metadata_finds_topics_by_id_and_creates_none_unasked,
    create_topics_answers_each_topic,
    delete_topics_takes_names_or_ids,
    create_partitions_only_adds,
    partitions_are_described_in_pages,
}

fn metadata_creates_a_topic_once_however_often_it_is_named(client: &mut Client) {
    let port = i32::from(client.stream.peer_addr().unwrap().port());
    for version in versions::<MetadataRequest>() {
        let name = format!("auto-{version}");
        let request = metadata(&[&name, "bad/name", &name])
            .with_include_topic_authorized_operations(version >= 8)
            .with_include_cluster_authorized_operations((8..=10).contains(&version));
        let reply = client.call(version, &request);
        assert_eq!((reply.brokers.len(), reply.brokers[0].port), (1, port));
        assert_eq!(reply.controller_id.0, if version >= 1 { 1 } else { -1 });
        let codes: Vec<_> = reply.topics.iter().map(|topic| error(topic.error_code)).collect();
        assert_eq!(codes, [None, Some(InvalidTopicException)]);
        assert_eq!(reply.topics[0].partitions[0].leader_id.0, 1);
        assert_eq!(reply.topics[0].topic_id.is_nil(), version < 10);
    }
}

fn metadata_tells_all_from_none(client: &mut Client) {
    Topic::create(client, "one-of-all", 1);
    assert!(!client.call(0, &metadata(&[])).topics.is_empty());
    assert!(client.call(1, &metadata(&[])).topics.is_empty());
    assert!(!client.call(1, &MetadataRequest::default().with_topics(None)).topics.is_empty());
}

fn metadata_finds_topics_by_id_and_creates_none_unasked(client: &mut Client) {
    let by_id =
        |topic: &Topic| MetadataRequestTopic::default().with_topic_id(topic.id).with_name(None);
    let known = Topic::create(client, "known", 1);
    let mut request = metadata(&["unasked"]).with_allow_auto_topic_creation(false);
    request.topics.as_mut().unwrap().extend([by_id(&known), by_id(&Topic::missing())]);
    let topics =
        client.ask(&request).topics.into_iter().map(|topic| (error(topic.error_code), topic.name));
    let expected = [
        (Some(UnknownTopicOrPartition), Some(text("unasked"))),
        (None, Some(known.name)),
        (Some(UnknownTopicId), None),
    ];
    assert_eq!(topics.collect::<Vec<_>>(), expected);
    assert_eq!(error(client.call(10, &request).topics[1].error_code), Some(InvalidRequest));
}

fn create_topics_answers_each_topic(client: &mut Client) {
    for version in versions::<CreateTopicsRequest>() {
        let request = CreateTopicsRequest::default().with_topics(vec![
            configured(&format!("new-{version}"), "retention.ms", "5"),
            creatable("twice", 1),
            creatable("twice", 2),
            creatable("no partitions", 1),
            creatable("none", 0),
            creatable("wide", 1).with_replication_factor(2),
            configured("odd", "retention.sm", "5"),
        ]);
        assert_eq!(
            client.call(version, &request.clone().with_validate_only(true)).topics[0].error_code,
            0
        );
        let topics = client.call(version, &request).topics;
        let codes: Vec<_> = topics.iter().filter_map(|topic| error(topic.error_code)).collect();
        assert_eq!(
            codes,
            [
                InvalidRequest,
                InvalidTopicException,
                InvalidPartitions,
                InvalidReplicationFactor,
                InvalidConfig
            ]
        );
        assert!(topics[1..].iter().all(|topic| topic.error_message.is_some()));
        let set = topics[0].configs.iter().flatten().filter(|config| config.config_source == 1);
        assert_eq!(set.count(), usize::from(version >= 5));
        assert_eq!(
            error(client.call(version, &request).topics[0].error_code),
            Some(TopicAlreadyExists)
        );
    }
}

fn delete_topics_takes_names_or_ids(client: &mut Client) {
    for version in versions::<DeleteTopicsRequest>() {
        let topic = Topic::create(client, "doomed", 1);
        let (request, unknown) = match version {
            6.. => {
                let by_id = DeleteTopicState::default().with_topic_id(topic.id);
                (DeleteTopicsRequest::default().with_topics(vec![by_id]), UnknownTopicId)
            }
            _ => (
                DeleteTopicsRequest::default().with_topic_names(vec![topic.name.clone()]),
                UnknownTopicOrPartition,
            ),
        };
        let deleted = client.call(version, &request).responses.remove(0);
        assert_eq!((deleted.error_code, deleted.name), (0, Some(topic.name)));
        assert_eq!(error(client.call(version, &request).responses[0].error_code), Some(unknown));
    }
}

fn create_partitions_only_adds(client: &mut Client) {
    let topic = Topic::create(client, "widened", 1);
    for (count, version) in (2..).zip(versions::<CreatePartitionsRequest>()) {
        let wider =
            CreatePartitionsTopic::default().with_name(topic.name.clone()).with_count(count);
        let request =
            CreatePartitionsRequest::default().with_topics(vec![wider.with_assignments(None)]);
        assert_eq!(client.call(version, &request).results[0].error_code, 0);
        assert_eq!(topic.append(client, count - 1, b"a"), 0);
        assert_eq!(
            error(client.call(version, &request).results[0].error_code),
            Some(InvalidPartitions)
        );
    }
}

fn partitions_are_described_in_pages(client: &mut Client) {
    Topic::create(client, "page-a", 3);
    Topic::create(client, "page-b", 1);
    Topic::create(client, "page-c", 1);
    let names = ["page-c", "page-b", "page-a", "page-d"]
        .map(|name| TopicRequest::default().with_name(text(name)));
    let mut request = DescribeTopicPartitionsRequest::default()
        .with_topics(names.into())
        .with_response_partition_limit(2);
    let pages = [(); 3].map(|()| {
        let reply = client.ask(&request);
        request.cursor = (reply.next_cursor).map(|next| {
            Cursor::default()
                .with_topic_name(next.topic_name)
                .with_partition_index(next.partition_index)
        });
        let indexes = reply
            .topics
            .iter()
            .map(|topic| topic.partitions.iter().map(|each| each.partition_index));
        indexes.map(Vec::from_iter).collect::<Vec<_>>()
    });
    assert_eq!(pages, [vec![vec![0, 1]], vec![vec![2], vec![0]], vec![vec![0], vec![]]]);
    assert_eq!(request.cursor, None);
    let astray = request.with_cursor(Some(Cursor::default().with_topic_name(text("other"))));
    assert_eq!(error(client.ask(&astray).topics[0].error_code), Some(InvalidRequest));
}

#[test]
fn topics_are_not_created_on_first_use_if_that_is_off() {
    let node = Node::start(&[("auto.create.topics.enable", "false")]);
    assert_eq!(
        error(node.client().ask(&metadata(&["t"])).topics[0].error_code),
        Some(UnknownTopicOrPartition)
    );
}

#[test]
fn a_node_outside_its_cluster_lists_itself_and_asks_for_retries() {
    let voters = "1@127.0.0.1:1,2@127.0.0.1:2,3@127.0.0.1:3";
    let node = Node::unready(&[("controller.quorum.voters", voters)], None);
    let (client, topic) = (&mut node.client(), Topic::missing());
    let reply = client.ask(&metadata(&["t"]));
    assert_eq!((reply.brokers.len(), reply.controller_id.0), (1, 1));
    assert_eq!(error(reply.topics[0].error_code), Some(LeaderNotAvailable));
    assert_eq!(
        error(only(client.ask(&topic.produce(0, batch(b"a")))).error_code),
        Some(NotLeaderOrFollower)
    );
    let fetched = client.ask(&topic.fetch(&[(0, 0)]));
    assert_eq!(error(fetched.responses[0].partitions[0].error_code), Some(NotLeaderOrFollower));
    assert_eq!(
        error(client.call(0, &FindCoordinatorRequest::default()).error_code),
        Some(CoordinatorNotAvailable)
    );
    assert_eq!(
        error(client.ask(&ListGroupsRequest::default()).error_code),
        Some(CoordinatorLoadInProgress)
    );
    let create =
        CreateTopicsRequest::default().with_topics(vec![creatable("t", 1)]).with_timeout_ms(20);
    assert!(error(client.ask(&create).topics[0].error_code).unwrap().is_retriable());
}
