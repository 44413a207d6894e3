//! Changes ACLs, users and quotas. Every node holds them all, so their number and size are bounded.

use std::collections::BTreeSet;

use carril_metadata::Record;
use carril_metadata::access::{
    Acl, CLUSTER_NAME, Credential, EntityName, Hosts, QuotaEntity, QuotaKind, ResourceKind,
    ScramMechanism,
};
use carril_wire::{ErrorCode, Refusal};

use crate::{AlterQuota, AlterUser, CreateAcl, DeleteAcls, Draft};

const MAX_ACLS: usize = 100_000;
/// So that deleting all of them fits one entry of the metadata log.
const MAX_ACL_TEXT_BYTES: usize = 8 << 20;
/// Of a resource's name or a principal, which may be a certificate's distinguished name.
const MAX_ACL_NAME_BYTES: usize = 1024;
const MAX_HOST_BYTES: usize = 255;
const MAX_USERS: usize = 10_000;
const MAX_SALT_BYTES: usize = 255;
const MAX_QUOTAS: usize = 10_000;
/// Of a user with credentials or a quota, and of a client id with a quota.
pub const MAX_CLIENT_NAME_BYTES: usize = 255;

impl Draft<'_> {
    pub(crate) fn create_acl(&mut self, CreateAcl(acl): CreateAcl) -> Result<(), Refusal> {
        check_acl(&acl).map_err(|cause| Refusal::new(ErrorCode::InvalidRequest, cause))?;
        let acls = self.image.acls();
        if acls.contains(&acl) {
            return Ok(());
        }
        if acls.len() >= MAX_ACLS || acls.text_len() + acl.text_len() > MAX_ACL_TEXT_BYTES {
            let message = format!(
                "A cluster holds at most {MAX_ACLS} ACLs, with {} MiB of text: delete some, or \
                 replace many by one with a prefix.",
                MAX_ACL_TEXT_BYTES >> 20
            );
            return Err(Refusal::new(ErrorCode::PolicyViolation, message));
        }
        self.record(Record::AclCreated(acl));
        Ok(())
    }

    pub(crate) fn delete_acls(&mut self, DeleteAcls(filter): &DeleteAcls) -> Vec<Acl> {
        let picked: Vec<Acl> = self.image.acls().picked(filter).into_iter().cloned().collect();
        picked.iter().for_each(|acl| self.record(Record::AclDeleted(acl.clone())));
        picked
    }

    pub(crate) fn alter_user(&mut self, call: AlterUser) -> Result<(), Refusal> {
        check_user(&call)?;
        let before = self.image.user(&call.user);
        let mut credentials = before.cloned().unwrap_or_default();
        for (mechanism, credential) in call.changes {
            if let Some(credential) = credential {
                credentials.insert(mechanism, credential);
            } else if credentials.remove(&mechanism).is_none() {
                let message = format!("The user has no credential for {mechanism}.");
                return Err(Refusal::new(ErrorCode::ResourceNotFound, message));
            }
        }
        if before.map_or(credentials.is_empty(), |before| *before == credentials) {
            return Ok(());
        }
        if before.is_none() && self.image.users().len() >= MAX_USERS {
            let message = format!("A cluster holds at most {MAX_USERS} users: delete some.");
            return Err(Refusal::new(ErrorCode::PolicyViolation, message));
        }
        if self.image.salt_key().is_none() {
            self.record(Record::SaltKey(call.salt_key));
        }
        self.record(Record::User(call.user, credentials));
        Ok(())
    }

    pub(crate) fn alter_quota(&mut self, call: AlterQuota) -> Result<(), Refusal> {
        check_entity(&call.entity)
            .and_then(|()| call.set.iter().try_for_each(|(kind, limit)| check_limit(kind, limit)))
            .map_err(|cause| Refusal::new(ErrorCode::InvalidRequest, cause))?;
        let before = self.image.quota(&call.entity).cloned().unwrap_or_default();
        let mut quota = before.clone();
        call.remove.iter().for_each(|kind| quota.set(*kind, None));
        call.set.iter().for_each(|(kind, limit)| quota.set(kind, Some(limit)));
        if before.is_empty() && !quota.is_empty() && self.image.quotas().len() >= MAX_QUOTAS {
            let message = format!(
                "At most {MAX_QUOTAS} users and client ids can have quotas of their own: delete \
                 some, or set a default."
            );
            return Err(Refusal::new(ErrorCode::PolicyViolation, message));
        }
        if quota != before && !call.validate_only {
            self.record(Record::Quota(call.entity, quota));
        }
        Ok(())
    }
}

fn check_acl(acl: &Acl) -> Result<(), String> {
    check_length("resource name", &acl.name, MAX_ACL_NAME_BYTES)?;
    check_length("principal", &acl.principal, MAX_ACL_NAME_BYTES)?;
    check_length("host", &acl.host, MAX_HOST_BYTES)?;
    if acl.kind == ResourceKind::Cluster && acl.name != CLUSTER_NAME {
        return Err(format!("The cluster's name as a resource is {CLUSTER_NAME}."));
    }
    if !acl.principal.contains(':') {
        return Err(format!("The principal {:?} has no type: write User:NAME.", acl.principal));
    }
    if acl.host.contains('/') && Hosts::parse(&acl.host).is_none() {
        return Err(format!("The host {:?} is not a network, such as 10.0.0.0/8.", acl.host));
    }
    Ok(())
}

fn check_user(call: &AlterUser) -> Result<(), Refusal> {
    let unacceptable = |cause| Refusal::new(ErrorCode::UnacceptableCredential, cause);
    check_length("user name", &call.user, MAX_CLIENT_NAME_BYTES).map_err(unacceptable)?;
    let mut altered = BTreeSet::new();
    for (mechanism, credential) in &call.changes {
        if !altered.insert(mechanism) {
            let message = format!("The request alters the user's {mechanism} credential twice.");
            return Err(Refusal::new(ErrorCode::DuplicateResource, message));
        }
        if let Some(credential) = credential {
            check_credential(*mechanism, credential).map_err(unacceptable)?;
        }
    }
    Ok(())
}

fn check_credential(mechanism: ScramMechanism, credential: &Credential) -> Result<(), String> {
    let Credential { salt, iterations, stored_key, server_key } = credential;
    if !Credential::ITERATIONS.contains(iterations) {
        let (min, max) = Credential::ITERATIONS.into_inner();
        return Err(format!("The iterations must be from {min} to {max}."));
    }
    if !(1..=MAX_SALT_BYTES).contains(&salt.len()) {
        return Err(format!("The salt must have from 1 to {MAX_SALT_BYTES} bytes."));
    }
    if [stored_key, server_key].iter().any(|key| key.len() != mechanism.key_len()) {
        return Err(format!("A key for {mechanism} has {} bytes.", mechanism.key_len()));
    }
    Ok(())
}

fn check_entity(entity: &QuotaEntity) -> Result<(), String> {
    if *entity == QuotaEntity::default() {
        return Err("A quota is for a user, a client id, or both.".to_owned());
    }
    for (what, name) in [("user name", &entity.user), ("client id", &entity.client_id)] {
        if let Some(EntityName::Named(name)) = name {
            check_length(what, name, MAX_CLIENT_NAME_BYTES)?;
        }
    }
    Ok(())
}

fn check_limit(kind: QuotaKind, limit: f64) -> Result<(), String> {
    if !limit.is_finite() || limit <= 0.0 {
        return Err(format!("{} must be a number above 0.", kind.name()));
    }
    Ok(())
}

fn check_length(what: &str, text: &str, max: usize) -> Result<(), String> {
    match text.len() {
        0 => Err(format!("The {what} must not be empty.")),
        length if length > max => Err(format!("The {what} must have at most {max} bytes.")),
        _ => Ok(()),
    }
}
