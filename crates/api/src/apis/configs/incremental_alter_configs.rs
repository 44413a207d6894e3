//! IncrementalAlterConfigs: sets, deletes or extends single settings.

use carril_controller::{AlterConfig, ConfigChange};
use carril_metadata::settings::Edit;
use carril_wire::Refusal;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};

use super::alteration;
use crate::apis::decisions::{DEFAULT_TIMEOUT, decide};
use crate::apis::fields::{code, message};
use crate::apis::walk::unrepeated;
use crate::call::{Answer, Call, Handler};

impl Handler for IncrementalAlterConfigsRequest {
    const NAME: &str = "IncrementalAlterConfigs";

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
        Answer::Now(IncrementalAlterConfigsResponse::default().with_responses(responses.collect()))
    }

    fn codes(response: &IncrementalAlterConfigsResponse) -> impl Iterator<Item = i16> {
        response.responses.iter().map(|resource| resource.error_code)
    }
}

fn command(asked: &AlterConfigsResource) -> Result<AlterConfig, Refusal> {
    let edit = |each: &AlterableConfig| {
        Edit::from_wire(&each.name, each.config_operation, each.value.as_deref())
    };
    let edits = asked.configs.iter().map(edit).collect::<Result<_, _>>()?;
    alteration(asked.resource_type, &asked.resource_name, ConfigChange::Edit(edits))
}
