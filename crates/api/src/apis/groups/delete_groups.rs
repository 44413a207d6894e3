//! DeleteGroups: removes empty groups with their offsets.

use carril_groups::Delete;
use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse, GroupId};

use crate::apis::fields::code;
use crate::apis::walk::{distinct, in_waves};
use crate::call::{Answer, Call, Handler};

impl Handler for DeleteGroupsRequest {
    const NAME: &str = "DeleteGroups";

    async fn serve(self, call: Call) -> Answer<Self> {
        let results = in_waves(distinct(self.groups_names, GroupId::clone), |id| delete(&call, id));
        Answer::Now(DeleteGroupsResponse::default().with_results(results.await))
    }

    fn codes(response: &DeleteGroupsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|group| group.error_code)
    }
}

async fn delete(call: &Call, id: GroupId) -> DeletableGroupResult {
    let outcome = call.broker().group(Delete { group_id: id.to_string() }).await;
    DeletableGroupResult::default().with_group_id(id).with_error_code(code(&outcome))
}
