//! InitProducerId: a fresh id for an idempotent producer.

use carril_wire::{ErrorCode, ProducerId, Refusal};
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use crate::apis::fields::code;
use crate::call::{Answer, Call, Handler};

impl Handler for InitProducerIdRequest {
    const NAME: &str = "InitProducerId";

    async fn serve(self, call: Call) -> Answer<Self> {
        let id = match self.transactional_id {
            Some(id) if id.is_empty() => Err(ErrorCode::InvalidRequest),
            Some(_) => Err(no_transactions().code),
            // Every client asks again after this code.
            None => call.broker().producer_id().await.or(Err(ErrorCode::CoordinatorLoadInProgress)),
        };
        Answer::Now(
            InitProducerIdResponse::default()
                .with_error_code(code(&id))
                .with_producer_id(ProducerId::to_wire(id.ok()).into())
                .with_producer_epoch(if id.is_ok() { 0 } else { -1 }),
        )
    }

    fn codes(response: &InitProducerIdResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

/// With any other code, some clients would go on trying until they time out.
pub(in crate::apis) fn no_transactions() -> Refusal {
    let message = "This broker does not support transactions: remove transactional.id.";
    Refusal::new(ErrorCode::TransactionalIdAuthorizationFailed, message)
}
