//! What each transaction wrote, and what its client was told.

use std::collections::BTreeMap;

use crate::trace::require;

/// A transaction's number, and a write's place in it. It is the record's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tag(pub u32, pub u8);

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub topic: &'static str,
    pub index: i32,
    pub key: String,
    /// `None` for a tombstone.
    pub tag: Option<Tag>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Fate {
    /// No commit was asked for, or the only request for one was refused.
    #[default]
    Void,
    Unknown,
    Committed,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Transaction {
    pub writes: Vec<Write>,
    /// The group for which it commits its own number as an offset.
    pub group: Option<String>,
    pub fate: Fate,
    pub was_read: bool,
}

#[derive(Default)]
pub(crate) struct Book {
    pub transactions: BTreeMap<u32, Transaction>,
    /// A fault has hit harder than the topics promise to survive.
    pub is_forfeited: bool,
}

impl Tag {
    pub fn to_bytes(self) -> Vec<u8> {
        [&self.0.to_be_bytes()[..], &[self.1]].concat()
    }

    pub fn read(value: &[u8]) -> Option<Self> {
        let (number, rest) = value.split_first_chunk()?;
        Some(Self(u32::from_be_bytes(*number), *rest.first()?))
    }
}

impl Book {
    pub fn begin(&mut self) -> u32 {
        let number = self.transactions.len() as u32;
        self.transactions.insert(number, Transaction::default());
        number
    }

    pub fn entry(&mut self, number: u32) -> &mut Transaction {
        self.transactions.get_mut(&number).expect("the transaction has begun")
    }

    pub fn set_fate(&mut self, number: u32, fate: Fate) {
        self.entry(number).fate = fate;
        self.check(number);
    }

    pub fn note_read(&mut self, Tag(number, _): Tag) {
        self.entry(number).was_read = true;
        self.check(number);
    }

    fn check(&self, number: u32) {
        let Transaction { fate, was_read, .. } = self.transactions[&number];
        require!(
            self.is_forfeited || !was_read || fate != Fate::Void,
            AbortedRecordIsNeverRead,
            "a record of transaction {number} was read as committed"
        );
    }
}
