//! WriteTxnMarkers: an operator's abort of a hung transaction. Coordinators use the peer protocol.

use std::sync::Arc;

use carril_broker::Replica;
use carril_wire::ErrorCode;
use kafka_protocol::messages::write_txn_markers_request::WritableTxnMarker;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};

use super::producer;
use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::deeds::witnessed;
use crate::apis::fields::code;
use crate::apis::lookup;
use crate::apis::walk::{Walk, in_waves};
use crate::call::{Answer, Call, Handler};

impl Handler for WriteTxnMarkersRequest {
    const NAME: &str = "WriteTxnMarkers";
    const ACCESS: Rule<Self> = Rule::Whole(check, refuse);

    async fn serve(self, call: Call) -> Answer<Self> {
        let mut results = Vec::new();
        for marker in self.markers {
            results.push(write(&call, marker).await);
        }
        Answer::Now(WriteTxnMarkersResponse::default().with_markers(results))
    }

    fn codes(response: &WriteTxnMarkersResponse) -> impl Iterator<Item = i16> {
        let topics = response.markers.iter().flat_map(|marker| &marker.topics);
        topics.flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

fn check(_: &WriteTxnMarkersRequest, access: &Access) -> Result<(), ErrorCode> {
    if access.allows(Operation::ClusterAction, Resource::Cluster) {
        return Ok(());
    }
    access.require(Operation::Alter, Resource::Cluster)
}

fn refuse(request: WriteTxnMarkersRequest, code: ErrorCode, _: i16) -> WriteTxnMarkersResponse {
    let results = request.markers.into_iter().map(|mut marker| {
        let outcomes = take_partitions(&mut marker).map(|_| (), |(), _, ()| Err(code));
        result(&marker, outcomes)
    });
    WriteTxnMarkersResponse::default().with_markers(results.collect())
}

async fn write(call: &Call, mut marker: WritableTxnMarker) -> WritableTxnMarkerResult {
    let view = call.view();
    let found = take_partitions(&mut marker).map(
        |name| lookup::cleared_topic(&view, name),
        |topic, index, ()| lookup::replica(&view, *topic, index).cloned(),
    );
    let outcomes = found.through(|all| in_waves(all, |each| abort(call, &marker, each))).await;
    result(&marker, outcomes)
}

fn take_partitions(marker: &mut WritableTxnMarker) -> Walk<()> {
    Walk::merging(marker.topics.drain(..).map(|topic| (topic.name, topic.partition_indexes)))
}

fn result(
    marker: &WritableTxnMarker,
    outcomes: Walk<Result<(), ErrorCode>>,
) -> WritableTxnMarkerResult {
    let topics = outcomes.reply(
        |index, outcome| {
            let partition = WritableTxnMarkerPartitionResult::default().with_partition_index(index);
            partition.with_error_code(code(&outcome))
        },
        |name, all| WritableTxnMarkerTopicResult::default().with_name(name).with_partitions(all),
    );
    WritableTxnMarkerResult::default().with_producer_id(marker.producer_id).with_topics(topics)
}

/// Only a coordinator can know that every partition of a transaction will commit.
async fn abort(
    call: &Call,
    marker: &WritableTxnMarker,
    replica: Result<Arc<Replica>, ErrorCode>,
) -> Result<(), ErrorCode> {
    if marker.transaction_result || marker.producer_id.0 < 0 || marker.producer_epoch < 0 {
        return Err(ErrorCode::InvalidRequest);
    }
    let producer = producer(marker.producer_id, marker.producer_epoch);
    let (replica, broker, epoch) = (replica?, call.broker().clone(), marker.coordinator_epoch);
    let (id, topic, index) = (producer.id.0, replica.topic(), replica.id().index);
    let deed = format!("aborted the transaction of producer {id} in {topic}-{index}");
    let aborted = async move { broker.abort_transaction(replica.id(), producer, epoch).await };
    witnessed(call, deed, aborted).await.map_err(|refusal| refusal.code)
}
