//! InitProducerId: a fresh id for an idempotent producer, or a transactional id's next epoch.

use carril_transactions::Init;
use carril_wire::{ErrorCode, Producer, ProducerId};
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{producer, understood};
use crate::access::{Access, Operation, Resource, ResourceKind, Rule};
use crate::apis::fields::{code, millis};
use crate::call::{Answer, Call, Handler};

const FENCED_SINCE: i16 = 4;

impl Handler for InitProducerIdRequest {
    const NAME: &str = "InitProducerId";
    const ACCESS: Rule<Self> = Rule::Whole(check, |_, code, _| response(Err(code)));

    async fn serve(self, call: Call) -> Answer<Self> {
        Answer::Now(response(grant(&call, self).await))
    }

    fn codes(response: &InitProducerIdResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn check(request: &InitProducerIdRequest, access: &Access) -> Result<(), ErrorCode> {
    match &request.transactional_id {
        Some(id) => access.require(Operation::Write, Resource::TransactionalId(id)),
        None if access.allows_any(Operation::Write, ResourceKind::Topic) => Ok(()),
        None => access.require(Operation::IdempotentWrite, Resource::Cluster),
    }
}

fn response(granted: Result<Producer, ErrorCode>) -> InitProducerIdResponse {
    InitProducerIdResponse::default()
        .with_error_code(code(&granted))
        .with_producer_id(ProducerId::to_wire(granted.ok().map(|it| it.id)).into())
        .with_producer_epoch(granted.map_or(-1, |it| it.epoch))
}

async fn grant(call: &Call, request: InitProducerIdRequest) -> Result<Producer, ErrorCode> {
    let current = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(ErrorCode::InvalidRequest),
        _ => Some(producer(request.producer_id, request.producer_epoch)),
    };
    let Some(id) = request.transactional_id else {
        // Every client asks again after this code.
        let id = call.broker().producer_id().await.or(Err(ErrorCode::CoordinatorLoadInProgress))?;
        return Ok(Producer { id, epoch: 0 });
    };
    if id.is_empty() {
        return Err(ErrorCode::InvalidRequest);
    }
    let timeout = millis(request.transaction_timeout_ms).unwrap_or_default();
    let init = Init { transactional_id: id.to_string(), timeout, current };
    understood(call.broker().transaction(init).await, call.version, FENCED_SINCE)
}
