//! Decides what a caller may do, as Kafka's standard authorizer does.
//!
//! A decision walks the resource's name down a tree, and searches the rules that it meets for the
//! caller's. It neither allocates nor locks, and a change of ACLs copies only the paths to them.

mod resource;
mod rules;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::sync::Arc;

use carril_metadata::access::{Acl, AclChange, Acls, Operation, Pattern, ResourceKind, WILDCARD};

use crate::Caller;
pub use resource::Resource;
use rules::{Operations, Rules, Verdict};
use tree::Tree;

/// What holds whatever the ACLs say.
#[derive(Clone, Debug, Default)]
pub struct AclPolicy {
    /// Principals, such as `User:admin`, that no ACL can deny anything.
    pub super_users: BTreeSet<String>,
    /// Whether a resource on which no ACL bears is open to everyone.
    pub allows_if_no_acl: bool,
}

/// The decisions that follow from one set of ACLs. A clone is cheap. The default enforces nothing.
#[derive(Clone, Default)]
pub struct Authorizer(Option<Arc<Index>>);

#[derive(Clone)]
struct Index {
    policy: Arc<AclPolicy>,
    acls: Acls,
    generation: u64,
    kinds: [Kind; ResourceKind::EACH.len()],
}

/// The rules for one kind of resource.
#[derive(Clone, Default)]
struct Kind {
    wildcard: Arc<Rules>,
    named: Tree,
}

impl Authorizer {
    /// One that has no ACLs yet.
    pub fn enforcing(policy: AclPolicy) -> Self {
        let (acls, generation, kinds) = Default::default();
        Self(Some(Arc::new(Index { policy: Arc::new(policy), acls, generation, kinds })))
    }

    /// Decides by `acls` from now on. The work is in proportion to what has changed.
    pub fn follow(&mut self, acls: &Acls) {
        let Some(index) = &mut self.0 else { return };
        let index = Arc::make_mut(index);
        let earlier = std::mem::replace(&mut index.acls, acls.clone());
        for change in acls.changes_since(&earlier) {
            index.generation += 1;
            match change {
                AclChange::Created(acl) => index.edit(acl, Rules::add),
                AclChange::Deleted(acl) => index.edit(acl, Rules::remove),
            }
        }
    }

    pub fn is_enforcing(&self) -> bool {
        self.0.is_some()
    }

    /// Grows whenever the ACLs change. A decision holds for as long as it does not.
    pub fn generation(&self) -> u64 {
        self.0.as_ref().map_or(0, |index| index.generation)
    }

    #[inline]
    pub fn allows(&self, caller: &Caller, operation: Operation, resource: Resource<'_>) -> bool {
        self.0.as_ref().is_none_or(|index| index.allowed(caller, resource).has(operation))
    }

    /// Whether there could be a resource of this kind on which `operation` is allowed.
    pub fn allows_any(&self, caller: &Caller, operation: Operation, kind: ResourceKind) -> bool {
        self.0.as_ref().is_none_or(|index| index.allows_any(caller, operation, kind))
    }

    /// The operations that apply to `resource` and are allowed, as bits numbered by Kafka.
    pub fn operations(&self, caller: &Caller, resource: Resource<'_>) -> i32 {
        let allowed = self.0.as_ref().map_or(Operations::ALL, |it| it.allowed(caller, resource));
        let applying = resource.operations().iter().filter(|operation| allowed.has(**operation));
        applying.map(|operation| 1 << operation.code()).sum()
    }
}

impl Index {
    fn is_super_user(&self, caller: &Caller) -> bool {
        self.policy.super_users.contains(caller.principal.as_str())
    }

    fn allowed(&self, caller: &Caller, resource: Resource<'_>) -> Operations {
        if self.is_super_user(caller) {
            return Operations::ALL;
        }
        let kind = &self.kinds[resource.kind() as usize];
        let mut verdict = kind.wildcard.judge(caller, Verdict::default());
        kind.named.along(resource.name(), |rules| verdict = rules.judge(caller, verdict));
        verdict.allowed(self.policy.allows_if_no_acl)
    }

    fn allows_any(&self, caller: &Caller, operation: Operation, kind: ResourceKind) -> bool {
        let kind = &self.kinds[kind as usize];
        let of_all = kind.wildcard.judge(caller, Verdict::default());
        self.is_super_user(caller)
            || of_all.allowed(self.policy.allows_if_no_acl).has(operation)
            || kind.named.allows_any(caller, operation, of_all)
    }

    fn edit(&mut self, acl: &Acl, edit: fn(&mut Rules, &Acl)) {
        let kind = &mut self.kinds[acl.kind as usize];
        if acl.pattern == Pattern::Literal && acl.name == WILDCARD {
            edit(Arc::make_mut(&mut kind.wildcard), acl);
        } else {
            kind.named.edit(acl.name.as_bytes(), acl.pattern, |rules| edit(rules, acl));
        }
    }
}
