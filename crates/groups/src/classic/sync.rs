//! SyncGroup: the leader's assignment is stored, then handed out.

use std::collections::BTreeMap;

use bytes::Bytes;
use carril_wire::{ErrorCode, Refusal};

use super::{Classic, Phase};
use crate::context::Context;
use crate::{Cause, Reply, SyncGroup, Synced, Ticket};

impl Classic {
    /// Unless it is refused, the ticket is answered here or parked.
    pub fn sync(
        &mut self,
        ticket: Ticket,
        sync: SyncGroup,
        cx: &mut Context,
    ) -> Result<(), Refusal> {
        self.hear_from(&sync.member, sync.generation, cx)?;
        if sync.protocol_type.is_some_and(|named| named != self.protocol_type)
            || sync.protocol_name.is_some_and(|named| named != self.protocol_name)
        {
            return Err(ErrorCode::InconsistentGroupProtocol.into());
        }
        let id = &sync.member.member_id;
        match self.phase {
            Phase::Empty { .. } | Phase::Joining(_) => {
                return Err(ErrorCode::RebalanceInProgress.into());
            }
            Phase::Syncing if self.leads(id) => {
                self.adopt(sync.assignments, cx)?;
                cx.reply(ticket, self.share_of(id));
            }
            Phase::Syncing => self.park(id, ticket, cx),
            Phase::Stable => cx.reply(ticket, self.share_of(id)),
        }
        self.unsynced.cancel(id);
        Ok(())
    }

    /// Makes the leader's proposal the generation's assignment, and releases the followers.
    fn adopt(&mut self, proposal: Vec<(String, Bytes)>, cx: &mut Context) -> Result<(), Refusal> {
        let known = proposal.into_iter().filter(|(id, _)| self.members.get(id).is_some());
        let assignments: BTreeMap<String, Bytes> = known.collect();
        let old = self.members.iter().map(|member| member.assignment.len()).sum();
        self.check_room(old, assignments.values().map(Bytes::len).sum(), cx).inspect_err(|_| {
            cx.blame(Cause::AssignmentRefused, None);
            self.open_round(cx);
        })?;
        self.assign(assignments, cx);
        self.phase = Phase::Stable;
        self.store(cx);
        for (id, ticket) in self.unpark_all(cx) {
            cx.reply(ticket, self.share_of(&id));
        }
        Ok(())
    }

    fn share_of(&self, id: &str) -> Reply {
        Reply::SyncGroup(Synced {
            protocol_type: self.protocol_type.clone(),
            protocol_name: self.protocol_name.clone(),
            assignment: self.members.get(id).map(|m| m.assignment.clone()).unwrap_or_default(),
        })
    }
}
