//! Answers in which `make differential` has found Carril to differ from Kafka.

use carril_wire::ErrorCode::*;
use carril_wire::batch::BatchBuilder;
use carril_wire::{ErrorCode, Timestamp};
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::*;

use crate::client::{Client, error, text};
use crate::configs::edit;
use crate::consumers;
use crate::groups::{self, await_coordinators, commit, committed};
use crate::node::{Node, eventually};
use crate::requests::{TIME, Topic, batch, configured, metadata, only};
use crate::transactions::writer::Writer;

fn client() -> (Node, Client) {
    let node = Node::start(&[]);
    let client = node.client();
    (node, client)
}

/// By it a producer tells a gap in its sequence from records that retention has taken.
#[test]
fn a_refused_batch_tells_where_the_log_starts() {
    let (_node, mut client) = client();
    let topic = Topic::create(&mut client, "sequenced", 1);
    let mut send = |sequence| {
        let mut builder = BatchBuilder::new();
        builder.producer(carril_wire::ProducerId(7), 0, sequence);
        builder.push(Timestamp(*TIME), None, Some(b"v"));
        let reply = only(client.ask(&topic.produce(0, builder.finish().to_bytes())));
        (error(reply.error_code), reply.log_start_offset)
    };
    assert_eq!([send(0), send(5)], [(None, 0), (Some(OutOfOrderSequenceNumber), 0)]);
}

#[test]
fn of_two_faults_the_one_that_kafka_names_counts() {
    let (_node, mut client) = client();
    let missing = Topic::missing();
    let produced = only(client.call(12, &missing.produce(0, batch(b"v")).with_acks(2)));
    assert_eq!(error(produced.error_code), Some(UnknownTopicOrPartition));
    let listed = client.call(6, &missing.list_offsets(&[(0, -3)]));
    assert_eq!(error(listed.topics[0].partitions[0].error_code), Some(UnsupportedVersion));
    let removal = RemoveRaftVoterRequest::default().with_voter_id(-1);
    let removed = client.ask(&removal.with_cluster_id(Some(text("another"))));
    assert_eq!(error(removed.error_code), Some(InconsistentClusterId));
}

#[test]
fn a_name_that_no_topic_can_have_is_called_invalid() {
    let (_node, mut client) = client();
    let asked = TopicRequest::default().with_name(text("no good")).with_partition_indexes(vec![0]);
    let described = client.ask(&DescribeProducersRequest::default().with_topics(vec![asked]));
    assert_eq!(error(described.topics[0].partitions[0].error_code), Some(InvalidTopicException));
    let altered = client.ask(&edit(2, "no good", "retention.ms", 0));
    assert_eq!(error(altered.responses[0].error_code), Some(InvalidTopicException));
}

#[test]
fn described_topics_keep_their_order_when_refused_and_their_rights_when_missing() {
    use describe_topic_partitions_request::{Cursor, TopicRequest};
    let (_node, mut client) = client();
    let named = ["b", "a"].map(|name| TopicRequest::default().with_name(text(name)));
    let request = DescribeTopicPartitionsRequest::default().with_topics(named.into());
    let missing = client.ask(&request).topics.remove(0);
    assert_eq!(error(missing.error_code), Some(UnknownTopicOrPartition));
    assert!(missing.topic_authorized_operations > 0);
    let astray = request.with_cursor(Some(Cursor::default().with_topic_name(text("c"))));
    let names: Vec<_> = client.ask(&astray).topics.into_iter().flat_map(|it| it.name).collect();
    assert_eq!(names, ["b", "a"].map(text::<TopicName>));
}

#[test]
fn a_full_page_ends_even_before_a_missing_topic() {
    use describe_topic_partitions_request::TopicRequest;
    let (_node, mut client) = client();
    Topic::create(&mut client, "a", 1);
    let named = ["a", "b"].map(|name| TopicRequest::default().with_name(text(name)));
    let request = DescribeTopicPartitionsRequest::default().with_topics(named.into());
    let page = client.ask(&request.with_response_partition_limit(1));
    assert_eq!((page.topics.len(), page.next_cursor.unwrap().topic_name), (1, text("b")));
}

#[test]
fn the_newest_sync_must_name_its_protocol() {
    let (_node, mut client) = client();
    await_coordinators(&mut client);
    let member = groups::join(&mut client, 9, "vague");
    let vague = groups::sync("vague", &member).with_protocol_name(None);
    assert_eq!(error(client.call(5, &vague).error_code), Some(InconsistentGroupProtocol));
    assert_eq!(error(client.call(4, &vague).error_code), None);
}

#[test]
fn a_producer_id_and_its_epoch_come_together() {
    let (_node, mut client) = client();
    let half = InitProducerIdRequest::default().with_transactional_id(None).with_producer_epoch(0);
    assert_eq!(error(client.ask(&half).error_code), Some(InvalidRequest));
}

#[test]
fn offsets_of_missing_partitions_never_reach_a_coordinator() {
    let (_node, mut client) = client();
    let writer = Writer::start(&mut client, "astray");
    let missing = Topic::missing();
    let stranger = commit("astray", &missing, 1).with_generation_id_or_member_epoch(3);
    assert_eq!(committed(client.ask(&stranger)), Some(UnknownTopicOrPartition));
    assert_eq!(writer.send_offset(&mut client, 5, &missing), Some(UnknownTopicOrPartition));
    assert_eq!(&*writer.describe(&mut client).transaction_state, "Empty");
}

#[test]
fn no_offsets_are_deleted_of_a_group_without_a_name() {
    let (_node, mut client) = client();
    await_coordinators(&mut client);
    assert_eq!(error(client.ask(&OffsetDeleteRequest::default()).error_code), Some(InvalidGroupId));
}

#[test]
fn a_classic_member_s_assignment_shows_during_a_rebalance() {
    let (_node, mut client) = client();
    await_coordinators(&mut client);
    let member = groups::join(&mut client, 9, "busy");
    let assignment = client.ask(&groups::sync("busy", &member)).assignment;
    let mut newcomer = client.another();
    newcomer.send(0, &groups::join_request("busy"));
    let describe = DescribeGroupsRequest::default().with_groups(vec![text("busy")]);
    eventually(|| client.ask(&describe).groups[0].members.len() == 2);
    let group = client.ask(&describe).groups.remove(0);
    let shown = group.members.iter().find(|it| it.member_id == member).unwrap();
    assert_eq!(&*group.group_state, "PreparingRebalance");
    assert_eq!(shown.member_assignment, assignment);
}

#[test]
fn a_consumer_is_shown_with_what_it_has_yet_to_give_up() {
    let (_node, mut client) = client();
    await_coordinators(&mut client);
    let topic = Topic::create(&mut client, "shared", 2);
    let epoch = client.ask(&consumers::join("pair", &topic)).member_epoch;
    client.ask(&consumers::join("pair", &topic).with_member_id(text("b")));
    let told = client.ask(&consumers::beat("pair", epoch)).assignment.unwrap();
    assert_eq!(told.topic_partitions[0].partitions.len(), 1);
    let describe = ConsumerGroupDescribeRequest::default().with_group_ids(vec![text("pair")]);
    let first = client.ask(&describe).groups.remove(0).members.remove(0);
    assert_eq!(first.assignment.topic_partitions[0].partitions, [0, 1]);
}

#[test]
fn compaction_cannot_be_due_before_it_is_allowed() {
    let (_node, mut client) = client();
    let slow = configured("slow", "min.compaction.lag.ms", "10");
    let hasty = configured("hasty", "max.compaction.lag.ms", "9");
    let both = hasty.clone().with_configs([slow.configs.clone(), hasty.configs].concat());
    let created = client.ask(&CreateTopicsRequest::default().with_topics(vec![slow, both])).topics;
    let codes: Vec<Option<ErrorCode>> = created.iter().map(|it| error(it.error_code)).collect();
    assert_eq!(codes, [None, Some(InvalidConfig)]);
    let altered = client.ask(&edit(2, "slow", "max.compaction.lag.ms", 0));
    assert_eq!(error(altered.responses[0].error_code), Some(InvalidConfig));

    // The cluster's default puts the topic at odds, which must not keep it from being changed.
    for change in
        [edit(4, "", "log.cleaner.max.compaction.lag.ms", 0), edit(2, "slow", "flush.ms", 0)]
    {
        assert_eq!(error(client.ask(&change).responses[0].error_code), None);
    }
}

#[test]
fn a_caller_without_rights_is_refused_as_in_kafka() {
    let authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let node = Node::start(&[("authorizer.class.name", authorizer), ("super.users", "User:root")]);
    let mut client = node.client();
    let hidden = client.ask(&metadata(&["__consumer_offsets"])).topics.remove(0);
    assert_eq!(error(hidden.error_code), Some(TopicAuthorizationFailed));
    assert!(!hidden.is_internal);
    let twice = client.ask(&Topic::missing().list_offsets(&[(0, -1), (0, -1)]));
    assert_eq!(error(twice.topics[0].partitions[0].error_code), Some(TopicAuthorizationFailed));
    let untyped = client.ask(&edit(0, "x", "retention.ms", 0));
    assert_eq!(error(untyped.responses[0].error_code), Some(InvalidRequest));
}
