//! Who may do what, and how much of it: ACLs, users' credentials and quotas.
//!
//! These are only the stored facts. What follows from them for a request is decided elsewhere.

mod acl;
mod credential;
mod filter;
mod hosts;
mod quota;
mod store;
mod terms;

pub use acl::{Acl, CLUSTER_NAME, WILDCARD, WILDCARD_PRINCIPAL};
pub use credential::{Credential, Credentials, SaltKey};
pub use filter::{AclFilter, PatternFilter};
pub use hosts::Hosts;
pub use quota::{EntityName, Quota, QuotaEntity, QuotaKind};
pub(crate) use store::Access;
pub use store::{AclChange, Acls};
pub use terms::{Operation, Pattern, Permission, ResourceKind, ScramMechanism};
