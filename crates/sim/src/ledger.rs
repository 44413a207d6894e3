//! All that clients and the audit have seen committed. Each new sighting must fit the others.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use carril_wire::{LeaderEpoch, Offset, PartitionId, ProducerId};

use crate::Invariant;
use crate::offsets::Commits;
use crate::once::Book;
use crate::trace::{self, require};

/// The key and the value of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// Who sent a record, and as which of its own. It is the record's key, and no two are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sender {
    pub writer: u32,
    pub serial: u32,
}

#[derive(Default)]
pub(crate) struct Ledger {
    partitions: BTreeMap<PartitionId, History>,
    /// Partitions that a fault has hit harder than they promise to survive.
    forfeited: BTreeSet<PartitionId>,
    producer_ids: BTreeSet<ProducerId>,
    pub commits: Commits,
    pub book: Book,
    writers: u32,
}

/// What is known of one partition.
#[derive(Default)]
pub(crate) struct History {
    pub name: String,
    pub records: BTreeMap<Offset, (Record, Sighting)>,
    offsets: BTreeMap<Sender, Offset>,
    /// Everything below is committed.
    pub committed: Offset,
    /// The epochs of committed records, where they were looked at.
    pub epochs: BTreeMap<Offset, LeaderEpoch>,
    /// The highest latest offset that the leader of each epoch has named.
    latest: BTreeMap<LeaderEpoch, Offset>,
    /// Records below may have been deleted on request.
    pub deletable: Offset,
}

/// How a record came to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sighting {
    Read,
    Acknowledged,
}

impl Sender {
    /// The sender's next record, with a value of `size` bytes.
    pub fn record(&mut self, size: usize) -> Record {
        let key = [self.writer.to_be_bytes(), self.serial.to_be_bytes()].concat();
        self.serial += 1;
        Record { key, value: vec![self.serial as u8; size] }
    }

    /// `None` for a record that the broker wrote.
    pub fn of(record: &Record) -> Option<Self> {
        let both = u64::from_be_bytes(record.key[..].try_into().ok()?);
        Some(Self { writer: (both >> 32) as u32, serial: both as u32 })
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Sender::of(self) {
            Some(Sender { writer, serial }) => write!(f, "record {serial} of writer {writer}"),
            None => write!(f, "\"{}\"", self.value.escape_ascii()),
        }
    }
}

impl Ledger {
    /// `None` once the partition is forfeited.
    pub fn history(&mut self, id: PartitionId) -> Option<&mut History> {
        (!self.forfeited.contains(&id)).then(|| self.partitions.entry(id).or_default())
    }

    pub fn forfeit(&mut self, id: PartitionId) {
        self.forfeited.insert(id);
        self.book.is_forfeited = true;
    }

    /// A sender that has sent nothing yet.
    pub fn new_sender(&mut self) -> Sender {
        self.writers += 1;
        Sender { writer: self.writers, serial: 0 }
    }

    pub fn granted(&mut self, id: ProducerId) {
        require!(self.producer_ids.insert(id), ProducerIdIsGrantedOnce, "{id} was granted again");
    }

    pub fn witness(
        &mut self,
        id: PartitionId,
        how: Sighting,
        records: impl IntoIterator<Item = (Offset, Record)>,
    ) {
        let Some(history) = self.history(id) else { return };
        records.into_iter().for_each(|(offset, record)| history.witness(offset, record, how));
    }

    pub fn verify_commits(&mut self, id: PartitionId) {
        if let Some(history) = self.partitions.get(&id).filter(|_| !self.forfeited.contains(&id)) {
            self.commits.verify(history);
        }
    }
}

impl Sighting {
    /// What it breaks when a record that was seen like this is gone.
    pub fn loss(self) -> Invariant {
        match self {
            Self::Read => Invariant::NothingReadIsLost,
            Self::Acknowledged => Invariant::AcknowledgedRecordIsNeverLost,
        }
    }
}

impl History {
    /// What the leader of `epoch` must answer at least. A deposed leader may lag behind its
    /// successor: clients tell the two apart by their epochs.
    pub fn latest_up_to(&self, epoch: LeaderEpoch) -> Offset {
        self.latest.range(..=epoch).map(|(_, offset)| *offset).max().unwrap_or_default()
    }

    pub fn note_latest(&mut self, epoch: LeaderEpoch, offset: Offset) {
        let latest = self.latest.entry(epoch).or_default();
        *latest = offset.max(*latest);
    }

    fn witness(&mut self, offset: Offset, record: Record, how: Sighting) {
        self.committed = self.committed.max(Offset(offset.0 + 1));
        let Some((known, known_how)) = self.records.get_mut(&offset) else {
            Sender::of(&record).into_iter().for_each(|sender| self.place(sender, offset));
            self.records.insert(offset, (record, how));
            return;
        };
        *known_how = how.max(*known_how);
        if *known != record {
            let broken = match known_how {
                Sighting::Read => Invariant::OffsetShowsOneRecord,
                Sighting::Acknowledged => Invariant::AcknowledgedRecordIsNeverLost,
            };
            trace::violate(
                broken,
                format!("{} had {known} at {offset}, and now {record}", self.name),
            );
        }
    }

    fn place(&mut self, sender: Sender, offset: Offset) {
        let name = &self.name;
        if let Some(other) = self.offsets.insert(sender, offset) {
            let detail = format!("{name} has {sender:?} at {other} and at {offset}");
            trace::violate(Invariant::RecordIsNeverDoubled, detail);
        }
        let [first, next, last] =
            [0, sender.serial + 1, u32::MAX].map(|serial| Sender { serial, ..sender });
        let before = self.offsets.range(first..sender).next_back();
        let after = self.offsets.range(next..last).next();
        require!(
            before.is_none_or(|(_, at)| *at < offset) && after.is_none_or(|(_, at)| *at > offset),
            RecordsKeepTheirOrder,
            "{name} has {sender:?} at {offset}, between {before:?} and {after:?}"
        );
    }
}
