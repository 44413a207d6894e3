//! What a group may see and do during one step.

use carril_wire::{Refusal, Timestamp};

use crate::{Config, Outbox, Record, Reply, Ticket, Topics};

pub struct Context<'a> {
    pub group_id: &'a str,
    pub now: Timestamp,
    pub config: &'a Config,
    pub topics: &'a dyn Topics,
    /// What all other groups of this coordinator hold.
    pub others: Usage,
    pub rng: &'a mut fastrand::Rng,
    pub out: &'a mut Outbox,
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
}

/// Memory held, as counted against [`crate::Limits`].
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub member_bytes: usize,
    pub offset_bytes: usize,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.member_bytes += other.member_bytes;
        self.offset_bytes += other.offset_bytes;
    }

    pub fn subtract(&mut self, other: Self) {
        self.member_bytes -= other.member_bytes;
        self.offset_bytes -= other.offset_bytes;
    }
}
