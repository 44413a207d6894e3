//! Why the broker closes a connection.

use std::time::Duration;

use carril_wire::{Malformed, Refusal, Unencodable};

/// Something that cannot be told to the client in a reply.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the client speaks TLS, but this port is plaintext")]
    Tls,
    #[error("the client speaks HTTP, but this port speaks Kafka's protocol")]
    Http,
    #[error("a request announces {0} bytes, too few for its header")]
    TooShort(i32),
    #[error("a request announces {size} bytes, and socket.request.max.bytes is {limit}")]
    TooLong { size: usize, limit: usize },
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
    #[error(transparent)]
    Unencodable(#[from] Unencodable),
}
