//! AlterConfigs: replaces all of a resource's overrides.

use carril_controller::ConfigChange;
use carril_metadata::Overrides;
use carril_wire::Refusal;
use kafka_protocol::messages::alter_configs_request::AlterConfigsResource;
use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};

use super::alter;
use crate::access::Rule;
use crate::apis::fields::{code, invalid_request, message};
use crate::call::{Answer, Call, Handler};

impl Handler for AlterConfigsRequest {
    const NAME: &str = "AlterConfigs";
    const ACCESS: Rule<Self> = Rule::Parts;

    async fn serve(self, call: Call) -> Answer<Self> {
        let name = |each: &AlterConfigsResource| (each.resource_type, each.resource_name.clone());
        let outcomes = alter(&call, self.resources, self.validate_only, name, change).await;
        let responses = outcomes.into_iter().map(|(each, outcome)| {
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
fn change(asked: &AlterConfigsResource) -> Result<ConfigChange, Refusal> {
    let mut overrides = Overrides::new();
    for (name, value) in
        asked.configs.iter().filter_map(|each| Some((&each.name, each.value.as_ref()?)))
    {
        if overrides.insert(name.to_string(), value.to_string()).is_some() {
            return Err(invalid_request(format!("{:?} is set twice.", name.as_str())));
        }
    }
    Ok(ConfigChange::Replace(overrides))
}
