//! DescribeCluster: the cluster's id, controller and nodes.

use carril_metadata::{Node, NodeState};
use carril_wire::{ErrorCode, Refusal};
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};

use crate::access::Rule;
use crate::apis::fields::{OPERATIONS_NOT_ASKED, code, message, text};
use crate::apis::lookup;
use crate::call::{Answer, Call, Handler};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

impl Handler for DescribeClusterRequest {
    const NAME: &str = "DescribeCluster";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let outcome = check_endpoint(self.endpoint_type).map(|()| describe(&call, &self));
        let (code, message) = (code(&outcome), message(&outcome));
        Answer::Now(outcome.unwrap_or_default().with_error_code(code).with_error_message(message))
    }

    fn codes(response: &DescribeClusterResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn check_endpoint(kind: i8) -> Result<(), Refusal> {
    match kind {
        BROKERS => Ok(()),
        CONTROLLERS => {
            let message = "Controllers have no port of their own here: use --bootstrap-server.";
            Err(Refusal::new(ErrorCode::MismatchedEndpointType, message))
        }
        _ => Err(ErrorCode::UnsupportedEndpointType.into()),
    }
}

fn describe(call: &Call, request: &DescribeClusterRequest) -> DescribeClusterResponse {
    let (view, me) = (call.view(), call.broker().me().id);
    let mut nodes = lookup::live_nodes(call.broker(), &view);
    if request.include_fenced_brokers {
        nodes.extend(
            view.image.nodes().filter(|node| node.id != me && node.state == NodeState::Fenced),
        );
    }
    let operations = if request.include_cluster_authorized_operations {
        call.access().cluster_operations()
    } else {
        OPERATIONS_NOT_ASKED
    };
    DescribeClusterResponse::default()
        .with_cluster_id(view.image.cluster_id().map(|id| text(id.to_string())).unwrap_or_default())
        .with_controller_id(lookup::controller(call.broker(), &view, call.listener()))
        .with_brokers(nodes.into_iter().filter_map(|node| broker(node, call.listener())).collect())
        .with_cluster_authorized_operations(operations)
}

fn broker(node: &Node, listener: &str) -> Option<DescribeClusterBroker> {
    let lookup::Endpoint { id, host, port, rack } = lookup::endpoint(node, listener)?;
    let broker =
        DescribeClusterBroker::default().with_broker_id(id).with_host(host).with_port(port);
    Some(broker.with_rack(rack).with_is_fenced(node.state == NodeState::Fenced))
}
