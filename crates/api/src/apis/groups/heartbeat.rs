//! Heartbeat: keeps a member in its group, and tells it of a rebalance.

use carril_groups::Heartbeat;
use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use super::identity;
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::code;
use crate::call::{Answer, Call, Handler};

impl Handler for HeartbeatRequest {
    const NAME: &str = "Heartbeat";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| access.require(Operation::Read, Resource::Group(&request.group_id)),
        |_, code, _| HeartbeatResponse::default().with_error_code(code.code()),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        let heartbeat = Heartbeat {
            group_id: self.group_id.to_string(),
            member: identity(&self.member_id, self.group_instance_id.as_ref()),
            generation: self.generation_id,
        };
        let outcome = call.broker().group(heartbeat).await;
        Answer::Now(HeartbeatResponse::default().with_error_code(code(&outcome)))
    }

    fn codes(response: &HeartbeatResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}
