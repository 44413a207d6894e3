//! AddOffsetsToTxn: makes a group's partition of the offsets topic part of a transaction.

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::{producer, understood};
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::code;
use crate::call::{Answer, Call, Handler};

const FENCED_SINCE: i16 = 2;

impl Handler for AddOffsetsToTxnRequest {
    const NAME: &str = "AddOffsetsToTxn";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| {
            access
                .require(Operation::Write, Resource::TransactionalId(&request.transactional_id))?;
            access.require(Operation::Read, Resource::Group(&request.group_id))
        },
        |_, code, _| AddOffsetsToTxnResponse::default().with_error_code(code.code()),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        let (id, producer) =
            (self.transactional_id.to_string(), producer(self.producer_id, self.producer_epoch));
        let added = call.broker().add_offsets(id, producer, &self.group_id).await;
        let added = understood(added, call.version, FENCED_SINCE);
        Answer::Now(AddOffsetsToTxnResponse::default().with_error_code(code(&added)))
    }

    fn codes(response: &AddOffsetsToTxnResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}
