//! What a group writes down, so that the next coordinator carries on without a rebalance.

use super::members::Member;
use super::{Classic, Phase};
use crate::context::Context;
use crate::records::{self, Share, StoredGroup, StoredMember};
use crate::{Cause, Protocol};

impl Classic {
    pub(super) fn store(&self, cx: &mut Context) {
        let stored = StoredGroup {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol_name: (!self.members.is_empty()).then(|| self.protocol_name.clone()),
            leader: self.leader.clone().filter(|_| matches!(self.phase, Phase::Stable)),
            written_at: Some(cx.now),
            members: self.members.iter().map(|member| member.stored(&self.protocol_name)).collect(),
        };
        cx.write(records::group(cx.group_id, Some(&stored)));
        self.store_steering(cx);
    }

    pub fn restore(stored: StoredGroup) -> Self {
        let mut group = Self {
            phase: match stored.members[..] {
                [] => Phase::Empty { since: stored.written_at },
                _ => Phase::Stable,
            },
            generation: stored.generation,
            protocol_type: stored.protocol_type,
            protocol_name: stored.protocol_name.unwrap_or_default(),
            ..Self::default()
        };
        for member in stored.members {
            group.members.insert(Member::restore(member, &group.protocol_name));
        }
        group.leader = stored.leader.filter(|leader| group.members.get(leader).is_some());
        group
    }

    /// Starts the sessions of a restored group, and a rebalance if it cannot go on as it is.
    pub fn resume(&mut self, cx: &mut Context) {
        for member in self.members.iter() {
            self.sessions.set(member.id(), cx.now + member.session_timeout);
        }
        let unassigned = self.leader.is_none() && !self.members.is_empty();
        if unassigned || self.is_moving() || self.members.len() > cx.config.max_group_size {
            cx.blame(Cause::Resumed, None);
            self.open_round(cx);
        }
    }
}

impl Member {
    fn stored(&self, protocol: &str) -> StoredMember {
        StoredMember {
            identity: self.identity.clone(),
            client: self.client.clone(),
            rebalance_timeout: self.rebalance_timeout,
            session_timeout: self.session_timeout,
            subscription: self.metadata(protocol),
            assignment: self.assignment.clone(),
        }
    }

    /// The record holds only the protocol in use.
    fn restore(stored: StoredMember, protocol: &str) -> Self {
        Self {
            identity: stored.identity,
            client: stored.client,
            session_timeout: stored.session_timeout,
            rebalance_timeout: stored.rebalance_timeout,
            protocols: vec![Protocol { name: protocol.to_owned(), metadata: stored.subscription }],
            assignment: stored.assignment,
            share: Share::default(),
        }
    }
}
