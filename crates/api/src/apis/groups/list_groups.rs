//! ListGroups: the groups that this node coordinates.

use std::collections::BTreeSet;

use carril_groups::{List, Listing};
use carril_wire::ErrorCode;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;

use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::text;
use crate::call::{Answer, Call, Handler};

impl Handler for ListGroupsRequest {
    const NAME: &str = "ListGroups";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let response = ListGroupsResponse::default();
        Answer::Now(match list(&call).await {
            Ok(groups) => {
                let (states, types) = (filter(&self.states_filter), filter(&self.types_filter));
                let wanted =
                    |group: &Listing| types(group.group_type.name()) && states(group.state.name());
                response.with_groups(groups.into_iter().filter(wanted).map(listed).collect())
            }
            Err(code) => response.with_error_code(code.code()),
        })
    }

    fn codes(response: &ListGroupsResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

/// A part of the list must not pass for all of it, unless the rest has gone to another node.
async fn list(call: &Call) -> Result<Vec<Listing>, ErrorCode> {
    if !call.view().is_current {
        return Err(ErrorCode::CoordinatorLoadInProgress);
    }
    let mut groups = Vec::<Listing>::new();
    for part in call.broker().each_coordinator(List).await {
        match part.map_err(|refusal| refusal.code) {
            Err(ErrorCode::NotCoordinator) => {}
            part => groups.extend(part?),
        }
    }
    let access = call.access();
    if !access.allows(Operation::Describe, Resource::Cluster) {
        groups.retain(|group| access.allows(Operation::Describe, Resource::Group(&group.group_id)));
    }
    Ok(groups)
}

/// An empty filter lets everything pass.
fn filter(words: &[StrBytes]) -> impl Fn(&str) -> bool {
    let words: BTreeSet<_> = words.iter().map(|word| word.trim().to_lowercase()).collect();
    move |word| words.is_empty() || words.contains(&word.to_lowercase())
}

fn listed(group: Listing) -> ListedGroup {
    ListedGroup::default()
        .with_group_id(text(group.group_id))
        .with_protocol_type(text(group.protocol_type))
        .with_group_state(text(group.state.name()))
        .with_group_type(text(group.group_type.name()))
}
