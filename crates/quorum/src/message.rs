//! What members say to each other, and the checks that keep nonsense away from openraft.
//!
//! The order of fields and variants is the format.

use std::fmt;

use bytes::Bytes;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::envelope::{Flaw, unseal};
use crate::format::{Ballot, Image, Item, Payload, Position, Vote};
use crate::{HandleError, MAX_MESSAGE_BYTES, Member};

/// The most entries in one append.
pub(crate) const MAX_ITEMS: usize = 1024;
/// The size of a piece of a snapshot, and of an append unless its only entry is larger.
pub(crate) const BATCH_BYTES: usize = 1 << 20;
/// Terms and indexes stay below this, so that counting on from them cannot overflow.
const MAX_COUNT: u64 = 1 << 62;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Message {
    pub to: Member,
    /// The sender, in the term that it leads, stands for, or wants to end.
    pub from: Ballot,
    pub request: Request,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Request {
    Append(Append),
    Snapshot(Piece),
    /// Would you vote for me?
    PreVote {
        last: Option<Position>,
    },
    Vote {
        last: Option<Position>,
        /// The old leader is known to be gone, so its lease is void.
        despite_lease: bool,
    },
    /// The leader resigns.
    Transfer {
        successor: Member,
        last: Option<Position>,
    },
    /// Do you suspect this term's leader too?
    Canvass {
        last: Option<Position>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Append {
    pub previous: Option<Position>,
    pub committed: Option<Position>,
    #[serde(deserialize_with = "bounded_items")]
    pub items: Vec<Item>,
}

/// A run of the bytes of a sealed [`Image`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub offset: u64,
    pub total: u64,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reply {
    Done,
    /// The follower lacks the entry before the append.
    Conflict,
    /// The follower supports another ballot.
    Superseded(Vote),
    Verdict {
        granted: bool,
        vote: Vote,
        last: Option<Position>,
    },
    Stance(Stance),
}

/// A voter's answer to one who suspects the leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stance {
    /// It has no reason to doubt the leader.
    Loyal,
    /// It suspects the leader too, and leaves the succession to the asker.
    Defers,
    /// It suspects the leader too, and is the better successor.
    Outranks,
}

impl Message {
    /// Reads a message that `me` received.
    pub fn read(bytes: &[u8], me: Member) -> Result<Self, HandleError> {
        require(bytes.len() <= MAX_MESSAGE_BYTES, "it is too large")?;
        let message: Self = unseal(bytes)?;
        if message.to != me {
            return Err(HandleError::WrongMember { to: message.to, me });
        }
        require(message.from.member != me, "it claims to come from its receiver")?;
        require(message.from.term < MAX_COUNT, "its term is out of range")?;
        if let Request::Append(append) = &message.request {
            append.check(message.from)?;
        }
        Ok(message)
    }
}

impl Append {
    fn check(&self, leader: Ballot) -> Result<(), HandleError> {
        [self.previous, self.committed].into_iter().try_for_each(|at| check_known(at, leader))?;
        let terms = self.previous.iter().map(|previous| previous.term);
        let terms = terms.chain(self.items.iter().map(|item| item.term)).chain([leader.term]);
        require(terms.is_sorted(), "its terms run backwards")?;
        self.items.iter().try_for_each(|item| match &item.payload {
            Payload::Roster(roster) => require(roster.can_vote(), "it names no voters"),
            Payload::Blank | Payload::Data(_) => Ok(()),
        })
    }
}

/// Reads a snapshot that was put together from the pieces that `leader` sent.
pub(crate) fn read_image(sealed: &[u8], leader: Ballot) -> Result<Image, HandleError> {
    let image: Image = unseal(sealed)?;
    check_known(image.last, leader)?;
    require(image.roster.can_vote(), "it names no voters")?;
    require(
        image.roster_at.is_some() && image.roster_at <= image.last,
        "its members are misplaced",
    )?;
    Ok(image)
}

fn check_known(position: Option<Position>, leader: Ballot) -> Result<(), HandleError> {
    let known = position.is_none_or(|at| at.term <= leader.term && at.index < MAX_COUNT);
    require(known, "it names an entry that its sender cannot have")
}

pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), HandleError> {
    holds.then_some(()).ok_or(HandleError::Malformed(otherwise))
}

impl From<Flaw> for HandleError {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Checksum => Self::Malformed("its checksum is wrong"),
            Flaw::Version(version) => Self::UnknownVersion(version),
            Flaw::Shape => Self::Malformed("it cannot be decoded"),
        }
    }
}

/// A blank entry is two bytes on the wire and fifty times that in memory, so the count is capped.
fn bounded_items<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Item>, D::Error> {
    struct Items;

    impl<'de> Visitor<'de> for Items {
        type Value = Vec<Item>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "at most {MAX_ITEMS} entries")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Vec<Item>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = input.next_element()? {
                if items.len() == MAX_ITEMS {
                    return Err(A::Error::invalid_length(MAX_ITEMS + 1, &self));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    input.deserialize_seq(Items)
}
