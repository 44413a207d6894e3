//! What a group may see and do during one step.

use carril_wire::{ErrorCode, Refusal, Timestamp};

use crate::{Cause, Config, Metadata, Outbox, Record, Reply, Ticket, Timings, Trigger};

pub struct Context<'a> {
    pub group_id: &'a str,
    pub now: Timestamp,
    pub config: &'a Config,
    pub metadata: &'a dyn Metadata,
    /// Rises when a topic is created, grown or deleted, and when the ACLs change.
    pub topic_changes: u64,
    /// What all other groups of this coordinator hold.
    pub others: Usage,
    pub rng: &'a mut fastrand::Rng,
    pub out: &'a mut Outbox,
    /// Set if the step has given the group a reason to rebalance.
    pub trigger: Option<Trigger>,
}

impl Context<'_> {
    pub fn write(&mut self, record: Record) {
        self.out.records.push(record);
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        self.out.replies.push((ticket, reply));
    }

    pub fn refuse(&mut self, ticket: Ticket, refusal: impl Into<Refusal>) {
        self.reply(ticket, Reply::Refused(refusal.into()));
    }

    /// Takes back the records of a step that is refused. It must have changed nothing else.
    pub fn attempt<T>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (written, trigger) = (self.out.records.len(), self.trigger.clone());
        step(self).inspect_err(|_| {
            self.out.records.truncate(written);
            self.trigger = trigger;
        })
    }

    /// Names the cause of a rebalance, with a member's id and client id. The first of a step counts.
    pub fn blame(&mut self, cause: Cause, member: Option<(&str, &str)>) {
        let member = || member.map(|(id, client)| (id.to_owned(), client.to_owned()));
        self.trigger.get_or_insert_with(|| Trigger { cause, member: member() });
    }

    pub fn timings(&self) -> Timings {
        self.metadata.timings(self.group_id)
    }

    /// For a classic member, after its instance id or else its client id.
    pub fn new_member_id(&mut self, name: &str) -> String {
        let uuid = uuid::Builder::from_random_bytes(self.rng.u128(..).to_be_bytes()).into_uuid();
        format!("{name}-{uuid}")
    }

    /// Whether the group's members may come to `bytes`.
    pub fn check_group_bytes(&self, bytes: usize) -> Result<(), Refusal> {
        check_bytes("group", bytes, self.config.limits.group_bytes)
    }

    /// The same, given what the other groups hold.
    pub fn check_coordinator_bytes(&self, bytes: usize) -> Result<(), Refusal> {
        let total = bytes + self.others.member_bytes;
        check_bytes("coordinator", total, self.config.limits.member_bytes)
    }
}

fn check_bytes(holder: &str, bytes: usize, limit: usize) -> Result<(), Refusal> {
    if bytes <= limit {
        return Ok(());
    }
    let cause = format!("one {holder} holds at most {limit} bytes of members and assignments");
    Err(Refusal::new(ErrorCode::GroupMaxSizeReached, cause))
}

/// What these topic names cost in a set.
pub fn name_bytes<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    const ENTRY_BYTES: usize = 48;
    names.into_iter().map(|name| ENTRY_BYTES + name.len()).sum()
}

/// Memory held, as counted against [`crate::Limits`].
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub member_bytes: usize,
    pub offset_bytes: usize,
    pub pending_bytes: usize,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.member_bytes += other.member_bytes;
        self.offset_bytes += other.offset_bytes;
        self.pending_bytes += other.pending_bytes;
    }

    pub fn subtract(&mut self, other: Self) {
        self.member_bytes -= other.member_bytes;
        self.offset_bytes -= other.offset_bytes;
        self.pending_bytes -= other.pending_bytes;
    }
}
