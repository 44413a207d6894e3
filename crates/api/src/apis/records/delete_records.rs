//! DeleteRecords: moves the start of partitions forward.

use std::sync::Arc;

use carril_broker::Replica;
use carril_wire::{ErrorCode, Offset};
use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use tokio::time::{Instant, timeout_at};

use crate::access::{Operation, Rule};
use crate::apis::deeds::witnessed_as;
use crate::apis::fields::code;
use crate::apis::walk::{Walk, in_waves};
use crate::apis::{decisions, lookup};
use crate::call::{Answer, Call, Handler};

const HIGH_WATERMARK: i64 = -1;

impl Handler for DeleteRecordsRequest {
    const NAME: &str = "DeleteRecords";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let (access, deadline) =
            (call.access(), Instant::now() + decisions::timeout(self.timeout_ms));
        let asked = Walk::new(self.topics.into_iter().map(|topic| {
            (
                topic.name,
                topic.partitions.into_iter().map(|each| (each.partition_index, each.offset)),
            )
        }));
        let cuts = asked.map(
            |name| lookup::topic(&access, Operation::Delete, name),
            |topic, index, offset| {
                Ok((lookup::replica(&access.view, *topic, index)?.clone(), offset))
            },
        );
        let starts = cuts.through(|all| in_waves(all, |each| cut(&call, each, deadline))).await;
        Answer::Now(DeleteRecordsResponse::default().with_topics(
            starts.reply(partition, |name, all| {
                DeleteRecordsTopicResult::default().with_name(name).with_partitions(all)
            }),
        ))
    }

    fn codes(response: &DeleteRecordsResponse) -> impl Iterator<Item = i16> {
        response.topics.iter().flat_map(|topic| &topic.partitions).map(|each| each.error_code)
    }
}

async fn cut(
    call: &Call,
    asked: Result<(Arc<Replica>, i64), ErrorCode>,
    deadline: Instant,
) -> Result<Offset, ErrorCode> {
    let (replica, offset) = asked?;
    if offset < HIGH_WATERMARK {
        return Err(ErrorCode::OffsetOutOfRange);
    }
    let deed = format!("deleted the records of {}-{}", replica.topic(), replica.id().index);
    let asked = match offset {
        HIGH_WATERMARK => format!("{deed} before its end"),
        _ => format!("{deed} before offset {offset}"),
    };
    let deleted = async move {
        let start = timeout_at(deadline, replica.delete_records(Offset::from_wire(offset))).await;
        Ok(start.unwrap_or(Err(ErrorCode::RequestTimedOut))?)
    };
    let done = move |start: &Offset| vec![format!("{deed} before offset {}", start.0)];
    witnessed_as(call, asked, deleted, done).await.map_err(|refusal| refusal.code)
}

fn partition(index: i32, start: Result<Offset, ErrorCode>) -> DeleteRecordsPartitionResult {
    DeleteRecordsPartitionResult::default()
        .with_partition_index(index)
        .with_error_code(code(&start))
        .with_low_watermark(Offset::to_wire(start.ok()))
}
