//! Listing and describing transactions, and an operator's abort.

use carril_wire::ErrorCode::{self, *};
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::Writer;
use crate::client::{Client, error, text, versions};
use crate::node::eventually;
use crate::requests::Topic;

crate::scenarios! {
    transactions_are_listed_through_filters,
    an_operator_may_abort_but_not_commit,
}

fn transactions_are_listed_through_filters(client: &mut Client) {
    let topic = Topic::create(client, "inspected", 1);
    let [mut busy, idle] = ["listed-busy", "listed-idle"].map(|name| Writer::start(client, name));
    assert_eq!(busy.write(client, 12, &topic), None);
    let both = ListTransactionsRequest::default().with_producer_id_filters(vec![busy.id, idle.id]);
    eventually(|| client.ask(&both).transaction_states.len() == 2);
    let ongoing =
        both.clone().with_state_filters(["Ongoing", "Dead", "Odd", "Odd"].map(text).into());
    for version in versions::<ListTransactionsRequest>() {
        let reply = client.call(version, &ongoing);
        assert_eq!(reply.unknown_state_filters, [StrBytes::from("Odd")]);
        assert_eq!(
            Vec::from_iter(reply.transaction_states.iter().map(|it| it.producer_id)),
            [busy.id]
        );
    }
    let mut matching = |pattern| {
        let reply = client.ask(&both.clone().with_transactional_id_pattern(Some(text(pattern))));
        (error(reply.error_code), reply.transaction_states.len())
    };
    let expected = [(None, 2), (None, 1), (None, 0), (Some(InvalidRegularExpression), 0)];
    assert_eq!(["", ".*-idle", "idle", "("].map(&mut matching), expected);
}

fn an_operator_may_abort_but_not_commit(client: &mut Client) {
    let (topic, mut writer) = (Topic::create(client, "hung", 1), Writer::start(client, "hung"));
    assert_eq!(writer.write(client, 12, &topic), None);
    let named = WritableTxnMarkerTopic::default().with_name(topic.name.clone());
    let abort = WritableTxnMarker::default()
        .with_producer_id(writer.id)
        .with_producer_epoch(writer.epoch)
        .with_topics(vec![named.with_partition_indexes(vec![0])]);
    for (marker, code, began) in [
        (abort.clone().with_transaction_result(true), Some(InvalidRequest), 0),
        (abort.clone().with_producer_epoch(-1), Some(InvalidRequest), 0),
        (abort.clone().with_producer_epoch(9), Some(InvalidProducerEpoch), 0),
        (abort.clone(), None, -1),
        (abort, None, -1),
    ] {
        assert_eq!((mark(client, marker), open_since(client, &topic)), (code, began));
    }
    assert_eq!(topic.end(client, 0), 2);
}

fn mark(client: &mut Client, marker: WritableTxnMarker) -> Option<ErrorCode> {
    let reply = client.ask(&WriteTxnMarkersRequest::default().with_markers(vec![marker]));
    error(reply.markers[0].topics[0].partitions[0].error_code)
}

fn open_since(client: &mut Client, topic: &Topic) -> i64 {
    let named = TopicRequest::default().with_name(topic.name.clone());
    let topics = vec![named.with_partition_indexes(vec![0, 0, 1])];
    let reply = client.ask(&DescribeProducersRequest::default().with_topics(topics));
    let [known, unknown] = &reply.topics[0].partitions[..] else { panic!("{reply:?}") };
    assert_eq!(error(unknown.error_code), Some(UnknownTopicOrPartition));
    known.active_producers[0].current_txn_start_offset
}
