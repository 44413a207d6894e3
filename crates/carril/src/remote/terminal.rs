//! Asks the person at the terminal, and reads secrets from there or from files.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use clap::Args;

use super::RemoteError;
use crate::config::encoding;
use crate::printing::Escaped;

const MAX_SECRET_BYTES: u64 = 16 << 10;

/// For a command that destroys something.
#[derive(Debug, Args)]
pub(super) struct Consent {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    pub fn is_given(&self) -> bool {
        self.yes
    }

    /// `deed` is a sentence without its subject, such as "delete user alice". The caller has
    /// escaped `details`, which are shown first.
    pub fn ask(&self, deed: &str, details: Option<&str>) -> Result<(), RemoteError> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(RemoteError::Declined(format!("this would {deed}; pass --yes to confirm")));
        }
        let details = details.map_or(String::new(), |details| format!("{details}\n\n"));
        _ = write!(io::stderr(), "{details}This will {}. Go on? [y/N] ", Escaped(deed));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).map_err(from_terminal)?;
        match answer.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(RemoteError::Declined("nothing was changed".into())),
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

/// As a node reads its own: neither a byte-order mark nor the end of the line is part of it.
fn read(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_SECRET_BYTES + 1).read_to_end(&mut bytes)?;
    let text = encoding::decode(&bytes).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    let fault = match text.as_deref().map(|text| text.trim_matches('\n')) {
        _ if bytes.len() as u64 > MAX_SECRET_BYTES => "it is too long for a secret",
        None => "it is not UTF-8 text",
        Some("") => "it is empty",
        Some(line) if line.contains('\n') => "it has more than one line",
        Some(line) => return Ok(line.to_owned()),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, fault))
}

fn prompt(question: &str) -> Result<String, RemoteError> {
    rpassword::prompt_password(Escaped(question)).map_err(from_terminal)
}

fn from_terminal(cause: io::Error) -> RemoteError {
    RemoteError::Input("the terminal".into(), cause)
}
