//! The commands that talk to a running node, all but [`records`] over HTTP. Each has its arguments
//! and its `run`.

pub mod acl;
mod args;
pub mod balance;
mod client;
pub mod cluster;
mod drain;
pub mod group;
pub mod health;
pub mod hot;
pub mod nodes;
mod pages;
pub mod records;
pub mod route;
mod settings;
mod table;
mod terminal;
pub mod time;
pub mod topic;
pub mod units;
pub mod user;
pub mod voter;

use std::io;
use std::time::Duration;

use carril_metadata::Address;
use carril_tls::{HandshakeError, SetupError};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use self::args::RemoteArgs;
pub use self::client::Client;
use crate::exit::{Failure, Status};
use crate::printing::{show, show_json};

/// Why a command failed, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error(
        "{origin}: expected HOST:PORT or https://HOST:PORT, such as localhost:9192, but got {text:?}"
    )]
    BadAddress { origin: &'static str, text: String },
    #[error("cannot reach {0}: {1}; start the node, or pass its HTTP address with --http")]
    Unreachable(Address, io::Error),
    #[error("{0} did not answer within {1:?}; check that node, or ask another with --http")]
    Silent(Address, Duration),
    #[error(
        "{0} gave no proper answer ({1}); check that --http names a node's HTTP port, with https:// if that has TLS"
    )]
    Garbled(Address, String),
    #[error("no TLS with {0}: {1}; check --http, --ca-file, --server-name and --cert-file")]
    Handshake(Address, HandshakeError),
    #[error(transparent)]
    Certificates(#[from] SetupError),
    #[error("cannot read {0}: {1}")]
    Input(String, io::Error),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Refused(String),
    /// The node's own refusal, with the API's code for it.
    #[error("{message}")]
    Answered { status: Status, code: String, message: String },
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Faulty(String),
    #[error("{0}")]
    Declined(String),
    #[error("cannot set the process up: {0}")]
    Setup(io::Error),
}

impl RemoteError {
    fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Answered { code, .. } if code == wanted)
    }
}

impl From<RemoteError> for Failure {
    fn from(error: RemoteError) -> Self {
        use RemoteError::*;
        let status = match error {
            Answered { status, .. } => status,
            BadAddress { .. } | Usage(_) => Status::Usage,
            Unreachable(..) | Silent(..) => Status::Unavailable,
            Unknown(_) => Status::NotFound,
            Faulty(_) => Status::Faulty,
            Declined(_) => Status::Declined,
            Garbled(..) | Handshake(..) | Certificates(_) | Input(..) | Refused(_) | Setup(_) => {
                Status::Failed
            }
        };
        Self::new(status, error)
    }
}

/// Puts `name` for the one parameter of `path`.
fn fill(path: &str, name: &str) -> String {
    let parts = path.split_once('{').zip(path.split_once('}'));
    let ((before, _), (_, after)) = parts.expect("the path has a parameter");
    format!("{before}{}{after}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}

/// Shows an answer as JSON if that was asked for, and otherwise as `text` writes it.
fn present<T: Serialize>(args: &RemoteArgs, answer: &T, text: impl FnOnce(&T) -> String) {
    if args.json { show_json(answer) } else { show(text(answer)) }
}
