//! LeaveGroup: removes members from a group.

use carril_groups::{Leave, Outcome};
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::identity;
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::code;
use crate::call::{Answer, Call, Handler};

const BATCHED_SINCE: i16 = 3;

impl Handler for LeaveGroupRequest {
    const NAME: &str = "LeaveGroup";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| access.require(Operation::Read, Resource::Group(&request.group_id)),
        |_, code, _| LeaveGroupResponse::default().with_error_code(code.code()),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        let leaving = match call.version {
            BATCHED_SINCE.. => self.members,
            _ => vec![MemberIdentity::default().with_member_id(self.member_id)],
        };
        let named =
            |each: &MemberIdentity| identity(&each.member_id, each.group_instance_id.as_ref());
        let leave = Leave {
            group_id: self.group_id.to_string(),
            members: leaving.iter().map(named).collect(),
        };
        let response = LeaveGroupResponse::default();
        Answer::Now(match call.broker().group(leave).await {
            Err(refusal) => response.with_error_code(refusal.code.code()),
            Ok(outcomes) if call.version >= BATCHED_SINCE => {
                response.with_members(leaving.into_iter().zip(outcomes).map(member).collect())
            }
            Ok(outcomes) => response.with_error_code(outcomes.first().map_or(0, code)),
        })
    }

    fn codes(response: &LeaveGroupResponse) -> impl Iterator<Item = i16> {
        response.members.iter().map(|member| member.error_code).chain([response.error_code])
    }
}

fn member((member, outcome): (MemberIdentity, Outcome)) -> MemberResponse {
    MemberResponse::default()
        .with_member_id(member.member_id)
        .with_group_instance_id(member.group_instance_id)
        .with_error_code(code(&outcome))
}
