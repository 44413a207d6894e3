//! AddRaftVoter: lets a node vote on metadata. Its address and directory are those it registered.

use carril_broker::VoterChange;
use carril_wire::Refusal;
use kafka_protocol::messages::{AddRaftVoterRequest, AddRaftVoterResponse};

use super::{change_voters, check_cluster, voter};
use crate::access::{Operation, Rule};
use crate::apis::decisions::timeout;
use crate::apis::fields::{code, message};
use crate::call::{Answer, Call, Handler};

impl Handler for AddRaftVoterRequest {
    const NAME: &str = "AddRaftVoter";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |_, code, _| {
        AddRaftVoterResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let outcome = add(&call, &self).await;
        let response = AddRaftVoterResponse::default().with_error_code(code(&outcome));
        Answer::Now(response.with_error_message(message(&outcome)))
    }

    fn codes(response: &AddRaftVoterResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

async fn add(call: &Call, request: &AddRaftVoterRequest) -> Result<(), Refusal> {
    check_cluster(call, request.cluster_id.as_ref())?;
    let change = VoterChange { add: Some(voter(request.voter_id)?), remove: None };
    change_voters(call, change, timeout(request.timeout_ms)).await
}
