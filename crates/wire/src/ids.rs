//! Numbers that must not be mixed up. The wire's -1 becomes `None` before it reaches them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The longest group id, for its members and for its settings alike.
pub const MAX_GROUP_ID_BYTES: usize = 1024;

/// Whether the name of a topic, and so of a folder, may have this character.
pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl $name {
            /// Reads a wire field in which a negative value means "none".
            pub fn from_wire(value: $inner) -> Option<Self> {
                (value >= 0).then_some(Self(value))
            }

            /// Writes a wire field in which -1 means "none".
            pub fn to_wire(value: Option<Self>) -> $inner {
                value.map_or(-1, |value| value.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// A record's position in its partition.
    Offset(i64)
}
number! {
    /// Rises with every change of a partition's leader.
    LeaderEpoch(i32)
}
number! {
    /// A node of the cluster.
    NodeId(i32)
}
number! {
    /// An idempotent producer.
    ProducerId(i64)
}
number! {
    /// Milliseconds since 1970.
    Timestamp(i64)
}

/// One life of a producer id. A higher epoch fences all lower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: i16,
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(span.as_millis()).unwrap_or(i64::MAX)))
    }
}

/// The time from `earlier` to `self`, or zero if `earlier` is later.
impl Sub for Timestamp {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

/// Text that is not 16 bytes in URL-safe base64.
#[derive(Debug, thiserror::Error)]
#[error("an id is 22 characters of URL-safe base64")]
pub struct BadId;

macro_rules! unique_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl $name {
            /// Never zero, and never printed with a leading dash, which tools take for a flag.
            pub fn random(rng: &mut fastrand::Rng) -> Self {
                let bytes = (rng.u128(..) >> 1).to_be_bytes();
                Self(uuid::Builder::from_random_bytes(bytes).into_uuid())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&URL_SAFE_NO_PAD.encode(self.0.as_bytes()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| BadId)?;
                Uuid::from_slice(&bytes).map(Self).map_err(|_| BadId)
            }
        }
    };
}

unique_id! {
    /// One life of a topic: a re-created topic gets a new id.
    TopicId
}
unique_id! {
    /// Chosen once, when the cluster is founded.
    ClusterId
}
unique_id! {
    /// One life of a data directory: a wiped disk gets a new id.
    DirectoryId
}
unique_id! {
    /// One run of a node's process.
    Incarnation
}

/// One partition of one life of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

/// Where the records of a leader epoch end, exclusively. Of two logs, the one whose last epoch
/// and end compare greater is the more complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EpochEnd {
    /// `None` where no record is known.
    pub epoch: Option<LeaderEpoch>,
    pub end: Offset,
}
