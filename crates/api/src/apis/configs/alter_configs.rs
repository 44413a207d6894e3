//! AlterConfigs: replaces all of a resource's overrides.

use carril_controller::{AlterConfig, ConfigChange};
use carril_metadata::Overrides;
use carril_wire::Refusal;
use kafka_protocol::messages::alter_configs_request::AlterConfigsResource;
use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};

use super::alteration;
use crate::apis::decisions::{DEFAULT_TIMEOUT, decide};
use crate::apis::fields::{code, invalid_request, message};
use crate::apis::walk::unrepeated;
use crate::call::{Answer, Call, Handler};

impl Handler for AlterConfigsRequest {
    const NAME: &str = "AlterConfigs";

    async fn serve(self, call: Call) -> Answer<Self> {
        let asked =
            unrepeated(self.resources, |each| (each.resource_type, each.resource_name.clone()));
        let commands = asked.iter().map(|(each, once)| {
            Ok(AlterConfig {
                validate_only: self.validate_only,
                ..once.clone().and(command(each))?
            })
        });
        let commands = commands.collect();
        let outcomes = decide(&call, DEFAULT_TIMEOUT, commands).await;
        let responses = asked.into_iter().zip(outcomes).map(|((each, _), outcome)| {
            AlterConfigsResourceResponse::default()
                .with_resource_type(each.resource_type)
                .with_resource_name(each.resource_name)
                .with_error_code(code(&outcome))
                .with_error_message(message(&outcome))
        });
        Answer::Now(AlterConfigsResponse::default().with_responses(responses.collect()))
    }

    fn codes(response: &AlterConfigsResponse) -> impl Iterator<Item = i16> {
        response.responses.iter().map(|resource| resource.error_code)
    }
}

/// A null value is the same as leaving the setting out.
fn command(asked: &AlterConfigsResource) -> Result<AlterConfig, Refusal> {
    let mut overrides = Overrides::new();
    for (name, value) in
        asked.configs.iter().filter_map(|each| Some((&each.name, each.value.as_ref()?)))
    {
        if overrides.insert(name.to_string(), value.to_string()).is_some() {
            return Err(invalid_request(format!("{:?} is set twice.", name.as_str())));
        }
    }
    alteration(asked.resource_type, &asked.resource_name, ConfigChange::Replace(overrides))
}
