//! A radix tree of the names that ACLs spell. A clone shares all that neither copy changes.

use std::sync::Arc;

use carril_metadata::access::{Operation, Pattern};

use super::rules::{Rules, Verdict};
use crate::Caller;

/// One name, which the labels from the root to here spell, and the longer ones below it.
#[derive(Clone, Default)]
pub(super) struct Tree {
    label: Vec<u8>,
    literal: Option<Arc<Rules>>,
    prefixed: Option<Arc<Rules>>,
    /// By the first bytes of their labels.
    children: Vec<(u8, Arc<Tree>)>,
}

impl Tree {
    /// Visits the rules for each prefix of `name`, and then those for `name` itself.
    pub fn along(&self, name: &str, mut visit: impl FnMut(&Rules)) {
        let (mut tree, mut name) = (self, name.as_bytes());
        while let Some(rest) = name.strip_prefix(&*tree.label) {
            tree.prefixed.as_deref().map(&mut visit);
            let Some(next) = rest.first() else {
                tree.literal.as_deref().map(&mut visit);
                return;
            };
            let Ok(at) = tree.find(*next) else { return };
            (tree, name) = (&tree.children[at].1, rest);
        }
    }

    /// Whether a rule in this tree grants `operation`, and no rule that is as broad denies it.
    pub fn allows_any(&self, caller: &Caller, operation: Operation, above: Verdict) -> bool {
        let judge = |rules: &Option<Arc<Rules>>, verdict| {
            rules.as_ref().map_or(verdict, |rules| rules.judge(caller, verdict))
        };
        let grants = |verdict: Verdict| verdict.allowed(false).has(operation);
        let here = judge(&self.prefixed, above);
        !here.denies(operation)
            && (grants(here)
                || grants(judge(&self.literal, here))
                || self.children.iter().any(|(_, tree)| tree.allows_any(caller, operation, here)))
    }

    /// Changes the rules for the name that goes on with `rest` after this tree's.
    pub fn edit(&mut self, rest: &[u8], pattern: Pattern, edit: impl FnOnce(&mut Rules)) {
        let Some(&next) = rest.first() else { return self.edit_own(pattern, edit) };
        let at = self.find(next).unwrap_or_else(|at| {
            let leaf = Self { label: rest.to_vec(), ..Self::default() };
            self.children.insert(at, (next, Arc::new(leaf)));
            at
        });
        let child = Arc::make_mut(&mut self.children[at].1);
        let shared = child.label.iter().zip(rest).take_while(|(a, b)| a == b).count();
        child.split(shared);
        child.edit(&rest[shared..], pattern, edit);
        if child.literal.is_none() && child.prefixed.is_none() {
            match child.children.len() {
                0 => drop(self.children.remove(at)),
                1 => child.absorb_child(),
                _ => {}
            }
        }
    }

    #[cfg(test)]
    pub fn is_bare(&self) -> bool {
        self.literal.is_none() && self.prefixed.is_none() && self.children.is_empty()
    }

    fn find(&self, next: u8) -> Result<usize, usize> {
        self.children.binary_search_by_key(&next, |(first, _)| *first)
    }

    fn edit_own(&mut self, pattern: Pattern, edit: impl FnOnce(&mut Rules)) {
        let own = match pattern {
            Pattern::Literal => &mut self.literal,
            Pattern::Prefixed => &mut self.prefixed,
        };
        edit(Arc::make_mut(own.get_or_insert_default()));
        own.take_if(|rules| rules.is_empty());
    }

    /// Cuts the label down to `length`, and moves everything to a child that has the rest of it.
    fn split(&mut self, length: usize) {
        if length < self.label.len() {
            let mut lower = std::mem::take(self);
            self.label = lower.label.drain(..length).collect();
            self.children = vec![(lower.label[0], Arc::new(lower))];
        }
    }

    fn absorb_child(&mut self) {
        if let Some((_, child)) = self.children.pop() {
            let child = Arc::unwrap_or_clone(child);
            *self = Self { label: [&*self.label, &child.label].concat(), ..child };
        }
    }
}
