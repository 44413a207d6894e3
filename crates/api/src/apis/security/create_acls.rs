//! CreateAcls: adds ACLs, each by itself.

use carril_metadata::access::{Acl, Pattern, Permission, ResourceKind};
use carril_wire::Refusal;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::{CreateAclsRequest, CreateAclsResponse};

use super::acl_filters::term;
use crate::access::{Operation, Rule};
use crate::apis::decisions::{DEFAULT_TIMEOUT, Deadline};
use crate::apis::fields::{code, message};
use crate::call::{Answer, Call, Handler};

impl Handler for CreateAclsRequest {
    const NAME: &str = "CreateAcls";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |request, code, _| {
        reply(vec![Err(code.into()); request.creations.len()])
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let acls = self.creations.iter().map(acl).collect();
        let create = |acl, left| call.broker().create_acl(call.caller(), acl, left);
        Answer::Now(reply(Deadline::after(DEFAULT_TIMEOUT).for_each(acls, create).await))
    }

    fn codes(response: &CreateAclsResponse) -> impl Iterator<Item = i16> {
        response.results.iter().map(|result| result.error_code)
    }
}

fn acl(wire: &AclCreation) -> Result<Acl, Refusal> {
    Ok(Acl {
        kind: term("resource type", wire.resource_type, ResourceKind::from_code)?,
        name: wire.resource_name.to_string(),
        pattern: term("pattern type", wire.resource_pattern_type, Pattern::from_code)?,
        principal: wire.principal.to_string(),
        host: wire.host.to_string(),
        operation: term("operation", wire.operation, Operation::from_code)?,
        permission: term("permission type", wire.permission_type, Permission::from_code)?,
    })
}

fn reply(outcomes: Vec<Result<(), Refusal>>) -> CreateAclsResponse {
    let results = outcomes.iter().map(|outcome| {
        AclCreationResult::default()
            .with_error_code(code(outcome))
            .with_error_message(message(outcome))
    });
    CreateAclsResponse::default().with_results(results.collect())
}
