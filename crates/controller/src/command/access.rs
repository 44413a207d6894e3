//! Commands about ACLs, users and quotas, each for one ACL, filter, user or entity.

use carril_metadata::access::{
    Acl, AclFilter, Credential, Quota, QuotaEntity, QuotaKind, SaltKey, ScramMechanism,
};
use serde::{Deserialize, Serialize};

/// Adds an ACL, unless it is there already.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateAcl(pub Acl);

/// Deletes every ACL that the filter picks, in one change, and answers with them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteAcls(pub AclFilter);

/// Changes some of a user's credentials, all or none. A user exists while it has any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterUser {
    /// A name without `User:`.
    pub user: String,
    /// `None` deletes the credential, which must exist.
    pub changes: Vec<(ScramMechanism, Option<Credential>)>,
    /// Random bytes, which become the cluster's key if it has none yet.
    pub salt_key: SaltKey,
}

/// Sets some of an entity's limits and lifts others. The rest stay.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterQuota {
    pub entity: QuotaEntity,
    pub set: Quota,
    pub remove: Vec<QuotaKind>,
    pub validate_only: bool,
}
