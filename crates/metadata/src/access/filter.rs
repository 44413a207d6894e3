//! Picks ACLs, to list or to delete them.

use serde::{Deserialize, Serialize};

use super::{Acl, Operation, Pattern, Permission, ResourceKind};

/// `None` admits any value, so the default picks every ACL. A wildcard here is no wildcard: it
/// picks the ACLs that spell it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AclFilter {
    pub kind: Option<ResourceKind>,
    pub name: Option<String>,
    pub pattern: PatternFilter,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

/// How a filter's name is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PatternFilter {
    /// ACLs that spell the name, as a literal or as a prefix.
    #[default]
    Any,
    /// ACLs that bear on the resource with the name: literally, by a prefix or by the wildcard.
    Match,
    Only(Pattern),
}

impl AclFilter {
    pub fn picks(&self, acl: &Acl) -> bool {
        admits(&self.kind, &acl.kind)
            && admits(&self.operation, &acl.operation)
            && admits(&self.permission, &acl.permission)
            && admits(&self.principal, &acl.principal)
            && admits(&self.host, &acl.host)
            && match self.pattern {
                PatternFilter::Any => admits(&self.name, &acl.name),
                PatternFilter::Match => self.name.as_ref().is_none_or(|name| acl.covers(name)),
                PatternFilter::Only(only) => only == acl.pattern && admits(&self.name, &acl.name),
            }
    }

    /// The name that every ACL which it picks spells, if there is one.
    pub fn exact_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.pattern != PatternFilter::Match)
    }
}

/// The filter that picks this ACL alone.
impl From<Acl> for AclFilter {
    fn from(acl: Acl) -> Self {
        Self {
            kind: Some(acl.kind),
            name: Some(acl.name),
            pattern: PatternFilter::Only(acl.pattern),
            principal: Some(acl.principal),
            host: Some(acl.host),
            operation: Some(acl.operation),
            permission: Some(acl.permission),
        }
    }
}

impl PatternFilter {
    /// By its number in Kafka's protocol.
    pub fn from_code(code: i8) -> Option<Self> {
        match code {
            1 => Some(Self::Any),
            2 => Some(Self::Match),
            _ => Pattern::from_code(code).map(Self::Only),
        }
    }
}

fn admits<T: PartialEq>(wanted: &Option<T>, value: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == value)
}
