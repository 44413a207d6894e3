//! A record's key at a bounded length, and how it is shown.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

/// How much of a key is kept.
pub const MAX_KEY_BYTES: usize = 64;

const BINARY: &str = "hex:";
const CUT: &str = "cut:";
const HASHED: &str = "xxh64:";

/// A key as it is reported. No two are displayed alike, and none with a control character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Whole(Vec<u8>),
    /// The hash, which is of the whole key, tells apart those that start alike.
    Cut {
        hash: u64,
        start: Vec<u8>,
    },
    Hashed(u64),
}

/// The start of a key, held without an allocation. Its hash travels beside it.
#[derive(Clone, Copy)]
pub(crate) struct Stem {
    bytes: [u8; MAX_KEY_BYTES],
    /// One more than fits, if the key was cut.
    length: u8,
}

pub(crate) fn hash(key: &[u8]) -> u64 {
    XxHash64::oneshot(0, key)
}

impl Stem {
    pub const EMPTY: Self = Self { bytes: [0; MAX_KEY_BYTES], length: 0 };

    pub fn of(key: &[u8]) -> Self {
        let (mut bytes, kept) = ([0; MAX_KEY_BYTES], key.len().min(MAX_KEY_BYTES));
        bytes[..kept].copy_from_slice(&key[..kept]);
        Self { bytes, length: key.len().min(MAX_KEY_BYTES + 1) as u8 }
    }

    pub fn to_key(self, hash: u64) -> Key {
        match self.bytes.get(..usize::from(self.length)) {
            Some(whole) => Key::Whole(whole.to_vec()),
            None => Key::Cut { hash, start: self.bytes.to_vec() },
        }
    }
}

impl Key {
    pub fn of(key: &[u8]) -> Self {
        Stem::of(key).to_key(hash(key))
    }

    /// The same key with nothing of its content.
    pub fn hashed(&self) -> Self {
        Self::Hashed(match self {
            Self::Whole(bytes) => hash(bytes),
            Self::Cut { hash, .. } | Self::Hashed(hash) => *hash,
        })
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(bytes) => write_bytes(bytes, f),
            Self::Cut { hash, start } => {
                write!(f, "{CUT}{hash:016x}:")?;
                write_bytes(without_split_letter(start), f)
            }
            Self::Hashed(hash) => write!(f, "{HASHED}{hash:016x}"),
        }
    }
}

fn write_bytes(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| is_plain(text)) {
        return f.write_str(text);
    }
    f.write_str(BINARY)?;
    bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
}

fn is_plain(text: &str) -> bool {
    let is_marked = [BINARY, CUT, HASHED].iter().any(|mark| text.starts_with(mark));
    !is_marked && !text.contains(|letter: char| letter.is_control() || is_layout(letter))
}

/// These cannot be seen, or break or reorder the line around them.
fn is_layout(letter: char) -> bool {
    matches!(u32::from(letter), 0x61c | 0x200b | 0x200e | 0x200f | 0x2028..=0x202e | 0x2060..=0x206f | 0xfeff)
}

/// Text stays text where the cut falls inside a letter.
fn without_split_letter(start: &[u8]) -> &[u8] {
    match str::from_utf8(start) {
        Err(error) if error.error_len().is_none() => &start[..error.valid_up_to()],
        _ => start,
    }
}
