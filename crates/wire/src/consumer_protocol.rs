//! The subscriptions and assignments that consumers put into a classic group's opaque bytes.
//!
//! Each version only appends fields, so one newer than the broker is read as the newest known.
//! Reading allocates only for elements that are really there, and a null reads as empty.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{BufMut, Bytes};

use crate::guard::reader::Reader;
use crate::guard::{Encoding, MAX_REQUEST_ELEMENTS};

/// The protocol type of the groups that use these formats.
pub const PROTOCOL_TYPE: &str = "consumer";
pub const NEWEST_VERSION: i16 = 3;

/// Partition indexes per topic name.
pub type Partitions = BTreeMap<String, BTreeSet<i32>>;

/// What a member sends with JoinGroup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscription {
    pub version: i16,
    pub topics: BTreeSet<String>,
    pub user_data: Bytes,
    /// From v1: what it goes on reading during the rebalance.
    pub owned: Partitions,
    /// From v2: the generation that gave it `owned`.
    pub generation: Option<i32>,
    /// From v3.
    pub rack: Option<String>,
}

/// What a member gets with SyncGroup. All versions have the same fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    pub version: i16,
    pub partitions: Partitions,
    pub user_data: Bytes,
}

/// The topics of a subscription, whatever follows them, or `None` if `metadata` is not one.
pub fn subscribed_topics(metadata: &[u8]) -> Option<BTreeSet<String>> {
    Fields::open(metadata)?.1.topics()
}

impl Subscription {
    /// `None` if `metadata` is not a subscription.
    pub fn read(metadata: &[u8]) -> Option<Self> {
        let (version, mut fields) = Fields::open(metadata)?;
        Some(Self {
            version,
            topics: fields.topics()?,
            user_data: fields.bytes()?,
            owned: if version >= 1 { fields.partitions()? } else { Partitions::new() },
            generation: if version >= 2 { Some(fields.i32()?).filter(|n| *n >= 0) } else { None },
            rack: if version >= 3 { Some(fields.text()?).filter(|r| !r.is_empty()) } else { None },
        })
    }

    /// Leaves out the fields that its version lacks.
    pub fn write(&self) -> Bytes {
        let mut buf = start(self.version);
        put_length(&mut buf, self.topics.len());
        self.topics.iter().for_each(|topic| put_text(&mut buf, topic));
        put_bytes(&mut buf, &self.user_data);
        if self.version >= 1 {
            put_partitions(&mut buf, &self.owned);
        }
        if self.version >= 2 {
            buf.put_i32(self.generation.unwrap_or(-1));
        }
        if self.version >= 3 {
            match &self.rack {
                Some(rack) => put_text(&mut buf, rack),
                None => buf.put_i16(-1),
            }
        }
        buf.into()
    }
}

impl Assignment {
    /// `None` if `bytes` are not an assignment. No bytes at all assign nothing.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::default());
        }
        let (version, mut fields) = Fields::open(bytes)?;
        Some(Self { version, partitions: fields.partitions()?, user_data: fields.bytes()? })
    }

    pub fn write(&self) -> Bytes {
        let mut buf = start(self.version);
        put_partitions(&mut buf, &self.partitions);
        put_bytes(&mut buf, &self.user_data);
        buf.into()
    }
}

struct Fields<'a> {
    reader: Reader<'a>,
    /// How many more array elements may follow.
    budget: usize,
}

impl<'a> Fields<'a> {
    fn open(bytes: &'a [u8]) -> Option<(i16, Self)> {
        let mut reader = Reader::new(bytes, Encoding::Classic);
        let version = i16::from_be_bytes(reader.fixed().ok()?).min(NEWEST_VERSION);
        (version >= 0).then_some((version, Self { reader, budget: MAX_REQUEST_ELEMENTS }))
    }

    fn topics(&mut self) -> Option<BTreeSet<String>> {
        self.array(Self::text)
    }

    /// A topic that is listed twice counts once, and one without partitions not at all.
    fn partitions(&mut self) -> Option<Partitions> {
        let listed: Vec<(String, Vec<i32>)> =
            self.array(|fields| Some((fields.text()?, fields.array(Self::i32)?)))?;
        let mut partitions = Partitions::new();
        for (topic, indexes) in listed.into_iter().filter(|(_, indexes)| !indexes.is_empty()) {
            partitions.entry(topic).or_default().extend(indexes);
        }
        Some(partitions)
    }

    fn array<T, C: FromIterator<T>>(&mut self, item: fn(&mut Self) -> Option<T>) -> Option<C> {
        let count = self.reader.length().ok()?;
        self.budget = self.budget.checked_sub(count)?;
        (0..count).map(|_| item(self)).collect()
    }

    fn text(&mut self) -> Option<String> {
        Some(str::from_utf8(self.reader.text().ok()?).ok()?.to_owned())
    }

    fn bytes(&mut self) -> Option<Bytes> {
        let length = self.reader.length().ok()?;
        self.reader.take(length).ok().map(Bytes::copy_from_slice)
    }

    fn i32(&mut self) -> Option<i32> {
        self.reader.fixed().ok().map(i32::from_be_bytes)
    }
}

fn start(version: i16) -> Vec<u8> {
    version.clamp(0, NEWEST_VERSION).to_be_bytes().into()
}

fn put_partitions(buf: &mut Vec<u8>, partitions: &Partitions) {
    put_length(buf, partitions.len());
    for (topic, indexes) in partitions {
        put_text(buf, topic);
        put_length(buf, indexes.len());
        indexes.iter().for_each(|index| buf.put_i32(*index));
    }
}

fn put_text(buf: &mut Vec<u8>, text: &str) {
    buf.put_i16(text.len().try_into().expect("strings are bounded on arrival"));
    buf.put_slice(text.as_bytes());
}

fn put_bytes(buf: &mut Vec<u8>, bytes: &[u8]) {
    put_length(buf, bytes.len());
    buf.put_slice(bytes);
}

fn put_length(buf: &mut Vec<u8>, length: usize) {
    buf.put_i32(length.try_into().expect("sizes are bounded on arrival"));
}

#[cfg(test)]
mod tests {
    use allocation_counter::measure;
    use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
    use kafka_protocol::protocol::{Decodable, Encodable};

    use super::*;

    fn subscription(version: i16) -> Subscription {
        Subscription {
            version,
            topics: ["orders".into(), "payments".into()].into(),
            user_data: "data".into(),
            owned: if version >= 1 { assignment(0).partitions } else { Partitions::new() },
            generation: (version >= 2).then_some(7),
            rack: (version >= 3).then(|| "east".into()),
        }
    }

    fn assignment(version: i16) -> Assignment {
        let partitions = [("orders".into(), [1, 4].into())].into();
        Assignment { version, partitions, user_data: "data".into() }
    }

    /// What `kafka-protocol` writes after reading `bytes`.
    fn echo<M: Decodable + Encodable>(bytes: &Bytes, version: i16) -> Vec<u8> {
        let mut echoed = bytes[..2].to_vec();
        M::decode(&mut bytes.slice(2..), version).unwrap().encode(&mut echoed, version).unwrap();
        echoed
    }

    #[test]
    fn every_version_comes_back_and_follows_the_schema() {
        for version in 0..=NEWEST_VERSION {
            let bytes = subscription(version).write();
            assert_eq!(Subscription::read(&bytes), Some(subscription(version)));
            assert_eq!(echo::<ConsumerProtocolSubscription>(&bytes, version), bytes);
            let bytes = assignment(version).write();
            assert_eq!(Assignment::read(&bytes), Some(assignment(version)));
            assert_eq!(echo::<ConsumerProtocolAssignment>(&bytes, version), bytes);
        }
    }

    #[test]
    fn a_newer_version_is_read_as_the_newest_known() {
        let newer = [b"\0\x09", &subscription(3).write()[2..], b"more"].concat();
        assert_eq!(Subscription::read(&newer), Some(subscription(3)));
        assert_eq!(subscribed_topics(&newer), Some(subscription(3).topics));
    }

    #[test]
    fn nulls_read_as_empty() {
        let nulls = [&[0, 3][..], &[0xff; 18]].concat();
        let empty = Subscription { version: 3, ..Subscription::default() };
        assert_eq!(Subscription::read(&nulls), Some(empty));
    }

    #[test]
    fn cut_bytes_are_refused() {
        let (subscription, assignment) = (subscription(3).write(), assignment(3).write());
        assert!((0..subscription.len()).all(|n| Subscription::read(&subscription[..n]).is_none()));
        assert!((1..assignment.len()).all(|n| Assignment::read(&assignment[..n]).is_none()));
    }

    #[test]
    fn a_count_allocates_nothing() {
        for bytes in [[0, 0, 0x7f, 0xff, 0xff, 0xff], [0, 0, 0, 0x07, 0, 0]] {
            assert_eq!(measure(|| assert_eq!(Subscription::read(&bytes), None)).bytes_max, 0);
            assert_eq!(measure(|| assert_eq!(Assignment::read(&bytes), None)).bytes_max, 0);
        }
    }
}
