//! SyncGroup: waits for the leader's assignment.

use bytes::Bytes;
use carril_groups::SyncGroup;
use carril_wire::ErrorCode;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};

use super::identity;
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{owned, text};
use crate::call::{Answer, Call, Handler};

const PROTOCOL_SINCE: i16 = 5;

impl Handler for SyncGroupRequest {
    const NAME: &str = "SyncGroup";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| access.require(Operation::Read, Resource::Group(&request.group_id)),
        |_, code, _| SyncGroupResponse::default().with_error_code(code.code()),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        if call.version >= PROTOCOL_SINCE
            && (self.protocol_type.is_none() || self.protocol_name.is_none())
        {
            let code = ErrorCode::InconsistentGroupProtocol.code();
            return Answer::Now(SyncGroupResponse::default().with_error_code(code));
        }
        let sync = SyncGroup {
            group_id: self.group_id.to_string(),
            member: identity(&self.member_id, self.group_instance_id.as_ref()),
            generation: self.generation_id,
            protocol_type: owned(self.protocol_type.as_ref()),
            protocol_name: owned(self.protocol_name.as_ref()),
            assignments: self.assignments.iter().map(assignment).collect(),
        };
        Answer::Now(match call.broker().group(sync).await {
            Ok(synced) => SyncGroupResponse::default()
                .with_protocol_type(Some(text(synced.protocol_type)))
                .with_protocol_name(Some(text(synced.protocol_name)))
                .with_assignment(synced.assignment),
            Err(refusal) => SyncGroupResponse::default().with_error_code(refusal.code.code()),
        })
    }

    fn codes(response: &SyncGroupResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn assignment(given: &SyncGroupRequestAssignment) -> (String, Bytes) {
    (given.member_id.to_string(), Bytes::copy_from_slice(&given.assignment))
}
