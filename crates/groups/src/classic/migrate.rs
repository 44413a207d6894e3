//! The classic side of a group's change of protocol.

use carril_wire::ErrorCode;
use carril_wire::consumer_protocol::PROTOCOL_TYPE;

use super::members::Member;
use super::{Classic, Phase};
use crate::context::Context;
use crate::{Cause, records};

impl Classic {
    /// Takes over from a consumer group. It rebalances at once, because it needs a leader that
    /// has made an assignment and therefore watches the topics.
    pub fn inherit(generation: i32, members: Vec<Member>, cx: &mut Context) -> Self {
        let protocol_type = PROTOCOL_TYPE.to_owned();
        let mut group = Self { phase: Phase::Stable, generation, protocol_type, ..Self::default() };
        members.into_iter().for_each(|member| group.members.insert(member));
        group.protocol_name = group.members.elect_protocol();
        group.store(cx);
        cx.blame(Cause::ProtocolChanged, None);
        group.resume(cx);
        group
    }

    /// Sends the members that are waiting to the group that has taken over.
    pub fn dissolve(self, cx: &mut Context) {
        for ticket in self.parked.into_values() {
            cx.refuse(ticket, ErrorCode::RebalanceInProgress);
        }
    }

    /// Deletes every record of the group.
    pub fn erase(&self, cx: &mut Context) {
        if self.steering.is_some() {
            cx.write(records::steering(cx.group_id, None));
        }
        cx.write(records::group(cx.group_id, None));
    }

    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter()
    }
}
