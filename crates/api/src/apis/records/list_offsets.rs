//! ListOffsets: a partition's first or last offset, or the one at a time.

use std::sync::Arc;

use carril_broker::{Isolation, Located, Replica, Seek};
use carril_wire::{ErrorCode, LeaderEpoch, Offset, Timestamp};
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};

use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{code, isolation};
use crate::apis::lookup;
use crate::apis::walk::{Walk, in_waves};
use crate::call::{Answer, Call, Handler};

const EPOCHS_SINCE: i16 = 4;
const OFFSET_NOT_AVAILABLE_SINCE: i16 = 5;

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;

type Search = (Option<Seek>, Option<LeaderEpoch>, Arc<Replica>);
type Outcome = Result<Option<Located>, ErrorCode>;

impl Handler for ListOffsetsRequest {
    const NAME: &str = "ListOffsets";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let (access, version) = (call.access(), call.version);
        let isolation = isolation(self.isolation_level);
        let asked = Walk::new(self.topics.into_iter().map(|topic| {
            (topic.name, topic.partitions.into_iter().map(|each| (each.partition_index, each)))
        }));
        let searches = asked.refuse_repeats().map(
            |name| {
                let verdict = access.require(Operation::Describe, Resource::Topic(name));
                verdict.map(|()| lookup::cleared_topic(&access.view, name))
            },
            |topic, index, asked| {
                let (topic, asked) = ((*topic)?, asked?);
                let seek = seek(asked.timestamp, version)?;
                let epoch = LeaderEpoch::from_wire(asked.current_leader_epoch);
                Ok((seek, epoch, lookup::replica(&access.view, topic, index)?.clone()))
            },
        );
        let found =
            searches.through(|all| in_waves(all, |each| search(each, isolation, version))).await;
        Answer::Now(ListOffsetsResponse::default().with_topics(found.reply(
            |index, outcome| partition(index, outcome, version),
            |name, all| ListOffsetsTopicResponse::default().with_name(name).with_partitions(all),
        )))
    }

    fn codes(response: &ListOffsetsResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

/// `None` where there is nothing to find.
fn seek(timestamp: i64, version: i16) -> Result<Option<Seek>, ErrorCode> {
    match (timestamp, version) {
        (time @ 0.., _) => Ok(Some(Seek::Time(Timestamp(time)))),
        (LATEST, _) => Ok(Some(Seek::Latest)),
        (EARLIEST, _) | (EARLIEST_LOCAL, 8..) => Ok(Some(Seek::Earliest)),
        (MAX_TIMESTAMP, 7..) => Ok(Some(Seek::MaxTimestamp)),
        // No record is ever moved to another tier.
        (LATEST_TIERED, 9..) => Ok(None),
        _ => Err(ErrorCode::UnsupportedVersion),
    }
}

async fn search(asked: Result<Search, ErrorCode>, isolation: Isolation, version: i16) -> Outcome {
    let (Some(seek), epoch, replica) = asked? else { return Ok(None) };
    match replica.find_offset(seek, epoch, isolation).await {
        Err(ErrorCode::OffsetNotAvailable) if version < OFFSET_NOT_AVAILABLE_SINCE => {
            Err(ErrorCode::LeaderNotAvailable)
        }
        outcome => outcome,
    }
}

fn partition(index: i32, outcome: Outcome, version: i16) -> ListOffsetsPartitionResponse {
    let found = outcome.as_ref().ok().and_then(Option::as_ref);
    let epoch = found.and_then(|found| found.epoch).filter(|_| version >= EPOCHS_SINCE);
    ListOffsetsPartitionResponse::default()
        .with_partition_index(index)
        .with_error_code(code(&outcome))
        .with_offset(Offset::to_wire(found.map(|found| found.offset)))
        .with_timestamp(Timestamp::to_wire(found.and_then(|found| found.timestamp)))
        .with_leader_epoch(LeaderEpoch::to_wire(epoch))
}
