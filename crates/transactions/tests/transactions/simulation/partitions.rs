//! What the partitions make of writes and markers.

use std::collections::BTreeMap;

use carril_wire::batch::Ending;
use carril_wire::{PartitionId, Producer, ProducerId};

/// A transaction, as its client counts them.
pub type Serial = usize;

#[derive(Default)]
pub struct Partitions {
    open: BTreeMap<(PartitionId, ProducerId), (i16, Serial)>,
    ended: BTreeMap<Serial, Ending>,
}

impl Partitions {
    pub fn write(&mut self, to: PartitionId, producer: Producer, serial: Serial) {
        let earlier = self.open.insert((to, producer.id), (producer.epoch, serial));
        assert!(earlier.is_none_or(|(_, it)| it == serial), "two transactions have merged");
        assert!(!self.ended.contains_key(&serial), "a write came after its transaction's end");
    }

    pub fn mark(&mut self, at: PartitionId, producer: Producer, ending: Ending) {
        let Some((epoch, serial)) = self.open.remove(&(at, producer.id)) else { return };
        assert!(producer.epoch >= epoch, "a marker has a stale epoch");
        assert_eq!(*self.ended.entry(serial).or_insert(ending), ending, "half a transaction");
    }

    /// How each transaction with a write has ended.
    pub fn endings(&self) -> &BTreeMap<Serial, Ending> {
        assert!(self.open.is_empty(), "transactions hang: {:?}", self.open);
        &self.ended
    }
}
