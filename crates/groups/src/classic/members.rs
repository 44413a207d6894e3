//! The members of a group, indexed so that one member's request never walks them all.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use carril_wire::ErrorCode;

use crate::records::Share;
use crate::{Client, Identity, Protocol};

/// What a member costs besides its strings and bytes: its entries, timers and parked request.
const MEMBER_BYTES: usize = 512;
const PROTOCOL_BYTES: usize = 64;

pub struct Member {
    pub identity: Identity,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    /// Most preferred first, without repeated names.
    pub protocols: Vec<Protocol>,
    /// Kept through a rebalance, until the next one replaces it.
    pub assignment: Bytes,
    /// Empty unless the group is steered.
    pub share: Share,
}

impl Member {
    pub fn id(&self) -> &str {
        &self.identity.member_id
    }

    pub fn is_static(&self) -> bool {
        self.identity.instance_id.is_some()
    }

    pub fn metadata(&self, protocol: &str) -> Bytes {
        self.protocol(protocol).map(|protocol| protocol.metadata.clone()).unwrap_or_default()
    }

    fn protocol(&self, name: &str) -> Option<&Protocol> {
        self.protocols.iter().find(|protocol| protocol.name == name)
    }

    pub fn bytes(&self) -> usize {
        let instance = self.identity.instance_id.as_ref().map_or(0, String::len);
        let names = self.id().len() + instance + self.client.id.len() + self.client.host.len();
        let protocols =
            self.protocols.iter().map(|p| PROTOCOL_BYTES + p.name.len() + p.metadata.len());
        MEMBER_BYTES + names + protocols.sum::<usize>() + self.assignment.len() + self.share.bytes()
    }
}

#[derive(Default)]
pub struct Members {
    by_id: BTreeMap<String, Member>,
    by_instance: BTreeMap<String, String>,
    /// How many members can use each protocol.
    support: BTreeMap<String, usize>,
    bytes: usize,
}

impl Members {
    /// Adds a member, or replaces the one with its id.
    pub fn insert(&mut self, member: Member) {
        self.remove(member.id());
        if let Some(instance) = &member.identity.instance_id {
            self.by_instance.insert(instance.clone(), member.id().to_owned());
        }
        for protocol in &member.protocols {
            *self.support.entry(protocol.name.clone()).or_default() += 1;
        }
        self.bytes += member.bytes();
        self.by_id.insert(member.id().to_owned(), member);
    }

    pub fn remove(&mut self, id: &str) {
        let Some(member) = self.by_id.remove(id) else { return };
        self.bytes -= member.bytes();
        if let Some(instance) = &member.identity.instance_id {
            self.by_instance.remove(instance);
        }
        for Protocol { name, .. } in member.protocols {
            if let Some(count @ 2..) = self.support.remove(&name) {
                self.support.insert(name, count - 1);
            }
        }
    }

    /// The member that a request comes from. A static one's earlier ids are fenced.
    pub fn verify(&self, claim: &Identity) -> Result<&Member, ErrorCode> {
        let found = match &claim.instance_id {
            Some(instance) => self.of_instance(instance),
            None => self.get(&claim.member_id),
        };
        let member = found.ok_or(ErrorCode::UnknownMemberId)?;
        (member.id() == claim.member_id).then_some(member).ok_or(ErrorCode::FencedInstanceId)
    }

    /// Whether every member, other than the one being replaced, can use one of these protocols.
    pub fn share_one_of(&self, protocols: &[Protocol], replaced: Option<&Member>) -> bool {
        let others = self.len() - usize::from(replaced.is_some());
        protocols.iter().any(|Protocol { name, .. }| {
            let own = replaced.and_then(|member| member.protocol(name));
            self.supporters(name) - usize::from(own.is_some()) == others
        })
    }

    /// Each member votes for its favourite among the protocols that all can use.
    pub fn elect_protocol(&self) -> String {
        let mut votes = BTreeMap::<&str, usize>::new();
        for member in self.iter() {
            let mut names = member.protocols.iter().map(|protocol| protocol.name.as_str());
            if let Some(name) = names.find(|name| self.supporters(name) == self.len()) {
                *votes.entry(name).or_default() += 1;
            }
        }
        let winner = votes.into_iter().max_by_key(|(_, count)| *count);
        winner.map(|(name, _)| name.to_owned()).unwrap_or_default()
    }

    fn supporters(&self, protocol: &str) -> usize {
        self.support.get(protocol).copied().unwrap_or(0)
    }

    /// Members left out get an empty assignment.
    pub fn assign(&mut self, mut assignments: BTreeMap<String, Bytes>) {
        for (id, member) in &mut self.by_id {
            self.bytes -= member.assignment.len();
            member.assignment = assignments.remove(id).unwrap_or_default();
            self.bytes += member.assignment.len();
        }
    }

    /// Members left out get an empty share.
    pub fn share_out(&mut self, mut shares: BTreeMap<String, Share>) {
        for (id, member) in &mut self.by_id {
            self.bytes -= member.share.bytes();
            member.share = shares.remove(id).unwrap_or_default();
            self.bytes += member.share.bytes();
        }
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub fn of_instance(&self, instance: &str) -> Option<&Member> {
        self.get(self.by_instance.get(instance)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.by_id.values()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
