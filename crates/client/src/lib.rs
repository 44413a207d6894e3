//! A Kafka client with what `carril produce`, `consume` and `demo` need, and no more.
//!
//! Start at [`Client::connect`]. A [`Producer`] writes one topic and a [`Consumer`] reads one, all
//! on one thread. Replies pass the same guard as a broker's requests. It knows nothing of the
//! broker's insides, of terminals or of flags.

mod client;
mod connection;
mod consumer;
mod error;
mod group;
mod login;
mod producer;
mod retry;

pub use client::{Client, Options, Tls};
pub use consumer::{Consumer, Gap, Isolation, Reading, Share, Start, Until};
pub use error::{Error, Fault};
pub use login::Login;
pub use producer::{Message, Producer, Tally, partition_of};

fn text(text: &str) -> kafka_protocol::protocol::StrBytes {
    text.to_owned().into()
}
