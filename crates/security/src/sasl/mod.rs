//! The server's side of PLAIN, SCRAM and OAUTHBEARER, and the client's of SCRAM.
//!
//! Each mechanism is a parser and a check. Whoever drives them supplies the stored credentials, the
//! signing keys and the time, and decides on which thread a password is stretched.

mod accounts;
mod bearer;
mod credential;
mod denial;
mod gs2;
mod jwks;
mod jwt;
mod plain;
mod proof;
mod remembered;
mod scram;

use carril_wire::Timestamp;

pub use accounts::{Account, Accounts, PasswordCheck};
pub use bearer::{Bearer, INVALID_TOKEN};
pub use credential::{
    credential_from_password, credential_from_salted, random_key, same_secret, stretch,
};
pub use denial::{Cause, Denial, Outage, Text};
pub use jwks::{KeySet, KeySetError};
pub use jwt::{TokenFault, TokenRules};
pub use plain::Plain;
pub use proof::{ScramClient, ScramProof};
pub use remembered::Remembered;
pub use scram::{ScramChallenge, ScramOpening};

use crate::Principal;

/// Whom a client has proved to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub principal: Principal,
    /// The time of day at which the proof lapses. Only a token's does.
    pub expires: Option<Timestamp>,
}

/// What to send to a client that has not been denied.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Challenge(Vec<u8>),
    /// With the server's last message.
    Success(Identity, Vec<u8>),
}

impl Identity {
    pub fn user(name: &str) -> Self {
        Self { principal: Principal::user(name), expires: None }
    }
}

/// A client's message as text.
fn text_of(message: &[u8], max_bytes: usize) -> Result<&str, Cause> {
    if message.len() > max_bytes {
        return Err(Cause::Malformed("the message is too long"));
    }
    str::from_utf8(message).map_err(|_| Cause::Malformed("the message is not UTF-8"))
}
