//! Routes requests, timers and replayed records to groups.

use carril_wire::{ErrorCode, Timestamp};

use crate::{Config, Outbox, Reply, Request, Ticket, Topics};

/// The partition of `__consumer_offsets` that holds a group, as Kafka computes it.
pub fn partition_for(group_id: &str, partition_count: i32) -> i32 {
    let hash =
        group_id.encode_utf16().fold(0_i32, |h, c| h.wrapping_mul(31).wrapping_add(c.into()));
    hash.checked_abs().unwrap_or(0) % partition_count.max(1)
}

/// A record that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("bad record")]
pub struct BadRecord;

/// Call `replay` for every record of the partition, then `loaded` once, then the rest.
pub struct Coordinator;

impl Coordinator {
    pub fn new(_config: Config, _rng: fastrand::Rng) -> Self {
        Self
    }
    pub fn replay(&mut self, _key: &[u8], _value: Option<&[u8]>) -> Result<(), BadRecord> {
        Ok(())
    }
    pub fn loaded(&mut self, _now: Timestamp, _topics: &dyn Topics, _out: &mut Outbox) {}
    pub fn handle(
        &mut self,
        _now: Timestamp,
        ticket: Ticket,
        _request: Request,
        _topics: &dyn Topics,
        out: &mut Outbox,
    ) {
        out.replies.push((ticket, Reply::Refused(ErrorCode::CoordinatorLoadInProgress.into())));
    }
    pub fn tick(&mut self, _now: Timestamp, _topics: &dyn Topics, _out: &mut Outbox) {}
    pub fn deadline(&self) -> Option<Timestamp> {
        None
    }
    pub fn topics_changed(&mut self, _topics: &dyn Topics, _out: &mut Outbox) {}
    pub fn set_config(&mut self, _config: Config) {}
}
