//! RemoveRaftVoter: takes a node's vote on metadata away.

use carril_broker::VoterChange;
use carril_wire::Refusal;
use kafka_protocol::messages::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};

use super::{change_voters, check_cluster, voter};
use crate::access::{Operation, Rule};
use crate::apis::decisions::DEFAULT_TIMEOUT;
use crate::apis::fields::{code, message};
use crate::call::{Answer, Call, Handler};

impl Handler for RemoveRaftVoterRequest {
    const NAME: &str = "RemoveRaftVoter";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |_, code, _| {
        RemoveRaftVoterResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let outcome = remove(&call, &self).await;
        let response = RemoveRaftVoterResponse::default().with_error_code(code(&outcome));
        Answer::Now(response.with_error_message(message(&outcome)))
    }

    fn codes(response: &RemoveRaftVoterResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

async fn remove(call: &Call, request: &RemoveRaftVoterRequest) -> Result<(), Refusal> {
    check_cluster(call, request.cluster_id.as_ref())?;
    let change = VoterChange { add: None, remove: Some(voter(request.voter_id)?) };
    change_voters(call, change, DEFAULT_TIMEOUT).await
}
