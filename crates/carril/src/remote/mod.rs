//! The commands that talk to a running node over HTTP. Each has its arguments and its `run`.

pub mod acl;
mod args;
pub mod balance;
mod client;
mod drain;
pub mod health;
pub mod hot;
pub mod nodes;
pub mod route;
mod table;
mod terminal;
mod units;
pub mod user;
pub mod voter;

use std::io::{self, Write};
use std::time::Duration;

use carril_metadata::Address;
use carril_tls::{HandshakeError, SetupError};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use self::args::RemoteArgs;
use self::client::Client;
use crate::logging::steers_terminal;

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
    #[error("cannot set the process up: {0}")]
    Setup(io::Error),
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

/// JSON itself escapes only the controls of ASCII, and not DEL.
fn show_json(answer: &impl Serialize) {
    // Not through a `Value`, which would widen each f32 to a row of noise.
    let json = serde_json::to_string(answer).expect("the API's types always encode");
    let mut tame = String::with_capacity(json.len());
    for letter in json.chars() {
        if steers_terminal(letter) {
            tame.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            tame.push(letter);
        }
    }
    show(tame);
}

/// A reader that stops early, such as `head`, is no error.
fn show(text: impl std::fmt::Display) {
    _ = writeln!(io::stdout(), "{text}");
}
