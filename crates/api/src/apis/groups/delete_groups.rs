//! DeleteGroups: removes empty groups with their offsets.

use carril_groups::Delete;
use carril_wire::Refusal;
use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse, GroupId};

use crate::access::{Operation, Resource, Rule};
use crate::apis::deeds::witnessed;
use crate::apis::fields::code;
use crate::apis::walk::{distinct, in_waves};
use crate::call::{Answer, Call, Handler};

impl Handler for DeleteGroupsRequest {
    const NAME: &str = "DeleteGroups";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let results = in_waves(distinct(self.groups_names, GroupId::clone), |id| result(&call, id));
        Answer::Now(DeleteGroupsResponse::default().with_results(results.await))
    }

    fn codes(response: &DeleteGroupsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|group| group.error_code)
    }
}

async fn result(call: &Call, id: GroupId) -> DeletableGroupResult {
    let outcome = delete(call, &id).await;
    DeletableGroupResult::default().with_group_id(id).with_error_code(code(&outcome))
}

async fn delete(call: &Call, id: &str) -> Result<(), Refusal> {
    call.access().require(Operation::Delete, Resource::Group(id))?;
    let deed = format!("deleted group {id:?}");
    witnessed(call, deed, call.broker().group(Delete { group_id: id.to_owned() })).await
}
