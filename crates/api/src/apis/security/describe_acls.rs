//! DescribeAcls: lists the ACLs that a filter picks, by resource.

use carril_metadata::access::Acl;
use carril_wire::Refusal;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::acl_filters::filter;
use crate::access::{Operation, Rule};
use crate::apis::fields::{code, message, text};
use crate::call::{Answer, Call, Handler};

impl Handler for DescribeAclsRequest {
    const NAME: &str = "DescribeAcls";
    const ACCESS: Rule<Self> =
        Rule::Cluster(Operation::Describe, |_, code, _| reply(Err(code.into())));

    async fn serve(self, call: Call) -> Answer<Self> {
        let view = call.view();
        let asked = DeleteAclsFilter::default()
            .with_resource_type_filter(self.resource_type_filter)
            .with_resource_name_filter(self.resource_name_filter)
            .with_pattern_type_filter(self.pattern_type_filter)
            .with_principal_filter(self.principal_filter)
            .with_host_filter(self.host_filter)
            .with_operation(self.operation)
            .with_permission_type(self.permission_type);
        let filter = view.keeps_acls().and_then(|()| filter(&asked));
        Answer::Now(reply(filter.map(|filter| view.image.acls().picked(&filter))))
    }

    fn codes(response: &DescribeAclsResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }
}

fn reply(picked: Result<Vec<&Acl>, Refusal>) -> DescribeAclsResponse {
    let acls = picked.as_deref().unwrap_or_default();
    let alike = acls.chunk_by(|a, b| (a.kind, &a.name, a.pattern) == (b.kind, &b.name, b.pattern));
    DescribeAclsResponse::default()
        .with_error_code(code(&picked))
        .with_error_message(message(&picked))
        .with_resources(alike.map(resource).collect())
}

fn resource(acls: &[&Acl]) -> DescribeAclsResource {
    let entry = |acl: &&Acl| {
        AclDescription::default()
            .with_principal(text(&acl.principal))
            .with_host(text(&acl.host))
            .with_operation(acl.operation.code())
            .with_permission_type(acl.permission.code())
    };
    DescribeAclsResource::default()
        .with_resource_type(acls[0].kind.code())
        .with_resource_name(text(&acls[0].name))
        .with_pattern_type(acls[0].pattern.code())
        .with_acls(acls.iter().map(entry).collect())
}
