//! How an image holds ACLs, credentials and quotas.

use std::sync::Arc;

use imbl::ordset::DiffItem;
use imbl::{OrdMap, OrdSet};

use super::{
    Acl, AclFilter, Credentials, Operation, Pattern, Permission, Quota, QuotaEntity, ResourceKind,
    SaltKey,
};
use crate::Record;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub acls: Acls,
    pub users: OrdMap<String, Arc<Credentials>>,
    pub salt_key: Option<SaltKey>,
    pub quotas: OrdMap<QuotaEntity, Arc<Quota>>,
}

/// Every ACL, in order. A clone is cheap and shares its structure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acls {
    all: OrdSet<Arc<Acl>>,
    text_len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclChange<'a> {
    Created(&'a Acl),
    Deleted(&'a Acl),
}

impl Access {
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let acls = self.acls.iter().map(|acl| Record::AclCreated(acl.clone()));
        let users =
            self.users.iter().map(|(user, all)| Record::User(user.clone(), (**all).clone()));
        let quotas = self.quotas.iter().map(|(of, all)| Record::Quota(of.clone(), (**all).clone()));
        acls.chain(users).chain(quotas).chain(self.salt_key.map(Record::SaltKey))
    }
}

impl Acls {
    pub fn iter(&self) -> impl Iterator<Item = &Acl> {
        self.all.iter().map(Arc::as_ref)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The sum of [`Acl::text_len`].
    pub fn text_len(&self) -> usize {
        self.text_len
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        self.all.contains(acl)
    }

    /// Those that `filter` picks, in order. It looks at all, unless the filter has an exact name.
    pub fn picked(&self, filter: &AclFilter) -> Vec<&Acl> {
        let Some(name) = filter.exact_name() else {
            return self.iter().filter(|acl| filter.picks(acl)).collect();
        };
        let kinds = filter.kind.as_ref().map_or(ResourceKind::EACH, std::slice::from_ref);
        let places = kinds.iter().flat_map(|kind| Pattern::EACH.iter().map(|it| (*kind, *it)));
        let principal = filter.principal.as_deref();
        let near = places.flat_map(|(kind, pattern)| self.on(kind, name, pattern, principal));
        near.filter(|acl| filter.picks(acl)).collect()
    }

    /// How these differ from `earlier`, found without looking at the structure that they share.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = AclChange<'a>> {
        earlier.all.diff(&self.all).map(|change| match change {
            DiffItem::Add(acl) => AclChange::Created(acl),
            DiffItem::Remove(acl) => AclChange::Deleted(acl),
        })
    }

    pub(crate) fn insert(&mut self, acl: Acl) {
        let text_len = acl.text_len();
        if self.all.insert(Arc::new(acl)).is_none() {
            self.text_len += text_len;
        }
    }

    pub(crate) fn remove(&mut self, acl: &Acl) {
        if self.all.remove(acl).is_some() {
            self.text_len -= acl.text_len();
        }
    }

    fn on(
        &self,
        kind: ResourceKind,
        name: &str,
        pattern: Pattern,
        principal: Option<&str>,
    ) -> impl Iterator<Item = &Acl> {
        let least = Acl {
            kind,
            name: name.to_owned(),
            pattern,
            principal: principal.unwrap_or_default().to_owned(),
            host: String::new(),
            operation: Operation::EACH[0],
            permission: Permission::EACH[0],
        };
        self.all.range::<_, Acl>(least..).map(Arc::as_ref).take_while(move |acl| {
            (acl.kind, &*acl.name, acl.pattern) == (kind, name, pattern)
                && principal.is_none_or(|principal| acl.principal == principal)
        })
    }
}
