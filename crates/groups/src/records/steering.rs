//! The record of a steered classic group, which Kafka does not have.
//!
//! It is a type of its own, so that readers of Kafka's formats skip it. It follows the group's
//! record and adds to that one alone: a later record of the group supersedes both.

use std::collections::BTreeMap;

use bytes::{BufMut, Bytes};

use super::BadRecord;
use super::fields::{Reader, Writer};
use crate::{ByPartition, Partitions, Record};

/// Far from Kafka's types, which count up from zero.
pub(super) const STEERING_KEY: i16 = 0x4300;
const VERSION: i16 = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredSteering {
    pub is_released: bool,
    /// By member id.
    pub shares: BTreeMap<String, Share>,
}

/// One member's part in a steered group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// What it is meant to own. Every topic that it subscribed to has an entry, if only an empty one.
    pub target: Partitions,
    /// The partitions that nobody else has been given since it was.
    pub tenures: ByPartition<Tenure>,
}

/// The generations in which a partition was first and last assigned to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenure {
    pub first: i32,
    pub last: i32,
}

pub fn steering(group_id: &str, value: Option<&StoredSteering>) -> Record {
    let mut key = Writer::new(STEERING_KEY);
    key.str(group_id);
    Record { key: key.finish(), value: value.map(write_steering) }
}

pub(super) fn read_steering(value: &[u8]) -> Result<StoredSteering, BadRecord> {
    let (version, mut r) = Reader::value(value)?;
    if version != VERSION {
        return Err(BadRecord::Version(version));
    }
    Ok(StoredSteering { is_released: r.i16()? != 0, shares: read_named(&mut r, read_share)? })
}

fn read_share(r: &mut Reader) -> Result<Share, BadRecord> {
    let tenure = |r: &mut Reader| Ok((r.i32()?, Tenure { first: r.i32()?, last: r.i32()? }));
    Ok(Share {
        target: read_named(r, |r| (0..r.count()?).map(|_| r.i32()).collect())?,
        tenures: read_named(r, |r| (0..r.count()?).map(|_| tenure(r)).collect())?,
    })
}

fn read_named<T>(
    r: &mut Reader,
    read: impl Fn(&mut Reader) -> Result<T, BadRecord>,
) -> Result<BTreeMap<String, T>, BadRecord> {
    (0..r.count()?).map(|_| Ok((r.str()?.to_owned(), read(r)?))).collect()
}

fn write_steering(stored: &StoredSteering) -> Bytes {
    let mut w = Writer::new(VERSION);
    w.buf.put_i16(stored.is_released.into());
    write_named(&mut w, &stored.shares, write_share);
    w.finish()
}

fn write_share(w: &mut Writer, share: &Share) {
    write_named(w, &share.target, |w, indexes| {
        w.count(indexes.len());
        indexes.iter().for_each(|index| w.buf.put_i32(*index));
    });
    write_named(w, &share.tenures, |w, tenures| {
        w.count(tenures.len());
        let numbers = tenures.iter().flat_map(|(index, held)| [*index, held.first, held.last]);
        numbers.for_each(|number| w.buf.put_i32(number));
    });
}

fn write_named<T>(w: &mut Writer, items: &BTreeMap<String, T>, write: impl Fn(&mut Writer, &T)) {
    w.count(items.len());
    for (name, item) in items {
        w.str(name);
        write(w, item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::{Change, read};

    const KEY: &[u8] = b"\x43\0\0\x01g";
    const VALUE: &[u8] = b"\0\0\0\x01\0\0\0\x01\0\x01a\
        \0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x02\
        \0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x03\0\0\0\x04\0\0\0\x05";

    #[test]
    fn the_record_keeps_its_bytes() {
        let share = Share {
            target: [("t".into(), [2].into())].into(),
            tenures: [("t".into(), [(3, Tenure { first: 4, last: 5 })].into())].into(),
        };
        let stored = StoredSteering { is_released: true, shares: [("a".into(), share)].into() };
        let golden = Record { key: KEY.into(), value: Some(VALUE.into()) };
        assert_eq!(steering("g", Some(&stored)), golden);
        assert_eq!(read(KEY, Some(VALUE)), Ok(Some(("g", Change::Steering(Some(stored))))));
    }

    #[test]
    fn a_cut_or_newer_record_is_an_error() {
        for length in 0..VALUE.len() {
            assert_eq!(read(KEY, Some(&VALUE[..length])), Err(BadRecord::Truncated));
        }
        assert_eq!(read(KEY, Some(b"\0\x01")), Err(BadRecord::Version(1)));
    }
}
