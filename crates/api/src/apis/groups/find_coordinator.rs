//! FindCoordinator: which node serves a group or a transactional id.

use carril_wire::{ErrorCode, NodeId, Refusal};
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use crate::access::{Operation, Resource, Rule};
use crate::apis::fields::{code, invalid_request, message};
use crate::apis::lookup::{self, Endpoint};
use crate::apis::walk::{distinct, in_waves};
use crate::call::{Answer, Call, Handler};

const BATCHED_SINCE: i16 = 4;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

impl Handler for FindCoordinatorRequest {
    const NAME: &str = "FindCoordinator";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let response = FindCoordinatorResponse::default();
        if call.version >= BATCHED_SINCE {
            let keys = distinct(self.coordinator_keys, StrBytes::clone);
            let found = in_waves(keys, |key| coordinator(&call, self.key_type, key)).await;
            return Answer::Now(response.with_coordinators(found));
        }
        let found = coordinator(&call, self.key_type, self.key).await;
        Answer::Now(
            response
                .with_error_code(found.error_code)
                .with_error_message(found.error_message)
                .with_node_id(found.node_id)
                .with_host(found.host)
                .with_port(found.port),
        )
    }

    fn codes(response: &FindCoordinatorResponse) -> impl Iterator<Item = i16> {
        response.coordinators.iter().map(|each| each.error_code).chain([response.error_code])
    }
}

async fn coordinator(call: &Call, kind: i8, key: StrBytes) -> Coordinator {
    let found = find(call, kind, &key).await.and_then(|id| endpoint(call, id));
    let reply = Coordinator::default()
        .with_key(key)
        .with_error_code(code(&found))
        .with_error_message(message(&found));
    match found {
        Ok(node) => reply.with_node_id(node.id).with_host(node.host).with_port(node.port),
        Err(_) => reply.with_node_id((-1).into()).with_port(-1),
    }
}

async fn find(call: &Call, kind: i8, key: &str) -> Result<NodeId, Refusal> {
    match kind {
        GROUP => {
            call.access().require(Operation::Describe, Resource::Group(key))?;
            call.broker().find_coordinator(key).await
        }
        TRANSACTION => {
            call.access().require(Operation::Describe, Resource::TransactionalId(key))?;
            call.broker().find_transaction_coordinator(key).await
        }
        _ => Err(invalid_request(format!("There is no coordinator for keys of type {kind}."))),
    }
}

fn endpoint(call: &Call, id: NodeId) -> Result<Endpoint, Refusal> {
    let endpoint =
        call.view().image.node(id).and_then(|node| lookup::endpoint(node, call.listener()));
    Ok(endpoint.ok_or(ErrorCode::CoordinatorNotAvailable)?)
}
