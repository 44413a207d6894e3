//! EndTxn: commits or aborts a transaction.

use carril_transactions::End;
use carril_wire::batch::Ending;
use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};

use super::{dialect, producer, understood};
use crate::access::{Operation, Resource, Rule};
use crate::call::{Answer, Call, Handler};

const FENCED_SINCE: i16 = 2;
const V2_SINCE: i16 = 5;

impl Handler for EndTxnRequest {
    const NAME: &str = "EndTxn";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| {
            access.require(Operation::Write, Resource::TransactionalId(&request.transactional_id))
        },
        |_, code, _| EndTxnResponse::default().with_error_code(code.code()),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        let end = End {
            transactional_id: self.transactional_id.to_string(),
            producer: producer(self.producer_id, self.producer_epoch),
            ending: if self.committed { Ending::Commit } else { Ending::Abort },
            dialect: dialect(call.version, V2_SINCE),
        };
        let (ended, response) = (call.broker().transaction(end).await, EndTxnResponse::default());
        Answer::Now(match understood(ended, call.version, FENCED_SINCE) {
            Ok(next) => response.with_producer_id(next.id.0.into()).with_producer_epoch(next.epoch),
            Err(code) => response.with_error_code(code.code()),
        })
    }

    fn codes(response: &EndTxnResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}
