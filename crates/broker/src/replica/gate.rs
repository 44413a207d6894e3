//! What a leader remembers, for its own epoch only, to keep late writes and late markers out.

use std::collections::BTreeMap;

use carril_wire::batch::{Marker, Sequenced};
use carril_wire::{ErrorCode, LeaderEpoch, ProducerId, Refusal};
use serde::{Deserialize, Serialize};

/// For each of the two tables. The older half makes room.
const MAX_ENTRIES: usize = 10_000;

/// Lets a producer open a transaction in one partition, once its coordinator has confirmed that
/// the partition is part of it. A marker that arrives meanwhile makes it void, or, if it bumps the
/// epoch, void for the epochs before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permit(u64);

/// How a coordinator sent a marker. A copy of it that is delayed in the network could otherwise
/// end the producer's next transaction, which an older client runs in the same producer epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispatch {
    /// The epoch in which the partition is believed to be led. In any other the marker is refused.
    pub leader_epoch: LeaderEpoch,
    /// The same in each retry, and higher for each later transaction within a coordinator epoch.
    pub serial: i64,
    /// Whether the marker's producer epoch is higher than that of the transaction that it ends.
    pub is_bumped: bool,
}

#[derive(Default)]
pub(super) struct Gate {
    /// Counts entries, over all epochs.
    tickets: u64,
    /// Permits up to this one may have been forgotten for other reasons than a marker.
    forgotten: u64,
    asking: BTreeMap<ProducerId, (u64, Asking)>,
    /// The coordinator epoch and the serial of each producer's last marker.
    marked: BTreeMap<ProducerId, (u64, (i32, i64))>,
}

#[derive(Clone, Copy)]
struct Asking {
    epoch: i16,
    /// A refused first batch must not be overtaken by the one that was pipelined behind it.
    lowest_sequence: i32,
    /// That of a marker which came meanwhile. The log may forget the producer, and this with it.
    lowest_epoch: i16,
}

impl Gate {
    pub fn reset(&mut self) {
        *self = Self { tickets: self.tickets, forgotten: self.tickets, ..Self::default() };
    }

    pub fn permit(&mut self, batch: Sequenced) -> Permit {
        let fresh =
            Asking { epoch: batch.epoch, lowest_sequence: batch.first_sequence, lowest_epoch: 0 };
        match self.asking.get_mut(&batch.id) {
            Some((ticket, asking)) if asking.epoch == batch.epoch => {
                asking.lowest_sequence = asking.lowest_sequence.min(batch.first_sequence);
                return Permit(*ticket);
            }
            // It is not known yet which of the two epochs is the true one.
            Some((ticket, asking)) => {
                *asking = Asking { lowest_epoch: asking.lowest_epoch, ..fresh };
                return Permit(*ticket);
            }
            None => {}
        }
        self.forgotten = self.forgotten.max(make_room(&mut self.asking));
        self.tickets += 1;
        self.asking.insert(batch.id, (self.tickets, fresh));
        Permit(self.tickets)
    }

    /// The lowest sequence with which the producer has asked in this epoch, if `permit` holds.
    pub fn honour(&self, batch: Sequenced, permit: Option<Permit>) -> Result<i32, Refusal> {
        match (self.asking.get(&batch.id), permit) {
            (Some((_, asking)), _) if batch.epoch < asking.lowest_epoch => Err(Refusal::new(
                ErrorCode::InvalidProducerEpoch,
                "the transaction of this epoch has ended",
            )),
            (Some((ticket, asking)), Some(Permit(held))) if *ticket == held => {
                let is_same = asking.epoch == batch.epoch;
                Ok(if is_same { asking.lowest_sequence } else { batch.first_sequence })
            }
            (_, Some(Permit(held))) if held <= self.forgotten => Err(Refusal::new(
                ErrorCode::NotEnoughReplicas,
                "the transaction has to be verified again",
            )),
            _ => Err(Refusal::new(
                ErrorCode::InvalidTxnState,
                "the partition is not part of an ongoing transaction of this producer",
            )),
        }
    }

    pub fn opened(&mut self, producer: ProducerId) {
        self.asking.remove(&producer);
    }

    /// Whether this marker, or one that its coordinator sent later, has been written.
    pub fn has_marked(&self, marker: &Marker, dispatch: Dispatch) -> bool {
        let last = self.marked.get(&marker.producer.id);
        last.is_some_and(|(_, last)| (marker.coordinator_epoch, dispatch.serial) <= *last)
    }

    pub fn note_marker(&mut self, marker: &Marker, dispatch: Option<Dispatch>) {
        // The bump keeps the old transaction's writes out, and the next may be asking already.
        if !dispatch.is_some_and(|dispatch| dispatch.is_bumped) {
            self.asking.remove(&marker.producer.id);
        } else if let Some((_, asking)) = self.asking.get_mut(&marker.producer.id) {
            asking.lowest_epoch = marker.producer.epoch;
        }
        if let Some(Dispatch { serial, .. }) = dispatch {
            make_room(&mut self.marked);
            self.tickets += 1;
            self.marked
                .insert(marker.producer.id, (self.tickets, (marker.coordinator_epoch, serial)));
        }
    }
}

/// Returns the highest ticket that had to go, or 0.
fn make_room<T>(table: &mut BTreeMap<ProducerId, (u64, T)>) -> u64 {
    if table.len() < MAX_ENTRIES {
        return 0;
    }
    let mut tickets: Vec<_> = table.values().map(|(ticket, _)| *ticket).collect();
    let (_, &mut last, _) = tickets.select_nth_unstable(MAX_ENTRIES / 2);
    table.retain(|_, (ticket, _)| *ticket > last);
    last
}
