//! Why the broker closes a connection.

use std::time::Duration;

use carril_metadata::settings::SaslMechanism;
use carril_security::Principal;
use carril_security::sasl::{Cause, Outage, Text};
use carril_tls::HandshakeError;
use carril_wire::{Malformed, Refusal, Unencodable};

use crate::stats::Outcome;

/// Something that cannot be told to the client in a reply.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the client speaks TLS, but this port is plaintext")]
    Tls,
    #[error("the client speaks HTTP, but this port speaks Kafka's protocol")]
    Http,
    #[error("a request announces {0} bytes, too few for its header")]
    TooShort(i32),
    #[error("a request announces {size} bytes, and {setting} is {limit}")]
    TooLong { size: usize, setting: &'static str, limit: usize },
    #[error("API key {0} is not supported")]
    UnknownApi(i16),
    #[error("bad {api} request from client {client_id:?}: {cause}")]
    Malformed { api: &'static str, client_id: String, cause: Malformed },
    #[error("a produce request with acks=0 failed: {0}")]
    Unacknowledged(Refusal),
    #[error("a request was still incomplete after carril.request.read.timeout.ms ({0:?})")]
    Stalled(Duration),
    #[error("it held request memory for {0:?} without progress while other clients needed it")]
    Hoarding(Duration),
    #[error("a request was still queued behind others of its {quota} quota after {waited:?}")]
    OverQuota { quota: &'static str, waited: Duration },
    #[error("it ended while {0} was held until this node has the current ACLs")]
    Unjudged(&'static str),
    #[error(transparent)]
    Unencodable(#[from] Unencodable),

    #[error("the TLS handshake failed: {0}")]
    Handshake(HandshakeError),
    #[error("the TLS session broke: {0}")]
    Record(HandshakeError),
    #[error("the client did not authenticate within carril.authentication.timeout.ms ({0:?})")]
    Overdue(Duration),
    #[error("the client sent {0} before it had authenticated, and this listener needs SASL")]
    Unauthenticated(&'static str),
    #[error("a {api} request before authentication would take {size} bytes to decode")]
    Intricate { api: &'static str, size: usize },
    #[error("the client sent {0} out of turn")]
    OutOfTurn(&'static str),
    #[error("the SASL mechanism {0} is not among this listener's sasl.enabled.mechanisms")]
    Mechanism(Text),
    #[error("{mechanism} authentication failed: {cause}")]
    Refused { mechanism: SaslMechanism, cause: Cause },
    #[error("nobody can be authenticated just now: {0}")]
    Unavailable(Outage),
    #[error("re-authentication cannot change the mechanism from {earlier} to {mechanism}")]
    OtherMechanism { earlier: SaslMechanism, mechanism: SaslMechanism },
    #[error("re-authentication cannot change the principal from {earlier} to {now}")]
    OtherPrincipal { earlier: Principal, now: Principal },
    #[error("the client sent {0} after its SASL session had expired")]
    Expired(&'static str),
}

impl Fault {
    /// How it ends an authentication or a session, if it does.
    pub fn outcome(&self) -> Option<Outcome> {
        Some(match self {
            Self::Handshake(_) => Outcome::TlsFailed,
            Self::Overdue(_) => Outcome::TimedOut,
            Self::Unauthenticated(_) | Self::OutOfTurn(_) => Outcome::OutOfTurn,
            Self::Mechanism(_)
            | Self::Refused { .. }
            | Self::OtherMechanism { .. }
            | Self::OtherPrincipal { .. } => Outcome::Refused,
            Self::Unavailable(_) => Outcome::Unavailable,
            Self::Expired(_) => Outcome::Expired,
            _ => return None,
        })
    }
}
