//! ListConfigResources: everything that has settings.

use carril_wire::ErrorCode;
use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};

use super::{BROKER, GROUP, TOPIC};
use crate::access::{Operation, Rule};
use crate::apis::fields::text;
use crate::apis::lookup;
use crate::call::{Answer, Call, Handler};

/// Version 0 lists only subscriptions to client metrics, of which there are none.
const TYPES_SINCE: i16 = 1;
/// Broker loggers and client metrics: Kafka's tools ask for them, and neither has settings.
const EMPTY_TYPES: [i8; 2] = [8, 16];

impl Handler for ListConfigResourcesRequest {
    const NAME: &str = "ListConfigResources";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::DescribeConfigs, |_, code, _| {
        ListConfigResourcesResponse::default().with_error_code(code.code())
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let (view, types) = (call.view(), self.resource_types);
        let response = ListConfigResourcesResponse::default();
        if !types
            .iter()
            .all(|kind| [TOPIC, BROKER, GROUP].contains(kind) || EMPTY_TYPES.contains(kind))
        {
            return Answer::Now(response.with_error_code(ErrorCode::UnsupportedVersion.code()));
        }
        let wants =
            |kind| call.version >= TYPES_SINCE && (types.is_empty() || types.contains(&kind));
        let mut resources = Vec::new();
        if wants(BROKER) {
            let nodes = lookup::live_nodes(call.broker(), &view).into_iter();
            resources.extend(nodes.map(|node| resource(BROKER, node.id.to_string())));
        }
        if wants(TOPIC) {
            resources
                .extend(view.image.topics().map(|topic| resource(TOPIC, topic.name.to_string())));
        }
        if wants(GROUP) {
            resources.extend(view.image.configured_groups().map(|id| resource(GROUP, id.into())));
        }
        Answer::Now(response.with_config_resources(resources))
    }

    fn codes(response: &ListConfigResourcesResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn resource(kind: i8, name: String) -> ConfigResource {
    ConfigResource::default().with_resource_type(kind).with_resource_name(text(name))
}
