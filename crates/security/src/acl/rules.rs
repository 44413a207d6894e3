//! The ACLs that share a name and a pattern, and what they say to one caller.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use carril_metadata::access::{Acl, Hosts, Operation, Permission, WILDCARD, WILDCARD_PRINCIPAL};

use crate::Caller;

/// By principal and then by host, so that many of either cost only a look-up.
#[derive(Clone, Default)]
pub(super) struct Rules {
    /// Counts those, too, whose host is no address.
    acls: usize,
    for_everyone: ByHost,
    by_principal: HashMap<Arc<str>, Arc<ByHost>>,
}

#[derive(Clone, Default)]
struct ByHost {
    anywhere: Vec<Rule>,
    /// A map for each breadth, since only one network of a breadth can include an address.
    networks: Vec<BTreeMap<Hosts, Vec<Rule>>>,
}

type Rule = (Permission, Operation);

/// What the rules that have been met so far say.
#[derive(Clone, Copy, Default)]
pub(super) struct Verdict {
    /// Whether there was any, for whichever principal.
    has_acls: bool,
    granted: Operations,
    denied: Operations,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Operations(u32);

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.acls == 0
    }

    pub fn add(&mut self, acl: &Acl) {
        self.acls += 1;
        self.edit(acl, |rules| rules.push((acl.permission, acl.operation)));
    }

    /// A rule is there twice if two ACLs spell one address differently. Only one goes.
    pub fn remove(&mut self, acl: &Acl) {
        self.acls -= 1;
        self.edit(acl, |rules| {
            if let Some(at) = rules.iter().position(|it| *it == (acl.permission, acl.operation)) {
                rules.swap_remove(at);
            }
        });
    }

    /// Adds what these rules say to `verdict`.
    pub fn judge(&self, caller: &Caller, mut verdict: Verdict) -> Verdict {
        if !self.is_empty() {
            verdict.has_acls = true;
            self.for_everyone.judge(caller.host, &mut verdict);
            if let Some(own) = self.by_principal.get(caller.principal.as_str()) {
                own.judge(caller.host, &mut verdict);
            }
        }
        verdict
    }

    fn edit(&mut self, acl: &Acl, edit: impl FnOnce(&mut Vec<Rule>)) {
        if acl.principal == WILDCARD_PRINCIPAL {
            return self.for_everyone.edit(&acl.host, edit);
        }
        let own = Arc::make_mut(self.by_principal.entry(acl.principal[..].into()).or_default());
        own.edit(&acl.host, edit);
        if own.anywhere.is_empty() && own.networks.is_empty() {
            self.by_principal.remove(acl.principal.as_str());
        }
    }
}

impl ByHost {
    fn judge(&self, address: IpAddr, verdict: &mut Verdict) {
        self.anywhere.iter().for_each(|rule| verdict.note(*rule));
        for alike in &self.networks {
            let own = alike.first_key_value().and_then(|(any, _)| alike.get(&any.around(address)?));
            own.into_iter().flatten().for_each(|rule| verdict.note(*rule));
        }
    }

    fn edit(&mut self, host: &str, edit: impl FnOnce(&mut Vec<Rule>)) {
        if host == WILDCARD {
            return edit(&mut self.anywhere);
        }
        let Some(hosts) = Hosts::parse(host) else { return };
        let mut firsts = self.networks.iter().flat_map(|alike| alike.keys().next());
        let at = firsts.position(|other| other.is_as_broad_as(hosts));
        let mut alike = at.map(|at| self.networks.swap_remove(at)).unwrap_or_default();
        let rules = alike.entry(hosts).or_default();
        edit(rules);
        if rules.is_empty() {
            alike.remove(&hosts);
        }
        if !alike.is_empty() {
            self.networks.push(alike);
        }
    }
}

impl Verdict {
    /// A denial beats any grant.
    pub fn allowed(self, allows_if_no_acl: bool) -> Operations {
        if allows_if_no_acl && !self.has_acls {
            return Operations::ALL;
        }
        Operations(self.granted.0 & !self.denied.0)
    }

    pub fn denies(self, operation: Operation) -> bool {
        self.denied.has(operation)
    }

    /// Whoever may use or change a thing may describe it. A denial implies nothing.
    fn note(&mut self, (permission, operation): Rule) {
        use Operation::*;
        let implied = match operation {
            Read | Write | Delete | Alter => Describe,
            AlterConfigs => DescribeConfigs,
            other => other,
        };
        let own = Operations::of(operation).0;
        match permission {
            Permission::Allow => self.granted.0 |= own | Operations::of(implied).0,
            Permission::Deny => self.denied.0 |= own,
        }
    }
}

impl Operations {
    pub const ALL: Self = Self(u32::MAX);

    fn of(operation: Operation) -> Self {
        if operation == Operation::All { Self::ALL } else { Self(1 << operation.code()) }
    }

    pub fn has(self, operation: Operation) -> bool {
        let wanted = Self::of(operation).0;
        self.0 & wanted == wanted
    }
}
