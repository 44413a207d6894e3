//! Reads the filters of DescribeAcls and DeleteAcls.

use carril_metadata::access::{AclFilter, Operation, PatternFilter, Permission, ResourceKind};
use carril_wire::Refusal;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;

use crate::apis::fields::{invalid_request, owned};

const ANY: i8 = 1;

pub(super) fn filter(wire: &DeleteAclsFilter) -> Result<AclFilter, Refusal> {
    Ok(AclFilter {
        kind: or_any("resource type", wire.resource_type_filter, ResourceKind::from_code)?,
        name: owned(wire.resource_name_filter.as_ref()),
        pattern: term("pattern type", wire.pattern_type_filter, PatternFilter::from_code)?,
        principal: owned(wire.principal_filter.as_ref()),
        host: owned(wire.host_filter.as_ref()),
        operation: or_any("operation", wire.operation, Operation::from_code)?,
        permission: or_any("permission type", wire.permission_type, Permission::from_code)?,
    })
}

/// The value that a number stands for in one of Kafka's enumerations.
pub(super) fn term<T>(what: &str, code: i8, read: fn(i8) -> Option<T>) -> Result<T, Refusal> {
    read(code).ok_or_else(|| invalid_request(format!("The {what} {code} is not valid here.")))
}

fn or_any<T>(what: &str, code: i8, read: fn(i8) -> Option<T>) -> Result<Option<T>, Refusal> {
    (code != ANY).then(|| term(what, code, read)).transpose()
}
