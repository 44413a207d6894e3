//! IncrementalAlterConfigs: sets, deletes or extends single settings.

use carril_controller::ConfigChange;
use carril_metadata::settings::Edit;
use carril_wire::Refusal;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};

use super::alter;
use crate::access::Rule;
use crate::apis::fields::{code, message};
use crate::call::{Answer, Call, Handler};

impl Handler for IncrementalAlterConfigsRequest {
    const NAME: &str = "IncrementalAlterConfigs";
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
        Answer::Now(IncrementalAlterConfigsResponse::default().with_responses(responses.collect()))
    }

    fn codes(response: &IncrementalAlterConfigsResponse) -> impl Iterator<Item = i16> {
        response.responses.iter().map(|resource| resource.error_code)
    }
}

fn change(asked: &AlterConfigsResource) -> Result<ConfigChange, Refusal> {
    let edit = |each: &AlterableConfig| {
        Edit::from_wire(&each.name, each.config_operation, each.value.as_deref())
    };
    let edits = asked.configs.iter().map(edit).collect::<Result<_, _>>()?;
    Ok(ConfigChange::Edit(edits))
}
