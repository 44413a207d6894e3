//! DeleteAcls: deletes what each filter picks.
//!
//! An ACL is listed under the first filter that picks it, so repeating one cannot multiply the reply.

use carril_metadata::access::{Acl, AclFilter};
use carril_wire::Refusal;
use kafka_protocol::messages::delete_acls_response::{
    DeleteAclsFilterResult, DeleteAclsMatchingAcl,
};
use kafka_protocol::messages::{DeleteAclsRequest, DeleteAclsResponse};

use super::acl_filters::filter;
use crate::access::{Operation, Rule};
use crate::apis::decisions::{DEFAULT_TIMEOUT, Deadline};
use crate::apis::fields::{code, message, text};
use crate::call::{Answer, Call, Handler};

impl Handler for DeleteAclsRequest {
    const NAME: &str = "DeleteAcls";
    const ACCESS: Rule<Self> = Rule::Cluster(Operation::Alter, |request, code, _| {
        reply(vec![Err(code.into()); request.filters.len()])
    });

    async fn serve(self, call: Call) -> Answer<Self> {
        let filters: Vec<_> = self.filters.iter().map(filter).collect();
        let delete = |filter, left| call.broker().delete_acls(call.caller(), filter, left);
        let (deadline, mut outcomes) = (Deadline::after(DEFAULT_TIMEOUT), Vec::new());
        // The controller must not search all ACLs many times between two heartbeats.
        for some in filters.split_inclusive(is_wide) {
            outcomes.extend(deadline.for_each(some.to_vec(), delete).await);
        }
        Answer::Now(reply(outcomes))
    }

    fn codes(response: &DeleteAclsResponse) -> impl Iterator<Item = i16> {
        response.filter_results.iter().map(|result| result.error_code)
    }
}

fn is_wide(filter: &Result<AclFilter, Refusal>) -> bool {
    filter.as_ref().is_ok_and(|filter| filter.exact_name().is_none() || filter.principal.is_none())
}

fn reply(outcomes: Vec<Result<Vec<Acl>, Refusal>>) -> DeleteAclsResponse {
    let results = outcomes.into_iter().map(|outcome| {
        DeleteAclsFilterResult::default()
            .with_error_code(code(&outcome))
            .with_error_message(message(&outcome))
            .with_matching_acls(outcome.into_iter().flatten().map(deleted).collect())
    });
    DeleteAclsResponse::default().with_filter_results(results.collect())
}

fn deleted(acl: Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(acl.kind.code())
        .with_resource_name(text(acl.name))
        .with_pattern_type(acl.pattern.code())
        .with_principal(text(acl.principal))
        .with_host(text(acl.host))
        .with_operation(acl.operation.code())
        .with_permission_type(acl.permission.code())
}
