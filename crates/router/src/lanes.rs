//! Picks a record's lane from its key, its offset and the rules, and from nothing else: a replay on
//! another node, or by a later release, must pick the same.

use carril_metadata::Rule;
use carril_wire::Offset;
use twox_hash::XxHash64;

/// 2^64 over the golden ratio. Its multiples fill a range more evenly than chance would, also when
/// only every second or tenth is taken.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The lanes, as one partition of the source sees them.
#[derive(Clone, Debug)]
pub struct Lanes {
    pub count: u16,
    /// The source's partition.
    pub source: i32,
    /// By key and then by offset.
    pub rules: Vec<Rule>,
}

/// Where a record goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub lane: u16,
    /// The lanes that its key has at that offset. Without a key it is 1.
    pub width: u16,
}

impl Lanes {
    #[inline]
    pub fn place(&self, key: Option<&[u8]>, offset: Offset) -> Place {
        let (home, width, salt) = match key {
            Some(key) => {
                let width = self.width(key, offset);
                (murmur2(key) & 0x7fff_ffff, width, scatter(offset, width))
            }
            None => (self.source.unsigned_abs(), 1, scatter(offset, self.count)),
        };
        Place { lane: ((home + salt) % u32::from(self.count)) as u16, width }
    }

    #[inline]
    fn width(&self, key: &[u8], offset: Offset) -> u16 {
        if self.rules.is_empty() {
            return 1;
        }
        let key = key_hash(key);
        let begun = self.rules.partition_point(|rule| (rule.key, rule.from) <= (key, offset));
        self.rules[..begun].last().filter(|rule| rule.key == key).map_or(1, |rule| rule.width)
    }
}

/// What a rule knows a key by.
pub fn key_hash(key: &[u8]) -> u64 {
    XxHash64::oneshot(0, key)
}

/// MurmurHash2 with the seed of Kafka's Java client, so that a key's home is the partition that
/// such a producer would pick.
pub fn murmur2(key: &[u8]) -> u32 {
    let mix = |value: u32| value.wrapping_mul(0x5bd1_e995);
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = mix(u32::from_le_bytes(*word));
        mix(hash) ^ mix(word ^ word >> 24)
    });
    if !tail.is_empty() {
        hash = mix(hash ^ tail.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte)));
    }
    hash = mix(hash ^ hash >> 13);
    hash ^ hash >> 15
}

/// A number below `among`.
#[inline]
fn scatter(offset: Offset, among: u16) -> u32 {
    let fraction = offset.0.cast_unsigned().wrapping_mul(GOLDEN) >> 32;
    ((fraction * u64::from(among)) >> 32) as u32
}
