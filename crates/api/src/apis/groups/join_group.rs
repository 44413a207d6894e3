//! JoinGroup: waits for the group's next generation.

use bytes::Bytes;
use carril_groups::{Dialect, Join, JoinOutcome, Joined, Protocol, Subscription};
use carril_wire::ErrorCode;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;

use super::{client, identity};
use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{millis, text};
use crate::call::{Answer, Call, Handler};

const NULL_PROTOCOL_SINCE: i16 = 7;

impl Handler for JoinGroupRequest {
    const NAME: &str = "JoinGroup";
    const ACCESS: Rule<Self> = Rule::Whole(
        |request, access| access.require(Operation::Read, Resource::Group(&request.group_id)),
        |_, code, version| refused(code, StrBytes::new(), version),
    );

    async fn serve(self, call: Call) -> Answer<Self> {
        Answer::Now(match call.broker().group(join(&self, &call)).await {
            Ok(JoinOutcome::Joined(generation)) => joined(generation),
            Ok(JoinOutcome::MemberIdRequired(id)) => {
                refused(ErrorCode::MemberIdRequired, text(id), call.version)
            }
            Err(refusal) => refused(refusal.code, self.member_id, call.version),
        })
    }

    fn codes(response: &JoinGroupResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn join(request: &JoinGroupRequest, call: &Call) -> Join {
    Join {
        group_id: request.group_id.to_string(),
        member: identity(&request.member_id, request.group_instance_id.as_ref()),
        client: client(call),
        session_timeout: millis(request.session_timeout_ms).unwrap_or_default(),
        rebalance_timeout: millis(request.rebalance_timeout_ms),
        protocol_type: request.protocol_type.to_string(),
        protocols: request.protocols.iter().map(protocol).collect(),
        dialect: match call.version {
            ..4 => Dialect::Original,
            4..9 => Dialect::MemberIdRequired,
            9.. => Dialect::SkipAssignment,
        },
    }
}

fn protocol(offered: &JoinGroupRequestProtocol) -> Protocol {
    Protocol { name: offered.name.to_string(), metadata: Bytes::copy_from_slice(&offered.metadata) }
}

fn joined(joined: Joined) -> JoinGroupResponse {
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(text(joined.protocol_type)))
        .with_protocol_name(Some(text(joined.protocol_name)))
        .with_leader(text(joined.leader))
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(text(joined.member_id))
        .with_members(joined.members.into_iter().map(member).collect())
}

fn member(Subscription { member, metadata }: Subscription) -> JoinGroupResponseMember {
    JoinGroupResponseMember::default()
        .with_member_id(text(member.member_id))
        .with_group_instance_id(member.instance_id.map(text))
        .with_metadata(metadata)
}

fn refused(code: ErrorCode, member_id: StrBytes, version: i16) -> JoinGroupResponse {
    JoinGroupResponse::default()
        .with_error_code(code.code())
        .with_member_id(member_id)
        .with_protocol_name((version < NULL_PROTOCOL_SINCE).then(StrBytes::new))
}
