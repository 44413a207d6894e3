//! Running transactions, and the codes that each version gets for a mistake.

pub mod operating;
pub mod reading;
pub mod writer;

use carril_wire::ErrorCode::{self, *};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::*;

use self::writer::Writer;
use crate::client::{Client, error, text, versions};
use crate::requests::{Topic, batch, only};

crate::scenarios! {
    records_and_offsets_commit_at_every_version,
    a_zombie_gets_the_code_that_its_version_knows,
    only_newer_versions_add_their_partition_themselves,
    each_batch_of_a_request_gets_its_own_verdict,
    the_features_ask_for_transactions_v2,
}

fn records_and_offsets_commit_at_every_version(client: &mut Client) {
    let topic = Topic::create(client, "transacted", 1);
    for version in versions::<EndTxnRequest>() {
        let mut writer = Writer::start(client, &format!("every-{version}"));
        assert_eq!(writer.add(client, version.min(3), &topic), None);
        assert_eq!(writer.write(client, version + 7, &topic), None);
        assert_eq!(writer.add_offsets(client, version.min(4)), None);
        assert_eq!(writer.send_offset(client, version, &topic), None);
        assert_eq!(stable_offsets(client, &writer, &topic), [(Some(UnstableOffsetCommit), -1); 2]);
        assert_eq!(writer.commit(client, version), None);
        assert_eq!(stable_offsets(client, &writer, &topic), [(None, 7); 2]);
        assert_eq!((writer.epoch, topic.end(client, 0)), (version / 5, i64::from(version) * 2 + 2));
    }
}

fn a_zombie_gets_the_code_that_its_version_knows(client: &mut Client) {
    let topic = Topic::create(client, "haunted", 1);
    let mut zombie = Writer::start(client, "zombie");
    (0..2).for_each(|_| _ = Writer::start(client, "zombie"));
    for version in 0..=5 {
        let since =
            |first| Some(if version < first { InvalidProducerEpoch } else { ProducerFenced });
        assert_eq!(zombie.add(client, version.min(3), &topic), since(2));
        assert_eq!(zombie.add_offsets(client, version.min(4)), since(2));
        assert_eq!(zombie.commit(client, version), since(2));
        assert_eq!(zombie.init(client, version.max(3)), since(4));
        assert_eq!(zombie.write(client, version + 8, &topic), Some(InvalidProducerEpoch));
        assert_eq!(zombie.send_offset(client, version, &topic), Some(InvalidProducerEpoch));
    }
    assert_eq!(topic.end(client, 0), 0);
}

fn only_newer_versions_add_their_partition_themselves(client: &mut Client) {
    let topic = Topic::create(client, "unannounced", 1);
    let mut writer = Writer::start(client, "forgetful");
    let expected = [Some(InvalidTxnState), Some(TransactionAbortable), None];
    assert_eq!([10, 11, 12].map(|version| writer.write(client, version, &topic)), expected);
    assert_eq!([3, 4, 5].map(|version| writer.send_offset(client, version, &topic)), expected);
    let for_brokers = AddPartitionsToTxnRequest::default();
    assert_eq!(error(client.another().call(4, &for_brokers).error_code), Some(UnsupportedVersion));
}

fn each_batch_of_a_request_gets_its_own_verdict(client: &mut Client) {
    let topic = Topic::create(client, "mixed", 3);
    let writer = Writer::start(client, "mixer");
    assert_eq!(writer.add(client, 3, &topic), None);
    let mut request = writer.request(&Topic::missing(), 0);
    let mut parts = topic.produce(2, batch(b"plain")).topic_data.remove(0);
    for index in [1, 0] {
        parts
            .partition_data
            .append(&mut writer.request(&topic, index).topic_data[0].partition_data);
    }
    request.topic_data.push(parts);
    let replies = client.call(9, &request).responses;
    let codes =
        replies.iter().flat_map(|it| &it.partition_responses).map(|it| error(it.error_code));
    let expected = [Some(UnknownTopicOrPartition), None, Some(InvalidTxnState), None];
    assert_eq!(Vec::from_iter(codes), expected);

    let nameless = writer.request(&topic, 0).with_transactional_id(None);
    let code = only(client.ask(&nameless)).error_code;
    assert_eq!(error(code), Some(TransactionalIdAuthorizationFailed));
}

fn the_features_ask_for_transactions_v2(client: &mut Client) {
    for version in 3..=4 {
        let reply = client.call(version, &ApiVersionsRequest::default());
        let levels = reply.finalized_features.iter().map(|it| (&*it.name, it.max_version_level));
        assert_eq!(Vec::from_iter(levels), [("group.version", 1), ("transaction.version", 2)]);
        assert!(reply.finalized_features_epoch >= 0);
    }
}

/// With `require_stable`, in the layout for one group and in that for several.
fn stable_offsets(
    client: &mut Client,
    writer: &Writer,
    topic: &Topic,
) -> [(Option<ErrorCode>, i64); 2] {
    let (request, group) = (OffsetFetchRequest::default().with_require_stable(true), &writer.name);
    let named = OffsetFetchRequestTopic::default().with_name(topic.name.clone());
    let alone = request.clone().with_topics(Some(vec![named.with_partition_indexes(vec![0])]));
    let older = client.call(7, &alone.with_group_id(text(group))).topics[0].partitions.remove(0);
    let named = OffsetFetchRequestTopics::default().with_name(topic.name.clone());
    let one = OffsetFetchRequestGroup::default().with_group_id(text(group));
    let groups = vec![one.with_topics(Some(vec![named.with_partition_indexes(vec![0])]))];
    let newer =
        client.call(8, &request.with_groups(groups)).groups[0].topics[0].partitions.remove(0);
    [
        (error(older.error_code), older.committed_offset),
        (error(newer.error_code), newer.committed_offset),
    ]
}
