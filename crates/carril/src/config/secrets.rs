//! Secrets that are given as files, which keeps them out of the process list.

use std::fs::File;
use std::io::Read;

use super::{ConfigError, Given, encoding};

const MAX_FILE_BYTES: u64 = 16 * 1024;

/// Each setting that has a `.file` form, with what stands between the file's lines in its value.
const SECRETS: &[(&str, &str)] = &[("carril.admin.password", "\n"), ("carril.peer.secret", ",")];

/// The setting that `name` gives a value to: a secret's `.file` form stands for the secret.
pub(super) fn main_name(name: &str) -> &str {
    let is_secret = |stem: &&str| SECRETS.iter().any(|(secret, _)| secret == stem);
    name.strip_suffix(".file").filter(is_secret).unwrap_or(name)
}

/// Adds the secret that each named file holds.
pub(super) fn read(given: &mut Given) -> Result<(), ConfigError> {
    for (name, separator) in SECRETS {
        let Some((path, origin)) = given.0.get(&format!("{name}.file")).cloned() else { continue };
        if !path.trim().is_empty() {
            let unusable = |problem| origin.error(format!("{name}.file {problem}"));
            let text = text_of(path.trim()).map_err(unusable)?;
            let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
            given.add(name, &lines.join(separator), origin)?;
        }
    }
    Ok(())
}

/// The path is not repeated, in case it is the secret itself, given under the wrong name.
fn text_of(path: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
    File::open(path).and_then(read).map_err(|error| format!("cannot be read: {error}"))?;
    let is_text = |text: &String| !text.contains(char::REPLACEMENT_CHARACTER);
    match encoding::decode(&bytes).filter(is_text) {
        _ if bytes.len() as u64 > MAX_FILE_BYTES => Err("is too long: check the path".into()),
        Some(text) if text.trim().is_empty() => Err("is empty: write the secret into it".into()),
        Some(text) => Ok(text),
        None => Err("is not UTF-8 text: make a secret with `openssl rand -hex 32`".into()),
    }
}
