//! DescribeGroups: the state and members of groups.

use carril_groups::{Describe, Description, MemberDescription};
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse, GroupId};

use crate::access::{Access, Operation, Resource, Rule};
use crate::apis::fields::{code, message, text};
use crate::apis::walk::{distinct, in_waves};
use crate::call::{Answer, Call, Handler};

const NOT_FOUND_SINCE: i16 = 6;

impl Handler for DescribeGroupsRequest {
    const NAME: &str = "DescribeGroups";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let access = call.access();
        let mut groups =
            in_waves(distinct(self.groups, GroupId::clone), |id| describe(&access, id)).await;
        if self.include_authorized_operations {
            let described = groups.iter_mut().filter(|group| group.error_code == 0);
            for group in described {
                group.authorized_operations = access.operations(Resource::Group(&group.group_id));
            }
        }
        Answer::Now(DescribeGroupsResponse::default().with_groups(groups))
    }

    fn codes(response: &DescribeGroupsResponse) -> impl Iterator<Item = i16> {
        response.groups.iter().map(|group| group.error_code)
    }
}

async fn describe(access: &Access<'_>, id: GroupId) -> DescribedGroup {
    let call = access.call;
    if let Err(denial) = access.require(Operation::Describe, Resource::Group(&id)) {
        return refused(DescribedGroup::default(), denial.into(), call.version).with_group_id(id);
    }
    let dead = DescribedGroup::default().with_group_state(text("Dead"));
    let not_found =
        || Refusal::new(ErrorCode::GroupIdNotFound, format!("Group {} not found.", id.as_str()));
    let found = call.broker().group(Describe { group_id: id.to_string() }).await;
    let group = match found.and_then(|found| found.ok_or_else(not_found)) {
        Ok(description) => described(description),
        Err(refusal) if refusal.code == ErrorCode::GroupIdNotFound => match call.version {
            NOT_FOUND_SINCE.. => refused(dead, refusal, call.version),
            _ => dead,
        },
        Err(refusal) => refused(DescribedGroup::default(), refusal, call.version),
    };
    group.with_group_id(id)
}

fn refused(group: DescribedGroup, refusal: Refusal, version: i16) -> DescribedGroup {
    let outcome = Err::<(), _>(refusal);
    let message = message(&outcome).filter(|_| version >= NOT_FOUND_SINCE);
    group.with_error_code(code(&outcome)).with_error_message(message)
}

fn described(group: Description) -> DescribedGroup {
    DescribedGroup::default()
        .with_group_state(text(group.state.name()))
        .with_protocol_type(text(group.protocol_type))
        .with_protocol_data(text(group.protocol_name))
        .with_members(group.members.into_iter().map(member).collect())
}

fn member(described: MemberDescription) -> DescribedGroupMember {
    DescribedGroupMember::default()
        .with_member_id(text(described.member.member_id))
        .with_group_instance_id(described.member.instance_id.map(text))
        .with_client_id(text(described.client.id))
        .with_client_host(text(described.client.host))
        .with_member_metadata(described.metadata)
        .with_member_assignment(described.assignment)
}
