//! One rule of access.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Operation, Pattern, Permission, ResourceKind};

/// The only name of the cluster as a resource.
pub const CLUSTER_NAME: &str = "kafka-cluster";
/// As a literal name, every resource of a kind. As a host, every address.
pub const WILDCARD: &str = "*";
pub const WILDCARD_PRINCIPAL: &str = "User:*";

/// Allows or denies one operation on some resources, to a principal that calls from some hosts.
/// ACLs are ordered by their fields, so those of one resource are neighbours.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Acl {
    pub kind: ResourceKind,
    pub name: String,
    pub pattern: Pattern,
    /// With its type, such as `User:alice`.
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

impl Acl {
    /// Whether it bears on the resource of its kind that has this name.
    pub fn covers(&self, name: &str) -> bool {
        match self.pattern {
            Pattern::Literal => self.name == name || self.name == WILDCARD,
            Pattern::Prefixed => name.starts_with(&self.name),
        }
    }

    /// The bytes of its name, principal and host.
    pub fn text_len(&self) -> usize {
        self.name.len() + self.principal.len() + self.host.len()
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name, pattern, principal, host, operation, permission } = self;
        write!(f, "{permission} {principal:?} from {host:?} ")?;
        write!(f, "to {operation} {pattern} {kind} {name:?}")
    }
}
