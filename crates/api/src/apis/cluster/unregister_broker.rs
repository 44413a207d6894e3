//! UnregisterBroker: forgets a node that has stopped for good.

use carril_controller::UnregisterNode;
use carril_wire::NodeId;
use kafka_protocol::messages::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use crate::access::{Operation, Rule};
use crate::apis::decisions::{DEFAULT_TIMEOUT, decide_one};
use crate::apis::fields::{code, message};
use crate::call::{Answer, Call, Handler};

impl Handler for UnregisterBrokerRequest {
    const NAME: &str = "UnregisterBroker";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |_, code, _| {
        UnregisterBrokerResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let command = UnregisterNode(NodeId(self.broker_id.0));
        let outcome = decide_one(&call, command, DEFAULT_TIMEOUT).await;
        let response = UnregisterBrokerResponse::default().with_error_code(code(&outcome));
        Answer::Now(response.with_error_message(message(&outcome)))
    }

    fn codes(response: &UnregisterBrokerResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}
