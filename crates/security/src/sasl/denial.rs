//! Why a client was not let in: the truth for the log, and what the client may hear of it.

use std::fmt;

use carril_metadata::access::ScramMechanism;
use carril_metadata::settings::SaslMechanism;

use super::{INVALID_TOKEN, TokenFault};

const MAX_SHOWN_CHARS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// The client is at fault, and should not try again.
    #[error(transparent)]
    Refused(#[from] Cause),
    /// The node cannot tell just now.
    #[error(transparent)]
    Unavailable(#[from] Outage),
}

/// Its `Display` is for the log alone. A client gets [`Cause::message`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("malformed SASL message: {0}")]
    Malformed(&'static str),
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    #[error("unknown user {0}")]
    UnknownUser(Text),
    #[error("user {0} has no {1} credential")]
    NoCredential(Text, ScramMechanism),
    #[error("wrong password for user {0}")]
    WrongPassword(Text),
    #[error("the credential of user {0} changed during the exchange")]
    CredentialChanged(Text),
    #[error("user {user} asked to act as {wanted}")]
    Impersonation { user: Text, wanted: Text },
    #[error(transparent)]
    Token(#[from] TokenFault),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Outage {
    #[error("this node has not caught up with the cluster's users")]
    Behind,
    #[error("too many password checks are waiting")]
    Busy,
    #[error("no signing keys have been loaded: {0}")]
    NoKeys(String),
    #[error("the token's signing key is unknown, and the keys could not be refreshed: {0}")]
    StaleKeys(String),
}

/// A stranger's words, cut short. They print quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(String);

impl Cause {
    /// All that the client is told, in Kafka's words where it has some. It never shows whether a
    /// user exists.
    pub fn message(&self, mechanism: SaslMechanism) -> String {
        match self {
            Self::Malformed(_) | Self::Unsupported(_) => format!("Authentication failed: {self}"),
            Self::Impersonation { .. } => "Authentication failed: Client requested an \
                authorization id that is different from username"
                .to_owned(),
            Self::Token(_) => INVALID_TOKEN.to_owned(),
            _ if mechanism == SaslMechanism::Plain => {
                "Authentication failed: Invalid username or password".to_owned()
            }
            _ => format!(
                "Authentication failed during authentication due to invalid credentials with SASL \
                 mechanism {mechanism}"
            ),
        }
    }

    /// A client may name an authorization id only if it is its own.
    pub(super) fn unless_same(user: &str, wanted: Option<&str>) -> Result<(), Self> {
        match wanted.filter(|wanted| *wanted != user) {
            Some(wanted) => Err(Self::Impersonation { user: user.into(), wanted: wanted.into() }),
            None => Ok(()),
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        match text.char_indices().nth(MAX_SHOWN_CHARS) {
            Some((end, _)) => Self(format!("{}...", &text[..end])),
            None => Self(text.to_owned()),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0.escape_debug())
    }
}
