//! Asks the person at the terminal, and reads secrets from there or from files.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use clap::Args;

use super::RemoteError;
use crate::logging::Escaped;

const MAX_SECRET_BYTES: u64 = 16 << 10;

/// For a command that destroys something.
#[derive(Debug, Args)]
pub(super) struct Consent {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// `deed` is a sentence without its subject, such as "delete user alice". The caller has
    /// escaped `details`, which are shown first.
    pub fn ask(&self, deed: &str, details: Option<&str>) -> Result<(), RemoteError> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(RemoteError::Usage(format!("this would {deed}; pass --yes to confirm")));
        }
        let details = details.map_or(String::new(), |details| format!("{details}\n\n"));
        _ = write!(io::stderr(), "{details}This will {}. Go on? [y/N] ", Escaped(deed));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).map_err(from_terminal)?;
        match answer.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(RemoteError::Refused("nothing was changed".into())),
        }
    }
}

pub(super) fn own_password(user: &str) -> Result<String, RemoteError> {
    if !io::stderr().is_terminal() {
        let message =
            format!("{user} needs a password: pass --password-file, or set CARRIL_CLIENT_PASSWORD");
        return Err(RemoteError::Usage(message));
    }
    prompt(&format!("Password of {user}: "))
}

/// From `file`, or from standard input. A terminal is asked twice.
pub(super) fn new_password(user: &str, file: Option<&Path>) -> Result<String, RemoteError> {
    if let Some(file) = file {
        return secret_in(file);
    }
    if !io::stdin().is_terminal() {
        return read(io::stdin())
            .map_err(|cause| RemoteError::Input("standard input".into(), cause));
    }
    let password = prompt(&format!("New password of {user}: "))?;
    if password != prompt("The same again: ")? {
        return Err(RemoteError::Usage("the two passwords differ".into()));
    }
    Ok(password)
}

pub(super) fn secret_in(file: &Path) -> Result<String, RemoteError> {
    File::open(file).and_then(read).map_err(|cause| RemoteError::Input(format!("{file:?}"), cause))
}

/// The end of the line is no part of the secret.
fn read(source: impl Read) -> io::Result<String> {
    let text = io::read_to_string(source.take(MAX_SECRET_BYTES + 1))?;
    let fault = match text.trim_end_matches(['\r', '\n']) {
        _ if text.len() as u64 > MAX_SECRET_BYTES => "it is too long for a secret",
        "" => "it is empty",
        line if line.contains('\n') => "it has more than one line",
        line => return Ok(line.to_owned()),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, fault))
}

fn prompt(question: &str) -> Result<String, RemoteError> {
    rpassword::prompt_password(Escaped(question)).map_err(from_terminal)
}

fn from_terminal(cause: io::Error) -> RemoteError {
    RemoteError::Input("the terminal".into(), cause)
}
