//! What went wrong. What to do about it is left to the command, which knows its flags.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use carril_metadata::Address;
use carril_tls::HandshakeError;
use carril_wire::batch::Invalid;
use carril_wire::{ErrorCode, Offset, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} {1}")]
    Bootstrap(Address, Fault),
    #[error("the cluster sends clients to {0}, which {1}")]
    Advertised(Address, Fault),
    #[error("there is no topic {0:?}")]
    NoTopic(String),
    #[error("there is no partition {partition}: the topic has 0 to {}", .count - 1)]
    NoPartition { partition: i32, count: i32 },
    #[error("partition {partition} has no offset {offset}: it runs from {} to {}", .range.start(), .range.end())]
    NoOffset { partition: i32, offset: Offset, range: RangeInclusive<i64> },
    #[error("partition {partition} cannot be read at offset {offset}: {cause}")]
    Unreadable { partition: i32, offset: Offset, cause: Invalid },
    #[error("cannot {deed}: {refusal}")]
    Refused { deed: &'static str, refusal: Refusal },
    #[error("a node's reply {0}")]
    Nonsense(&'static str),
}

/// What is wrong with one connection. Each reads on from an address.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be reached: {0}")]
    Unreachable(io::Error),
    #[error("did not answer within {0:?}")]
    Silent(Duration),
    #[error("closed the connection without an answer")]
    Unwelcome,
    #[error("lost the connection: {0}")]
    Lost(io::Error),
    #[error("expects TLS")]
    WantsTls,
    #[error("gave no TLS connection: {0}")]
    Handshake(HandshakeError),
    #[error("does not answer in Kafka's protocol")]
    Garbled,
    #[error("belongs to another cluster")]
    Stranger,
    #[error("takes no login")]
    WantsNoLogin,
    #[error("offers only these mechanisms: {0}")]
    Mechanisms(String),
    #[error("refused the login: {0}")]
    Denied(String),
    #[error("did not follow SCRAM, so it may not be the node that it claims to be")]
    Impostor,
}

impl Error {
    /// `deed` reads on from "cannot".
    pub(crate) fn check(code: i16, deed: &'static str) -> Result<(), Self> {
        ErrorCode::try_from_code(code).map_or(Ok(()), |code| Err(Self::refused(code, deed)))
    }

    pub(crate) fn refused(refusal: impl Into<Refusal>, deed: &'static str) -> Self {
        Self::Refused { deed, refusal: refusal.into() }
    }

    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Refused { refusal, .. } => Some(refusal.code),
            _ => None,
        }
    }

    /// Whether a restart or an election could be behind it.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Bootstrap(_, fault) | Self::Advertised(_, fault) => matches!(
                fault,
                Fault::Unreachable(_)
                    | Fault::Silent(_)
                    | Fault::Unwelcome
                    | Fault::Lost(_)
                    | Fault::Handshake(HandshakeError::HungUp)
            ),
            Self::Refused { refusal: Refusal { code, .. }, .. } => {
                code.is_retriable() || *code == ErrorCode::BrokerNotAvailable
            }
            _ => false,
        }
    }
}
