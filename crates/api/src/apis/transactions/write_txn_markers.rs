//! WriteTxnMarkers: an operator's abort of a hung transaction. Coordinators use the peer protocol.

use carril_wire::{ErrorCode, PartitionId};
use kafka_protocol::messages::write_txn_markers_request::WritableTxnMarker;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};

use super::producer;
use crate::apis::fields::code;
use crate::apis::lookup;
use crate::apis::walk::{Walk, in_waves};
use crate::call::{Answer, Call, Handler};

impl Handler for WriteTxnMarkersRequest {
    const NAME: &str = "WriteTxnMarkers";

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

async fn write(call: &Call, mut marker: WritableTxnMarker) -> WritableTxnMarkerResult {
    let (view, topics) = (call.view(), std::mem::take(&mut marker.topics));
    let found = Walk::merging(topics.into_iter().map(|it| (it.name, it.partition_indexes))).map(
        |name| lookup::topic(&view, name),
        |topic, index, ()| Ok(lookup::replica(&view, *topic, index)?.id()),
    );
    let outcomes = found.through(|all| in_waves(all, |each| abort(call, &marker, each))).await;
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
    partition: Result<PartitionId, ErrorCode>,
) -> Result<(), ErrorCode> {
    if marker.transaction_result || marker.producer_id.0 < 0 || marker.producer_epoch < 0 {
        return Err(ErrorCode::InvalidRequest);
    }
    let producer = producer(marker.producer_id, marker.producer_epoch);
    let aborted = call.broker().abort_transaction(partition?, producer, marker.coordinator_epoch);
    aborted.await.map_err(|refusal| refusal.code)
}
